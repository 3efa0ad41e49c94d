"""Runs the test cases of the installed onnx package through nnl's own commands.

    .ci/with-python peers python tests/reference/conformance.py [PATTERN...]

shows how each case whose name holds a pattern fares, unless it passes. A case that does not is

    refused   nnl names an operator or a type that it does not support
    random    the shapes and dtypes agree, and the values are draws from NumPy's generator
    rounding  outside the tolerance, but by less than one f32 step of the largest expected value
    wrong     anything else, which is never acceptable
"""

import argparse
import json
import os
import re
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from harness import Nnl

DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ["node", "pytorch-converted", "pytorch-operator", "simple"]
RTOL, ATOL = 1e-3, 1e-7
DTYPES = {
    "float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64", "bool": "bool",
    "int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64",
    "uint8": "u8", "uint16": "u16", "uint32": "u32", "uint64": "u64",
}  # fmt: skip
PLAIN = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in DTYPES if name != "bfloat16"
}
DRAWS = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform",
         "RandomUniformLike"}  # fmt: skip

# `nnl call` passes files of tensors. This passes sequences, optionals and bf16 too.
DRIVER = """
use "model.db"

files = []

fn stored(value) {
  if type(value) != "tensor" {
    return "null" if value == none else "[" + ", ".join([stored(item) for item in value]) + "]"
  }
  files.append(f"output{len(files)}.npy")
  save(value, files[-1])
  return '{"file": "' + files[-1] + '", "dtype": "' + str(value.dtype) + '"}'
}

fn main() { print(stored(model(ARGUMENTS))) }
"""


@dataclass
class Result:
    name: str
    kind: str  # of the values that the case takes and gives
    operators: set
    state: str  # "passed", or as above
    detail: str = ""


class Refused(Exception):
    """nnl named what it does not support."""


def all_cases(patterns=()):
    folders = [folder for suite in SUITES for folder in sorted((DATA / suite).iterdir())]
    return [f for f in folders if not patterns or any(re.search(p, name_of(f)) for p in patterns)]


def name_of(folder):
    name = folder.name.removeprefix("test_")
    return name if folder.parent.name == "node" else f"{folder.parent.name}/{name}"


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def kind_of(folder, model):
    types = [value.type for value in (*model.graph.input, *model.graph.output)]
    elements = {each.tensor_type.elem_type for each in types}
    if folder.parent.name != "node":
        return "whole models"
    if any(node.domain for node in model.graph.node):
        return "other domains"
    if not all(each.HasField("tensor_type") for each in types):
        return "sequences and optionals"
    if TensorProto.STRING in elements:
        return "strings"
    if elements <= PLAIN:
        return "plain tensors"
    return "bf16" if elements <= PLAIN | {TensorProto.BFLOAT16} else "8-bit floats and smaller"


def is_random(model):
    """Whether only NumPy's own generator could give the expected values."""
    return any(
        node.op_type in DRAWS or (node.op_type == "Dropout" and len(node.input) == 3)
        for node in nodes_of(model.graph)
    )


