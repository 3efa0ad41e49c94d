"""Writes a checkpoint of Whisper as whisper.cpp reads it, with matrices in f16, as is usual."""

import json
import re
import struct

import numpy as np
from safetensors.numpy import load_file
from transformers import WhisperFeatureExtractor
from transformers.convert_slow_tokenizer import bytes_to_unicode

MAGIC, F16 = 0x67676D6C, 1
SIZES = [
    "vocab_size",
    *("max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"),
    *("max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers"),
    "num_mel_bins",
]
RENAMES = {
    r"^model\.": "",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
    r"^encoder\.layer_norm": "encoder.ln_post",
    r"^decoder\.layer_norm": "decoder.ln",
    r"\.layers\.": ".blocks.",
    r"final_layer_norm": "mlp_ln",
    r"_layer_norm": "_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
}


def integers(*values):
    return struct.pack(f"<{len(values)}i", *values)


def vocabulary(checkpoint):
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    ids = json.loads((checkpoint / "vocab.json").read_text())
    words = [bytes(byte_of[letter] for letter in word) for word in sorted(ids, key=ids.get)]
    return integers(len(words)) + b"".join(integers(len(word)) + word for word in words)


def tensor(name, array):
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    is_half = array.ndim > 1 and "positional" not in name
    if re.search(r"conv\d\.bias", name):
        array = array[:, None]
    head = integers(array.ndim, len(name), is_half, *reversed(array.shape))
    return head + name.encode() + array.astype(np.float16 if is_half else np.float32).tobytes()


def write(checkpoint, path):
    config = json.loads((checkpoint / "config.json").read_text())
    filters = WhisperFeatureExtractor.from_pretrained(checkpoint).mel_filters.T
    with path.open("wb") as file:
        file.write(integers(MAGIC, *(config[name] for name in SIZES), F16))
        file.write(integers(*filters.shape) + filters.astype(np.float32).tobytes())
        file.write(vocabulary(checkpoint))
        for name, array in load_file(checkpoint / "model.safetensors").items():
            file.write(tensor(name, array))
    return path
