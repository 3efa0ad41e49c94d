"""ResNet, MobileNetV2 and ViT against transformers, and their preprocessing against Pillow."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from torch.nn import functional

from harness import ROOT, assert_close, download

TOLERANCE = 1e-3
TIMM = "timm/resnet18.a1_in1k"
PROCESSORS = {
    "resnet": hf.ConvNextImageProcessorPil,
    "mobilenet_v2": hf.MobileNetV2ImageProcessorPil,
    "vit": hf.ViTImageProcessorPil,
}


def drawing(shape, seed, width=333, height=251):
    """A shape of any colour, somewhere on a noisy ground."""
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.integers(170, 256, (height, width, 3), np.uint8))
    radius = int(random.integers(50, 80))
    centre = [int(random.integers(radius + 20, side - radius - 20)) for side in (width, height)]
    sides = {"triangle": 3, "square": 4, "circle": 90}[shape]
    colour = tuple(random.integers(0, 130, 3).tolist())
    ImageDraw.Draw(image).regular_polygon((*centre, radius), sides, fill=colour)
    return image


def our_pixels(nnl, image):
    image.save(nnl.folder / "image.png")
    source = 'use "m.db"\nuse models.images\nfn f(x) { return preprocess(model, x)[none] }'
    return nnl.apply(source, "image.png")


SIZES = [(224, 224), (97, 1), (300, 517), (97, 131), (13, 400), (1, 1), (37, 101), (36, 101)]


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("size", SIZES)
def test_resize_gives_pillows_pixels(nnl, mode, size):
    pixels = np.random.default_rng(0).integers(0, 256, (97, 131, 3), np.uint8)
    expected = Image.fromarray(pixels).resize(size[::-1], Image.Resampling[mode.upper()])
    source = f"fn f(x) {{ return resize_image(x.permute([2, 0, 1]), *{list(size)}, '{mode}') }}"
    np.testing.assert_array_equal(nnl.apply(source, pixels).transpose(1, 2, 0), expected)


def compare(nnl, folder):
    """Pixels, logits, labels and chances."""
    model = hf.AutoModelForImageClassification.from_pretrained(folder).eval()
    processor = PROCESSORS[model.config.model_type].from_pretrained(folder)
    nnl("import", folder, "-o", "m.db")
    images = [drawing("square", 0, 241, 402), drawing("circle", 1)]
    pixels = processor(images, return_tensors="pt").pixel_values
    assert_close(np.concatenate([our_pixels(nnl, image) for image in images]), pixels, 1e-6)
    with torch.no_grad():
        logits = model(pixels).logits
    assert_close(nnl.call("m.db", "", pixels), logits, TOLERANCE)

    chances, classes = logits[-1].softmax(0).topk(2)
    labels = [model.config.id2label[i].removeprefix("LABEL_") for i in classes.tolist()]
    found = json.loads(nnl("run", "m.db", "image.png", "--json", "--top", 2))["classes"]
    assert [entry["label"] for entry in found] == labels
    assert_close([entry["chance"] for entry in found], chances, TOLERANCE)
    assert nnl("call", "m.db", "predict", "image.png") == labels[0] + "\n"
    (nnl.folder / "m.db").unlink()


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_checkpoint(nnl, name):
    compare(nnl, download(name))


SMALL_RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 24], "depths": [2, 1, 2]}
SMALL_VIT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
SMALL = {
    "mobilenet": (hf.MobileNetV2Config(num_labels=11), {}),
    "mobilenet with odd sides": (
        hf.MobileNetV2Config(depth_multiplier=0.35),
        {"size": {"shortest_edge": 110}, "crop_size": {"height": 97, "width": 106}},
    ),
    "wide mobilenet": (
        hf.MobileNetV2Config(depth_multiplier=1.4, tf_padding=False, expand_ratio=2.5),
        {"do_resize": False, "do_normalize": False},
    ),
    "plain resnet": (hf.ResNetConfig(layer_type="basic", **SMALL_RESNET), {}),
    "vit": (
        hf.ViTConfig(image_size=48, qkv_bias=False, intermediate_size=40, **SMALL_VIT),
        {"size": {"height": 48, "width": 48}, "resample": 1},
    ),
}


def save_random(folder, config, processing):
    """Its batch norms have seen a few images, so that the input still matters at the output."""
    torch.manual_seed(0)
    model = hf.AutoModelForImageClassification.from_config(config)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    processor = PROCESSORS[config.model_type](**processing)
    with torch.no_grad():
        images = [drawing("triangle", seed) for seed in range(4)]
        model(processor(images, return_tensors="pt").pixel_values)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("name", SMALL)
def test_random_weights(nnl, tmp_path, name):
    compare(nnl, save_random(tmp_path / "checkpoint", *SMALL[name]))


def timm_logits(weights, x):
    """A ResNet or a ResNeXt in timm's layout, whose form is read from its weights."""

    def layer(x, conv, norm, stride=1):
        weight = weights[f"{conv}.weight"]
        groups = x.shape[1] // weight.shape[1]
        x = functional.conv2d(x, weight, None, stride, weight.shape[2] // 2, groups=groups)
        parts = ["running_mean", "running_var", "weight", "bias"]
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for at in sorted(name[:-12] for name in weights if name.endswith(".conv1.weight")):
        stride = 2 if at.endswith(".0.") and at != "layer1.0." else 1
        strides = [1, stride, 1] if f"{at}conv3.weight" in weights else [stride, 1]
        y = x
        for i, step in enumerate(strides, 1):
            y = layer(y.relu(), f"{at}conv{i}", f"{at}bn{i}", step)
        if f"{at}downsample.0.weight" in weights:
            x = layer(x, f"{at}downsample.0", f"{at}downsample.1", stride)
        x = (x + y).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


@pytest.mark.parametrize("name", [TIMM, "timm/resnet50.a1_in1k"])
def test_timm(nnl, name):
    folder = download(name)
    nnl("import", folder, "-o", "m.db")
    settings = json.loads((folder / "config.json").read_text())["pretrained_cfg"]
    assert (settings["crop_pct"], settings["interpolation"]) == (0.95, "bicubic")
    image = drawing("circle", 0)  # 224 / 0.95 is 235, and margins of 43.5 and 5.5 round to even
    cropped = image.resize((311, 235), Image.Resampling.BICUBIC).crop((44, 6, 268, 230))
    pixels = (np.asarray(cropped) / 255 - settings["mean"]) / settings["std"]
    pixels = torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None]
    assert_close(our_pixels(nnl, image), pixels, 1e-6)
    logits = timm_logits(load_file(folder / "model.safetensors"), pixels)
    assert_close(nnl.call("m.db", "", pixels), logits, TOLERANCE)
    assert nnl("call", "m.db", "predict", "image.png") == f"{logits.argmax()}\n"


def test_fine_tuning(nnl, tmp_path):
    nnl("import", download(TIMM), "-o", "resnet.db")
    shapes = ["circle", "square", "triangle"]
    for i, shape in enumerate(shapes):
        (tmp_path / "photos" / shape).mkdir(parents=True)
        for seed in range(100 * i, 100 * i + 12):
            drawing(shape, seed).save(tmp_path / "photos" / shape / f"{seed}.jpg")
    shutil.copy(ROOT / "examples/images/fine_tune.nnl", tmp_path)
    nnl("run", "fine_tune.nnl", "photos", "--output", "tuned.db", "--epochs", 4)
    shutil.rmtree(tmp_path / "photos")
    (tmp_path / "resnet.db").unlink()
    for seed, shape in enumerate(shapes * 2, 1000):
        drawing(shape, seed).save(tmp_path / "new.png")
        assert nnl("run", "tuned.db", "new.png").split()[1] == shape
