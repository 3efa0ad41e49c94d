"""nnl imports weights as PyTorch and NumPy save them, and they load what it exports."""

import argparse
import json
import os
import zipfile

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

SCRIPT = "model = [Linear(4, 3), Relu(), Linear(3, 2)]"
FORMS = {
    "zip": {},
    "legacy": {"_use_new_zipfile_serialization": False},
    "protocol 4": {"pickle_protocol": 4},
    "legacy, protocol 4": {"_use_new_zipfile_serialization": False, "pickle_protocol": 4},
}


def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU(), torch.nn.Linear(3, 2))


def round_trip(nnl, source, *options):
    """Returns the tensors that an import of the source exports, and the import's notes."""
    notes = nnl.run(["import", source, "-o", "model.db", "--force", *options], 0).stderr
    nnl("export", "model.db", "-o", "out.safetensors")
    return load_file(nnl.folder / "out.safetensors"), notes


def assert_same(actual, expected):
    torch.testing.assert_close(dict(actual), dict(expected), rtol=0, atol=0)


@pytest.mark.parametrize("form", FORMS)
def test_views_and_dtypes(nnl, tmp_path, form):
    base = torch.randn(6, 8)
    tensors = {
        "whole": base,
        "again": base,
        "transposed": base.T,
        "sliced": base[1:5:2, 3:],
        "expanded": base[2].expand(3, 8),
        "scalar": base[4, 4],
        "empty": base[6:],
        "channels_last": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "large": torch.randn(1100, 1500).T,
        "tail": torch.randn(100_000)[70_000:],
        "parameter": torch.nn.Parameter(torch.randn(3)),
    }
    names = ["half", "bfloat16", "double", "int8", "uint8", "int16", "int32", "int64", "bool"]
    names += [] if "legacy" in form else ["uint16", "uint32", "uint64"]
    tensors |= {f"as.{name}": (9 * base.abs()).to(getattr(torch, name)).T for name in names}
    torch.save(tensors, tmp_path / "weights.pt", **FORMS[form])
    assert_same(round_trip(nnl, "weights.pt")[0], tensors)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("key", ["state_dict", "model", "generator"])
