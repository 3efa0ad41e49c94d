"""How the benchmarks time things: every contestant in turn, for several rounds, alone on the CPU.

A contestant is a function from a number of runs to a dict with their `median_ms`.
"""

import json
import multiprocessing
import os
import signal
import statistics
import time

THREADS = 2
ROUNDS = int(os.environ.get("ROUNDS", 5))
WARM_UPS = 3


def in_turns(runs, *contestants):
    """Returns a dict for each contestant, with the median of each figure over the rounds."""
    rounds = [[contestant(runs) for contestant in contestants] for _ in range(ROUNDS)]
    return [
        {key: statistics.median(turn[key] for turn in turns) for key in turns[0]}
        for turns in zip(*rounds, strict=True)
    ]


def timed(work):
    """Makes a contestant of a function."""

    def contestant(runs):
        times = []
        for _ in range(WARM_UPS + runs):
            start = time.perf_counter()
            work()
            times.append(1000 * (time.perf_counter() - start))
        return {"median_ms": statistics.median(times[WARM_UPS:])}

    return contestant


def nnl_bench(nnl, *arguments, threads=THREADS):
    """Makes a contestant of `nnl bench ARGUMENTS`. Arrays go as .npy files."""

    def contestant(runs):
        options = "--runs", runs, "--threads", threads, "--json"
        figures = json.loads(nnl("bench", *nnl.files(arguments), *options))
        return {key: figures[key] for key in ("median_ms", "kernel_share")}

    return contestant


class Peer:
    """A contestant in a process of its own. The process is stopped between its turns, so its idle
    threads can spin as they are tuned to, and still take no core from the others.

    `prepare(*arguments)` runs there, and returns the function to time. `output` is its result.
    """

    def __init__(self, prepare, *arguments):
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(other_end, prepare, arguments))
        self.process.start()
        other_end.close()
        self.output = self.receive()

    def __call__(self, runs):
        os.kill(self.process.pid, signal.SIGCONT)
        self.pipe.send(runs)
        return self.receive()

    def receive(self):
        answer = self.pipe.recv()
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()


def serve(pipe, prepare, arguments):
    work = prepare(*arguments)
    pipe.send(work())
    while True:
        pipe.send(timed(work)(pipe.recv()))
