"""The image models of transformers as the peers run them, with seeded weights."""

import warnings

import torch
import transformers as hf

from measure import THREADS


@torch.no_grad()
def save_network(folder, model_type, settings):
    """Its batch norms have seen a few images, so that the input still matters at the output."""
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(model_type, num_labels=1000, **settings)
    model = hf.AutoModelForImageClassification.from_config(config)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    model(torch.randn(4, 3, 224, 224))
    model.save_pretrained(folder)


class Logits(torch.nn.Module):
    def __init__(self, folder):
        super().__init__()
        torch.set_num_threads(THREADS)
        self.model = hf.AutoModelForImageClassification.from_pretrained(folder)
        self.eval()

    def forward(self, image):
        return self.model(image).logits


def torch_network(folder, image):
    model = Logits(folder).to(memory_format=torch.channels_last)
    image = torch.from_numpy(image)
    return torch.inference_mode()(lambda: model(image).numpy())


def export_network(folder, image):
    file = f"{folder}/model.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tracing, which is sound for one fixed shape
        inputs = (torch.from_numpy(image),)
        torch.onnx.export(Logits(folder), inputs, file, input_names=["image"], dynamo=False)
    return file
