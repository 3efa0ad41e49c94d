"""A BERT encoder as the peers run it."""

import numpy as np

from measure import THREADS


def torch_encoder(folder, ids):
    import torch
    from transformers import AutoModel

    torch.set_num_threads(THREADS)
    model = AutoModel.from_pretrained(folder).eval()
    ids = torch.from_numpy(ids)
    return torch.inference_mode()(lambda: model(ids)[0].numpy())


def onnx_encoder(file, ids):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    inputs = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }
    return lambda: session.run(None, inputs)[0]
