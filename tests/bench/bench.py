"""usage: bench.py [NAME...]

Prints the table of `make bench`. A benchmark is a function that takes the Inputs, checks nnl's
output and yields rows. Each bench_TOPIC.py lists its own in BENCHMARKS. A NAME is a benchmark's or
a topic's.
"""

import os
import platform
import re
import sys
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from common import LAYOUT, Inputs
from measure import ROUNDS, THREADS


def topics():
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    return {f.stem.removeprefix("bench_"): import_module(f.stem).BENCHMARKS for f in files}


def describe_machine(nnl):
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"{cpu[1] if cpu else platform.machine()}, {cores} cores, load {load:.1f}")
    print(", ".join(nnl("--version").splitlines()))
    print(", ".join(f"{name} {version(name)}" for name in ["onnxruntime", "torch", "transformers"]))
    print(f"{THREADS} threads, f32, the median of {ROUNDS} rounds\n")


def main(names):
    by_topic = topics()
    known = {f.__name__: [f] for listed in by_topic.values() for f in listed} | by_topic
    if not set(names) <= set(known):
        sys.exit(f"the benchmarks are: {', '.join(known)}")
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder))
        describe_machine(inputs.nnl)
        print(LAYOUT.format("work", "nnl", "against", "", "ratio", "target", "").rstrip())
        for name in names or by_topic:
            for benchmark in known[name]:
                for row in benchmark(inputs):
                    print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
