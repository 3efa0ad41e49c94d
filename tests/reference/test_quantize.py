"""nnl quantize: the stored blocks against NumPy, and q8's cost to a real model."""

import contextlib
import sqlite3

import numpy as np
import pytest

from harness import assert_close, download
from quality import perplexity, quantized


def decode(data, encoding, rows, length):
    """As docs/file-format.md says."""
    blocks = np.frombuffer(data, [("scale", "<f2"), ("b", "u1", 32 if encoding == "q8" else 16)])
    b = blocks["b"]
    levels = b.view("i1") if encoding == "q8" else np.hstack([b & 15, b >> 4]).astype("i1") - 8
    return (blocks["scale"].astype("f4")[:, None] * levels).reshape(rows, -1)[:, :length]


@pytest.mark.parametrize(("encoding", "reach"), [("q8", 127), ("q4", 7)])
def test_blocks(nnl, encoding, reach):
    random = np.random.default_rng(0)
    weight = (random.normal(size=(70, 75)) * np.logspace(-8, 3, 70)[:, None]).astype("f4")
    np.savez(nnl.folder / "w.npz", weight=weight)
    script = nnl.write("model = Linear(75, 70, bias = false)\n")
    nnl("import", "w.npz", "--model", script, "-o", "m.db")
    file = quantized(nnl, "m.db", encoding)
    with contextlib.closing(sqlite3.connect(nnl.folder / file)) as db:
        ((data,),) = db.execute("SELECT data FROM tensor_chunks")
    decoded = decode(data, encoding, *weight.shape)

    step = np.abs(weight).max(axis=1, keepdims=True) / reach + 2.0**-24
    assert (np.abs(decoded - weight) <= step).all()
    np.testing.assert_array_equal(nnl.call(file, "", np.eye(75, dtype="f4")), decoded.T)
    x = random.normal(size=(1, 75)).astype("f4")
    assert_close(nnl.call(file, "", x), x @ decoded.T, 1e-5)


def test_perplexity_in_q8(nnl):
    nnl("import", download("distilbert/distilgpt2"), "-o", "m.db")
    plain, small = (perplexity(nnl, file, 2) for file in ("m.db", quantized(nnl, "m.db", "q8")))
    assert small != plain
    assert small == pytest.approx(plain, rel=0.02)
