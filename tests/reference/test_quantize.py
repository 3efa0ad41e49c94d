"""nnl quantize: the stored blocks against NumPy, and q8's cost to a real model."""

import contextlib
import sqlite3

import numpy as np
import pytest

from harness import download
from quality import perplexity, quantized


def decode(data, encoding, rows, length):
    """As docs/file-format.md says."""
    blocks = np.frombuffer(data, [("scale", "<f2"), ("b", "u1", 32 if encoding == "q8" else 16)])
    b = blocks["b"]
    levels = b.view("i1") if encoding == "q8" else np.hstack([b & 15, b >> 4]).astype("i1") - 8
    return (blocks["scale"].astype("f4")[:, None] * levels).reshape(rows, -1)[:, :length]


def rounded(x):
    """The input of a product, if it has no outliers, as docs/kernels.md says."""
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % 32)]).reshape(len(x), -1, 2, 8, 2)
    sums = [np.maximum(side, 0).sum(axis=(2, 4), keepdims=True) for side in (padded, -padded)]
    step = np.maximum(*sums).max(axis=3, keepdims=True) / 126
    return (np.round(padded / step) * step).reshape(len(x), -1)[:, : x.shape[1]]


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
    np.testing.assert_allclose(nnl.call(file, "", np.eye(75, dtype="f4")), decoded.T, rtol=3e-7)
    x = random.normal(size=(9, 75)).astype("f4")
    sizes = np.abs(x) @ np.abs(decoded.T)
    assert (np.abs(nnl.call(file, "", x) - rounded(x) @ decoded.T) <= 1e-6 * sizes).all()


def test_perplexity_in_q8(nnl):
    nnl("import", download("distilbert/distilgpt2"), "-o", "m.db")
    plain, small = (perplexity(nnl, file, 2) for file in ("m.db", quantized(nnl, "m.db", "q8")))
    assert small != plain
    assert small == pytest.approx(plain, rel=0.02)
