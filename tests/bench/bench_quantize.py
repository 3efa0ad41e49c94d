"""What smaller weights gain in speed, and what they cost in quality."""

import os
import subprocess

from huggingface_hub import snapshot_download

from common import Row
from harness import BUILD, MODEL_FILES
from measure import THREADS, in_turns, nnl_bench
from quality import perplexity, quantized, word_error_rate

SPEEDUPS = {"f16": 1.7, "bf16": 1.7, "q8": 3, "q4": 3}
PERPLEXITY_RATIOS = {"f16": 1.02, "bf16": 1.02, "q8": 1.02, "q4": 1.25}
MORE_WORD_ERRORS = {"f16": 1, "bf16": 1, "q8": 1, "q4": 5}  # in a hundred words

# Each call reads one more token.
STEP = """
use "FILE"

state = {}

fn step() -> tensor {
  if not state {
    state["step"] = model.begin([])[0]
  }
  return state["step"]([464])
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
        [BUILD / "tests/bench/kernels", "--tsv", "matvec 1x384x384 packed"],
        env=os.environ | {"NNL_THREADS": str(THREADS)},
        text=True,
    )
    return {"GB/s": float(line.split("\t")[-1])}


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


BENCHMARKS = [token, text_quality, speech_quality]
