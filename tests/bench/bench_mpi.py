"""Training on two ranks of nnl-mpi, which share this machine."""

import os
import re
import subprocess

from bench_training import DATA
from common import Row
from harness import PROGRAM, ROOT
from measure import in_turns

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
ON_THIS_MACHINE = ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]


def epoch_on(ranks):
    """Makes a contestant of an epoch with its validation, as `fit` reports it."""
    launcher = ["mpirun", *ON_THIS_MACHINE, "--use-hwthread-cpus", "-n", ranks, f"{PROGRAM}-mpi"]
    run = ["run", "--threads", 1, ROOT / "tests/acceptance/fashion.nnl", DATA, "--epochs", 1]
    command = [str(word) for word in launcher + run]

    def contestant(_):
        done = subprocess.run(
            command, env=os.environ | AS_ROOT, check=True, capture_output=True, text=True
        )
        loss, seconds = re.search(r"train_loss (\S+) .* (\S+) s$", done.stderr, re.M).groups()
        return {"loss": float(loss), "rows": 60 / float(seconds)}

    return contestant


def two_ranks(_):
    two, one = in_turns(1, epoch_on(2), epoch_on(1))
    assert abs(two["loss"] - one["loss"]) < 0.005, f"the mean losses differ: {two} and {one}"
    work = "fashion.nnl's rows, 2 ranks of 1 thread"
    yield Row(work, two["rows"], "1 rank", one["rows"], "k/s", at_least=1.7)


BENCHMARKS = [two_ranks]
