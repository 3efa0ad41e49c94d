"""The kernels, and whisper-tiny on them."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import speech
import whisper_peers
from common import TOLERANCE, Row
from contest import contest
from harness import BUILD, PROGRAM, assert_close
from measure import THREADS, WARM_UPS, Peer, in_turns, nnl_bench, timed
from process import Process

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
    checkpoint, mel = inputs.checkpoint, inputs.mel
    yield from contest(
        inputs.nnl,
        "whisper-tiny encoder",
        times_as_fast=1.35,
        runs=5,
        stdlib=(inputs.whisper, "encoder", mel),
        onnx=(whisper_peers.export_encoder(checkpoint, mel, inputs.folder / "encoder.onnx"), mel),
        torch=(whisper_peers.torch_encoder, checkpoint, mel),
        transformer=("bart", 6, 384),
    )


def first_result(inputs):
    """From the start of a process to its end. The files are in memory, as nnl would wait for its
    output to reach a disk."""
    mel, library = inputs.mel, next(Path(onnxruntime.__path__[0]).glob("capi/libonnxruntime.so*"))
    file = whisper_peers.export_encoder(inputs.checkpoint, mel, inputs.folder / "encoder.onnx")
    call = [PROGRAM, "call", "--threads", THREADS, inputs.whisper, "encoder"]
    once = [BUILD / "tests/bench/onnxruntime_once", library, THREADS, file, "mel", "audio"]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        np.save(f"{folder}/mel.npy", mel)
        mel.tofile(f"{folder}/mel")
        ours, theirs = in_turns(
            3,
            Process(*call, f"{folder}/mel.npy", "-o", f"{folder}/audio.npy"),
            Process(*once, f"{folder}/mel", f"{folder}/audio", *mel.shape),
        )
        expected = np.fromfile(f"{folder}/audio", np.float32)
        assert_close(np.load(f"{folder}/audio.npy").ravel(), expected, TOLERANCE)
    work, name = "start to the encoder's first result", "ORT's C API"
    yield Row(work, ours["median_ms"], name, theirs["median_ms"], "ms", at_most=1 / 1.5)
    yield Row(work, ours["megabytes"], name, theirs["megabytes"], "MB", at_most=0.5)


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
    run = Process(PROGRAM, "run", "--threads", THREADS, inputs.whisper, audio)
    megabytes = run(1)["megabytes"]
    return run.output, megabytes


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


BENCHMARKS = [matmul, encoder, first_result, step, tree, memory, hour]
