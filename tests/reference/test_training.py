"""Training that needs a data set or a pretrained model."""

import gzip
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

import speech
from harness import ROOT, download

FASHION = Path("/usr/share/datasets/fashion-mnist")

# Their names are made up, so no Whisper spells them this way until it has been taught.
SENTENCES = [
    "Zorvath sailed to Quillmere at dawn.",
    "The Brindlewock sleeps under Kessarine.",
    "Ask Thrumbold about the Vexley engine.",
]


def query(file, sql):
    with closing(sqlite3.connect(file)) as db:
        return db.execute(sql).fetchall()


def read_idx(name, header):
    return np.frombuffer(gzip.decompress((FASHION / name).read_bytes())[header:], "u1")


def test_fashion_example(nnl):
    count, script = 2000, ROOT / "examples/fashion.nnl"
    nnl("run", script, FASHION, "--limit", count, "--epochs", 2, "--db", "f.db")
    _, (accuracy,) = query(
        nnl.folder / "f.db", "SELECT value FROM metrics WHERE name = 'valid_accuracy'"
    )
    assert accuracy > 0.6

    images = read_idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)[:count]
    labels = read_idx("t10k-labels-idx1-ubyte.gz", 8)[:count]
    names = np.array(json.loads(re.search(r"NAMES = (\[.*?\])", script.read_text(), re.S)[1]))
    guesses = nnl("call", "f.db", "predict", *nnl.files([images])).splitlines()
    assert abs(np.mean(names[labels] == guesses) - accuracy) <= 1 / count


def test_one_seed_gives_the_same_weights_on_any_threads_and_in_any_stages(nnl):
    count, script = 300, ROOT / "tests/acceptance/fashion.nnl"
    for file in FASHION.glob("*.gz"):
        header, size = (16, 28 * 28) if "images" in file.name else (8, 1)
        start = bytearray(gzip.decompress(file.read_bytes())[: header + count * size])
        start[4:8] = count.to_bytes(4, "big")
        (nnl.folder / file.name).write_bytes(gzip.compress(start))

    def trained(threads, *stages):
        file = nnl.folder / f"{threads}.db"
        for epochs in stages:
            nnl("run", "--threads", threads, script, ".", "--epochs", epochs, "--db", file)
        names = query(file, "SELECT name, count(*) FROM metrics GROUP BY name")
        assert dict(names) == {"train_loss": 2, "valid_loss": 2, "valid_accuracy": 2}
        return query(file, "SELECT path, hash FROM tensors")

    assert trained(1, 2) == trained(2, 2) == trained(3, 1, 2)


def test_fine_tuning_whisper(nnl):
    nnl("import", download("openai/whisper-tiny"), "-o", "whisper.db")
    script = Path(shutil.copy(ROOT / "examples/whisper/fine_tune.nnl", nnl.folder))
    nnl("check", script)
    folder = nnl.folder / "recordings"
    folder.mkdir()
    for i, sentence in enumerate(SENTENCES):
        speech.speak(folder / f"{i}.wav", "en-us", sentence)
        (folder / f"{i}.txt").write_text(sentence + "\n")

    def transcripts(*command):
        return [nnl("run", *command, folder / f"{i}.wav").strip() for i in range(len(SENTENCES))]

    assert not set(transcripts("whisper.db")) & set(SENTENCES)
    nnl("run", script, folder, "--output", "tuned.db", "--epochs", 25)

    before = dict(query(nnl.folder / "whisper.db", "SELECT path, hash FROM tensors"))
    after = query(nnl.folder / "tuned.db", "SELECT path, hash FROM tensors")
    after = {path.replace(".base_layer", ""): digest for path, digest in after}
    changed = {path for path in before if after[path] != before[path]}
    assert changed == {p for p in before if re.fullmatch(r"decoder.*\.(query|value)\.weight", p)}

    (nnl.folder / "whisper.db").unlink()
    script.unlink()
    assert transcripts("tuned.db") == SENTENCES
