"""nnl trace against PyTorch, by the very lines of docs/comparing.md, and nnl diff against NumPy."""

import contextlib
import json
import re
import shlex

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import speech
from harness import ROOT, download

PAGE = (ROOT / "docs/comparing.md").read_text(encoding="utf-8")

SCRIPT = """
module Rectify() {
  fn forward(x) { return relu(x) }
}
module Halves() {
  fn forward(x) { return x[:, :3], none, [x[:, 3:], x.argmax(axis = 1)] }
}
module Net() {
  layers = [Linear(4, 16), Rectify(), Linear(16, 6)]
  twice = Linear(6, 6)
  halves = Halves()
  fn forward(x) { return self.halves(self.twice(self.twice(self.layers(x))))[0] }
}
model = Net()
"""


class Halves(torch.nn.Module):
    def forward(self, x):
        return x[:, :3], None, [x[:, 3:], x.argmax(1)]


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        nn = torch.nn
        # The ReLU writes over the output before it, which the dump must have copied by then.
        self.layers = nn.Sequential(nn.Linear(4, 16), nn.ReLU(inplace=True), nn.Linear(16, 6))
        self.twice = nn.Linear(6, 6)
        self.halves = Halves()

    def forward(self, x):
        return self.halves(self.twice(self.twice(self.layers(x))))[0]


def dump(nnl, model, *inputs):
    """Runs the page's Python, which writes ref.npz."""
    (lines,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert len(lines.splitlines()) == 10
    with contextlib.chdir(nnl.folder):
        exec(lines, {"model": model, "inputs": inputs})


def command(start):
    """Returns the arguments of the page's command that starts so."""
    (text,) = re.findall(rf"```sh\nnnl ({re.escape(start)}.*?)```", PAGE, re.DOTALL)
    return shlex.split(text.replace("\\\n", ""))


@pytest.fixture
def net(nnl):
    """A network, imported as model.db, with an input in x.npy and its dump in ref.npz."""
    torch.manual_seed(0)
    model, x = Net().eval(), torch.randn(8, 4)
    model.layers[0].bias.data[:3] = -100
    save_file(model.state_dict(), nnl.folder / "net.safetensors")
    nnl("import", "net.safetensors", "--model", nnl.write(SCRIPT), "-o", "model.db")
    np.save(nnl.folder / "x.npy", x.numpy())
    dump(nnl, model, x)
    return model


def test_keys_values_and_statistics_are_pytorchs(nnl, net):
    report = json.loads(nnl(*command("trace model.db"), "--json", "-o", "ours.npz"))
    ours, theirs = np.load(nnl.folder / "ours.npz"), np.load(nnl.folder / "ref.npz")
    assert [row["key"] for row in report["outputs"]] == list(ours) == list(theirs)
    assert {"", "twice#2", "halves:2", "halves:3"} < set(theirs)
    for row in report["outputs"]:
        y = theirs[row["key"]]
        np.testing.assert_allclose(ours[row["key"]], y, rtol=1e-5, atol=1e-5)
        figures = [row[name] for name in ("min", "max", "mean", "std")]
        assert figures == pytest.approx([y.min(), y.max(), y.mean(), y.std()], rel=1e-5, abs=1e-5)
        assert row["reference"]["differs"] is False
    dead = (theirs["layers.1"] == 0).all(axis=0).sum()
    assert report["outputs"][1]["dead_units"] == dead >= 3


def test_the_last_line_names_the_module_with_the_mistake(nnl, net):
    net.layers[2].bias.data[4] += 0.01
    save_file(net.state_dict(), nnl.folder / "net.safetensors")
    nnl("import", "net.safetensors", "--model", "script.nnl", "-o", "model.db", "--force")
    last = nnl.run(command("trace model.db"), status=1).stdout.splitlines()[-1]
    assert last == "first difference: layers.2 (8 of 48 values, by up to 0.01)"


@pytest.fixture
def checkpoint(nnl):
    """The folder of whisper-tiny, which is also imported as whisper.db."""
    folder = download("openai/whisper-tiny")
    nnl("import", folder, "-o", "whisper.db")
    yield folder
    (nnl.folder / "whisper.db").unlink()


def test_whisper_with_renames(nnl, checkpoint):
    from transformers import WhisperFeatureExtractor, WhisperModel

    mel = WhisperFeatureExtractor.from_pretrained(checkpoint)(
        speech.waveform(speech.RECORDINGS[0]), sampling_rate=speech.RATE, return_tensors="pt"
    ).input_features
    np.save(nnl.folder / "mel.npy", mel.numpy())
    dump(nnl, WhisperModel.from_pretrained(checkpoint).eval().encoder, mel)

    report = json.loads(nnl(*command("trace whisper.db"), "--json"))
    alone = {row["key"] for row in report["outputs"] if row["reference"] is None}
    # These are no modules in transformers, or are never called as such.
    blocks = {"encoder.blocks", *(f"encoder.blocks.{i}.mlp" for i in range(4))}
    assert alone == {"encoder.gelu", "encoder.gelu#2", *blocks}
    assert report["first_difference"] is None
    (nnl.folder / "ref.npz").unlink()


def test_diff_of_a_hub_model(nnl, checkpoint, monkeypatch):
    monkeypatch.setenv("NNL_CACHE", str(nnl.folder / "cache"))
    assert nnl("diff", "hf:openai/whisper-tiny", "whisper.db").endswith("167 tensors are equal\n")
    nnl("cache", "--clear")


def test_the_example_that_tells_languages(nnl, checkpoint):
    text = "Guten Morgen. Das Wetter ist heute sehr schön, und wir gehen in die Stadt."
    files = speech.RECORDINGS[0], speech.speak(nnl.folder / "german.wav", "de", text)
    lines = nnl("run", "--db", "whisper.db", ROOT / "examples/languages.nnl", *files).splitlines()
    assert [line.split("\t")[1] for line in lines] == ["en", "de"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int16])
def test_diff_figures_are_numpys(nnl, dtype):
    torch.manual_seed(0)
    sizes = {"one": [1], "odd": [7, 73], "large": [700, 999]}
    a = {name: (100 * torch.randn(size)).to(dtype) for name, size in sizes.items()}
    b = {name: (x + 50 * torch.randn(x.shape)).to(dtype) for name, x in a.items()}
    save_file(a, nnl.folder / "a.safetensors")
    save_file(b, nnl.folder / "b.safetensors")
    done = nnl.run(["diff", "a.safetensors", "b.safetensors", "--json"], status=1)
    rows = json.loads(done.stdout)["tensors"]
    assert {row["path"] for row in rows} == set(sizes)
    assert rows == sorted(rows, key=lambda row: -row["relative"])
    for row in rows:
        x, y = (side[row["path"]].double().numpy().ravel() for side in (a, b))
        norm = np.linalg.norm
        expected = [abs(y - x).max(), norm(y - x) / norm(x), x @ y / norm(x) / norm(y)]
        assert [row["largest"], row["relative"], row["cosine"]] == pytest.approx(expected, rel=1e-9)
        assert row["changed"] == (x != y).sum()
