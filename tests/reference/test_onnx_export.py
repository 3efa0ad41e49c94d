"""Holds exported ONNX files to onnx's checker, and what ONNX Runtime makes of them to nnl's own
results, which the other tests hold to PyTorch's."""

import numpy as np
import onnx
import onnxruntime
import pytest

import test_layers
from harness import ROOT, assert_close, download, to_array

TOLERANCE = 1e-4
FLAT = """
fn flat(y) {
  return sum([flat(part) for part in y], []) if type(y) == "list" else [] if y == none else [y]
}
"""
random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape).astype(np.float32)


def ids(*shape):
    return random.integers(0, 50, shape)


def sizes(port):
    return [size.dim_param or size.dim_value for size in port.type.tensor_type.shape.dim]


def check(nnl, model, path, *trials, shapes=()):
    """Exports once, tries each list of inputs, and returns the graph."""
    nnl("export", model, path, "-o", "m.onnx", *(f"--input={shape}" for shape in shapes))
    file = nnl.folder / "m.onnx"
    onnx.checker.check_model(file, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    for inputs in trials:
        names = [port.name for port in session.get_inputs()]
        found = session.run(None, dict(zip(names, inputs, strict=True)))
        expected = nnl.call(model, path, *inputs, results=len(found))
        for theirs, ours in zip(found, expected if len(found) > 1 else [expected], strict=True):
            assert theirs.dtype == ours.dtype
            assert_close(theirs, ours, TOLERANCE)
    return onnx.load(file).graph


# ---- Functions: each line is exported with every size of x: [batch, 4, rows, columns] free

FUNCTIONS = (ROOT / "tests/cli/onnx_functions.txt").read_text().splitlines()


@pytest.mark.parametrize("line", FUNCTIONS)
def test_functions(nnl, line):
    script = nnl.write(f"""{FLAT}
        fn set(x, change) {{ return change(x) }}
        fn f(x: [batch, 4, rows, columns]) {{
          assert(rows > 2 and columns > 1)
          n, p, c = (3 * x).cast(i64), abs(x) + 0.1, x[0, :, 0, 0]
          return flat([{line.replace("; ", chr(10))}])
        }}""")
    graph = check(nnl, script, "f", [normal(1, 4, 3, 2)], [normal(3, 4, 45, 7)])
    assert sizes(graph.input[0]) == ["batch", 4, "rows", "columns"]


# ---- The catalogue of layers

TYPES = {"float32": "f32", "int64": "i64", "bool": "bool"}


# Its loss picks clusters by the values of the targets.
CALLS = {"AdaptiveLogSoftmaxWithLoss": "model.log_prob(x[0])"}


@pytest.mark.parametrize("case", test_layers.CASES, ids=lambda case: case.source)
def test_layer(nnl, case):
    inputs = [to_array(x) if hasattr(x, "shape") else normal(*x) for x in case.inputs]
    names = [f"x{i}" for i in range(len(inputs))]
    typed = [f"{name}: {TYPES[x.dtype.name]}[...]" for name, x in zip(names, inputs, strict=True)]
    script = nnl.write(f"""{FLAT}
        model = {case.source}
        fn f({", ".join(typed)}) {{
          x = [{", ".join(names)}]
          return flat({CALLS.get(case.source.split("(")[0], case.call)})
        }}""")
    shapes = [list(x.shape) for x in inputs]
    if len(inputs) == 1 and case not in test_layers.RECURRENT:
        shapes[0][0] = "batch"  # so the layer must do the same for a batch of any size
    graph = check(nnl, script, "f", inputs, shapes=[",".join(map(str, s)) for s in shapes])
    assert len(graph.input) == len(inputs)


# ---- Models

TEXTS = [[ids(1, 1)], [ids(3, 45)]]
PICTURES = [[normal(1, 3, 32, 32)], [normal(2, 3, 45, 70)]]
MODELS = [
    ("bert", "Bert(50, 64, 2, 16, 2, 2)", TEXTS, ["batch", "time"]),
    ("gpt2", "Gpt2(50, 64, 16, 2, 2)", TEXTS, ["batch", "time"]),
    ("llama", "Llama(50, 64, 16, 32, 2, 4, 2)", TEXTS, ["batch", "time"]),
    ("t5", "T5(50, 64, 16, 32, 2, n_head = 2, d_head = 8)", TEXTS, ["batch", "length"]),
    (
        "resnet",
        "ResNet(5, [1, 2], [16, 32], stem_width = 8)",
        PICTURES,
        ["batch", 3, "height", "width"],
    ),
    (
        "mobilenet",
        "MobileNetV2(5, 0.25, tf_padding = false)",
        PICTURES,
        ["batch", 3, "height", "width"],
    ),
    ("vit", "Vit(5, 32, 8, 16, 2, 2)", [PICTURES[0], [normal(3, 3, 32, 32)]], ["batch", 3, 32, 32]),
]


@pytest.mark.parametrize(
    ("family", "source", "trials", "shape"), MODELS, ids=[m[0] for m in MODELS]
)
def test_model(nnl, family, source, trials, shape):
    graph = check(nnl, nnl.write(f"use models.{family}\nmodel = {source}"), ".", *trials)
    assert sizes(graph.input[0]) == shape


def test_tensorflows_padding(nnl):
    script = nnl.write("use models.mobilenet\nmodel = MobileNetV2(5, 0.25)")
    check(nnl, script, ".", *PICTURES)


def test_optional_inputs(nnl):
    script = nnl.write("use models.t5\nmodel = T5(50, 64, 16, 32, 1, n_head = 2, d_head = 8)")
    mask = (normal(3, 9) > 0).astype(np.float32)
    graph = check(nnl, script, ".", [ids(3, 9), ids(3, 4), mask], shapes=["_x_", "_,time", "_x_"])
    assert [port.name for port in graph.input] == ["ids", "written", "mask"]
    assert sizes(graph.output[0]) == ["batch", "time", 50]


def test_fashion(nnl):
    trials = [normal(1, 1, 28, 28)], [normal(5, 1, 28, 28)]
    graph = check(nnl, ROOT / "tests/acceptance/fashion.nnl", ".", *trials)
    assert "0.weight" in [tensor.name for tensor in graph.initializer]
    assert graph.node[0].name == "0/Conv"


def test_whisper(nnl):
    nnl("import", download("openai/whisper-tiny"), "-o", "whisper.db")
    graph = check(nnl, "whisper.db", ".", [normal(2, 80, 3000), ids(2, 7)])
    assert sizes(graph.output[0]) == ["batch", "time", 51865]
    graph = check(nnl, "whisper.db", "encoder", [normal(1, 80, 3000)])
    assert sizes(graph.output[0]) == ["batch", 1500, 384]
