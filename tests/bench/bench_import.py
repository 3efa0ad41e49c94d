"""Importing a checkpoint, beside writing the same bytes as SQLite blobs."""

import sqlite3
import subprocess

import numpy as np
import torch
from safetensors.torch import save_file

from common import Row
from harness import PROGRAM
from measure import in_turns, timed

CHUNK = 4 << 20
WRITERS = {
    "safetensors": save_file,
    "pt": torch.save,
    "npz": lambda tensors, file: np.savez(file, **{k: v.numpy() for k, v in tensors.items()}),
}


def write_blobs(source, target):
    target.unlink(missing_ok=True)
    database = sqlite3.connect(target)
    database.executescript("PRAGMA page_size = 65536; CREATE TABLE chunks(data BLOB)")
    with database, source.open("rb") as file:
        while chunk := file.read(CHUNK):
            database.execute("INSERT INTO chunks VALUES (?)", (chunk,))
    database.close()


def imports(inputs):
    tensors = {f"layers.{i}.weight": torch.randn(2048, 4096) for i in range(12)}
    megabytes = [tensor.nbytes / 1e6 for tensor in tensors.values()]
    output, blobs, report = (inputs.folder / name for name in ["import.db", "blobs.db", "memory"])
    for extension, write in WRITERS.items():
        source = inputs.folder / f"weights.{extension}"
        write(tensors, source)

        def run(source=source):
            output.unlink(missing_ok=True)
            command = ["/usr/bin/time", "-f", "%M", "-o", report, PROGRAM, "import", source]
            subprocess.run([*command, "-o", output], check=True, capture_output=True)

        turns = in_turns(1, timed(run), timed(lambda source=source: write_blobs(source, blobs)))
        largest = inputs.nnl("sql", output, "SELECT max(max) FROM tensors")
        assert np.float32(largest) == max(tensor.max().item() for tensor in tensors.values())
        ours, theirs = (1000 * sum(megabytes) / figures["median_ms"] for figures in turns)
        yield Row(f"import of .{extension}", ours, "SQLite blobs", theirs, "MB/s", at_least=0.5)
        peak, bound = int(report.read_text()) * 1024 / 1e6, 2 * max(megabytes) + 100
        yield Row(f"import of .{extension}, peak memory", peak, "bound", bound, "MB", at_most=1)
        for file in (source, output, blobs):
            file.unlink()


BENCHMARKS = [imports]
