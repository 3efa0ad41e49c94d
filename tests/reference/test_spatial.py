"""Convolution, pooling, resampling, norms and attention against PyTorch, with their gradients."""

import json

import pytest
import torch
import torch.nn.functional as functional

from harness import assert_close

SCRIPT = """
fn f(dy, {names}) {{
  y = {expression}
  return [y] + value_and_grad(fn() {{ return sum(({expression}) * dy) }}, [{names}])[1]
}}
"""


def compare(nnl, expression, peer, *shapes, tolerance=3e-6):
    """Holds an expression of a, b, ... and its gradients, in f32 and f64, to PyTorch's in f64."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape).double().requires_grad_() for shape in shapes]
    y = peer(*inputs)
    dy = torch.randn(y.shape).double()
    expected = [y, *torch.autograd.grad(y, inputs, dy)]
    source = SCRIPT.format(names=", ".join("abcde"[: len(inputs)]), expression=expression)
    for dtype, bound in ((torch.float32, tolerance), (torch.float64, 1e-12)):
        given = [tensor.to(dtype) for tensor in (dy, *inputs)]
        results = nnl.apply(source, *given, results=len(expected))
        for actual, wanted in zip(results, expected, strict=True):
            assert_close(actual, wanted, bound)


def spell(name, count, options):
    settings = [f"{key} = {json.dumps(value)}" for key, value in options.items()]
    return f"{name}({', '.join([*'abcde'[:count], *settings])})"


def compare_namesakes(nnl, name, shapes, options, tolerance=3e-6):
    def peer(*inputs):
        return getattr(functional, name)(*inputs, **options)

    compare(nnl, spell(name, len(shapes), options), peer, *shapes, tolerance=tolerance)


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("conv1d", [(2, 6, 31), (10, 3, 4), (10,)], dict(stride=3, padding=2, groups=2)),
        ("conv1d", [(5, 20), (7, 5, 4)], dict(padding="same", dilation=3)),
        ("conv2d", [(2, 3, 17, 19), (20, 3, 7, 7), (20,)], dict(stride=2, padding=3)),
        ("conv2d", [(2, 19, 9, 14), (19, 1, 3, 3), (19,)], dict(stride=2, padding=1, groups=19)),
        ("conv2d", [(1, 4, 9, 8), (8, 1, 3, 2)], dict(dilation=[2, 3], stride=[2, 1], groups=4)),
        ("conv2d", [(2, 32, 14, 13), (40, 32, 3, 3), (40,)], dict(padding=1)),
        ("conv2d", [(2, 9, 6, 7), (5, 9, 1, 1)], dict(stride=2)),
        ("conv3d", [(2, 3, 5, 6, 7), (4, 3, 3, 2, 3), (4,)], dict(stride=[2, 1, 2], padding=1)),
        ("conv_transpose1d", [(2, 4, 9), (4, 3, 16), (3,)], dict(stride=8, padding=4)),
        ("conv_transpose1d", [(4, 9), (4, 3, 3)], dict(dilation=3, output_padding=2)),
        (
            "conv_transpose2d",
            [(2, 6, 5, 4), (6, 2, 3, 2), (4,)],
            dict(stride=[2, 4], padding=[3, 0], output_padding=1, groups=2, dilation=2),
        ),
        ("conv_transpose2d", [(1, 9, 5, 6), (9, 1, 4, 4)], dict(stride=2, padding=1, groups=9)),
        ("conv_transpose3d", [(1, 3, 3, 4, 2), (3, 2, 2, 3, 1), (2,)], dict(stride=2)),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_convolution(nnl, name, shapes, options):
    compare_namesakes(nnl, name, shapes, options)


def test_uneven_padding(nnl):
    def peer(x, weight):
        return functional.conv2d(functional.pad(x, [2, 0, 1, 3]), weight)

    compare(nnl, "conv2d(a, b, padding = [1, 2, 3, 0])", peer, (2, 3, 5, 6), (4, 3, 3, 3))


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("max_pool1d", (2, 5, 20), dict(kernel_size=3, stride=2, dilation=2, ceil_mode=True)),
        ("max_pool2d", (2, 35, 11, 12), dict(kernel_size=3, stride=2, padding=1)),
        ("max_pool3d", (3, 5, 6, 7), dict(kernel_size=[2, 3, 2], ceil_mode=True)),
        ("avg_pool1d", (2, 5, 20), dict(kernel_size=4, stride=3, padding=2, ceil_mode=True)),
        ("avg_pool2d", (2, 35, 9, 8), dict(kernel_size=3, padding=1, count_include_pad=False)),
        ("avg_pool3d", (1, 3, 5, 6, 7), dict(kernel_size=3, stride=2, padding=1, ceil_mode=True)),
        ("adaptive_avg_pool1d", (2, 3, 10), dict(output_size=4)),
        ("adaptive_avg_pool2d", (2, 9, 7, 5), dict(output_size=[3, 8])),
        ("adaptive_avg_pool2d", (2, 9, 7, 5), dict(output_size=1)),
        ("adaptive_max_pool2d", (9, 7, 5), dict(output_size=[3, 8])),
        ("adaptive_max_pool3d", (1, 2, 7, 5, 4), dict(output_size=3)),
    ],
)
def test_pooling(nnl, name, shape, options):
    compare_namesakes(nnl, name, [shape], options)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_indices_of_maxima(nnl, dtype):
    x = torch.randint(-3, 3, (2, 3, 7, 8)).to(dtype)
    source = "fn f(x) { return max_pool2d_with_indices(x, 3, 2, 1) }"
    expected = functional.max_pool2d(x.float(), 3, 2, 1, return_indices=True)
    for actual, wanted in zip(nnl.apply(source, x, results=2), expected, strict=True):
        assert_close(actual, wanted, 0)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 3, 5, 7), dict(scale_factor=2)),
        ((2, 3, 10, 7), dict(size=[7, 12])),
        ((2, 3, 11), dict(scale_factor=1.7, mode="nearest-exact")),
        ((2, 3, 11), dict(size=4, mode="linear")),
        ((2, 3, 5, 7), dict(scale_factor=[1.5, 2.3], mode="bilinear")),
        ((2, 3, 5, 7), dict(size=[1, 9], mode="bilinear", align_corners=True)),
        ((1, 2, 3, 4, 5), dict(size=[5, 4, 3], mode="trilinear")),
        ((2, 3, 5, 7), dict(size=[8, 5], mode="bicubic")),
        ((2, 3, 5, 7), dict(scale_factor=2, mode="bicubic", align_corners=True)),
        ((2, 3, 9, 7), dict(size=4, mode="area")),
    ],
)
def test_interpolate(nnl, shape, options):
    compare_namesakes(nnl, "interpolate", [shape], options)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_grid_sample(nnl, mode, padding_mode, align_corners):
    options = dict(mode=mode, padding_mode=padding_mode, align_corners=align_corners)
    compare_namesakes(nnl, "grid_sample", [(2, 3, 5, 4), (2, 6, 7, 2)], options)


def test_grid_sample_in_a_volume(nnl):
    shapes = [(2, 3, 5, 4, 3), (2, 2, 3, 4, 3)]
    compare_namesakes(nnl, "grid_sample", shapes, dict(align_corners=False))


@pytest.mark.parametrize(
    ("expression", "peer", "shapes"),
    [
        ("softmax(a, 1)", lambda a: a.softmax(1), [(3, 21, 4)]),
        ("log_softmax(a)", lambda a: a.log_softmax(-1), [(5, 301)]),
        (
            "layer_norm(a, b, c)",
            lambda a, b, c: functional.layer_norm(a, b.shape, b, c),
            [(4, 5, 19), (5, 19), (5, 19)],
        ),
        (
            "rms_norm(a, b)",
            lambda a, b: functional.rms_norm(a, b.shape, b, 2.0**-23),
            [(4, 5, 19), (19,)],
        ),
        (
            "batch_norm(a, weight = b, bias = c)",
            lambda a, b, c: functional.batch_norm(a, None, None, b, c, training=True),
            [(4, 11, 5, 3), (11,), (11,)],
        ),
        (
            "group_norm(a, 3, b, c)",
            lambda a, b, c: functional.group_norm(a, 3, b, c),
            [(2, 6, 5, 3), (6,), (6,)],
        ),
        ("linear(a, b, c)", functional.linear, [(3, 9, 33), (21, 33), (21,)]),
        ("a @ b", torch.matmul, [(3, 1, 9, 33), (2, 33, 17)]),
    ],
)
def test_norms_and_products(nnl, expression, peer, shapes):
    compare(nnl, expression, peer, *shapes)


@pytest.mark.parametrize("causal", [False, True])
def test_grouped_attention(nnl, causal):
    def peer(q, k, v):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)

    shapes = [(2, 6, 210, 20), (2, 2, 210, 20), (2, 2, 210, 9)]
    compare(nnl, spell("attention", 3, dict(causal=causal)), peer, *shapes)


def test_attention_with_a_learned_mask(nnl):
    shapes = [(2, 3, 5, 8), (2, 3, 11, 8), (2, 3, 11, 8), (3, 5, 11)]
    compare(nnl, "attention(a, b, c, d)", functional.scaled_dot_product_attention, *shapes)


def test_a_residual_block_with_given_moments(nnl):
    def peer(x, weight, bias, gain):
        mean, variance = bias.detach(), gain.detach().abs() + 1
        y = functional.conv2d(x, weight, bias, padding=1)
        return (functional.batch_norm(y, mean, variance, gain, bias) + x).relu()

    moments = "stop_gradient(c), abs(stop_gradient(d)) + 1"
    expression = f"relu(batch_norm(conv2d(a, b, c, padding = 1), {moments}, d, c) + a)"
    compare(nnl, expression, peer, (2, 10, 6, 5), (10, 10, 3, 3), (10,), (10,))
