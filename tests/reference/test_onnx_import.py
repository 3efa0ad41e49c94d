"""Imported ONNX models: their results against ONNX Runtime, their paths and their source."""

import numpy as np
import onnx
import pytest
import torch
import transformers
from onnx.reference import ReferenceEvaluator
from torch import nn

import onnx_models
from harness import assert_close

TOLERANCE = 1e-4
EXPORTERS = pytest.mark.parametrize("dynamo", [False, True], ids=["script", "dynamo"])


def check(nnl, file, calls, tolerance=TOLERANCE):
    """Imports the file as m.db, compares the result of each call, and returns the source."""
    nnl("import", file, "-o", "m.db")
    for arguments in calls:
        expected = onnx_models.runtime(file, arguments)()
        assert_close(nnl.call("m.db", ".", *arguments), expected, tolerance)
    nnl("export", "m.db", "-o", "m.nnl", "--force")
    source = (nnl.folder / "m.nnl").read_text()
    assert max(map(len, source.splitlines())) <= 100
    return source


def tensors(nnl):
    nnl("export", "m.db", "-o", "m.npz")
    return dict(np.load(nnl.folder / "m.npz"))


def check_paths(nnl, model):
    """Each weight lies at its path in PyTorch, but for batch norms, which the exporters fold."""
    ours = tensors(nnl)
    for path, module in model.named_modules():
        if isinstance(module, nn.BatchNorm2d | nn.Embedding):
            continue
        for name, weight in module.named_parameters(path, recurse=False):
            assert ours[name].shape == weight.shape, name
            if not isinstance(module, nn.Conv2d):
                assert_close(ours[name], weight, 0)


# The dynamo exporter takes a quarter of a minute for each large convolutional network.
@pytest.mark.parametrize(
    ("name", "dynamo"),
    [(name, False) for name in onnx_models.EXPORTED] + [("unet", True), ("whisper_encoder", True)],
)
def test_exported(nnl, name, dynamo):
    model, file, calls = onnx_models.exported(name, nnl.folder, dynamo)
    source = check(nnl, file, calls)
    check_paths(nnl, model)
    assert len(source.splitlines()) < 150
    assert ("attention(query, key, value" in source) == (name in ("vit", "whisper_encoder"))


def test_minilm(nnl):
    source = check(nnl, *onnx_models.minilm())
    assert len(source.splitlines()) < 150
    assert "for _ in 0..6]" in source
    assert "encoder.layer.5.attention.self.query.weight" in tensors(nnl)


def test_quantized_minilm(nnl):
    file, calls = onnx_models.minilm(quantized=True)
    assert len(check(nnl, file, []).splitlines()) < 150
    for arguments in calls:
        onnx_models.check_quantized_minilm(nnl.call("m.db", ".", *arguments), arguments)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("kind", [np.int8, np.uint8])
def test_dynamic_product_is_exact(nnl, kind, per_channel):
    """Against ONNX's own evaluator, as ONNX Runtime's sums can saturate. Export too."""
    random, limits = np.random.default_rng(0), np.iinfo(kind)
    columns = (70,) if per_channel else ()
    weights = {
        "w": random.integers(limits.min, limits.max + 1, (1500, 70)).astype(kind),
        "w_zero": np.asarray(random.integers(limits.min, limits.max + 1, columns), kind),
        "w_scale": np.asarray(random.random(columns), "f4"),
    }
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 19]>
        product (float[2, 5, 1500] x) => (float[2, 5, 70] y) {
          steps, scale, zero = DynamicQuantizeLinear(x)
          sums = MatMulInteger(steps, w, zero, w_zero)
          floats = Cast<to = 1>(sums)
          scales = Mul(scale, w_scale)
          y = Mul(floats, scales)
        }""")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, nnl.folder / "product.onnx")
    x = random.normal(2, size=(2, 5, 1500)).astype("f4")
    (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    np.testing.assert_array_equal(nnl.call("product.onnx", ".", x), expected)
    nnl("export", "product.onnx", "-o", "again.onnx")
    again = ReferenceEvaluator(str(nnl.folder / "again.onnx"))
    np.testing.assert_array_equal(again.run(None, {again.input_names[0]: x})[0], expected)


def test_piper(nnl):
    check(nnl, *onnx_models.piper(), 1e-3)


class Decoder(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.lm = model

    def forward(self, ids):
        return self.lm(ids, attention_mask=ids > 0, use_cache=False).logits


@EXPORTERS
def test_llama(nnl, dynamo):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "vocab_size": 100}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(num_hidden_layers=2, **sizes, **heads)
    model = Decoder(transformers.LlamaForCausalLM(config))
    onnx_models.randomise(model.lm.model.layers)
    ids = [torch.randint(1, 100, shape) for shape in [(2, 7), (3, 12)]]
    free = {"ids": {0: "batch", 1: "time"}}
    file = onnx_models.export(model, {"ids": ids[0]}, nnl.folder / "m.onnx", dynamo, free)
    source = check(nnl, file, [[x.numpy()] for x in ids])
    check_paths(nnl, model)
    for part in ["RmsNorm(32", "silu(", "attention(query", "for _ in 0..2]"]:
        assert part in source


class Odd(nn.Module):
    """Shares a block, reads a weight from outside its module, and spells out an activation."""

    def __init__(self):
        super().__init__()
        self.shared = nn.Sequential(nn.Linear(6, 6), nn.LayerNorm(6))
        self.parts = nn.ModuleDict({"left": nn.Linear(6, 6), "right": nn.Linear(6, 6)})
        self.norm = nn.BatchNorm1d(6)
        self.gain = nn.Parameter(torch.ones(6))

    def forward(self, x):
        x = self.shared(self.shared(x) * self.gain)
        x = 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x**3)))
        x = self.norm(self.parts["left"](x) * self.parts["right"](x))
        return x + self.parts["left"].bias


@EXPORTERS
def test_odd_structure(nnl, dynamo):
    model, x = Odd(), torch.randn(3, 6)
    onnx_models.randomise(model)
    file = onnx_models.export(model, {"x": x}, nnl.folder / "m.onnx", dynamo, {"x": {0: "n"}})
    assert 'approximate = "tanh"' in check(nnl, file, [[x.numpy()], [x[:1].numpy()]])
    check_paths(nnl, model)
    assert len(tensors(nnl)) == len(model.state_dict())


FINE_TUNE = """
use "m.db"

fn main(x: path) -> none {
  x = load(x)
  _, grads = value_and_grad(fn() { return square(model(x)).mean() }, model)
  save(grads, "grads.npz")
}
"""


def test_gradients(nnl):
    """Training sees the same model as PyTorch does."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_attention_heads": 2, "intermediate_size": 32}
    model = onnx_models.classifier("ViT", num_hidden_layers=2, image_size=32, **sizes)
    onnx_models.randomise(model)
    x = torch.randn(2, 3, 32, 32)
    file = onnx_models.export(model, {"pixel_values": x}, nnl.folder / "m.onnx", dynamo=False)
    nnl("import", file, "-o", "m.db")
    nnl.script(FINE_TUNE, x)
    ours = np.load(nnl.folder / "grads.npz")
    model(x).logits.square().mean().backward()
    assert sorted(ours) == sorted(name for name, _ in model.named_parameters())
    flat = [(ours[name].ravel(), p.grad.ravel()) for name, p in model.named_parameters()]
    assert_close(*(np.concatenate(side) for side in zip(*flat, strict=True)), TOLERANCE)
