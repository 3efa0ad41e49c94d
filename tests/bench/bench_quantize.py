"""What smaller weights gain in speed, and what they cost in quality."""

import os
import subprocess

import numpy as np
from huggingface_hub import snapshot_download

import llama_peer
from common import Row
from harness import BUILD, MODEL_FILES
from measure import THREADS, WARM_UPS, Peer, in_turns, nnl_bench
from quality import perplexity, quantized, word_error_rate

SPEEDUPS = {"f16": 1.7, "bf16": 1.7, "q8": 3, "q4": 3}
PERPLEXITY_RATIOS = {"f16": 1.02, "bf16": 1.02, "q8": 1.02, "q4": 1.25}
MORE_WORD_ERRORS = {"f16": 1, "bf16": 1, "q8": 1, "q4": 5}  # in a hundred words

# Each call of `step` reads one more token.
STEP = """
use "FILE"

state = {}

fn step() -> tensor {
  if not state {
    state["step"] = model.begin([])[0]
  }
  return state["step"]([464])
}

fn prompt() -> tensor {
  return model.begin([])[0]([464 + i for i in 0..128])
}
"""


def imported(nnl, repository):
    nnl(
        "import",
        snapshot_download(repository, allow_patterns=MODEL_FILES),
        "-o",
        "f32.db",
        "--force",
    )
    return "f32.db"


def bandwidth(_):
    line = subprocess.check_output(
        [BUILD / "tests/bench/kernels", "--bandwidth"],
        env=os.environ | {"NNL_THREADS": str(THREADS)},
        text=True,
    )
    return {"GB/s": float(line)}


def token(inputs):
    nnl = inputs.nnl
    plain = imported(nnl, "openai-community/gpt2")
    files = [plain, *(quantized(nnl, plain, encoding) for encoding in SPEEDUPS)]
    for file in files:
        text = nnl("run", file, "One, two, three, four,", "--temperature", 0, "--max-tokens", 1)
        assert text.split()[-1] == "five", text
    scripts = [
        nnl.write(STEP.replace("FILE", file), f"step{i}.nnl") for i, file in enumerate(files)
    ]
    memory, f32, *others = in_turns(30, bandwidth, *(nnl_bench(nnl, s, "step") for s in scripts))

    read = "SELECT sum(bytes) FROM tensors WHERE tied_to IS NULL AND module <> 'wpe'"
    rate = int(nnl("sql", plain, read)) / f32["median_ms"] / 1e6
    yield Row("one GPT-2 token", rate, "memory", memory["GB/s"], "GB/s", at_least=0.85)
    for (encoding, gain), ours in zip(SPEEDUPS.items(), others, strict=True):
        work = f"one GPT-2 token, {encoding}"
        yield Row(work, ours["median_ms"], "nnl in f32", f32["median_ms"], "ms", at_most=1 / gain)
    q8, q4 = (figures["median_ms"] for figures in others[-2:])
    yield Row("one GPT-2 token, q4", q4, "nnl in q8", q8, "ms", at_most=1)

    prompts = (nnl_bench(nnl, scripts[i], "prompt") for i in (0, -2))
    f32, q8 = (figures["median_ms"] for figures in in_turns(5, *prompts))
    yield Row("a GPT-2 prompt of 128 tokens, q8", q8, "nnl in f32", f32, "ms", at_most=0.8)


def llama_cpp(inputs):
    if reason := llama_peer.why_not():
        yield f"llama.cpp is skipped: {reason}"
        return
    nnl, gguf = inputs.nnl, inputs.folder / "gpt2.gguf"
    plain = imported(nnl, "openai-community/gpt2")
    checkpoint = snapshot_download("openai-community/gpt2", allow_patterns=MODEL_FILES)
    for encoding in ("f16", "q8", "q4"):
        script = nnl.write(STEP.replace("FILE", quantized(nnl, plain, encoding)), "step.nnl")
        llama_peer.write_gguf(checkpoint, gguf, encoding)
        for function, ids, runs in [("step", [464], 30), ("prompt", list(range(464, 592)), 3)]:
            calls = WARM_UPS + runs if function == "step" else 1
            with Peer(llama_peer.reader, gguf, ids, calls) as peer:
                assert np.corrcoef(nnl.call(script, function), peer.output)[0, 1] > 0.95
                times = in_turns(runs, nnl_bench(nnl, script, function), peer)
            ours, theirs = (1000 * len(ids) / figures["median_ms"] for figures in times)
            work = "writing" if function == "step" else "reading a prompt"
            yield Row(f"GPT-2 {work}, {encoding}", ours, "llama.cpp", theirs, "tok/s")


def text_quality(inputs):
    nnl = inputs.nnl
    plain = imported(nnl, "distilbert/distilgpt2")
    f32 = perplexity(nnl, plain, 16)
    for encoding, ratio in PERPLEXITY_RATIOS.items():
        ours = perplexity(nnl, quantized(nnl, plain, encoding), 16)
        yield Row(f"distilgpt2 perplexity, {encoding}", ours, "nnl in f32", f32, "", at_most=ratio)


def speech_quality(inputs):
    nnl = inputs.nnl
    f32 = word_error_rate(nnl, inputs.whisper)
    for encoding, more in MORE_WORD_ERRORS.items():
        ours = word_error_rate(nnl, quantized(nnl, inputs.whisper, encoding))
        work = f"whisper-tiny word errors, {encoding}"
        yield Row(work, ours, f"{more} more than f32", f32 + more, "%", at_most=1)


BENCHMARKS = [token, llama_cpp, text_quality, speech_quality]
