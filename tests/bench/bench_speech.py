"""A file through whisper-base, from process start, against faster-whisper and whisper.cpp.

All are told the language, and decode greedily, once, with no timestamps and no earlier text.
"""

import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import snapshot_download

import speech
import whisper_ggml
from common import Row
from harness import MODEL_FILES, PROGRAM
from measure import THREADS, in_turns
from process import Process

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nnl-dev"
COMPUTE_TYPES = {"f32": "float32", "q8": "int8"}  # faster-whisper's, for each of our encodings
BATCH = 8  # the default of its batched pipeline


def checkpoint():
    return Path(snapshot_download("openai/whisper-base", allow_patterns=MODEL_FILES))


def for_ctranslate2():
    """Its int8 weights are a model of their own, so that it need not make them as it starts."""
    from ctranslate2.converters import TransformersConverter

    source = checkpoint()
    folder = CACHE / f"whisper-base-{source.name[:8]}-ctranslate2-{version('ctranslate2')}"
    if not folder.exists():
        converter = TransformersConverter(
            source, copy_files=["tokenizer.json", "preprocessor_config.json"]
        )
        with tempfile.TemporaryDirectory(dir=CACHE) as draft:
            for kind in COMPUTE_TYPES.values():
                converter.convert(f"{draft}/all/{kind}", quantization=kind)
            Path(draft, "all").rename(folder)
    return folder


def our_model(inputs, encoding):
    file = inputs.folder / f"base-{encoding}.db"
    if not file.exists() and encoding == "f32":
        inputs.nnl("import", checkpoint(), "-o", file)
    elif not file.exists():
        inputs.nnl("quantize", our_model(inputs, "f32"), "--to", encoding, "-o", file)
    return file


def ours(inputs, encoding, audio):
    model, settings = our_model(inputs, encoding), ["--language", "en", "--temperature", 0]
    return Process(PROGRAM, "run", "--threads", THREADS, model, audio, *settings)


def faster_whisper(encoding, batch, audio):
    script, kind = HERE / "faster_whisper_cli.py", COMPUTE_TYPES[encoding]
    return Process(sys.executable, script, for_ctranslate2() / kind, kind, THREADS, batch, audio)


def whisper_cpp(inputs, audio):
    model = whisper_ggml.write(checkpoint(), inputs.folder / "base.ggml")
    return Process(sys.executable, HERE / "whisper_cpp_cli.py", model, THREADS, audio)


def record(inputs, seconds):
    """Returns a file of speech with no long pause, which only some would skip, and its text."""
    audio = inputs.folder / "speech.wav"
    return audio, " ".join(text for *_, text in speech.medley(audio, seconds, is_fluent=True))


def rows(work, truth, contestants, figures):
    """Checks nnl's transcript. A peer that leaves out words only gains time by it, so its errors
    are reported. The target is for faster-whisper at its fastest."""
    errors = {
        name: 100 * speech.word_errors(contestant.output, truth) / len(speech.words(truth))
        for name, contestant in contestants.items()
    }
    assert errors["nnl"] < 15, f"nnl heard: {contestants['nnl'].output}"
    time = {name: each["median_ms"] / 1000 for name, each in zip(contestants, figures, strict=True)}
    our_time = time.pop("nnl")
    rival = min(time.keys() - {"whisper.cpp"}, key=time.get)
    for name, theirs in time.items():
        yield Row(work, our_time, name, theirs, "s", at_most=1 / 1.5 if name == rival else None)
        if errors[name] > 0:
            yield Row("  its word errors", errors["nnl"], name, errors[name], "%")


def short_file(inputs):
    audio, truth = record(inputs, 10)
    for encoding in COMPUTE_TYPES:
        contestants = {
            "nnl": ours(inputs, encoding, audio),
            "faster-whisper": faster_whisper(encoding, 1, audio),
        }
        if encoding == "f32":
            contestants["whisper.cpp"] = whisper_cpp(inputs, audio)
        figures = in_turns(1, *contestants.values())
        yield from rows(f"whisper-base, 10 seconds, {encoding}", truth, contestants, figures)


def long_file(inputs):
    """One round, as it takes minutes."""
    audio, truth = record(inputs, 600)
    for encoding in COMPUTE_TYPES:
        contestants = {
            "faster-whisper": faster_whisper(encoding, 1, audio),
            "nnl": ours(inputs, encoding, audio),
            "and in batches": faster_whisper(encoding, BATCH, audio),
        }
        figures = [contestant(1) for contestant in contestants.values()]
        yield from rows(f"whisper-base, 10 minutes, {encoding}", truth, contestants, figures)


BENCHMARKS = [short_file, long_file]
