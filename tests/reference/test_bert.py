"""The BERT kind and its heads, held against transformers, and the example that searches."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
import torch
import transformers

from harness import BUILD, ROOT, assert_close, download

TOLERANCE = 1e-3
MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "Zoë Müller flew from São Paulo to New York for the United Nations.",
    "What a dull, joyless film!",
    "東京 is lovely in spring 🌸",
]


def peer_of(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    model = getattr(transformers, config.architectures[0]).from_pretrained(folder)
    return model.eval().requires_grad_(False), transformers.AutoTokenizer.from_pretrained(folder)


def check_forward(nnl, folder, results=1):
    """Imports model.db, and compares a padded batch of pairs and a lone text."""
    nnl("import", folder, "-o", "model.db")
    model, tokenizer = peer_of(folder)
    batch = tokenizer(TEXTS, TEXTS[1:] + TEXTS[1:2], padding=True, return_tensors="pt")
    names = [name for name in ["input_ids", "attention_mask", "token_type_ids"] if name in batch]
    lone = tokenizer(TEXTS[:1], return_tensors="pt")["input_ids"]
    for inputs in [{name: batch[name] for name in names}, {"input_ids": lone}]:
        ours = nnl.call("model.db", "", *inputs.values(), results=results)
        for actual, expected in zip(
            [ours] if results == 1 else ours, model(**inputs)[:results], strict=True
        ):
            assert_close(actual, expected, TOLERANCE)
    return model, tokenizer


def answers(nnl, *arguments):
    return [json.loads(line) for line in nnl("run", "model.db", *arguments, "--json").splitlines()]


def variant(tmp_path, changes):
    """MiniLM's files, with some JSON replaced or, for an object, updated."""
    source, folder = download(MINI_LM), tmp_path / "variant"
    shutil.copytree(source, folder, copy_function=os.symlink)
    for name, change in changes.items():
        if isinstance(change, dict):
            change = json.loads((folder / name).read_text()) | change
        (folder / name).unlink()
        (folder / name).write_text(json.dumps(change))
    return folder


def states_of(model, tokenizer, texts, **options):
    return [model(**tokenizer(text, return_tensors="pt", **options))[0][0] for text in texts]


def test_embeddings(nnl):
    model, tokenizer = check_forward(nnl, download(MINI_LM))
    texts = [*TEXTS, "", "many words " * 200]
    states = states_of(model, tokenizer, texts, truncation=True, max_length=256)
    expected = torch.nn.functional.normalize(torch.stack([x.mean(0) for x in states]))
    assert_close(answers(nnl, *texts), expected, TOLERANCE)

    done = nnl.run(["run", "model.db", *texts], status=0)
    assert "is cut from 402 tokens to 256" in done.stderr
    table = [line.split()[1:6] for line in done.stdout.splitlines()[1:]]
    assert_close(np.array(table, float), expected @ expected.T, TOLERANCE)
    np.save(nnl.folder / "long.npy", np.ones((1, 513), np.int64))
    assert "reads 512 tokens, got 513" in nnl.fails("call", "model.db", "", "long.npy")


