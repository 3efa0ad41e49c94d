"""Imported ONNX models against ONNX Runtime, and the cost of the import itself."""

import subprocess

import numpy as np
import onnx
from onnx import helper, numpy_helper

import onnx_models
from common import TOLERANCE, Row
from harness import PROGRAM, assert_close
from measure import THREADS, Peer, in_turns, nnl_bench


def real_models(folder):
    """Yields each one's name, file and arguments."""
    for name in onnx_models.EXPORTED:
        _, file, calls = onnx_models.exported(name, folder, dynamo=False)
        yield name, file, calls[0]
    for name, (file, calls) in {
        "minilm": onnx_models.minilm(),
        "minilm_quantized": onnx_models.minilm(quantized=True),
        "piper": onnx_models.piper(),
    }.items():
        yield name, file, calls[0]


def onnx_speed(inputs):
    nnl = inputs.nnl
    for name, file, arguments in real_models(inputs.folder):
        with Peer(onnx_models.runtime, file, arguments, THREADS) as peer:
            actual = nnl.call(file, ".", *arguments)
            if name == "minilm_quantized":
                onnx_models.check_quantized_minilm(actual, arguments)
            else:
                assert_close(actual, peer.output, TOLERANCE)
            files = list(nnl.files(arguments))
            contestants = [nnl_bench(nnl, file, ".", *files), peer]
            if name == "whisper_encoder":
                contestants.append(nnl_bench(nnl, inputs.whisper, "encoder", *files))
            ours, theirs, *stdlib = (figures["median_ms"] for figures in in_turns(10, *contestants))
        yield Row(f"imported {name}", ours, "ONNX Runtime", theirs, "ms", at_most=1.25)
        for time in stdlib:
            yield Row(f"imported {name}", ours, "the stdlib's", time, "ms", at_most=1.05)


def chain(blocks, width):
    """A model of five nodes for each block, named as PyTorch would."""
    nodes, weights, x = [], [], "x"
    for i in range(blocks):
        weight = np.full((width, width), 1 / (i + width), np.float32)
        weights.append(numpy_helper.from_array(weight, f"onnx::MatMul_{i}"))
        weights.append(numpy_helper.from_array(weight[0], f"blocks.{i}.mix.bias"))
        steps = [
            ("mix/MatMul", [x, weights[-2].name]),
            ("mix/Add", [f"{i}.0", weights[-1].name]),
            ("Tanh", [f"{i}.1"]),
            ("Mul", [f"{i}.2", x]),
            ("Sub", [x, f"{i}.3"]),
        ]
        for k, (name, reads) in enumerate(steps):
            op = name.split("/")[-1]
            nodes.append(helper.make_node(op, reads, [f"{i}.{k}"], f"/blocks.{i}/{name}"))
        x = f"{i}.4"
    ends = [[helper.make_tensor_value_info(name, 1, ["n", width])] for name in ("x", x)]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def import_cost(folder, model, **options):
    """Returns the seconds and the megabytes of memory of an import, and the megabytes imported."""
    file, data, output, report = (folder / name for name in ("m.onnx", "m.data", "m.db", "cost"))
    onnx.save(model, file, location=data.name, **options)
    command = [PROGRAM, "import", "--threads", str(THREADS), file, "-o", output]
    subprocess.check_call(["/usr/bin/time", "-f", "%e %M", "-o", report, *command])
    seconds, kilobytes = map(float, report.read_text().split())
    size = sum(path.stat().st_size for path in (file, data) if path.exists())
    for path in (file, data, output):
        path.unlink(missing_ok=True)
    return seconds, kilobytes * 1024 / 1e6, size / 1e6


def onnx_import(inputs):
    model = chain(20_000, 4)
    for kind in ("named", "unnamed"):
        seconds, memory, _ = import_cost(inputs.folder, model)
        yield Row(f"import of 100,000 {kind} nodes", seconds, "bound", 10, "s", at_most=1)
        yield Row(f"import of 100,000 {kind} nodes", memory, "bound", 500, "MB", at_most=1)
        for node in model.graph.node:
            node.name = ""
    model = chain(32, 2048)
    _, memory, size = import_cost(inputs.folder, model)
    yield Row("import of a large file", memory, "its size", size, "MB", at_most=1.5)
    _, memory, size = import_cost(inputs.folder, model, save_as_external_data=True)
    yield Row("import of external data", memory, "its size", size, "MB", at_most=0.25)


BENCHMARKS = [onnx_speed, onnx_import]
