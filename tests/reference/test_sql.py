"""The loadable extension in Python's sqlite3, and the recipe for Python, held against NumPy."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from harness import BUILD, ROOT, Nnl

PATH = "encoder.conv1.weight"
SOURCE = """
module Leaf() { param weight = load("weight.npy") }
module Encoder() { conv1 = Leaf() }
module Toy() { encoder = Encoder() }
model = Toy()
"""


@pytest.fixture
def weight(tmp_path, monkeypatch):
    """Makes whisper.db in the current folder, with one tensor that spans three chunks."""
    values = np.random.default_rng(0).standard_normal((70, 90, 100), dtype=np.float32)
    np.save(tmp_path / "weight.npy", values)
    nnl = Nnl(tmp_path)
    nnl("init", nnl.write(SOURCE), "-o", "whisper.db")
    monkeypatch.chdir(tmp_path)
    return values


def connect():
    db = sqlite3.connect("whisper.db")
    db.enable_load_extension(True)
    db.load_extension(str(BUILD / "libnnl_sqlite"))
    return closing(db)


def read_by_recipe():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)
    names = {}
    exec(code, names)
    names["db"].close()
    return names["weight"]


def test_recipe_reads_a_tensor(weight):
    np.testing.assert_array_equal(read_by_recipe(), weight)


def test_queries_agree_with_numpy(weight):
    with connect() as db:
        rows = db.execute("SELECT value FROM weights WHERE i0 >= ? AND i2 = ?", [20, 7]).fetchall()
        (share,) = db.execute("SELECT nnl_eval(?, 'mean(abs(w) < 0.5)')", [PATH]).fetchone()
    np.testing.assert_array_equal(np.ravel(rows), weight[20:, :, 7].ravel())
    assert share == pytest.approx(np.mean(np.abs(weight) < 0.5))


def test_a_failed_statement_spares_the_rest_of_its_transaction(weight):
    edits = [(float(i), PATH, i) for i in range(0, weight.size, 50_000)]
    with connect() as db, connect() as reader:
        first = "SELECT value FROM weights WHERE i = 0"
        assert reader.execute(first).fetchall() == [(weight.flat[0],)]
        db.executemany("UPDATE weights SET value = ? WHERE path = ? AND i = ?", edits)
        with pytest.raises(sqlite3.OperationalError, match="f32, which cannot hold"):
            db.execute("UPDATE weights SET value = iif(i < 5, 1, 1e99) WHERE i < 9")
        db.commit()
        db.execute("UPDATE weights SET value = 0 WHERE i0 = 1")
        db.rollback()
        assert reader.execute(first).fetchall() == [(0,)]
        statistics = reader.execute("SELECT max, mean, std FROM tensors").fetchone()
        assert reader.execute("SELECT id FROM checkpoints").fetchall() == [(1,), (2,)]
    for value, _, i in edits:
        weight.flat[i] = value
    np.testing.assert_array_equal(read_by_recipe(), weight)
    exact = weight.astype(np.float64)
    assert statistics == pytest.approx((exact.max(), exact.mean(), exact.std()))


def test_an_edit_of_more_chunks_than_are_held_at_once(tmp_path, monkeypatch):
    nnl = Nnl(tmp_path)
    source = "module Wide() { param weight: [80, 262144] = 1 }\nmodel = Wide()"
    nnl("init", nnl.write(source), "-o", "whisper.db")
    monkeypatch.chdir(tmp_path)
    with connect() as db, db:
        with pytest.raises(sqlite3.OperationalError, match="cannot hold"):
            db.execute("UPDATE weights SET value = iif(i0 < 79, 9, 'x') WHERE i1 = 5")
        db.execute("UPDATE weights SET value = i0 + 2 WHERE i1 IN (0, 1)")
        (total,) = db.execute("SELECT nnl_eval('weight', 'sum(w - 1)')").fetchone()
    assert total == 2 * sum(range(1, 81))
