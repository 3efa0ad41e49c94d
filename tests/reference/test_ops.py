"""Holds the tensor functions to PyTorch: their values, their dtypes and their gradients."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from harness import assert_close

GENERATOR = torch.Generator().manual_seed(0)


def normal(*shape):
    return torch.randn(shape, generator=GENERATOR)


# The last axis of x is longer than a block of the engine, and no multiple of a vector.
INPUTS = {
    "x": normal(3, 4, 531),
    "y": normal(4, 1),
    "p": torch.rand(4, 531, generator=GENERATOR) * 0.9 + 0.05,
    "m": normal(4, 5),
    "v": normal(5),
    "ties": torch.tensor([[0.0, 1, 1, -1], [0, 0, 2, 2], [0, 0, 0, 0]]),
    "odd": torch.tensor([0.0, -0.0, 1.5, -2.5, math.inf, -math.inf, math.nan]),
    "i": torch.tensor([[4, 0, 2], [1, 1, 3], [0, 4, 4], [2, 3, 0]]),
    "n": torch.tensor([-7, -1, 0, 3, 12]),
}


def assigned(tensor, index, value):
    tensor = tensor.clone()
    tensor[index] = value
    return tensor


PEER_NAMES = {**vars(functional), **vars(torch), "assigned": assigned, "s": np.s_}
ASSIGNING = """
fn set_slice(x, v) { x[1:3, ::2] = v[:3]; return x }
fn set_rows(x, v) { x[[3, 0]] = v; return x }
fn set_mask(x) { x[x > 0] = 0.5; return x }
""".replace("; ", "\n")


def each(names, ours, theirs=None):
    return [(ours.format(name), (theirs or ours).format(name)) for name in names.split()]


ANY_NUMBER = """neg abs sign square floor ceil round trunc exp expm1 sin cos atan sinh cosh tanh
    asinh erf erfc relu sigmoid silu gelu leaky_relu softplus"""
FRACTIONS = "reciprocal sqrt rsqrt log log2 log10 log1p tan asin acos atanh logit"

# Each is one expression for both, or ours and then PyTorch's.
CASES = [
    *each(ANY_NUMBER, "{}(3 * x)"),
    *each(ANY_NUMBER, "{}(ties)"),
    *each(FRACTIONS, "{}(p)"),
    "acosh(p + 1)",
    ('gelu(x, "tanh")', 'gelu(x, approximate="tanh")'),
    "softplus(50 * x, 2.0, 5.0)",
    *each("add sub mul div max min atan2 logaddexp", "{}(x, y)"),
    *each("remainder fmod pow xlogy", "{}(p, abs(y) + 0.3)"),
    "fmod(m, -0.7)",
    "m % -0.7",
    ("m // 0.3", "floor(m / 0.3)"),
    "x ** 2 + x ** 3 - 2 ** x",
    "p ** 0.5 + p ** -0.5 + p ** -1 + p ** 1.7",
    "ties ** 4",
    "max(ties, ties[0])",
    "clamp(ties, 0, 1)",
    "clamp(ties, ties[0], ties[0] + 1)",
    "clamp(x, y, y + 1)",
    "lerp(x, p, 0.3)",
    "where(x > 0, x, y)",
    "masked_fill(x, p > 0.5, 2)",
    *each("eq ne lt le gt ge isclose", "{}(odd, odd[:, None])"),
    *each("logical_and logical_or logical_xor", "{}(ties, ties[0])"),
    *each("isnan isinf isfinite logical_not", "{}(odd)"),
    "nan_to_num(odd, 7.0, 8.0)[:5]",
    "nan_to_num(odd)",
    *each("bitwise_and bitwise_or bitwise_xor floor_divide remainder fmod", "{}(n, -5)"),
    *each("bitwise_left_shift bitwise_right_shift pow", "{}(n, 2)"),
    "bitwise_not(n)",
    # Reductions
    *each("sum mean var std max min argmax argmin count_nonzero median", "{}(x)"),
    *each("sum mean var std logsumexp", "{}(x, axis = [0, 2])", "{}(x, dim=[0, 2])"),
    *each(
        "sum mean var norm argmax",
        "{}(x.permute([2, 0, 1]), axis = 1, keepdims = true)",
        "{}(x.permute([2, 0, 1]), dim=1, keepdim=True)",
    ),
    *each("max min", "{}(ties, axis = 1)", "a{}(ties, 1)"),
    *each("prod any all norm std", "{}(ties, axis = 1)", "{}(ties, dim=1)"),
    *each("1 3 0.5", "norm(m, {}, axis = 0)", "norm(m, {}, dim=0)"),
    ('norm(m, float("inf"))', "m.abs().max()"),
    ("var(m, correction = 0)", "var(m, correction=0)"),
    ("median(m, axis = 0, keepdims = true)", "median(m, 0, True)[0]"),
    ("quantile(m, 0.3, axis = 1)", "quantile(m, 0.3, 1)"),
    "median(odd)",
    *each("cumsum cumprod softmax log_softmax", "{}(m, 0)"),
    "cumprod(ties, 1)",
    "cumprod(n[:2], 0)",
    "cumsum(x, -1)",
    "diff(x, 2, 1)",
    ("sort(x, 1, true)", "sort(x, 1, True)[0]"),
    ("argsort(ties, 1)", "argsort(ties, dim=1, stable=True)"),
    *each("0 1", "topk(x, 3)[{}]"),
    "unique(i)",
    "bincount(i.flatten())",
    ("bincount(i[:, 0], y[:, 0], 7)", "zeros(7).index_add(0, i[:, 0], y[:, 0])"),
    "searchsorted(n, i)",
    ("searchsorted(sort(m), y, true)", "searchsorted(sort(m)[0], y, right=True)"),
    "isin(i, n)",
    "nonzero(ties)",
    "cdist(m, m[:2] + 1)",
    # Shapes and indices
    "reshape(x.mT, [2, -1])",
    "flatten(x, 1)",
    "unflatten(x, 2, [9, -1])",
    "squeeze(unsqueeze(y, 0))",
    "transpose(x, 0, 2) * permute(x, [2, 1, 0])",
    "movedim(x, 0, -1)",
    "narrow(x, 2, -9, 4)",
    "y.expand([2, -1, 3]) + broadcast_to(y, [4, 3])",
    "flip(x, [0, 2])",
    "x.unfold(2, 40, 16)",
    "concat([m, y, m], 1)",
    "stack([m, 2 * m], -1)",
    "split(x, 200, 2)[2]",
    "chunk(x, 3, 1)[1]",
    "unbind(x, 1)[2]",
    "pad(x, [2, -3, 1, 0])",
    *each("reflect replicate circular", 'pad(x, [3, 2], "{}")'),
    "roll(x, [1, -7], [0, 2])",
    "m.repeat([2, 1, 3])",
    "tile(m, [2])",
    "repeat_interleave(m, i[:, 0], 0)",
    *each("tril triu diag diagonal", "{}(m, -1)"),
    "diag(v, 2)",
    "diagonal(x, 1, 2, 0)",
    ("stack(meshgrid([v, y[:, 0]]))", 'stack(meshgrid([v, y[:, 0]], indexing="ij"))'),
    "x[1, 1:, 3:500:7]",
    "x[..., None, -1]",
    "x[[2, 0], :, [1, -1]]",
    "x[:, i[:, 1] % 4]",
    "x[x > 1]",
    ("set_slice(m, v)", "assigned(m, s[1:3, ::2], v[:3])"),
    ("set_rows(m, v)", "assigned(m, [3, 0], v)"),
    ("set_mask(m)", "assigned(m, m > 0, 0.5)"),
    "gather(m, 1, i)",
    "scatter(m, 1, i[:, :1], y)",
    "scatter_add(m, 1, i, m[:, 2:])",
    "index_select(x, 2, i[1])",
    "index_add(m, 1, i[1], m[:, 2:])",
    ("embedding(i, x[0].T)", "x[0].T[i]"),
    "one_hot(i)",
    # Products and transforms
    "x.mT @ m",
    "dot(v, m[0])",
    "outer(v, m[0])",
    'einsum("bij,ik->bkj", x, m)',
    'einsum("...ij,ij,ik", x, p, m)',
    'einsum("ij,ij->j", y, m)',
    'einsum("ij,ij", y, m)',
    'einsum("ii", m[:, :4])',
    'einsum("iji->j", x[:, :, :3])',
    'einsum("i,j->ji", v, y[:, 0])',
    'einsum("...j,...j->...", x, p)',
    ("rfft(x)", "view_as_real(fft.rfft(x))"),
    ("irfft(x[..., :2], 7)", "fft.irfft(view_as_complex(x[..., :2].contiguous()), 7)"),
    ("irfft(x[..., :2])", "fft.irfft(view_as_complex(x[..., :2].contiguous()))"),
    # Making tensors
    "arange(2, 11, 3)",
    "arange(0.5, 2, 0.4)",
    "linspace(-1, 2, 7)",
    "eye(3, 4)",
    "zeros([2]) + ones([3, 1]) + full([2], 3)",
    "zeros_like(i) + ones_like(i) + full_like(i, 3)",
]
PAIRS = [(case, case) if isinstance(case, str) else case for case in CASES]


def ours(nnl, expression, options):
    """The result under "result", and the gradient of each float input."""
    names = [name for name, value in INPUTS.items() if value.is_floating_point()]
    np.savez(nnl.folder / "in.npz", **{name: value.numpy() for name, value in INPUTS.items()})
    lines = [ASSIGNING, 'given = load("in.npz")']
    lines += [f'{name} = given["{name}"]' for name in INPUTS]
    lines += [
        f"fn f() {{ return {expression.replace('None', 'none')} }}",
        "result = f()",
        "weights = cos(arange(numel(result), dtype = f64)).reshape(result.shape)",
        f"wrt = {{name: given[name] for name in {names}}}".replace("'", '"'),
        "out = value_and_grad(fn() { return sum(f() * weights) }, wrt)[1]",
        'out["result"] = result',
        'save(out, "out.npz")',
    ]
    (nnl.folder / "out.npz").unlink(missing_ok=True)
    nnl.script("\n".join(lines), options=options)
    return dict(np.load(nnl.folder / "out.npz"))


def theirs(expression):
    inputs = {name: x.clone().requires_grad_(x.is_floating_point()) for name, x in INPUTS.items()}
    result = eval(expression, PEER_NAMES, inputs)
    if result.requires_grad:
        weights = torch.arange(result.numel(), dtype=torch.float64).cos().reshape(result.shape)
        (result * weights).sum().backward()
    floats = {name: x for name, x in inputs.items() if x.requires_grad}
    grads = {name: torch.zeros_like(x) if x.grad is None else x.grad for name, x in floats.items()}
    return result.detach().numpy(), grads


@pytest.mark.parametrize(("expression", "peer"), PAIRS, ids=[pair[0] for pair in PAIRS])
def test_function(nnl, expression, peer):
    result, grads = theirs(peer)
    for options in [(), ("--no-fuse",)]:
        actual = ours(nnl, expression, options)
        assert actual["result"].dtype == result.dtype
        assert_close(actual["result"], result, 1e-5)
        for name, grad in grads.items():
            if name != "odd":  # the slope at NaN or infinity is a matter of taste
                assert_close(actual[name], grad, 2e-5)


DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
OPERANDS = [
    *[
        (f"ones({shape}, {name})", torch.ones(shape, dtype=dtype))
        for name, dtype in DTYPES.items()
        for shape in ([2], [])
    ],
    ("true", True),
    ("2", 2),
    ("2.0", 2.0),
]


def check_dtypes(nnl, template, operands):
    """Compares the dtype and the first element wherever PyTorch takes the operands."""
    lines, expected = [], []
    for given in operands:
        try:
            result = eval(
                template.format("a", "b"),
                PEER_NAMES,
                dict(zip("ab", (x for _, x in given), strict=False)),
            )
        except (RuntimeError, TypeError):
            continue
        if isinstance(result, torch.Tensor):
            lines.append(template.format(*(text for text, _ in given)))
            expected.append(result)
    assert lines
    show = "fn show_one(y) { print(y.dtype, y.cast(f64).flatten()[0].item()) }\n"
    output = nnl.script(show + "".join(f"show_one({line})\n" for line in lines)).splitlines()
    for line, shown, result in zip(lines, output, expected, strict=True):
        dtype, value = shown.split()
        assert DTYPES[dtype] == result.dtype, line
        assert float(value) == pytest.approx(float(result.flatten()[0]), rel=1e-6), line


@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "//", "%", "**", "<", "&"])
def test_promotion_by_operators(nnl, operator):
    check_dtypes(nnl, f"{{}} {operator} {{}}", itertools.product(OPERANDS, repeat=2))


@pytest.mark.parametrize(
    "template",
    ["where(ones([2]) > 0, {}, {})", "max({}, {})", "atan2({}, {})", "stack([{}, {}])"],
)
def test_promotion_by_functions(nnl, template):
    check_dtypes(nnl, template, itertools.product(OPERANDS[:-3], repeat=2))


@pytest.mark.parametrize(
    "template",
    [
        *(f"{name}({{}})" for name in ["neg", "abs", "floor", "exp", "sqrt", "sigmoid"]),
        *(f"{name}({{}})" for name in ["sum", "prod", "mean", "max"]),
        "cumsum({}, 0)",
        "argmax({})",
        "softmax({}, 0)",
        "clamp({}, 0.5)",
    ],
)
def test_dtypes_of_results(nnl, template):
    check_dtypes(nnl, template, [[operand] for operand in OPERANDS[:-3:2]])
