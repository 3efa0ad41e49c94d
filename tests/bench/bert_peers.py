"""A BERT encoder as PyTorch runs it."""

from measure import THREADS


def torch_encoder(folder, ids):
    import torch
    from transformers import AutoModel

    torch.set_num_threads(THREADS)
    model = AutoModel.from_pretrained(folder).eval()
    ids = torch.from_numpy(ids)
    return torch.inference_mode()(lambda: model(ids)[0].numpy())
