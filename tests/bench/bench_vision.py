"""The stdlib's image models, and the same from ONNX, on one image of 224 by 224."""

import numpy as np

import vision_peers
from contest import contest


def compare(inputs, name, times_as_fast, model_type, **settings):
    folder, model = str(inputs.folder / name), f"{name}.db"
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    vision_peers.save_network(folder, model_type, settings)
    inputs.nnl("import", folder, "-o", model)
    yield from contest(
        inputs.nnl,
        name,
        times_as_fast,
        5 if model_type == "vit" else 20,
        stdlib=(model, "", image),
        onnx=(vision_peers.export_network(folder, image), image),
        torch=(vision_peers.torch_network, folder, image),
    )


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
