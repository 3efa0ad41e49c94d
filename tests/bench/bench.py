"""usage: bench.py [NAME...]

Prints the table of `make bench`. A benchmark is a function that checks nnl's output and yields
rows; BENCHMARKS lists them.
"""

import os
import platform
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from transformers import WhisperFeatureExtractor

import speech
import whisper_peers
from harness import BUILD, MODEL_FILES, PROGRAM, Nnl, assert_close
from measure import ROUNDS, THREADS, WARM_UPS, Peer, in_turns, nnl_bench, timed

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-3
LAYOUT = "{:<34} {:>14}   {:<13} {:>14} {:>7}   {:<8} {}"


@dataclass
class Row:
    """nnl's figure beside a peer's or a bound. The target is for the ratio of the two."""

    work: str
    ours: float
    against: str
    theirs: float
    unit: str
    at_least: float = None
    at_most: float = None

    def __str__(self):
        ratio = self.ours / self.theirs
        if self.at_least is not None:
            target, met = f">= {self.at_least:.2f}", ratio >= self.at_least
        else:
            target, met = f"<= {self.at_most:.2f}", ratio <= self.at_most
        ours, theirs = (f"{figure:.2f} {self.unit}" for figure in (self.ours, self.theirs))
        verdict = "met" if met else "MISSED"
        return LAYOUT.format(self.work, ours, self.against, theirs, f"{ratio:.3f}", target, verdict)


class Inputs:
    """What the benchmarks share. Each part is made when it is first wanted."""

    audio = speech.RECORDINGS[0]

    def __init__(self, folder):
        self.folder = folder
        self.nnl = Nnl(folder)

    @cached_property
    def checkpoint(self):
        return snapshot_download("openai/whisper-tiny", allow_patterns=MODEL_FILES)

    @cached_property
    def whisper(self):
        self.nnl("import", self.checkpoint, "-o", "whisper.db")
        return self.folder / "whisper.db"

    @cached_property
    def mel(self):
        extract = WhisperFeatureExtractor.from_pretrained(self.checkpoint)
        samples = speech.waveform(self.audio)
        return extract(samples, sampling_rate=speech.RATE, return_tensors="np").input_features


def matmul(_):
    lines = subprocess.check_output(
        [BUILD / "tests/bench/kernels", "--tsv", "matmul"],
        env=os.environ | {"NNL_THREADS": str(THREADS)},
        text=True,
    )
    for line in lines.splitlines():
        name, _, rate, unit, peak = line.split("\t")
        yield Row(name, float(rate), "FMA peak", float(peak), unit, at_least=0.8)


def encoder(inputs):
    nnl, checkpoint, mel = inputs.nnl, inputs.checkpoint, inputs.mel
    exported = str(inputs.folder / "encoder.onnx")
    with (
        Peer(whisper_peers.onnx_encoder, checkpoint, mel, exported) as onnx,
        Peer(whisper_peers.torch_encoder, checkpoint, mel) as torch,
    ):
        assert_close(onnx.output, torch.output, TOLERANCE)
        assert_close(nnl.call(inputs.whisper, "encoder", mel), torch.output, TOLERANCE)
        ours = nnl_bench(nnl, inputs.whisper, "encoder", *nnl.files([mel]))
        ours, *peers = (figures["median_ms"] for figures in in_turns(10, ours, onnx, torch))
    for name, theirs in zip(["ONNX Runtime", "PyTorch"], peers, strict=True):
        yield Row("whisper-tiny encoder", ours, name, theirs, "ms", at_most=1)


def step(inputs):
    nnl, script, bound = inputs.nnl, HERE / "whisper_step.nnl", ["--db", inputs.whisper]
    # The start of an English transcript without timestamps, and then " And".
    arrays = inputs.mel, np.array([[50258, 50259, 50359, 50363]]), np.array([[400]])
    runs = 50
    with Peer(whisper_peers.torch_step, inputs.checkpoint, *arrays, WARM_UPS + runs) as torch:
        assert_close(nnl.call(script, "step", *arrays, options=bound), torch.output, TOLERANCE)
        ours = nnl_bench(nnl, script, "step", *nnl.files(arrays), *bound)
        ours, theirs = in_turns(runs, ours, torch)
    work, outside = "one decoding step", 100 * (1 - ours["kernel_share"])
    yield Row(work, ours["median_ms"], "PyTorch", theirs["median_ms"], "ms", at_most=1)
    yield Row(f"{work}, outside kernels", outside, "bound", 5, "%", at_most=1)


def tree(inputs):
    nnl = inputs.nnl
    nnl("init", nnl.write("model = [Linear(4096, 4096) for _ in 0..15]\n"), "-o", "large.db")
    files = {"whisper-tiny": (inputs.whisper, "encoder"), "1 GB": ("large.db", "Linear")}
    for name, (file, word) in files.items():
        assert word in nnl("tree", file)
        (ours,) = in_turns(5, timed(lambda file=file: nnl("tree", file)))
        yield Row(f"nnl tree, {name}", ours["median_ms"], "bound", 50, "ms", at_most=1)
    (inputs.folder / "large.db").unlink()


def memory(inputs):
    report = inputs.folder / "memory"
    command = [PROGRAM, "run", "--threads", str(THREADS), inputs.whisper, inputs.audio]
    text = subprocess.check_output(["/usr/bin/time", "-f", "%M", "-o", report, *command], text=True)
    assert "leisure to consider" in text, text
    megabytes = int(report.read_text()) * 1024 / 1e6
    yield Row("peak memory of a transcription", megabytes, "bound", 300, "MB", at_most=1)


BENCHMARKS = {function.__name__: function for function in [matmul, encoder, step, tree, memory]}


def describe_machine(nnl):
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"{cpu[1] if cpu else platform.machine()}, {cores} cores, load {load:.1f}")
    print(", ".join(nnl("--version").splitlines()))
    print(", ".join(f"{name} {version(name)}" for name in ["onnxruntime", "torch", "transformers"]))
    print(f"{THREADS} threads, f32, the median of {ROUNDS} rounds\n")


def main(names):
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"the benchmarks are: {', '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder))
        describe_machine(inputs.nnl)
        print(LAYOUT.format("work", "nnl", "against", "", "ratio", "target", "").rstrip())
        for name in names or BENCHMARKS:
            for row in BENCHMARKS[name](inputs):
                print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
