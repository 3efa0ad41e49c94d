"""Real models as ONNX files, for the tests and the benchmarks. Most exports have random weights."""

import logging
import warnings
from dataclasses import dataclass, field

import numpy as np
import onnxruntime
import torch
import transformers
from torch import nn

from harness import download


class DoubleConv(nn.Sequential):
    def __init__(self, n_in, n_out):
        super().__init__(
            nn.Conv2d(n_in, n_out, 3, padding=1),
            nn.GroupNorm(4, n_out),
            nn.SiLU(),
            nn.Conv2d(n_out, n_out, 3, padding=1, bias=False),
            nn.BatchNorm2d(n_out),
            nn.ReLU(),
        )


class Up(nn.Module):
    def __init__(self, n_in, n_out):
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(n_in, n_out, 2, stride=2)
        self.mix = DoubleConv(n_in, n_out)

    def forward(self, x, skip):
        return self.mix(torch.cat([skip, self.enlarge(x)], dim=1))


class UNet(nn.Module):
    def __init__(self, widths=(16, 32, 64, 128)):
        super().__init__()
        pairs = list(zip(widths, widths[1:], strict=False))
        self.stem = DoubleConv(3, widths[0])
        self.down = nn.ModuleList(nn.Sequential(nn.MaxPool2d(2), DoubleConv(*p)) for p in pairs)
        self.up = nn.ModuleList(Up(wide, narrow) for narrow, wide in reversed(pairs))
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, image):
        skips = [self.stem(image)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up in self.up:
            x = up(x, skips.pop())
        return nn.functional.interpolate(self.head(x), scale_factor=2.0, mode="bilinear")


@dataclass
class Exported:
    """How to make a model, the name and two shapes of its input, and the names of its free axes."""

    make: object
    input: str
    shapes: list
    free: dict = field(default_factory=lambda: {0: "batch"})


def classifier(name, **settings):
    config = getattr(transformers, f"{name}Config")(num_labels=1000, **settings)
    return getattr(transformers, f"{name}ForImageClassification")(config)


def whisper_encoder():
    return transformers.WhisperModel.from_pretrained(download("openai/whisper-tiny")).encoder


PICTURE = {0: "batch", 2: "height", 3: "width"}
PHOTOS = [(1, 3, 224, 224), (2, 3, 96, 128)]
VIT_TINY = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768}
EXPORTED = {
    "resnet50": Exported(lambda: classifier("ResNet"), "pixel_values", PHOTOS, PICTURE),
    "mobilenet_v2": Exported(
        lambda: classifier("MobileNetV2", tf_padding=False), "pixel_values", PHOTOS, PICTURE
    ),
    "vit": Exported(
        lambda: classifier("ViT", **VIT_TINY), "pixel_values", [PHOTOS[0], (2, 3, 224, 224)]
    ),
    "unet": Exported(UNet, "image", [(1, 3, 128, 128), (2, 3, 32, 48)], PICTURE),
    "whisper_encoder": Exported(whisper_encoder, "input_features", [(1, 80, 3000), (2, 80, 3000)]),
}


def randomise(model):
    """Makes every tensor differ from every other, as training would, and keeps the signal alive."""
    for name, tensor in model.state_dict().items():
        if tensor.ndim > 1:
            tensor.normal_(0, tensor[0].numel() ** -0.5)
        elif name.endswith(("weight", "running_var")):
            tensor.uniform_(0.8, 1.2)
        elif tensor.is_floating_point():
            tensor.normal_(0, 0.1)


def export(model, inputs, path, dynamo, free=None):
    """Writes the model with one of PyTorch's exporters. `inputs` and `free` are maps by name."""
    free = {name: (free or {}).get(name, {}) for name in inputs}
    axes = {"dynamic_shapes": tuple(free.values())} if dynamo else {"dynamic_axes": free}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        arguments, names = tuple(inputs.values()), list(inputs)
        torch.onnx.export(
            model.eval(), arguments, path, input_names=names, dynamo=dynamo, verbose=False, **axes
        )
    return path


def exported(name, folder, dynamo):
    """Returns the PyTorch model, its ONNX file, and two lists of arguments."""
    recipe = EXPORTED[name]
    torch.manual_seed(0)
    model = recipe.make()
    if name != "whisper_encoder":
        randomise(model)
    inputs = [torch.randn(shape) for shape in recipe.shapes]
    path = folder / f"{name}_{'dynamo' if dynamo else 'script'}.onnx"
    export(model, {recipe.input: inputs[1]}, path, dynamo, {recipe.input: recipe.free})
    return model, path, [[x.numpy()] for x in inputs]


def runtime(file, arguments, threads=1):
    """Returns a function that runs the file in ONNX Runtime, and gives its first output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    feed = {entry.name: x for entry, x in zip(session.get_inputs(), arguments, strict=True)}
    return lambda: session.run(None, feed)[0]


def minilm(quantized=False):
    """Returns the file, and two lists of arguments."""
    file = "model_quantized.onnx" if quantized else "model.onnx"
    folder = download("Xenova/all-MiniLM-L6-v2", [f"onnx/{file}"])
    calls = []
    for shape in [(1, 128), (3, 17)]:
        ids = np.random.default_rng(0).integers(1000, 30000, shape)
        mask = np.ones(shape, np.int64)
        mask[1:, 11:] = 0
        calls.append([ids, mask, np.zeros(shape, np.int64)])
    return folder / "onnx" / file, calls


def check_quantized_minilm(actual, arguments):
    """One activation that rounds the other way changes all the rest, and ONNX Runtime differs as
    much from itself with its optimiser off. So both are measured against the model in floats."""
    exact, theirs = (runtime(minilm(quantized)[0], arguments)() for quantized in (False, True))
    assert np.linalg.norm(actual - exact) < 1.25 * np.linalg.norm(theirs - exact)


def piper():
    """Returns the file, and two lists of arguments whose noise scales are zero."""
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    folder = download("rhasspy/piper-voices", [file])
    scales = np.array([0, 1, 0], np.float32)
    phonemes = [np.random.default_rng(0).integers(3, 120, (1, n)) for n in (60, 15)]
    return folder / file, [[ids, np.array([ids.shape[1]]), scales] for ids in phonemes]