@pytest.mark.parametrize(
    ("mode", "pool"),
    [
        ("cls_token", lambda x: x[0]),
        ("max_tokens", lambda x: x.amax(0)),
        ("mean_sqrt_len_tokens", lambda x: x.sum(0) / len(x) ** 0.5),
    ],
)
def test_other_poolings(nnl, tmp_path, mode, pool):
    steps = json.loads((download(MINI_LM) / "modules.json").read_text())
    pooling = {"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True}
    folder = variant(tmp_path, {"1_Pooling/config.json": pooling, "modules.json": steps[:2]})
    nnl("import", folder, "-o", "model.db")
    expected = torch.stack([pool(x) for x in states_of(*peer_of(folder), TEXTS)])
    assert_close(answers(nnl, *TEXTS), expected, TOLERANCE)


@pytest.mark.parametrize(
    ("file", "change", "named"),
    [
        ("config.json", {"position_embedding_type": "relative_key"}, "relative_key"),
        ("config.json", {"hidden_act": "mish"}, "mish"),
        ("config.json", {"is_decoder": True}, "is_decoder"),
        ("config.json", {"architectures": ["BertForMultipleChoice"]}, "BertForMultipleChoice"),
        ("1_Pooling/config.json", {"pooling_mode_lasttoken": True}, "lasttoken"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense", "path": "2"}], "Dense"),
    ],
)
def test_refusals(nnl, tmp_path, file, change, named):
    error = nnl.fails("import", variant(tmp_path, {file: change}), "-o", "model.db")
    assert named in error.splitlines()[0]
    assert "is not supported" in error


def test_classifier(nnl):
    folder = download("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    model, tokenizer = check_forward(nnl, folder)
    classify = transformers.pipeline("text-classification", model=model, tokenizer=tokenizer)
    for ours, theirs in zip(answers(nnl, *TEXTS), classify(TEXTS), strict=True):
        assert ours["label"] == theirs["label"]
        assert_close(ours["score"], theirs["score"], TOLERANCE)


def test_reranker(nnl):
    model, tokenizer = check_forward(nnl, download("cross-encoder/ms-marco-MiniLM-L6-v2"))
    query = "Where did Zoë fly?"
    batch = tokenizer([query] * len(TEXTS), TEXTS, padding=True, return_tensors="pt")
    scores = [answer["score"] for answer in answers(nnl, *TEXTS, "--query", query)]
    assert_close(scores, model(**batch).logits[:, 0].sigmoid(), TOLERANCE)


def test_tagger(nnl):
    model, tokenizer = check_forward(nnl, download("dslim/bert-base-NER"))
    tag = transformers.pipeline("ner", model=model, tokenizer=tokenizer)
    expected = tag(TEXTS, aggregation_strategy="first")
    assert len(expected[0]) >= 3
    for text, ours, theirs in zip(TEXTS, answers(nnl, *TEXTS), expected, strict=True):
        assert [(e["label"], e["text"]) for e in ours] == [
            (e["entity_group"], text[e["start"] : e["end"]]) for e in theirs
        ]
        assert_close([e["score"] for e in ours], [e["score"] for e in theirs], TOLERANCE)


def test_answerer(nnl):
    check_forward(nnl, download("distilbert/distilbert-base-cased-distilled-squad"), results=2)
    (answer,) = answers(nnl, "Where did she fly from?", TEXTS[0])
    assert answer["text"] == TEXTS[0][answer["start"] : answer["end"]] == "São Paulo"


@pytest.mark.parametrize(
    "repository",
    [
        "distilbert/distilbert-base-uncased",
        "google-bert/bert-base-uncased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_filler(nnl, repository):
    model, tokenizer = check_forward(nnl, download(repository))
    fill = transformers.pipeline("fill-mask", model=model, tokenizer=tokenizer)
    expected = fill(f"The capital of France is {tokenizer.mask_token}.", top_k=3)
    ((words,),) = answers(nnl, "The capital of France is [MASK].", "--top", 3)
    assert list(words) == [guess["token_str"].strip() for guess in expected]
    assert_close(list(words.values()), [guess["score"] for guess in expected], TOLERANCE)
    (nnl.folder / "model.db").unlink()


@pytest.mark.parametrize("head", ["SequenceClassification", "TokenClassification"])
def test_roberta_heads(nnl, tmp_path, head):
    """On seeded weights, as the published checkpoints are large."""
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.RobertaConfig(**sizes, num_labels=3, initializer_range=0.3)
    torch.manual_seed(0)
    getattr(transformers, f"RobertaFor{head}")(config).save_pretrained(tmp_path / "small")
    words = download("FacebookAI/roberta-base", ["tokenizer.json"])
    shutil.copy(words / "tokenizer.json", tmp_path / "small")
    check_forward(nnl, tmp_path / "small")


def test_search_example(nnl, tmp_path):
    shutil.copytree(ROOT / "examples/search", tmp_path, dirs_exist_ok=True)
    nnl("import", download(MINI_LM), "-o", "embedder.db")

    def shell(database, *commands):
        command = ["sqlite3", "-bail", database, f".load '{BUILD / 'libnnl_sqlite'}'", *commands]
        return subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")

    shell("notes.db", ".read notes.sql", ".read index.sql")
    for query, word in [("baking bread", "dough"), ("when to take my dog to the vet", "puppy")]:
        found = shell("notes.db", f".parameter set :query '{query}'", ".read search.sql")
        likeness, body = found.splitlines()[0].split("|")
        assert word in body
        table = nnl("run", "embedder.db", query, body)
        assert float(likeness) == pytest.approx(float(table.splitlines()[1].split()[2]), abs=2e-3)
    own = json.loads(shell("embedder.db", "SELECT nnl_run('first text')"))
    assert_close(own, json.loads(nnl("run", "embedder.db", "first text")), 1e-5)
