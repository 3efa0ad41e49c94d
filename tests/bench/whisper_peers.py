"""Whisper as the peers run it. A torch_ function returns the work for a measure.Peer to time."""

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


def export_encoder(checkpoint, mel, file):
    """Writes an ONNX file for this one shape, from `mel` to `audio`."""
    encoder, inputs = load(checkpoint).model.encoder, (torch.from_numpy(mel),)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tracing, which is sound for one fixed shape
        torch.onnx.export(
            encoder, inputs, file, input_names=["mel"], output_names=["audio"], dynamo=False
        )
    return file


def torch_step(checkpoint, mel, prompt, token, steps):
    """As whisper_step.nnl. After `steps` calls the cache goes back to the prompt."""
    model, token = load(checkpoint), torch.from_numpy(token)
    decoder = model.model.decoder
    with torch.inference_mode():
        audio = model.model.encoder(torch.from_numpy(mel)).last_hidden_state
        cache = decoder(torch.from_numpy(prompt), encoder_hidden_states=audio).past_key_values

    @torch.inference_mode()
    def step():
        if cache.get_seq_length() == prompt.size + steps:
            cache.self_attention_cache.crop(-steps)
        hidden = decoder(token, encoder_hidden_states=audio, cache=cache).last_hidden_state
        return model.proj_out(hidden).numpy()

    return step