def read_values(folder, stem, described):
    """Each is an array, a list or None."""
    readers = {
        "tensor_type": (TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }
    values = []
    for i in range(len(list(folder.glob(f"{stem}_*.pb")))):
        message, convert = readers[described[i].type.WhichOneof("value")]
        values.append(convert(message.FromString((folder / f"{stem}_{i}.pb").read_bytes())))
    return values


def is_plain(value):
    return isinstance(value, np.ndarray) and value.dtype.name in DTYPES.keys() - {"bfloat16"}


def spelt(value, folder):
    """The value as source. Its tensors are saved in the folder."""
    if not isinstance(value, np.ndarray):
        return "none" if value is None else f"[{', '.join(spelt(item, folder) for item in value)}]"
    name = f"input{len(list(folder.iterdir()))}.npy"
    np.save(folder / name, value if is_plain(value) else value.astype(np.float32))
    return f'load("{name}").cast({DTYPES[value.dtype.name]})'


def loaded(stored, folder):
    if isinstance(stored, dict):
        name = next(name for name, dtype in DTYPES.items() if dtype == stored["dtype"])
        return np.load(folder / stored["file"]).astype(name)
    return None if stored is None else [loaded(item, folder) for item in stored]


def outputs_of(model_file, inputs, expected):
    """What nnl gives. The expected values only tell how to fetch it."""
    count = len(expected)
    with tempfile.TemporaryDirectory() as folder:
        nnl, options = Nnl(folder), ["--threads", 1]
        try:
            if all(is_plain(value) for value in inputs + expected):
                results = nnl.call(model_file, ".", *inputs, results=count, options=options)
            else:
                nnl("import", model_file, "-o", "model.db")
                arguments = ", ".join(spelt(value, nnl.folder) for value in inputs)
                printed = nnl.script(DRIVER.replace("ARGUMENTS", arguments), options=options)
                results = loaded(json.loads(printed), nnl.folder)
        except AssertionError as error:
            raise refusal(str(error)) or error from None
    return [results] if count == 1 else results


def refusal(message):
    if "exited with 1," not in message or "not supported" not in message:
        return None
    names = re.findall(r"the type (\S+) is not|^  (\S+) \(opset", message, re.MULTILINE)
    names = sorted({"".join(groups) for groups in names})
    return Refused(", ".join(names)) if names else None


def paired(actual, expected):
    """Yields the arrays in pairs. The lists, shapes and dtypes must agree."""
    assert type(actual) is type(expected), f"got {actual}, not {expected}"
    if isinstance(expected, np.ndarray):
        got, wanted = [(value.dtype.name, value.shape) for value in (actual, expected)]
        assert got == wanted, f"got {got}, not {wanted}"
        yield actual, expected
    elif expected is not None:
        assert len(actual) == len(expected), f"got {len(actual)} values, not {len(expected)}"
        for got, wanted in zip(actual, expected, strict=True):
            yield from paired(got, wanted)


def difference(pairs, steps=0):
    """How they differ, or "". Floats may be so many steps off, besides the suite's tolerance."""
    try:
        for actual, expected in pairs:
            if expected.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, expected)
                continue
            got, wanted = actual.astype(np.float64), expected.astype(np.float64)
            step = np.abs(wanted[np.isfinite(wanted)]).max(initial=0) * 2.0**-24
            np.testing.assert_allclose(got, wanted, rtol=RTOL, atol=ATOL + steps * step)
    except AssertionError as error:
        return str(error).strip()
    return ""


def judge(folder, model):
    """The state of a case, and its detail."""
    pairs = []
    try:
        for data in sorted(folder.glob("test_data_set_*")):
            expected = read_values(data, "output", model.graph.output)
            inputs = read_values(data, "input", model.graph.input)
            pairs += paired(outputs_of(folder / "model.onnx", inputs, expected), expected)
    except Refused as refused:
        return "refused", str(refused)
    except AssertionError as error:
        return "wrong", str(error).strip()
    if not difference(pairs):
        return "passed", ""
    if is_random(model):
        return "random", ""
    return ("wrong", difference(pairs)) if difference(pairs, steps=1) else ("rounding", "")


def run_case(folder):
    model = onnx.load(folder / "model.onnx")
    operators = {node.op_type for node in nodes_of(model.graph)}
    return Result(name_of(folder), kind_of(folder, model), operators, *judge(folder, model))


def run_cases(folders):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(run_case, folders))


def passes(results):
    return sum(result.state == "passed" for result in results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions; by default, every case")
    results = run_cases(all_cases(parser.parse_args().patterns))
    for result in results:
        if result.state != "passed":
            print(f"{result.name}: {result.state} {result.detail}".replace("\n", "\n    "))
    for kind, total in Counter(result.kind for result in results).most_common():
        print(f"{kind}: {passes(r for r in results if r.kind == kind)} of {total}")
    return any(result.state == "wrong" for result in results)


if __name__ == "__main__":
    raise SystemExit(main())
