"""Whisper as the peers run it. Each function here returns the work for a measure.Peer to time."""

import warnings

import torch
import transformers

from measure import THREADS


def load(checkpoint):
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(THREADS)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
    return model.eval().requires_grad_(False)


def torch_encoder(checkpoint, mel):
    encoder, mel = load(checkpoint).model.encoder, torch.from_numpy(mel)
    return torch.inference_mode()(lambda: encoder(mel).last_hidden_state.numpy())


def onnx_encoder(checkpoint, mel, file):
    import onnxruntime

    encoder = load(checkpoint).model.encoder
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tracing, which is sound for one fixed shape
        inputs = (torch.from_numpy(mel),)
        torch.onnx.export(encoder, inputs, file, input_names=["mel"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"mel": mel})[0]


def torch_step(checkpoint, mel, earlier, token):
    """The logits of one token, when the keys and values of the audio and of the earlier tokens
    are in the cache."""
    model, token = load(checkpoint), torch.from_numpy(token)
    with torch.inference_mode():
        audio = model.model.encoder(torch.from_numpy(mel)).last_hidden_state
        cache = model.model.decoder(
            torch.from_numpy(earlier), encoder_hidden_states=audio, use_cache=True
        ).past_key_values

    @torch.inference_mode()
    def step():
        hidden = model.model.decoder(
            token, encoder_hidden_states=audio, cache=cache, use_cache=True
        ).last_hidden_state
        cache.self_attention_cache.crop(-1)  # so that every run takes the same step
        return model.proj_out(hidden).numpy()

    return step
