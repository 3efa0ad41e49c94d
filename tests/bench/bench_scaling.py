"""How time changes with the threads and the neighbours, and time and memory with the sizes."""

import json
import subprocess
import sys

import numpy as np

from common import Row
from harness import PROGRAM
from measure import THREADS, in_turns, nnl_bench
from process import Process

GROWTH = 10
CACHES = 1.25  # what is ten times as large no longer fits the same level of cache
WIDTH = 128

SCRIPT = """
module Recurrent(width: int) {{
  lstm = Lstm(width, width, batch_first = true)
  fn forward(x) {{ return self.lstm(x)[0] }}
}}

model = [{block} for _ in 0..{depth}]

fn forward(x) {{ return model(x) }}
fn gradient(x) {{ return value_and_grad(fn() {{ return (model(x) ** 2).mean() }}, model) }}
"""

# A block, the shape of its input, and its multiplications for each position of a sequence.
NETWORKS = {
    "transformer": (
        f"TransformerEncoderLayer({WIDTH}, 2, {4 * WIDTH}, dropout = 0.0, batch_first = true)",
        lambda batch, length: (batch, length, WIDTH),
        lambda length: 12 * WIDTH**2 + 2 * WIDTH * length,
    ),
    "CNN": (
        "[Conv2d(32, 32, 3, padding = 1), BatchNorm(32), Relu()]",
        lambda batch, length: (batch, 32, length, 32),
        lambda length: 9 * 32**3,
    ),
    "LSTM": (
        f"Recurrent({WIDTH})",
        lambda batch, length: (batch, length, WIDTH),
        lambda length: 8 * WIDTH**2,
    ),
}


def beside_a_busy_process(contestant):
    def crowded(runs):
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
            try:
                return contestant(runs)
            finally:
                neighbour.kill()

    return crowded


def small_transformer(nnl):
    """Its loops take tens of microseconds, so a thread that waits for another shows at once."""
    block, shape, _ = NETWORKS["transformer"]
    x = np.random.default_rng(0).standard_normal(shape(1, 128), np.float32)
    return nnl.write(SCRIPT.format(block=block, depth=24)), "forward", x


def threads(inputs):
    """A busy neighbour takes up to one core of the two. A collapse would pass the bounds by far."""
    nnl, counts = inputs.nnl, [1, THREADS, 4 * THREADS, 32 * THREADS]
    calls = {
        "encoder": (inputs.whisper, "encoder", inputs.mel),
        "small ops": small_transformer(nnl),
    }
    for (name, call), runs in zip(calls.items(), [3, 20], strict=True):
        outputs = [nnl.call(*call, options=["--threads", count]) for count in counts]
        assert all(np.array_equal(output, outputs[0]) for output in outputs)
        contestants = [nnl_bench(nnl, *call, threads=count) for count in counts]
        figures = in_turns(runs, *contestants, beside_a_busy_process(contestants[1]))
        one, usual, *crowds, disturbed = (each["median_ms"] for each in figures)
        target = 1 / 1.8 if name == "encoder" else None
        yield Row(f"{name}, {THREADS} threads", usual, "1 thread", one, "ms", at_most=target)
        for count, time in zip(counts[2:], crowds, strict=True):
            yield Row(
                f"{name}, {count} threads", time, f"{THREADS} threads", usual, "ms", at_most=2
            )
        yield Row(f"{name}, with a busy neighbour", disturbed, "alone", usual, "ms", at_most=2.5)


def sized(inputs, network, function, batch, length, depth):
    """Returns a contestant, whose figures include the peak memory, and the arithmetic."""
    block, shape, multiplications = NETWORKS[network]
    stem = inputs.folder / f"{network}-{batch}-{length}-{depth}"
    script, array = stem.with_suffix(".nnl"), stem.with_suffix(".npy")
    script.write_text(SCRIPT.format(block=block, depth=depth))
    np.save(array, np.random.default_rng(0).standard_normal(shape(batch, length), np.float32))
    options = "--runs", 3, "--threads", THREADS, "--json"
    process = Process(PROGRAM, "bench", script, function, array, *options)

    def contestant(_):
        megabytes = process(1)["megabytes"]
        return {"ms": json.loads(process.output)["median_ms"], "MB": megabytes}

    return contestant, batch * length * depth * multiplications(length)


def growth(inputs):
    """Memory is counted from that of the smallest such network, and may grow only linearly."""
    base = {"batch": 4, "length": 128, "depth": 2}
    sizes = [dict.fromkeys(base, 1), base, *(base | {axis: GROWTH * base[axis]} for axis in base)]
    for network in NETWORKS:
        for function in "forward", "gradient":
            cases = [sized(inputs, network, function, **size) for size in sizes]
            contestants, (_, base_work, *works) = zip(*cases, strict=True)
            least, before, *afters = in_turns(1, *contestants)
            for axis, after, work in zip(base, afters, works, strict=True):
                name = f"{network} {function}, {GROWTH} x the {axis}"
                time = before["ms"] * work / base_work
                memory = least["MB"] + GROWTH * (before["MB"] - least["MB"])
                yield Row(name, after["ms"], "by arithmetic", time, "ms", at_most=CACHES)
                yield Row(name, after["MB"], "linear", memory, "MB", at_most=1.1)


BENCHMARKS = [threads, growth]