def test_training_checkpoint(nnl, tmp_path, form, key):
    model = network()
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(1, 4)).sum().backward()
    optimizer.step()
    checkpoint = {
        "epoch": 3,
        "arguments": argparse.Namespace(rate=0.1, sizes={1, 2**70}, mean=np.arange(3.0)),
        "optimizer": optimizer.state_dict(),
        key: {f"module._orig_mod.{name}": value for name, value in model.state_dict().items()},
    }
    torch.save(checkpoint, tmp_path / "last.ckpt", **FORMS[form])
    for options in [(), ("--model", nnl.write(SCRIPT))]:
        tensors, notes = round_trip(nnl, "last.ckpt", *options)
        assert_same(tensors, model.state_dict())
        assert f"['{key}']" in notes and "'module.'" in notes and "'_orig_mod.'" in notes
    x = torch.randn(5, 4)
    np.testing.assert_allclose(nnl.call("model.db", ".", x), model(x).detach(), atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_pickled_module(nnl, tmp_path, form):
    model = torch.nn.Sequential(network(), torch.nn.BatchNorm1d(2))
    torch.save(model, tmp_path / "module.pt", **FORMS[form])
    assert_same(round_trip(nnl, "module.pt")[0], model.state_dict())


def test_lone_tensor(nnl, tmp_path):
    torch.save(torch.arange(4), tmp_path / "x.pt")
    assert nnl.script('print(to_json(load("x.pt")))') == "[0, 1, 2, 3]\n"


def test_nothing_is_executed(nnl, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    cycle = []
    cycle.append(cycle)
    torch.save({"w": torch.ones(2), "trap": MakesFolder(), "cycle": cycle}, tmp_path / "trap.pt")
    assert_same(round_trip(nnl, "trap.pt")[0], {"w": torch.ones(2)})
    assert not (tmp_path / "made").exists()


def test_zipped_again(nnl, tmp_path):
    weights = network().state_dict()
    torch.save(weights, tmp_path / "plain.pt")
    with (
        zipfile.ZipFile(tmp_path / "plain.pt") as plain,
        zipfile.ZipFile(tmp_path / "packed.pt", "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for name in reversed(plain.namelist()):
            packed.writestr(name, plain.read(name))
    assert_same(round_trip(nnl, "packed.pt")[0], weights)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
def test_shards(nnl, tmp_path, name, dtype):
    weights = network().to(dtype).state_dict()
    places = {key: f"{key[0]}-{name}" for key in weights}
    (tmp_path / "folder").mkdir()
    for shard in set(places.values()):
        part = {key: value for key, value in weights.items() if places[key] == shard}
        (torch.save if name.endswith("bin") else save_file)(part, tmp_path / "folder" / shard)
    (tmp_path / "folder" / f"{name}.index.json").write_text(json.dumps({"weight_map": places}))
    assert_same(round_trip(nnl, "folder")[0], weights)
    widened = {key: value.float() for key, value in weights.items()}
    assert_same(round_trip(nnl, "folder", "--model", nnl.write(SCRIPT))[0], widened)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(nnl, tmp_path, save):
    cube = np.random.default_rng(0).normal(size=(100, 110, 120)).astype("f4")
    arrays = {"a.é": cube.T, "a.big": cube[0].astype(">f8"), "both": cube[0].astype(">i2").T}
    arrays |= {"one": np.int64(7), "none": np.zeros((0, 2), "u1")}
    save(tmp_path / "arrays.npz", **arrays)
    nnl("import", "arrays.npz", "-o", "model.db")
    nnl("export", "model.db", "-o", "out.npz")
    copy = np.load(tmp_path / "out.npz")
    assert sorted(copy) == sorted(arrays)
    for name, array in arrays.items():
        native = array.astype(array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(copy[name], native, strict=True)


def test_pytorch_loads_an_export(nnl, tmp_path):
    tied = "model = [Linear(4, 4), Relu(), Linear(4, 4)]\nmodel.2.weight = model.0.weight"
    nnl("init", nnl.write(tied), "-o", "model.db")
    nnl("export", "model.db", "-o", "out.safetensors")
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 4))
    model.load_state_dict(load_file(tmp_path / "out.safetensors"))
    x = torch.randn(5, 4)
    np.testing.assert_allclose(nnl.call("model.db", ".", x), model(x).detach(), atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_refusals(nnl, tmp_path):
    repeated = [1]
    for _ in range(60):
        repeated = [repeated, repeated]
    cases = {
        "ComplexFloatStorage": {"w": torch.ones(2, dtype=torch.complex64)},
        "float8": {"w": torch.ones(2).to(torch.float8_e4m3fn)},
        "sparse": {"w": torch.eye(2).to_sparse()},
        "holds no tensors": {"epoch": 1},
        "over 100 times its size": {"w": torch.ones(1).expand(10**9)},
        "repeats its values past the limit": {"w": torch.ones(1), "list": repeated},
    }
    for message, value in cases.items():
        torch.save(value, tmp_path / "bad.pt")
        assert message in nnl.fails("import", "bad.pt", "-o", "bad.db")
    torch.jit.trace(network(), torch.ones(4)).save(tmp_path / "bad.pt")
    assert "TorchScript" in nnl.fails("import", "bad.pt", "-o", "bad.db")
    assert not (tmp_path / "bad.db").exists()


@pytest.mark.parametrize("form", ["zip", "legacy"])
def test_cut_short(nnl, tmp_path, form):
    torch.save(network().state_dict(), tmp_path / "whole.pt", **FORMS[form])
    whole = (tmp_path / "whole.pt").read_bytes()
    for length in range(20, len(whole), 97):
        (tmp_path / "cut.pt").write_bytes(whole[:length])
        assert "cut short" in nnl.fails("import", "cut.pt", "-o", "cut.db")


def test_damaged_storage(nnl, tmp_path):
    torch.save({"w": torch.full([50], 7, dtype=torch.uint8)}, tmp_path / "w.pt")
    whole = (tmp_path / "w.pt").read_bytes()
    (tmp_path / "w.pt").write_bytes(whole.replace(b"\7" * 50, b"\7" * 49 + b"\6"))
    assert "checksum" in nnl.fails("import", "w.pt", "-o", "w.db")
