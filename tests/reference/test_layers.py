"""Holds each layer to PyTorch's: its tensors' names, its output, its gradients, and its tensors
after ten steps of Sgd."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import nn

from harness import assert_close

TOLERANCE = 1e-4
RATE = 0.02

torch.manual_seed(0)

SCRIPT = """
model = {source}

fn flat(y) {{
  if type(y) != "list" {{
    return [] if y == none else [y]
  }}
  return sum([flat(part) for part in y], [])
}}

fn main() {{
  given, found = load("given.safetensors"), {{}}
  for name in tensors(model) {{
    model[name] = given["state " + name]
  }}
  x = [given[f"input {{i}}"] for i in 0..{count}]
  outputs = fn() {{ return flat({call}) }}
  loss = fn() {{ return sum([mean(y * given[f"probe {{i}}"]) for i, y in enumerate(outputs())]) }}
  floats = [t for t in x[:{varied}] if t.dtype == f32]
  optimizer = Sgd({rate})
  for step in 0..10 {{
    _, grads = value_and_grad(loss, [model, floats])
    if step == 0 {{
      found.update({{f"gradient {{name}}": g for name, g in items(grads[0])}})
      found.update({{f"input gradient {{i}}": g for i, g in enumerate(grads[1])}})
    }}
    if grads[0] {{
      optimizer.step(model, grads[0])
    }}
  }}
  found.update({{f"output {{i}}": y for i, y in enumerate(outputs())}})
  found.update({{f"state {{name}}": t for name, t in items(tensors(model))}})
  save(found, "found.safetensors")
}}
"""


@dataclass
class Case:
    """An input is a tensor, or the shape of a random one. The first `varied` get gradients."""

    source: str
    peer: nn.Module
    inputs: list
    call: str = "model(*x)"
    peer_call: Callable = lambda m, *x: m(*x)
    varied: int = 9


class Formula(nn.Module):
    """A layer that PyTorch lacks: f(self, *inputs), with these children and parameters' shapes."""

    def __init__(self, f, **members):
        super().__init__()
        self.f = f
        for name, member in members.items():
            is_shape = isinstance(member, tuple)
            setattr(self, name, nn.Parameter(torch.randn(member)) if is_shape else member)

    def forward(self, *inputs):
        return self.f(self, *inputs)


def literal(value):
    if isinstance(value, (tuple, list)):
        return f"[{', '.join(map(literal, value))}]"
    return f'"{value}"' if isinstance(value, str) else repr(value).lower()


def like(name, peer, inputs, *arguments, **keywords):
    """The case of a layer that takes the same arguments as its peer."""
    words = [*map(literal, arguments), *(f"{k} = {literal(v)}" for k, v in keywords.items())]
    return Case(f"{name}({', '.join(words)})", peer(*arguments, **keywords), inputs)


def same(name, shape, *arguments, **keywords):
    """As `like`, where the names differ at most in their capitals."""
    peer = next(getattr(nn, other) for other in dir(nn) if is_layer(other, name))
    return like(name, peer, [shape], *arguments, **keywords)


def is_layer(other, name):
    return other.lower() == name.lower() and other[0].isupper()


def calling(case, call, peer_call, inputs=None, varied=9):
    return Case(case.source, case.peer, inputs or case.inputs, call, peer_call, varied)


def flat(y):
    if isinstance(y, (tuple, list)):
        return [t for part in y for t in flat(part)]
    return [] if y is None else [y]


def train(case, peer, x, probes):
    """What SCRIPT finds, from PyTorch."""
    found = {}
    floats = [t.requires_grad_() for t in x[: case.varied] if t.is_floating_point()]
    learned = {name: p for name, p in peer.named_parameters() if p.requires_grad}
    for step in range(10):
        outputs = flat(case.peer_call(peer.train(), *x))
        loss = sum((y * probe).mean() for y, probe in zip(outputs, probes, strict=True))
        grads = torch.autograd.grad(loss, [*learned.values(), *floats], materialize_grads=True)
        if step == 0:
            names = [f"gradient {name}" for name in learned]
            names += [f"input gradient {i}" for i in range(len(floats))]
            found.update(zip(names, grads, strict=True))
        for parameter, grad in zip(learned.values(), grads, strict=False):
            parameter.data -= RATE * grad
    found.update((f"output {i}", y) for i, y in enumerate(flat(case.peer_call(peer.eval(), *x))))
    found.update((f"state {name}", t) for name, t in peer.state_dict().items())
    return found


