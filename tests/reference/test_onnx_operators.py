"""Single nodes against ONNX Runtime, in the forms that the onnx package's cases leave out: earlier
opsets, settings that are constants, and rare attributes."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from conformance import paired
from harness import assert_close

RANDOM = np.random.default_rng(0)
END = np.iinfo(np.int64).max


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def case(operator, opset, *inputs, outputs=1, **attributes):
    """An array is an input of the graph. A list or a number is a constant."""
    return pytest.param(operator, opset, inputs, outputs, attributes, id=f"{operator}{opset}")


def model_of(operator, opset, inputs, outputs, attributes):
    names = ["" if value is None else f"in{i}" for i, value in enumerate(inputs)]
    results = [f"out{i}" for i in range(outputs)]
    fed, constants = {}, []
    for name, value in zip(names, inputs, strict=True):
        if isinstance(value, np.ndarray):
            fed[name] = value
        elif name:
            array = np.array(value, np.float32 if np.array(value).dtype == float else None)
            constants.append(numpy_helper.from_array(array, name))
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, **attributes)],
        "one",
        [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
         for name, x in fed.items()],
        [helper.make_empty_tensor_value_info(name) for name in results],
        constants,
    )  # fmt: skip
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), fed


X, IMAGE = floats(3, 4, 5), floats(2, 4, 7, 6)
WHOLE = np.array([-7, -1, 0, 5, 7])

SHAPES = [
    case("Slice", 9, X, starts=[1, -3], ends=[1000, -1], axes=[2, 0]),
    case("Slice", 13, X, [1, 0], [END, 3]),
    case("Slice", 13, X, [-1, 1], [-END, 3], [-1, -3], [-2, 1]),
    case("Slice", 13, X, [3, 1], [0, 3], [-1, 0], [-1, 1]),
    case("Slice", 13, X, [-9], [-20], [1], [-1]),
    case("Slice", 13, X, np.array([1]), np.array([-1]), [2]),
    case("Gather", 13, X, -1, axis=1),
    case("Gather", 13, X, [[0, -1]], axis=-2),
    case("GatherND", 13, X, [[[1, -1]], [[0, 2]], [[-4, 0]]], batch_dims=1),
    case("ScatterND", 18, X, [[1], [-2], [1]], floats(3, 4, 5), reduction="mul"),
    case("ScatterElements", 18, X, [[[1, 1, -4]]], floats(1, 1, 3), axis=2, reduction="max"),
    case("Reshape", 13, X, [0, -1, 2]),
    case("Flatten", 13, X, axis=3),
    case("Squeeze", 11, floats(1, 3, 1), axes=[-1, 0]),
    case("Squeeze", 13, floats(1, 3, 1)),
    case("Unsqueeze", 11, X, axes=[-1, 1]),
    case("Unsqueeze", 13, X, [-2]),
    case("Transpose", 13, X, perm=[2, 1, 0]),
    case("Expand", 13, floats(3, 1), [2, 1, 4]),
    case("Expand", 13, floats(3, 1), [2, 3, 4]),
    case("Split", 11, X, outputs=2, axis=-1, split=[1, 4]),
    case("Split", 18, X, outputs=3, axis=2, num_outputs=3),
    case("Pad", 10, X, pads=[0, 1, -1, 2, 0, 1], value=1.5),
    case("Pad", 13, X, [0, 1, 0, 0, -2, 3], 2.5),
    case("Pad", 19, X, [2, -1, 1, 3], None, [0, -1], mode="edge"),
    case("Pad", 19, X, [0, 0, 7, 0, 5, 0], mode="wrap"),
    case("OneHot", 11, WHOLE, 6, [0.5, 2.0], axis=0),
    case("Unique", 11, integers(np.int8, 9, 2) >> 7, outputs=4, axis=0, sorted=0),
    case("TopK", 9, X, outputs=2, k=2, axis=1),
    case("NonZero", 13, X > 0),
]

ARITHMETIC = [
    case("Div", 14, WHOLE, -2),
    case("Div", 14, -9, WHOLE + 2),
    case("Mod", 13, WHOLE, -3, fmod=1),
    case("Pow", 15, WHOLE, 2.0),
    case("Where", 16, X > 0, 1.5, -2.0),
    case("Clip", 10, X, min=-0.5),
    case("Clip", 13, X, None, 0.5),
    case("Softmax", 11, X),
    case("LogSoftmax", 11, X, axis=-2),
    case("Hardmax", 11, X, axis=1),
    case("ReduceSum", 11, X, axes=[0, -1], keepdims=0),
    case("ReduceSum", 13, X, [1]),
    case("ReduceMean", 13, WHOLE[None] - 4, axes=[1]),
    case("ReduceMax", 18, X, [-1], keepdims=0),
    case("ReduceL2", 13, X),
    case("ReduceLogSumExp", 13, X * 100, axes=[1]),
    case("Det", 11, floats(3, 5, 5)),
    case("Gemm", 9, floats(4, 3), floats(5, 4), floats(3, 1), alpha=2.0, transA=1, transB=1),
    case("LRN", 13, IMAGE, size=3, alpha=0.5),
    case("LayerNormalization", 17, X, floats(4, 5), outputs=3, axis=1),
    case("GroupNormalization", 21, IMAGE, floats(4), floats(4), num_groups=2),
    case("DFT", 17, floats(2, 7, 2), 5, inverse=1),
    case("STFT", 17, floats(2, 40, 1), 4, floats(9), onesided=0),
]

WINDOWS = [
    case("Conv", 11, IMAGE, floats(6, 2, 2, 3), auto_pad="SAME_LOWER", strides=[2, 2], group=2),
    case("ConvTranspose", 11, IMAGE, floats(4, 2, 3, 3), floats(2), strides=[2, 3],
         pads=[1, 0, 0, 2], output_padding=[1, 1]),
    case("ConvTranspose", 11, IMAGE, floats(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    case("ConvTranspose", 11, IMAGE, floats(4, 2, 3, 3), strides=[2, 2], output_shape=[12, 12]),
    *[case("AveragePool", 19, IMAGE, kernel_shape=[3, 3], strides=[2, 3], pads=[2, 0, 1, 2],
           ceil_mode=ceil, count_include_pad=counts) for ceil in (0, 1) for counts in (0, 1)],
    *[case("MaxPool", 12, IMAGE, outputs=2, kernel_shape=[3, 3], strides=[2, 3],
           pads=[2, 0, 1, 2], storage_order=order) for order in (0, 1)],
    case("MaxPool", 12, integers(np.int8, 1, 2, 9), kernel_shape=[3], pads=[2, 2]),
    case("GlobalLpPool", 2, IMAGE, p=3),
    case("GlobalAveragePool", 1, X),
    case("MaxRoiPool", 1, IMAGE, np.float32([[1, 0, 1, 9, 8], [0, 3, 3, 20, 4]]),
         pooled_shape=[2, 3], spatial_scale=0.5),
    case("RoiAlign", 10, IMAGE, np.float32([[0, 1, 5, 6.5], [-3, 3, 9, 3.2]]), [1, 0],
         output_height=2, output_width=3),
]  # fmt: skip

MAPPINGS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]
RESIZING = [
    case("Upsample", 7, IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"),
    case("Resize", 10, IMAGE, [1.0, 1.0, 2.0, 1.5]),
    *[case("Resize", 19, IMAGE, None, *size, mode=mode, nearest_mode="floor",
           coordinate_transformation_mode=mapping)
      for mode, mapping, size in itertools.product(
          ["nearest", "linear", "cubic"], MAPPINGS,
          [[[1.0, 1.0, 2.0, 2.0]], [[1.0, 1.0, 0.7, 1.3]], [None, [2, 4, 4, 11]]])],
    case("Resize", 19, IMAGE, None, [1.0, 1.0, 3.0, 3.0], mode="linear",
         coordinate_transformation_mode="align_corners"),
    case("Resize", 19, IMAGE, None, None, [2, 4, 3, 4], mode="cubic", antialias=1),
]  # fmt: skip


def recurrent(operator, gates, outputs, *more, **attributes):
    weights = [floats(2, gates * 4, 3), floats(2, gates * 4, 4), floats(2, gates * 8)]
    inputs = [floats(5, 2, 3), *weights, np.int32([5, 3]), floats(2, 2, 4), *more]
    attributes |= {"hidden_size": 4, "direction": "bidirectional"}
    return case(operator, 14, *inputs, outputs=outputs, **attributes)


RECURRENT = [
    recurrent("RNN", 1, 2, activations=["Relu", "Tanh"], clip=1.0),
    recurrent("GRU", 3, 2),
    recurrent("GRU", 3, 2, linear_before_reset=1),
    recurrent("LSTM", 4, 3, floats(2, 2, 4), floats(2, 12), clip=0.8),
    recurrent("LSTM", 4, 3, input_forget=1),
    recurrent("LSTM", 4, 3, activations=["HardSigmoid", "Tanh", "Elu"] * 2,
              activation_alpha=[0.3, 0.7, 0.1, 0.9], activation_beta=[0.4, 0.6]),
]  # fmt: skip

QUANTIZED = [
    case("QuantizeLinear", 13, X, np.float32([0.01, 0.1, 1]), integers(np.int8, 3), axis=0),
    case("DequantizeLinear", 13, integers(np.int8, 3, 4), floats(4), integers(np.int8, 4), axis=-1),
    case("DynamicQuantizeLinear", 11, X * 0, outputs=3),
    case("MatMulInteger", 10, integers(np.uint8, 2, 3, 200), integers(np.uint8, 200, 5),
         np.uint8(9), integers(np.uint8, 5)),
    case("ConvInteger", 10, integers(np.uint8, 1, 32, 20, 20), integers(np.uint8, 32, 32, 3, 3),
         np.uint8(120), np.uint8(131), pads=[1, 1, 1, 1]),
]  # fmt: skip


@pytest.mark.parametrize(
    ("operator", "opset", "inputs", "outputs", "attributes"),
    SHAPES + ARITHMETIC + WINDOWS + RESIZING + RECURRENT + QUANTIZED,
)
def test_node(nnl, operator, opset, inputs, outputs, attributes):
    model, fed = model_of(operator, opset, inputs, outputs, attributes)
    onnx.save(model, nnl.folder / "node.onnx")
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, fed)
    actual = nnl.call("node.onnx", ".", *fed.values(), results=outputs)
    for got, wanted in paired([actual] if outputs == 1 else actual, expected):
        assert_close(got, wanted, 1e-5 if wanted.dtype.kind == "f" else 0)


MANY = np.full([100, 100], 0.2, np.float32)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "mean", "variance"),
    [
        ("RandomNormal", [], {"shape": [100, 100], "mean": -3.0, "scale": 2.0}, -3, 4),
        ("RandomNormalLike", [MANY], {"mean": 1.0}, 1, 1),
        ("RandomUniform", [], {"shape": [100, 100], "low": -4.0, "high": 2.0}, -1, 3),
        ("RandomUniformLike", [MANY], {}, 0.5, 1 / 12),
        ("Bernoulli", [MANY], {"dtype": onnx.TensorProto.INT32}, 0.2, 0.16),
        ("Multinomial", [np.log(np.float32([[1, 3]]))], {"sample_size": 10000}, 0.75, 3 / 16),
        ("Dropout", [MANY, 0.75, True], {}, 0.2, 0.12),
    ],
)
def test_moments_of_draws(nnl, operator, inputs, attributes, mean, variance):
    model, fed = model_of(operator, 15, inputs, 1, attributes)
    onnx.save(model, nnl.folder / "node.onnx")
    draws = nnl.call("node.onnx", ".", *fed.values())
    assert draws.size == 10000
    assert draws.mean() == pytest.approx(mean, abs=5 * (variance / draws.size) ** 0.5)
    assert draws.var() == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (("Pad", 19, [X, [0] * 6], 1, {"mode": "mirror"}), "reflect|edge|wrap, got 'mirror'"),
        (("Relu", 14, [X], 1, {"alpha": 1.0}), "has an attribute 'alpha'"),
        (("Cast", 21, [X], 1, {"to": onnx.TensorProto.INT4}), "int4 is not supported"),
        (("BatchNormalization", 9, [X] + [floats(4)] * 4, 5, {}), "(opset 9) in this form"),
    ],
)
def test_refusals(nnl, node, message):
    onnx.save(model_of(*node)[0], nnl.folder / "node.onnx")
    assert message in nnl.fails("import", "node.onnx", "-o", "node.db")
