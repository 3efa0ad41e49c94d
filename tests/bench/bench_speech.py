"""Transcribing a file with whisper-base, from process start, against faster-whisper.

Both are told the language, and decode greedily, once, with no timestamps and no earlier text.
"""

import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import snapshot_download

import speech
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
        converter = TransformersConverter(source, ["tokenizer.json", "preprocessor_config.json"])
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


def race(inputs, work, seconds, batches, measure):
    """Yields the rows for that much speech. The target is for faster-whisper at its fastest."""
    audio = inputs.folder / "speech.wav"
    truth = " ".join(text for *_, text in speech.medley(audio, seconds, is_fluent=True))
    for encoding in COMPUTE_TYPES:
        peers = {name: faster_whisper(encoding, batch, audio) for name, batch in batches.items()}
        contestants = [ours(inputs, encoding, audio), *peers.values()]
        our_time, *times = (figures["median_ms"] / 1000 for figures in measure(contestants))
        for contestant in contestants:
            errors = speech.word_errors(contestant.output, truth)
            assert errors < 0.15 * len(speech.words(truth)), (contestant.command, contestant.output)
        label = f"whisper-base, {work}, {encoding}"
        for name, time in zip(peers, times, strict=True):
            target = 1 / 1.5 if time == min(times) else None
            yield Row(label, our_time, name, time, "s", at_most=target)


def short_file(inputs):
    yield from race(inputs, "10 seconds", 10, {"faster-whisper": 1}, lambda all: in_turns(1, *all))


def long_file(inputs):
    """One round, as it takes minutes."""
    batches = {"faster-whisper": 1, "and in batches": BATCH}
    yield from race(inputs, "10 minutes", 600, batches, lambda all: [each(1) for each in all])


BENCHMARKS = [short_file, long_file]
