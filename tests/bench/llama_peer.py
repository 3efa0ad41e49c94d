"""llama.cpp as a peer for GPT-2, through its Python binding.

It is optional, as it takes minutes to compile, and conda-forge's build has no AVX kernels:

    .ci/with-python peers pip install llama-cpp-python gguf
"""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from measure import THREADS

TYPES = {"f32": "F32", "f16": "F16", "q8": "Q8_0", "q4": "Q4_0"}
NAMES = {
    "wte": "token_embd",
    "wpe": "position_embd",
    "ln_f": "output_norm",
    "ln_1": "attn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "ln_2": "ffn_norm",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}


def why_not():
    """Returns why there is no fair peer, or None."""
    if not (find_spec("llama_cpp") and find_spec("gguf")):
        return "it is not installed; see tests/bench/llama_peer.py"
    import llama_cpp

    if not re.search(rb"(AVX2|NEON) = 1", llama_cpp.llama_print_system_info()):
        return "its build has no AVX2 or NEON kernels"
    return None


def write_gguf(checkpoint, file, encoding):
    """Encodes the same tensors as `nnl quantize` does, but for the positions."""
    import gguf
    from safetensors.numpy import load_file

    checkpoint = Path(checkpoint)
    config = json.loads((checkpoint / "config.json").read_text())
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_text())["model"]
    writer = gguf.GGUFWriter(file, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges(tokenizer["merges"])
    for name, tensor in load_file(checkpoint / "model.safetensors").items():
        block, module, role = re.fullmatch(r"(?:h\.(\d+)\.)?(.*)\.(\w+)", name).groups()
        if module not in NAMES:  # a stored mask
            continue
        own = "q8" if module == "wte" and encoding == "q4" else encoding
        kind = gguf.GGMLQuantizationType[
            TYPES["f32" if tensor.ndim == 1 or module == "wpe" else own]
        ]
        data = gguf.quantize(np.ascontiguousarray(tensor.T if block else tensor), kind)
        prefix = f"blk.{block}." if block else ""
        writer.add_tensor(f"{prefix}{NAMES[module]}.{role}", data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def reader(file, ids, calls):
    """For Peer. Each call reads the ids, and gives the next token's scores. After that many calls
    it starts a new text."""
    import llama_cpp

    model = llama_cpp.Llama(
        str(file), n_ctx=512, n_threads=THREADS, n_threads_batch=THREADS, verbose=False
    )

    def work():
        if model.n_tokens >= calls * len(ids):
            model.reset()
        model.eval(ids)
        scores = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        return np.ctypeslib.as_array(scores, [model.n_vocab()]).copy()

    return work
