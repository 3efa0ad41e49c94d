"""The networks of vision.nnl as the peers run them, with seeded weights."""

import warnings

import torch
from torch import nn

from measure import THREADS


class Residual(nn.Module):
    def __init__(self, body, shortcut=None):
        super().__init__()
        self.body = nn.Sequential(*body)
        self.shortcut = shortcut and nn.Sequential(*shortcut)

    def forward(self, x):
        return self.body(x) + (self.shortcut(x) if self.shortcut else x)


def conv(inputs, outputs, kernel, stride=1, groups=1):
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [layer, nn.BatchNorm2d(outputs, momentum=None)]


def head(channels):
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)]


def resnet(depths, bottleneck):
    layers, inputs = [*conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, stride = 64 * 2**stage, 2 if stage > 0 and block == 0 else 1
            outputs = 4 * width if bottleneck else width
            if bottleneck:
                body = [*conv(inputs, width, 1), nn.ReLU(), *conv(width, width, 3, stride)]
            else:
                body = conv(inputs, width, 3, stride)
            body += [nn.ReLU(), *conv(width, outputs, 1 if bottleneck else 3)]
            shortcut = conv(inputs, outputs, 1, stride) if inputs != outputs else None
            layers += [Residual(body, shortcut), nn.ReLU()]
            inputs = outputs
    return layers + head(inputs)


def mobilenet(stages):
    layers, inputs = [*conv(3, 32, 3, 2), nn.ReLU6()], 32
    for expansion, outputs, depth, stride in stages:
        for block in range(depth):
            width = inputs * expansion
            body = [*conv(inputs, width, 1), nn.ReLU6()] if expansion > 1 else []
            body += [*conv(width, width, 3, stride if block == 0 else 1, width), nn.ReLU6()]
            body += conv(width, outputs, 1)
            layers += [Residual(body)] if block > 0 else body
            inputs = outputs
    return [*layers, *conv(inputs, 1280, 1), nn.ReLU6(), *head(1280)]


@torch.no_grad()
def network(function, arguments):
    """Its batch norms have seen a few images, so that the input still matters at the output."""
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    model = nn.Sequential(*function(*arguments))
    model(torch.randn(4, 3, 224, 224))
    return model.eval()


def torch_network(function, arguments, image):
    model = network(function, arguments).to(memory_format=torch.channels_last)
    image = torch.from_numpy(image)
    return torch.inference_mode()(lambda: model(image).numpy())


def onnx_network(function, arguments, image, file):
    import onnxruntime

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tracing, which is sound for one fixed shape
        model, inputs = network(function, arguments), (torch.from_numpy(image),)
        torch.onnx.export(model, inputs, file, input_names=["image"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"image": image})[0]
