"""Training on Fashion-MNIST, from Debian's dataset-fashion-mnist."""

import gzip
import multiprocessing
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import nn

from common import Row
from harness import PROGRAM, ROOT
from measure import THREADS, in_turns

HERE = Path(__file__).resolve().parent
DATA = Path("/usr/share/datasets/fashion-mnist")
BATCH = 64
WORST_LOSS = 0.6  # the mean over a first epoch; guessing gives 2.3

STEPS_SCRIPT = """
model = [Linear(784, 256), BatchNorm(256), Relu(), Dropout(0.1), Linear(256, 10)]

fn main(steps: int) {
  source = fn(i) { return [rand([64, 784]), randint(10, [64])] if i < steps else none }
  fit(model, source, cross_entropy, checkpoint_every = 50)
}
"""


def torch_network(network):
    if network == "mlp":
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)),
    ).to(memory_format=torch.channels_last)


def read_idx(name, header):
    return torch.tensor(np.frombuffer(gzip.decompress((DATA / name).read_bytes())[header:], "u1"))


def torch_epoch(network):
    """Returns the seconds that an epoch takes, and its mean loss."""
    torch.set_flush_denormal(True)
    torch.set_num_threads(THREADS)
    images = read_idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28) / 255
    labels = read_idx("train-labels-idx1-ubyte.gz", 8).long()
    model = torch_network(network)
    optimizer, losses = torch.optim.Adam(model.parameters(), fused=True), []
    start = time.perf_counter()
    for rows in torch.randperm(len(labels)).split(BATCH):
        x = images[rows].contiguous(memory_format=torch.channels_last)
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels[rows])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return time.perf_counter() - start, np.mean(losses)


def epoch_row(nnl, network, work, at_most):
    def checked(seconds, loss):
        assert float(loss) < WORST_LOSS, f"the mean loss of the {network}'s epoch is {loss}"
        return {"seconds": float(seconds)}

    def ours(_):
        printed = nnl("run", "--threads", THREADS, HERE / "training.nnl", DATA, network)
        return checked(*printed.split())

    def theirs(_):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return checked(*pool.apply(torch_epoch, [network]))

    times = [figures["seconds"] for figures in in_turns(1, ours, theirs)]
    return Row(work, times[0], "PyTorch", times[1], "s", at_most=at_most)


def fashion_accuracy(inputs):
    script = ROOT / "tests/acceptance/fashion.nnl"
    inputs.nnl("run", "--threads", THREADS, script, DATA, "--epochs", 2, "--db", "fashion.db")
    with closing(sqlite3.connect(inputs.folder / "fashion.db")) as db:
        query = "SELECT value FROM metrics WHERE name = 'valid_accuracy' AND epoch = 2"
        (accuracy,) = db.execute(query).fetchone()
    yield Row("fashion.nnl, accuracy after 2 epochs", 100 * accuracy, "bound", 87, "%", at_least=1)


def fashion_epoch(inputs):
    yield epoch_row(inputs.nnl, "fashion", "an epoch of fashion.nnl", at_most=1 / 2)


def mlp_epoch(inputs):
    yield epoch_row(inputs.nnl, "mlp", "an epoch of a 784-256-10 MLP", at_most=1 / 2.5)


def training_memory(inputs):
    script, report = inputs.nnl.write(STEPS_SCRIPT), inputs.folder / "memory"

    def peak(steps):
        run = [PROGRAM, "run", "--threads", THREADS, script, steps, "--db", f"steps{steps}.db"]
        command = [str(word) for word in ("/usr/bin/time", "-f", "%M", "-o", report, *run)]
        subprocess.run(command, cwd=inputs.folder, check=True, capture_output=True)
        return int(report.read_text()) * 1024 / 1e6

    late, early = peak(10_000), peak(100)
    yield Row("peak memory of 10,000 steps", late, "100 steps", early, "MB", at_most=1.05)


BENCHMARKS = [fashion_accuracy, fashion_epoch, mlp_epoch, training_memory]
