"""The stdlib's image models on one image of 224 by 224."""

import numpy as np

import vision_peers
from common import TOLERANCE, Row
from harness import assert_close
from measure import Peer, in_turns, nnl_bench


def compare(inputs, name, times_as_fast_as_onnx, model_type, **settings):
    nnl, folder, model = inputs.nnl, str(inputs.folder / name), f"{name}.db"
    vision_peers.save_network(folder, model_type, settings)
    nnl("import", folder, "-o", model)
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    with (
        Peer(vision_peers.onnx_network, folder, image) as onnx,
        Peer(vision_peers.torch_network, folder, image) as torch,
    ):
        assert_close(onnx.output, torch.output, TOLERANCE)
        assert_close(nnl.call(model, "", image), torch.output, TOLERANCE)
        ours = nnl_bench(nnl, model, "", *nnl.files([image]))
        figures = in_turns(5 if model_type == "vit" else 20, ours, onnx, torch)
    ours, onnx, torch = (each["median_ms"] for each in figures)
    yield Row(name, ours, "ONNX Runtime", onnx, "ms", at_most=1 / times_as_fast_as_onnx)
    yield Row(name, ours, "PyTorch", torch, "ms", at_most=1)


def resnet18(inputs):
    sizes = {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]}
    yield from compare(inputs, "ResNet-18", 1.25, "resnet", layer_type="basic", **sizes)


def resnet50(inputs):
    yield from compare(inputs, "ResNet-50", 1.1, "resnet")


def mobilenet(inputs):
    # With TensorFlow's padding, the peers would spend a copy on each convolution.
    yield from compare(inputs, "MobileNetV2", 1.4, "mobilenet_v2", tf_padding=False)


def vit(inputs):
    yield from compare(inputs, "ViT-Base", 1, "vit")


BENCHMARKS = [resnet18, resnet50, mobilenet, vit]