def check(nnl, case):
    torch.manual_seed(1)
    peer = copy.deepcopy(case.peer)
    for parameter in peer.parameters():
        parameter.data = torch.randn_like(parameter) * 0.4
    x = [torch.randn(t) if isinstance(t, tuple) else t.clone() for t in case.inputs]
    probes = [torch.randn_like(y) for y in flat(case.peer_call(peer.eval(), *x))]
    given = {f"state {name}": t for name, t in peer.state_dict().items()}
    given.update((f"input {i}", t) for i, t in enumerate(x))
    given.update((f"probe {i}", t) for i, t in enumerate(probes))
    save_file({k: t.contiguous() for k, t in given.items()}, nnl.folder / "given.safetensors")

    nnl.script(SCRIPT.format(**vars(case), count=len(x), rate=RATE))
    found, expected = load_file(nnl.folder / "found.safetensors"), train(case, peer, x, probes)
    assert sorted(found) == sorted(expected)
    # A gradient that is 0 but for rounding, as of the keys' bias, is judged beside the others.
    gradients = [name for name in expected if name.startswith("gradient")]
    for names in [gradients] * bool(gradients) + [[n] for n in expected if n not in gradients]:
        print(*names)
        assert [found[n].shape for n in names] == [expected[n].shape for n in names]
        ours, theirs = (torch.cat([side[n].flatten() for n in names]) for side in (found, expected))
        assert_close(ours, theirs, TOLERANCE)


# ---- What PyTorch lacks, written out in it


def deform_conv(shape, stride, padding, dilation, groups):
    """torchvision's formula: each tap reads the image bilinearly, at its place plus its offset."""

    def forward(self, x, offset, mask=None):
        (_, _, height, width), (*_, rows, columns) = x.shape, offset.shape
        offset = offset.unflatten(1, (-1, *shape[2:], 2))
        mask = torch.ones_like(offset[:, :, :, :, 0]) if mask is None else mask
        mask = mask.reshape(offset[:, :, :, :, 0].shape)
        y = self.bias[:, None, None]
        for i in range(shape[2]):
            for j in range(shape[3]):
                ys = torch.arange(rows)[:, None] * stride[0] - padding[0] + i * dilation[0]
                xs = torch.arange(columns) * stride[1] - padding[1] + j * dilation[1]
                down = tent(ys + offset[:, :, i, j, 0], height)
                across = tent(xs + offset[:, :, i, j, 1], width)
                images = x.unflatten(1, (offset.shape[1], -1))
                seen = torch.einsum("bgchw,bgrsh,bgrsw->bgcrs", images, down, across)
                seen = (seen * mask[:, :, None, i, j]).flatten(1, 2)
                y = y + F.conv2d(seen, self.weight[:, :, i, j, None, None], groups=groups)
        return y

    return Formula(forward, weight=shape, bias=shape[:1])


def tent(places, size):
    return (1 - (places[..., None] - torch.arange(size)).abs()).clamp(min=0)


def gated(activation):
    return Formula(lambda _, x: x.chunk(2, -1)[0] * activation(x.chunk(2, -1)[1]))


def rotate_neighbours(_, x):
    pairs = torch.view_as_complex(x[..., :4].unflatten(-1, (2, 2)).contiguous())
    angles = torch.arange(3, 3 + x.shape[-2])[:, None] * torch.tensor([1, 100**-0.5])
    turned = torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles))
    return torch.cat([turned.flatten(-2), x[..., 4:]], -1)


