"""Ids and decoded text equal those of the tokenizers library."""

import json
import random

import pytest
from tokenizers import AddedToken, Regex, Tokenizer
from tokenizers.pre_tokenizers import ByteLevel, Digits, Sequence, Split

from harness import download

SCRIPT = """
fn main(file: path) {
  t = load(file)
  texts, rows = load("cases.json")
  print(to_json({
    "size": t.vocab_size(),
    "ids": [t.encode(text) for text in texts],
    "bare": [t.encode(text, special = false) for text in texts],
    "texts": [t.decode(ids) for ids in rows],
    "special": [t.decode(ids, special = true) for ids in rows],
  }))
}
"""

WORDS = """
the The quick brown fox antidisestablishmentarianism it's WE'LL they've 'd ' x_1
naïve e\u0301 Straße İstanbul ǅ Привет Ελλάδα שלום مرحبا नमस्ते สวัสดี
你好\uff0c世界 こんにちは 한국어 😀 👩\u200d👧 🇫🇷 ❤️
0 42 1234567 3.14 ½ ² Ⅷ ٣ ... --> != {a[i]++;} https://a.b/c?d=e Ġ
<|endoftext|> <|en|> <|0.00|> <|30.00|> <|en <| |> <s> </s> <mask> [left] [right] word
"""
PIECES = [
    *WORDS.split(),
    *" \t\n\r\v\f\0\x1c\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u2028\u3000\ufeff\ufffd",
    *[" "] * 30,
    *["  ", "    ", "\n\n", "\r\n", " \n "],
]
LLAMA_3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def fetch(repository):
    return download(repository, ["tokenizer.json"]) / "tokenizer.json"


def varied_texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randrange(30))) for _ in range(count)]


def compare(nnl, file, texts):
    peer = Tokenizer.from_file(str(file))
    ids = [encoding.ids for encoding in peer.encode_batch(texts)]
    rng = random.Random(1)  # the first ids are single bytes, which join into malformed UTF-8
    limits = [256, peer.get_vocab_size() + 100]
    rows = ids + [rng.choices(range(limit), k=12) for limit in limits for _ in range(500)]
    expected = {
        "ids": ids,
        "bare": [encoding.ids for encoding in peer.encode_batch(texts, add_special_tokens=False)],
        "texts": peer.decode_batch(rows),
        "special": peer.decode_batch(rows, skip_special_tokens=False),
    }
    nnl.write(json.dumps([texts, rows]), "cases.json")
    actual = json.loads(nnl.script(SCRIPT, file))
    assert actual["size"] == peer.get_vocab_size()
    for key, results in expected.items():
        cases = texts if key in ("ids", "bare") else rows
        for case, ours, theirs in zip(cases, actual[key], results, strict=True):
            assert ours == theirs, f"{key} of {case!r}"


@pytest.mark.parametrize(
    "repository", ["openai/whisper-tiny", "openai-community/gpt2", "FacebookAI/roberta-base"]
)
def test_published(nnl, repository):
    compare(nnl, fetch(repository), varied_texts(10_000))


@pytest.mark.parametrize(
    "stages",
    [
        [ByteLevel(add_prefix_space=True)],
        [Digits(individual_digits=True), ByteLevel(add_prefix_space=False)],
        [Split(Regex(LLAMA_3_PATTERN), "isolated"), ByteLevel(False, use_regex=False)],
    ],
    ids=["prefix space", "digits", "split"],
)
def test_other_settings(nnl, tmp_path, stages):
    peer = Tokenizer.from_file(str(fetch("openai-community/gpt2")))
    peer.pre_tokenizer = Sequence(stages)
    peer.model.ignore_merges = True
    peer.add_tokens([AddedToken("[left]", lstrip=True), AddedToken("[right]", rstrip=True)])
    peer.add_tokens([AddedToken("word", single_word=True), AddedToken("你好", normalized=False)])
    peer.save(str(tmp_path / "changed.json"))
    compare(nnl, tmp_path / "changed.json", varied_texts(2000))


def test_long_words(nnl):
    letters = "".join(random.Random(0).choices("etaoinshr", k=1 << 20))
    compare(nnl, fetch("openai-community/gpt2"), [letters, "a" * 100_001, " " * 100_000 + "a"])


def test_other_kinds_are_refused(nnl):
    file = fetch("google-bert/bert-base-uncased")
    nnl.write("fn main(file: path) { load(file) }")
    assert "'WordPiece' is not supported" in nnl.fails("run", "script.nnl", file)
