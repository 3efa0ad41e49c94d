"""Writing text greedily, from the prompt to the last token."""

import json

from huggingface_hub import snapshot_download

import text_peers
from common import Row
from harness import MODEL_FILES
from measure import Peer, in_turns, nnl_bench

TOKENS = 12
PROMPTS = {
    "distilbert/distilgpt2": "The lighthouse keeper",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "The lighthouse keeper",
    "google-t5/t5-small": "translate English to German: The keeper climbs the stairs every night.",
}


def generation(inputs):
    nnl = inputs.nnl
    for name, prompt in PROMPTS.items():
        checkpoint = snapshot_download(name, allow_patterns=MODEL_FILES)
        nnl("import", checkpoint, "-o", "text.db", "--force")
        call = f"generate(model, {json.dumps(prompt)}, {TOKENS}, temperature = 0)"
        script = nnl.write(f'use "text.db"\nfn write() {{ return {call} }}\n')
        with Peer(text_peers.generation, checkpoint, prompt, TOKENS) as torch:
            assert nnl("call", script, "write") == torch.output + "\n"
            ours, theirs = (
                t["median_ms"] for t in in_turns(2, nnl_bench(nnl, script, "write"), torch)
            )
        yield Row(
            f"{name.split('/')[1]}, {TOKENS} tokens", ours, "PyTorch", theirs, "ms", at_most=1
        )


BENCHMARKS = [generation]