def add_sinusoids(_, x):
    wave = [math.sin, math.cos]
    table = [[wave[i % 2](t / 1e4 ** (i // 2 * 2 / 7)) for i in range(7)] for t in range(2, 7)]
    return x + torch.tensor(table)


def cross_attention(self, x, source, mask):
    q, k, v = self.q_proj(x), self.k_proj(source), self.v_proj(source)
    q, k, v = (t.unflatten(2, (-1, 2)).transpose(1, 2) for t in (q, k, v))
    y = F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)
    return self.o_proj(y.transpose(1, 2).flatten(2))


def lora(base, down, up):
    def forward(self, x):
        return self.base_layer(x) + 1.5 * self.lora_B(self.lora_A(x))

    return Formula(forward, base_layer=base.requires_grad_(False), lora_A=down, lora_B=up)


def packed(rnn, x):
    sequences = nn.utils.rnn.pack_padded_sequence(x, [2, 5, 3], enforce_sorted=False)
    y, state = rnn(sequences)
    return nn.utils.rnn.pad_packed_sequence(y)[0], state


# ---- The cases

LINE, PLANE, VOLUME = (2, 4, 9), (2, 4, 7, 6), (2, 4, 5, 6, 4)
IDS = torch.tensor([[0, 3, 1], [4, 3, 3]])
# Far out, and on every corner, where the gradient is a matter of convention.
RAMP = torch.cat([torch.arange(-28, 29) / 4, torch.tensor([-100.0, -30, 30, 100])])

ACTIVATIONS = [
    *(same(name, RAMP) for name in ["Relu", "Relu6", "LeakyRelu", "PRelu", "Elu", "Celu", "Selu"]),
    *(same(name, RAMP) for name in ["Gelu", "Silu", "Hardswish", "Mish", "Softplus", "LogSigmoid"]),
    *(same(name, RAMP) for name in ["Sigmoid", "Hardsigmoid", "Tanh", "Hardtanh", "Softsign"]),
    *(same(name, RAMP) for name in ["Hardshrink", "Softshrink", "Tanhshrink", "Identity"]),
    same("LeakyRelu", RAMP, 0.3),
    same("Elu", RAMP, 0.5),
    same("Celu", RAMP, 2.0),
    same("Gelu", RAMP, "tanh"),
    same("Softplus", RAMP, 2.0, 3.0),
    same("Hardtanh", RAMP, -2.0, 0.5),
    same("Hardshrink", RAMP, 1.5),
    same("Softshrink", RAMP, 1.5),
    same("Threshold", RAMP, 0.5, -3.0),
    same("RRelu", RAMP, 0.25, 0.25),
    same("PRelu", PLANE, 4),
    same("Softmax", LINE, 1),
    same("Softmin", LINE, 1),
    same("LogSoftmax", LINE, 0),
    same("Softmax2d", PLANE),
    same("Glu", PLANE),
    same("Glu", PLANE, 1),
    Case("Softmax(temperature = 2.5)", Formula(lambda _, x: (x / 2.5).softmax(-1)), [LINE]),
    Case("SwiGlu()", gated(F.silu), [PLANE]),
    Case("GeGlu()", gated(F.gelu), [PLANE]),
    Case("ReGlu()", gated(F.relu), [PLANE]),
    Case("Swish(9)", Formula(lambda m, x: x * (m.beta * x).sigmoid(), beta=(9,)), [LINE]),
    Case("Sine(3)", Formula(lambda _, x: (3 * x).sin()), [LINE]),
    Case("Cosine()", Formula(lambda _, x: x.cos()), [LINE]),
]

LINEAR = [
    same("Linear", LINE, 9, 3),
    same("Linear", LINE, 9, 3, False),
    same("Embedding", IDS, 5, 4),
    same("Embedding", IDS, 5, 4, -2),
    calling(
        same("AdaptiveLogSoftmaxWithLoss", None, 9, 12, [3, 5, 8], 2.0),
        "[model(*x), model.log_prob(x[0])]",
        lambda m, x, labels: [m(x, labels), m.log_prob(x)],
        [(5, 9), torch.tensor([0, 11, 2, 8, 4])],
    ),
    Case("Diag(9)", Formula(lambda m, x: x * m.weight, weight=(9,)), [LINE]),
    Case("Bias(9)", Formula(lambda m, x: x + m.bias, bias=(9,)), [LINE]),
    Case("Scale()", Formula(lambda m, x: x * m.weight, weight=()), [LINE]),
    Case(
        "Residual([Linear(9, 3), Tanh()], Linear(9, 3))",
        Formula(
            lambda m, x: m.body(x) + m.shortcut(x),
            body=nn.Sequential(nn.Linear(9, 3), nn.Tanh()),
            shortcut=nn.Linear(9, 3),
        ),
        [LINE],
    ),
    Case(
        "Lora(Linear(9, 5), 2, 3)",
        lora(nn.Linear(9, 5), nn.Linear(9, 2, False), nn.Linear(2, 5, False)),
        [LINE],
    ),
    Case(
        "Lora(Conv1d(4, 5, 3, 2, 1), 2, 3)",
        lora(
            nn.Conv1d(4, 5, 3, 2, 1),
            nn.Conv1d(4, 2, 3, 2, 1, bias=False),
            nn.Conv1d(2, 5, 1, bias=False),
        ),
        [LINE],
    ),
]

SPATIAL = [
    *(
        case
        for n, x in enumerate([LINE, PLANE, VOLUME], 1)
        for case in [
            same(f"Conv{n}d", x, 4, 6, 3, 2, 1),
            same(f"Conv{n}d", x, 4, 6, 2, 1, "same", 3, 2, False),
            same(f"Conv{n}d", x, 4, 2, 2, padding="same", padding_mode="replicate"),
            same(f"Conv{n}d", x, 4, 2, 3, padding=(1, 2, 0)[:n], padding_mode="reflect"),
            same(f"Conv{n}d", x, 4, 2, 3, padding=1, padding_mode="circular"),
            same(f"ConvTranspose{n}d", x, 4, 3, 2),
            same(f"ConvTranspose{n}d", x, 4, 6, 3, 2, 1, 1, 2, False, 2),
            same(f"AvgPool{n}d", x, 2),
            same(f"AvgPool{n}d", x, 3, 2, 1, True, False),
            same(f"MaxPool{n}d", x, 2),
            same(f"MaxPool{n}d", x, 2, 2, 1, 2, ceil_mode=True),
            same(f"MaxPool{n}d", x, 3, 2, 1, 1, False, True),
            calling(
                same(f"MaxPool{n}d", x, 2, 2, 0, 1, True),
                "[model(*x)[0], model(*x)[1].cast(f32)]",
                lambda m, x: [m(x)[0], m(x)[1].float()],
            ),
            *([same(f"AvgPool{n}d", x, 3, 2, 1, True, False, 5)] if n > 1 else []),
            same(f"AdaptiveAvgPool{n}d", x, (4, 1, 3)[:n]),
            same(f"AdaptiveMaxPool{n}d", x, 3),
            like("BatchNorm", getattr(nn, f"BatchNorm{n}d"), [x], 4),
            like("InstanceNorm", getattr(nn, f"InstanceNorm{n}d"), [x], 4),
            same("GroupNorm", x, 2, 4),
            same("LocalResponseNorm", x, n + 1, 0.5, 0.6, 2.0),
        ]
    ),
    *(
        Case(
            f'Conv2d(4, 2, 3, padding = [0, 1, 2, 3], padding_mode = "{ours}")',
            nn.Conv2d(4, 2, 3),
            [PLANE],
            peer_call=lambda m, x, mode=theirs: m(F.pad(x, [1, 3, 0, 2], mode)),
        )
        for ours, theirs in [("zeros", "constant"), ("reflect", "reflect")]
    ),
    Case(
        "DeformConv2d(4, 3, 3)",
        deform_conv((3, 4, 3, 3), (1, 1), (0, 0), (1, 1), 1),
        [PLANE, (2, 18, 5, 4)],
    ),
    Case(
        "DeformConv2d(4, 6, [3, 2], [2, 1], [1, 0], [1, 2], 2)",
        deform_conv((6, 2, 3, 2), (2, 1), (1, 0), (1, 2), 2),
        [PLANE, (2, 24, 4, 4), (2, 12, 4, 4)],
    ),
    like("Interpolate", nn.Upsample, [PLANE], scale_factor=2),
    like("Interpolate", nn.Upsample, [LINE], 5, None, "linear", True),
    like("Interpolate", nn.Upsample, [PLANE], (9, 4), mode="bilinear"),
    like("Interpolate", nn.Upsample, [PLANE], scale_factor=1.5, mode="bicubic"),
    same("PixelShuffle", (2, 8, 3, 2), 2),
    same("PixelUnshuffle", (2, 6, 9), 3),
    same("Unfold", PLANE, 2),
    same("Unfold", PLANE, (3, 2), (1, 2), (1, 0), (2, 1)),
    same("Fold", (2, 8, 30), (7, 6), 2),
    same("Fold", (2, 12, 16), (7, 6), (3, 2), (1, 2), (1, 0), (2, 1)),
    same("Flatten", PLANE),
    same("Unflatten", LINE, 2, (3, -1)),
]

NORMS = [
    like("BatchNorm", nn.BatchNorm1d, [(6, 4)], 4, 0.1, 0.3),
    like("BatchNorm", nn.BatchNorm1d, [LINE], 4, momentum=None, affine=False),
    like("BatchNorm", nn.BatchNorm1d, [LINE], 4, track_running_stats=False),
    like("InstanceNorm", nn.InstanceNorm2d, [PLANE], 4, 0.1, 0.2, True, True),
    same("GroupNorm", (3, 8), 2, 8, 0.1, False),
    same("LayerNorm", LINE, 9),
    same("LayerNorm", LINE, 9, 0.1, bias=False),
    same("LayerNorm", PLANE, (7, 6)),
    same("LayerNorm", PLANE, (7, 6), elementwise_affine=False),
    same("RmsNorm", LINE, 9),
    same("RmsNorm", PLANE, (4, 7, 6), 0.1, False),
    Case(
        "DyT(9)",
        Formula(
            lambda m, x: m.weight * (m.alpha * x).tanh() + m.bias,
            alpha=(1,),
            weight=(9,),
            bias=(9,),
        ),
        [LINE],
    ),
]

STEPS, STATE = (5, 3, 4), (4, 3, 6)
RECURRENT = [
    *(
        case
        for name in ["Rnn", "Gru", "Lstm"]
        for case in [
            same(name, STEPS, 4, 6),
            same(name, STEPS, 4, 6, 3, bias=False, batch_first=True),
            same(name, (5, 4), 4, 6, 2, batch_first=True, bidirectional=True),
            same(f"{name}Cell", (3, 4), 4, 6),
            same(f"{name}Cell", (4,), 4, 6),
            calling(
                same(name, STEPS, 4, 6, 2, bidirectional=True),
                "model(x[0], lengths = [2, 5, 3])",
                packed,
            ),
        ]
    ),
    same("Lstm", STEPS, 4, 6, 2, True, False, 0.0, True, 3),
    like("MultiheadAttention", nn.MultiheadAttention, [(3, 8), (5, 8), (5, 8)], 8, 2),
    like("Transformer", nn.Transformer, [(5, 8), (3, 8)], 8, 2, 1, 1, 16, 0.0),
    like("Rnn", nn.RNN, [STEPS, STATE], 4, 6, 4, "relu"),
    like("Gru", nn.GRU, [STEPS, STATE], 4, 6, 2, bidirectional=True),
    calling(
        same("Lstm", STEPS, 4, 6, 2, bidirectional=True),
        "model(x[0], x[1:])",
        lambda m, x, h, c: m(x, (h, c)),
        [STEPS, STATE, STATE],
    ),
]

TARGET, SOURCE = (4, 2, 8), (5, 2, 8)
PADDING = torch.tensor([[False] * 5, [False] * 3 + [True] * 2])
LATER = torch.ones(4, 4, dtype=torch.bool).triu(1)
HIDDEN = torch.ones(4, 5, dtype=torch.bool).triu(2)
ATTENTION = [
    calling(same("MultiheadAttention", TARGET, 8, 2), "model(x[0])", lambda m, x: m(x, x, x)),
    like(
        "MultiheadAttention",
        nn.MultiheadAttention,
        [(2, 4, 8), (2, 5, 3), (2, 5, 6), PADDING],
        *(8, 4, 0.0, False),
        kdim=3,
        vdim=6,
        batch_first=True,
    ),
    calling(
        same("MultiheadAttention", TARGET, 8, 2),
        "model(x[0], x[1], x[1], x[2], true, x[3], false)",
        lambda m, q, k, padding, mask: m(q, k, k, padding, True, mask, False),
        [TARGET, SOURCE, PADDING, HIDDEN],
    ),
    calling(
        same("MultiheadAttention", TARGET, 8, 2),
        "model(x[0], x[1], need_weights = false, attn_mask = x[2])",
        lambda m, q, k, mask: m(q, k, k, need_weights=False, attn_mask=mask),
        [TARGET, SOURCE, (4, 4, 5)],
    ),
    calling(
        same("MultiheadAttention", TARGET, 8, 2),
        "model(x[0], is_causal = true)",
        lambda m, x: m(x, x, x, attn_mask=LATER),
    ),
    Case(
        "CrossAttention(8, 3, 4, 2, bias = true)",
        Formula(
            cross_attention,
            q_proj=nn.Linear(8, 8),
            k_proj=nn.Linear(3, 4),
            v_proj=nn.Linear(3, 4),
            o_proj=nn.Linear(8, 8),
        ),
        [(2, 4, 8), (2, 5, 3), ~HIDDEN],
    ),
    like("TransformerEncoderLayer", nn.TransformerEncoderLayer, [TARGET, LATER], 8, 2, 12, 0.0),
    same("TransformerEncoderLayer", TARGET, 8, 2, 12, 0.0, "gelu", 0.1, True, True, False),
    like(
        "TransformerDecoderLayer",
        nn.TransformerDecoderLayer,
        [TARGET, SOURCE, LATER, HIDDEN],
        *(8, 2, 12, 0.0),
        norm_first=True,
    ),
    calling(
        same("Transformer", TARGET, 8, 2, 2, 2, 12, 0.0),
        "model(x[0], x[1], none, none, none, x[2], none, x[2], tgt_is_causal = true)",
        lambda m, src, tgt, padding: m(src, tgt, None, LATER, None, padding, None, padding),
        [SOURCE, TARGET, PADDING],
    ),
    Case("SinusoidalPositions(7)", Formula(add_sinusoids), [(2, 5, 7)], "model(x[0], 2)"),
    Case("RotaryPositions(4, 100, true)", Formula(rotate_neighbours), [PLANE], "model(x[0], 3)"),
]

CASES = ACTIVATIONS + LINEAR + SPATIAL + NORMS + RECURRENT + ATTENTION


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.source)
def test_layer(nnl, case):
    check(nnl, case)


def test_grouped_query_attention_is_llamas(nnl):
    from transformers.models.llama import modeling_llama as llama

    config = llama.LlamaConfig(hidden_size=16, num_attention_heads=4, num_key_value_heads=2)
    config._attn_implementation = "sdpa"
    rotary = llama.LlamaRotaryEmbedding(config)
    positions = torch.tensor([[0, 1, 2, 3, 4], [7, 9, 10, 20, 21]])
    case = Case(
        "GroupedQueryAttention(16, 4, 2, rotary = RotaryPositions(4))",
        llama.LlamaAttention(config, 0),
        [(2, 5, 16), positions],
        "model(x[0], causal = true, positions = x[1])",
        lambda m, x, at: m(x, rotary(x, at), None)[0],
    )
    check(nnl, case)


def test_a_state_dict_imports(nnl):
    peer = nn.Sequential(nn.Conv1d(4, 3, 2), nn.BatchNorm1d(3), nn.PReLU(), nn.LSTM(8, 5, 2))
    x = torch.randn(LINE)
    peer(x)
    save_file(peer.state_dict(), nnl.folder / "m.safetensors")
    script = nnl.write("""
        model = [Conv1d(4, 3, 2), BatchNorm(3), PRelu(), Lstm(8, 5, 2)]
        fn f(x) { return model(x)[0] }""")
    nnl("import", "m.safetensors", "--model", script, "-o", "m.db")
    assert_close(nnl.call("m.db", "f", x), peer.eval()(x)[0], TOLERANCE)


# ---- Starting values


def filled(initialiser, *arguments):
    return Formula(None, weight=initialiser(nn.Parameter(torch.empty(96, 48, 3)), *arguments))


STARTS = [
    *(
        (case.source, case.peer)
        for case in [
            same("Linear", None, 50, 2000),
            same("Embedding", None, 100, 50, 3),
            same("Conv2d", None, 8, 2000, 3, groups=2),
            same("ConvTranspose2d", None, 8, 2000, 3, groups=2),
            same("Gru", None, 20, 600),
            same("LstmCell", None, 20, 500),
            same("PRelu", None, 3),
            same("GroupNorm", None, 2, 4),
            like("BatchNorm", nn.BatchNorm2d, None, 4),
            same("MultiheadAttention", None, 64, 4),
            same("MultiheadAttention", None, 64, 4, kdim=40),
        ]
    ),
    ("Filled(xavier_uniform(2))", filled(nn.init.xavier_uniform_, 2)),
    ("Filled(xavier_normal())", filled(nn.init.xavier_normal_)),
    ("Filled(kaiming_uniform(0.5))", filled(nn.init.kaiming_uniform_, 0.5)),
    (
        'Filled(kaiming_normal(0, "fan_out", "tanh"))',
        filled(nn.init.kaiming_normal_, 0, "fan_out", "tanh"),
    ),
    ("Filled(orthogonal(3))", filled(nn.init.orthogonal_, 3)),
    ("Filled(constant(3))", filled(nn.init.constant_, 3)),
]


@pytest.mark.parametrize(("source", "peer"), STARTS, ids=[source for source, _ in STARTS])
def test_tensors_start_from_the_same_distributions(nnl, source, peer):
    nnl.script(f"""
        module Filled(initialiser) {{ param weight: [96, 48, 3] = initialiser }}
        model = {source}
        fn main() {{ save(model, "fresh.safetensors") }}""")
    fresh, expected = load_file(nnl.folder / "fresh.safetensors"), peer.state_dict()
    assert sorted(fresh) == sorted(expected)
    levels = torch.tensor([0.05, 0.25, 0.5, 0.75, 0.95])
    for name, t in expected.items():
        assert_close(fresh[name].float().quantile(levels), t.float().quantile(levels), 0.15)
