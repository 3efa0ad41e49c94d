"""The kernels, and whisper-tiny on them."""

import os
import subprocess
from pathlib import Path

import numpy as np

import speech
import whisper_peers
from common import TOLERANCE, Row
from harness import BUILD, PROGRAM, assert_close
from measure import THREADS, WARM_UPS, Peer, in_turns, nnl_bench, timed

HERE = Path(__file__).resolve().parent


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


def transcribe(inputs, audio):
    """Returns the text, and the peak memory in MB."""
    report = inputs.folder / "memory"
    command = [PROGRAM, "run", "--threads", str(THREADS), inputs.whisper, audio]
    text = subprocess.check_output(["/usr/bin/time", "-f", "%M", "-o", report, *command], text=True)
    return text, int(report.read_text()) * 1024 / 1e6


def memory(inputs):
    text, megabytes = transcribe(inputs, inputs.audio)
    assert "leisure to consider" in text, text
    yield Row("peak memory of a transcription", megabytes, "bound", 300, "MB", at_most=1)


def hour(inputs):
    audio, peaks = inputs.folder / "medley.wav", []
    for seconds in 60, 3600:
        truth = " ".join(text for *_, text in speech.medley(audio, seconds))
        text, megabytes = transcribe(inputs, audio)
        assert speech.word_errors(text, truth) < 0.2 * len(speech.words(truth)), text
        peaks.append(megabytes)
    audio.unlink()
    bound = peaks[0] + 100
    yield Row("peak memory of an hour's speech", peaks[1], "a minute + 100", bound, "MB", at_most=1)


BENCHMARKS = [matmul, encoder, step, tree, memory, hour]
