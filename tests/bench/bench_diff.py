"""nnl diff on whisper-tiny, beside reading the same bytes as SQLite blobs."""

import contextlib
import json
import sqlite3
import subprocess

from common import Row
from harness import PROGRAM
from measure import in_turns, timed

TENSORS = 167
SCALED = """use models.whisper
model = Whisper()
fn convert(tensors: map) -> map {
  return {path: weight * 1.5 + 1 for path, weight in items(tensors)}
}
"""


def read_blobs(*files):
    for file in files:
        with contextlib.closing(sqlite3.connect(file)) as db:
            for (row,) in db.execute("SELECT id FROM nnl_chunk").fetchall():
                with db.blobopen("nnl_chunk", "data", row, readonly=True) as blob:
                    blob.read()


def diff(inputs):
    nnl, before, after = inputs.nnl, inputs.whisper, inputs.folder / "scaled.db"
    nnl("import", before, "--model", nnl.write(SCALED), "-o", after)
    changed, same = ["diff", before, after, "--json"], ["diff", before, before, "--json"]
    assert len(json.loads(nnl.run(changed, status=1).stdout)["tensors"]) == TENSORS
    assert json.loads(nnl(*same))["equal_tensors"] == TENSORS

    works = (
        lambda: nnl.run(changed, status=1),
        lambda: nnl(*same),
        lambda: read_blobs(before, after),
    )
    *ours, blobs = (figures["median_ms"] for figures in in_turns(3, *map(timed, works)))
    yield Row("nnl diff, every tensor changed", ours[0], "SQLite blobs", blobs, "ms", at_most=2)
    yield Row("nnl diff, equal files", ours[1], "SQLite blobs", blobs, "ms")

    report = inputs.folder / "memory"
    command = ["/usr/bin/time", "-q", "-f", "%M", "-o", report, PROGRAM, *changed]
    assert subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 1
    megabytes, largest = int(report.read_text()) * 1024 / 1e6, 51865 * 384 * 4 / 1e6
    yield Row("peak memory of nnl diff", megabytes, "largest tensor", largest, "MB", at_most=1)
    after.unlink()


BENCHMARKS = [diff]
