"""A sentence embedder on one text of 128 tokens, and the tokenizers on one very long word."""

import json
import random

from huggingface_hub import hf_hub_download, snapshot_download
from tokenizers import Tokenizer

import bert_peers
import onnx_models
from common import Row
from contest import contest
from harness import MODEL_FILES

TOKENIZERS = {
    "BPE": "openai-community/gpt2",
    "WordPiece": "google-bert/bert-base-uncased",
    "Unigram": "google-t5/t5-small",
}
TOKENIZE = """
fn main(file: path) {
  t, word = load(file), read_text("word.txt")
  best = fn(text) {
    times = []
    for _ in 0..5 {
      start = now()
      t.encode(text)
      times.append(1000 * (now() - start))
    }
    return min(times)
  }
  print(to_json([best(word), best(word[:len(word) // 8]), t.encode(word)]))
}
"""


def minilm(inputs):
    nnl = inputs.nnl
    folder = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=MODEL_FILES)
    nnl("import", folder, "-o", "minilm.db")
    file, (arrays, _) = onnx_models.minilm()
    yield from contest(
        nnl,
        "MiniLM-L6, 128 tokens",
        times_as_fast=1.5,
        runs=20,
        stdlib=("minilm.db", "", arrays[0]),
        onnx=(file, *arrays),
        torch=(bert_peers.torch_encoder, folder, arrays[0]),
        transformer=("bert", 12, 384),
    )


def long_word(inputs):
    """Quadratic time would give a ratio of 8. The target allows for the processor's caches."""
    word = "".join(random.Random(0).choices("etaoinshr", k=1 << 20))
    inputs.nnl.write(word, "word.txt")
    for kind, repository in TOKENIZERS.items():
        file = hf_hub_download(repository, "tokenizer.json")
        whole, eighth, ids = json.loads(inputs.nnl.script(TOKENIZE, file))
        assert ids == Tokenizer.from_file(file).encode(word).ids
        yield Row(f"{kind}, a word of 1 MB", whole, "8 x an eighth", 8 * eighth, "ms", at_most=2)


BENCHMARKS = [minilm, long_word]
