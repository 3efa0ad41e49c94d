"""Work at the sizes of docs/limits.md, beside ten times the same work at a tenth of the size."""

import json
import struct

from common import Row
from harness import PROGRAM
from process import Process

LINEAR = 1.3  # the larger work no longer fits the same level of cache


def safetensors(file, count, size):
    """Tensors of `size` bytes. Each 64 KB starts with its offset, and the rest is a hole."""
    header = {
        f"layers.{i // 2}.{'bias' if i % 2 else 'weight'}": {
            "dtype": "U8",
            "shape": [size],
            "data_offsets": [i * size, (i + 1) * size],
        }
        for i in range(count)
    }
    text = json.dumps(header).encode()
    with file.open("wb") as out:
        start = out.write(struct.pack("<Q", len(text)) + text)
        for offset in range(0, count * size, min(size, 1 << 16)):
            out.seek(start + offset)
            out.write(struct.pack("<Q", offset))
        out.truncate(start + count * size)
    return file


def through_a_file(folder, count, size):
    source, model = safetensors(folder / "many.safetensors", count, size), folder / "many.db"
    figures = {"import": Process(PROGRAM, "import", source, "-o", model)(1)}
    figures["verify"] = Process(PROGRAM, "verify", model)(1)
    figures["export"] = Process(PROGRAM, "export", model, "-o", source)(1)
    total = Process(PROGRAM, "sql", model, "SELECT count(*), sum(size) FROM tensors")
    total(1)
    assert total.output == f"{count}\t{count * size}\n"
    source.unlink()
    model.unlink()
    return figures


def loop(nnl, steps):
    script = nnl.write(f"x = zeros([4])\nfor _ in 0..{steps} {{ x = x + 1 }}\nprint(int(x[0]))")
    process = Process(PROGRAM, "run", nnl.folder / script)
    figures = process(3)
    assert int(process.output) == steps
    return {"loop": figures}


def limits(inputs):
    works = {
        "100,000 tensors": lambda part: through_a_file(inputs.folder, 10_000 * part, 16),
        "a tensor of 3 GB": lambda part: through_a_file(inputs.folder, 1, 300_000_000 * part),
        "a million steps": lambda part: loop(inputs.nnl, 100_000 * part),
    }
    for name, work in works.items():
        tenth, whole = work(1), work(10)
        for step, figures in whole.items():
            time, linear = figures["median_ms"], 10 * tenth[step]["median_ms"]
            yield Row(f"{step} of {name}", time, "10 x a tenth", linear, "ms", at_most=LINEAR)
        peak = max(figures["megabytes"] for figures in whole.values())
        yield Row(f"{name}, peak memory", peak, "bound", 200, "MB", at_most=1)


BENCHMARKS = [limits]
