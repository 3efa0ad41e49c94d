"""Convolutional networks on one image of 224 by 224."""

import json
from pathlib import Path

import numpy as np
from safetensors.torch import save_file

import vision_peers
from common import TOLERANCE, Row
from harness import assert_close
from measure import Peer, in_turns, nnl_bench

HERE = Path(__file__).resolve().parent

# The expansion, the channels, the number of blocks and the first one's stride.
MOBILENET_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


def compare(inputs, name, times_as_fast, function, *arguments):
    nnl, model = inputs.nnl, f"{name}.db"
    call = f"{function.__name__}({', '.join(map(json.dumps, arguments))})"
    script = nnl.write(f"{(HERE / 'vision.nnl').read_text()}\nmodel = {call}\n")
    weights, exported = (str(inputs.folder / f"{name}.{end}") for end in ("safetensors", "onnx"))
    save_file(vision_peers.network(function, arguments).state_dict(), weights)
    nnl("import", weights, "--model", script, "-o", model)
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    with (
        Peer(vision_peers.onnx_network, function, arguments, image, exported) as onnx,
        Peer(vision_peers.torch_network, function, arguments, image) as torch,
    ):
        assert_close(onnx.output, torch.output, TOLERANCE)
        assert_close(nnl.call(model, "", image), torch.output, TOLERANCE)
        ours = nnl_bench(nnl, model, "", *nnl.files([image]))
        ours, *peers = (figures["median_ms"] for figures in in_turns(20, ours, onnx, torch))
    for peer, theirs in zip(["ONNX Runtime", "PyTorch"], peers, strict=True):
        yield Row(name, ours, peer, theirs, "ms", at_most=1 / times_as_fast)


def resnet18(inputs):
    yield from compare(inputs, "ResNet-18", 1.25, vision_peers.resnet, [2, 2, 2, 2], False)


def resnet50(inputs):
    yield from compare(inputs, "ResNet-50", 1.1, vision_peers.resnet, [3, 4, 6, 3], True)


def mobilenet(inputs):
    yield from compare(inputs, "MobileNetV2", 1.4, vision_peers.mobilenet, MOBILENET_STAGES)


BENCHMARKS = [resnet18, resnet50, mobilenet]
