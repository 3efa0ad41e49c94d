"""Ids and decoded text equal those of the tokenizers library."""

import functools
import itertools
import json
import random

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as cuts
from tokenizers.pre_tokenizers import ByteLevel, Digits, Metaspace, Sequence, Split

from harness import download

SCRIPT = """
fn main(file: path) {
  t = read_tokenizer(file) if is_folder(file) else load(file)
  texts, pairs, rows = load("cases.json")
  print(to_json({
    "size": t.vocab_size(),
    "ids": [t.encode(text) for text in texts],
    "bare": [t.encode(text, special = false) for text in texts],
    "pairs": [
      [tokens["ids"], tokens["type_ids"], tokens["word_ids"]]
      for tokens in [t.tokenize(a, b, max_length = 40) for a, b in pairs]
    ],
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
[CLS] [MASK] <unk> <extra_id_0> ▁ ▁▁ ## ##ing ﬁ ㍿ \uff21\uff42 ｶﾞ \u1112\u1161\u11ab a\u0301\u0323
ΟΔΟΣ Tiếng 𠮷 € « ¿ — n't , . ? aaaaa 0000000 ======= \ue000 def\tf(x):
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


@functools.cache
def varied_texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randrange(30))) for _ in range(count)]


def compare(nnl, file, texts, peer=None):
    peer = peer or Tokenizer.from_file(str(file))
    peer.no_truncation()
    peer.no_padding()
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
    peer.enable_truncation(40)
    pairs = [(a[:200], b[:200]) for a, b in itertools.pairwise(texts[:300])]
    expected["pairs"] = [[e.ids, e.type_ids, e.word_ids] for e in peer.encode_batch(pairs)]
    nnl.write(json.dumps([texts, pairs, rows]), "cases.json")
    actual = json.loads(nnl.script(SCRIPT, file))
    assert actual["size"] == peer.get_vocab_size()
    for key, results in expected.items():
        cases = {"ids": texts, "bare": texts, "pairs": pairs}.get(key, rows)
        for case, ours, theirs in zip(cases, actual[key], results, strict=True):
            assert ours == theirs, f"{key} of {case!r}"


@pytest.mark.parametrize(
    "repository",
    [
        "openai/whisper-tiny",
        "openai-community/gpt2",
        "FacebookAI/roberta-base",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-multilingual-cased",
        "google-t5/t5-small",
        "google/flan-t5-small",
        "FacebookAI/xlm-roberta-base",
    ],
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


@pytest.mark.parametrize("repository", ["google-bert/bert-base-uncased", "google-t5/t5-small"])
def test_added_tokens_after_a_normalizer(nnl, tmp_path, repository):
    peer = Tokenizer.from_file(str(fetch(repository)))
    peer.add_tokens(["Straße", "ﬁ", AddedToken("Tiếng", single_word=True)])
    peer.add_tokens([AddedToken("WE'LL", normalized=False)])
    peer.save(str(tmp_path / "changed.json"))
    compare(nnl, tmp_path / "changed.json", varied_texts(1000))


def llama_tokenizer(legacy):
    """Llama 2's stages, in their older or newer form, around a vocabulary that is trained here."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=900, limit_alphabet=120, show_progress=False)
    learner.train_from_iterator(varied_texts(1000), trainer)
    learnt = json.loads(learner.to_str())["model"]
    tokens = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
    vocab = {token: i for i, token in enumerate(t for t in dict.fromkeys(tokens) if "\0" not in t)}
    merges = [tuple(pair) for pair in learnt["merges"] if "\0" not in "".join(pair)]
    peer = Tokenizer(
        models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    if legacy:
        stages = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        peer.normalizer = normalizers.Sequence(stages)
    else:
        peer.pre_tokenizer = Metaspace(prepend_scheme="first", split=False)
    joins = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    peer.decoder = decoders.Sequence([*joins, decoders.Strip(" ", left=1)])
    peer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return peer


@pytest.mark.parametrize("legacy", [True, False])
def test_byte_fallback(nnl, tmp_path, legacy):
    llama_tokenizer(legacy).save(str(tmp_path / "llama.json"))
    compare(nnl, tmp_path / "llama.json", varied_texts(10_000))


@pytest.mark.parametrize(
    ("normalizer", "pre_tokenizer"),
    [
        (normalizers.NFC(), cuts.Whitespace()),
        (normalizers.NFD(), cuts.Punctuation("contiguous")),
        (normalizers.NFKC(), Split(" ", "merged_with_previous")),
        (normalizers.NFKD(), Split(Regex(r"\p{L}"), "merged_with_next", invert=True)),
        (normalizers.Strip(), Digits()),
        (normalizers.StripAccents(), Metaspace(prepend_scheme="never")),
        (normalizers.Lowercase(), Split(Regex(r"\s"), "removed")),
    ],
)
def test_other_stages(nnl, tmp_path, normalizer, pre_tokenizer):
    peer = llama_tokenizer(legacy=False)
    peer.normalizer, peer.pre_tokenizer, peer.decoder = normalizer, pre_tokenizer, None
    peer.save(str(tmp_path / "changed.json"))
    compare(nnl, tmp_path / "changed.json", varied_texts(1000))


@pytest.mark.parametrize(
    "repository",
    [
        "dslim/bert-base-NER",
        "distilbert/distilbert-base-uncased",
        "openai-community/gpt2",
        "FacebookAI/roberta-base",
    ],
)
def test_older_files(nnl, tmp_path, repository):
    """The peer is the tokenizer.json that was published beside them, or else transformers."""
    source, folder = download(repository, ["*.json", "*.txt"]), tmp_path / "older"
    folder.mkdir()
    for file in source.glob("*.*"):
        if file.name != "tokenizer.json":
            (folder / file.name).symlink_to(file)
    if (source / "tokenizer.json").exists():
        peer = Tokenizer.from_file(str(source / "tokenizer.json"))
    else:
        from transformers import AutoTokenizer

        peer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    compare(nnl, folder, varied_texts(10_000), peer)


@pytest.mark.parametrize(
    "repository", ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"]
)
def test_long_words(nnl, repository):
    letters = "".join(random.Random(0).choices("etaoinshr", k=1 << 18))
    marks = "a" + "\u0301\u0323" * 10_000
    compare(nnl, fetch(repository), [letters, "a" * 100_001, " " * 100_000 + "a", marks])


STREAM = """
fn main(file: path) {
  t = load(file)
  for text in load("texts.json") {
    ids, shown, pieces = t.encode(text), 0, []
    for count in 1..len(ids) + 1 {
      piece = t.decode(ids[:count], start = shown)
      if not piece.endswith("\\uFFFD") or count == len(ids) {
        pieces.append(piece)
        shown = count
      }
    }
    assert("".join(pieces) == t.decode(ids), f"{pieces} is not {t.decode(ids)!r}")
  }
  print("equal")
}
"""


@pytest.mark.parametrize("repository", ["openai-community/gpt2", "google-t5/t5-small", None])
def test_streaming(nnl, tmp_path, repository):
    if not repository:
        llama_tokenizer(legacy=True).save(str(tmp_path / "llama.json"))
    nnl.write(json.dumps(varied_texts(500)), "texts.json")
    assert nnl.script(STREAM, fetch(repository) if repository else "llama.json") == "equal\n"
