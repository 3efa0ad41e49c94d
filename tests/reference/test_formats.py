"""nnl reads what NumPy, safetensors, soundfile and json write, and they read what it writes."""

import json

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file

COPY = "fn main(source: path, target: path) { save(load(source), target) }"
DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]


def sample(shape, dtype):
    return np.asarray(np.random.default_rng(0).uniform(0, 100, shape)).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy(nnl, tmp_path, dtype):
    cube = sample((2, 3, 4), dtype)
    swapped = cube.astype(">" + dtype)
    for array in [cube, cube.T, swapped, swapped.T, sample((), dtype), sample((0, 3), dtype)]:
        nnl.script(COPY, array, "copy.npy")
        copy = np.load(tmp_path / "copy.npy")
        np.testing.assert_array_equal(copy, array.astype(dtype), strict=True)


def test_large_npy(nnl, tmp_path):
    array = sample((3000, 2001), "f4")
    nnl.script(COPY, array, "copy.npy")
    assert (tmp_path / "copy.npy").read_bytes() == (tmp_path / "input0.npy").read_bytes()


def test_safetensors(nnl, tmp_path):
    tensors = {f'é"{dtype}': torch.from_numpy(sample((3, 5), dtype)) for dtype in DTYPES}
    tensors |= {"bf16": torch.randn(7).bfloat16(), "one": torch.tensor(1.5), "no": torch.ones(0, 2)}
    save_file(tensors, tmp_path / "weights", metadata={"note": "text"})
    nnl.script(COPY, "weights", "copy.safetensors")
    torch.testing.assert_close(load_file(tmp_path / "copy.safetensors"), tensors, rtol=0, atol=0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json(nnl, tmp_path, encoding):
    floats = np.random.default_rng(0).integers(0, 0x7FF << 52, 1000).view(np.float64).tolist()
    value = {"floats": [*floats, -0.0, 1.0, float("inf")], "😀": ['\0\x1f\\"', -(2**63), None, {}]}
    (tmp_path / "value").write_text(json.dumps(value, indent=2), encoding, newline="\r\n")
    nnl.script(COPY, "value", "copy.json")
    assert repr(json.loads((tmp_path / "copy.json").read_bytes())) == repr(value)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.aiff"])
def test_audio(nnl, tmp_path, name):
    """Resampling keeps a tone under the new Nyquist frequency, and removes one above it."""
    time = np.arange(2 * 44100) / 44100
    channels = np.stack([np.sin(2 * np.pi * hertz * time) for hertz in (1000, 9000)], axis=1)
    soundfile.write(tmp_path / name, 0.8 * channels, 44100, "PCM_24")
    nnl.script(COPY, name, "samples.npy")
    samples = np.load(tmp_path / "samples.npy")
    expected = 0.4 * np.sin(2 * np.pi * 1000 * np.arange(2 * 16000) / 16000)
    assert samples.shape == expected.shape
    np.testing.assert_allclose(samples[500:-500], expected[500:-500], atol=1e-5)
