"""GPT-2, the Llama kind and T5 against transformers."""

import json
from functools import cache

import pytest
import torch
import transformers as hf

from harness import assert_close, download

TOLERANCE = 1e-3
GPT2, SMOL = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
T5, FLAN = "google-t5/t5-small", "google/flan-t5-small"
PROMPTS = {
    GPT2: "The lighthouse keeper",
    SMOL: "Crème brûlée is",
    T5: "translate English to German: The house is wonderful.",
    FLAN: "Answer the question: what colour is the sky on a clear day?",
}


@cache
def peer(name):
    folder = download(name)
    kind = hf.AutoModelForSeq2SeqLM if name in (T5, FLAN) else hf.AutoModelForCausalLM
    model = kind.from_pretrained(folder, dtype=torch.float32).eval()
    return folder, model, hf.AutoTokenizer.from_pretrained(folder)


def greedy(name, ids, count, **options):
    _, model, tokenizer = peer(name)
    output = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False, **options
    )[0]
    new = output if model.config.is_encoder_decoder else output[ids.shape[1] :]
    return tokenizer.decode(new, skip_special_tokens=True, clean_up_tokenization_spaces=False)


@pytest.mark.parametrize("name", PROMPTS)
def test_checkpoint(nnl, name):
    folder, model, tokenizer = peer(name)
    nnl("import", folder, "-o", "m.db")
    ids = tokenizer(PROMPTS[name], return_tensors="pt").input_ids
    inputs = {"input_ids": ids}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = torch.tensor([[0, 644, 4598, 229]])
    with torch.no_grad():
        assert_close(nnl.call("m.db", "", *inputs.values()), model(**inputs).logits, TOLERANCE)

    run = ["run", "m.db", PROMPTS[name], "--temperature", 0, "--max-tokens", 16]
    assert nnl(*run) == greedy(name, ids, 16) + "\n"
    if name == GPT2:
        penalised = greedy(name, ids, 16, repetition_penalty=1.5)
        assert nnl(*run, "--repetition-penalty", 1.5) == penalised + "\n"
        assert "reads only 1024" in nnl.fails("run", "m.db", "word " * 1100)
    if name == SMOL:
        turns = [{"role": "user", "content": PROMPTS[name]}]
        ids = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
        assert nnl(*run, "--chat") == greedy(name, ids["input_ids"], 16) + "\n"
    (nnl.folder / "m.db").unlink()


SMALL = {
    "vocab_size": 99,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR = {"rope_type": "linear", "rope_theta": 1000.0, "factor": 3.0}
VARIATIONS = {
    "llama 3": lambda: hf.LlamaConfig(**SMALL, head_dim=16, rope_parameters=LLAMA3),
    "biases": lambda: hf.LlamaConfig(
        **SMALL, attention_bias=True, mlp_bias=True, rope_parameters=LINEAR
    ),
    "qwen2": lambda: hf.Qwen2Config(**SMALL, tie_word_embeddings=True),
    "mistral": lambda: hf.MistralConfig(**SMALL, sliding_window=128),
    "gpt2": lambda: hf.GPT2Config(
        vocab_size=99, n_embd=32, n_layer=2, n_head=4, n_inner=40, activation_function="gelu"
    ),
}


def import_random(nnl, model):
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    model.eval().save_pretrained(nnl.folder / "checkpoint")
    nnl("import", "checkpoint", "-o", "m.db")
    ids = torch.randint(3, 99, (2, 70))
    return ids, (torch.arange(70) < torch.tensor([[70], [41]])).long()


@pytest.mark.parametrize("variation", VARIATIONS)
def test_variation_in_a_padded_batch(nnl, variation):
    model = hf.AutoModelForCausalLM.from_config(VARIATIONS[variation]())
    ids, mask = import_random(nnl, model)
    with torch.no_grad():
        assert_close(
            nnl.call("m.db", "", ids, mask), model(ids, attention_mask=mask).logits, TOLERANCE
        )


def test_t5_at_far_distances_in_a_padded_batch(nnl):
    config = hf.T5Config(
        vocab_size=99,
        d_model=24,
        d_kv=8,
        d_ff=40,
        num_layers=2,
        num_heads=2,
        relative_attention_num_buckets=16,
        relative_attention_max_distance=40,
    )
    model = hf.T5ForConditionalGeneration(config)
    ids, mask = import_random(nnl, model)
    written = ids.flip(1)[:, :50].contiguous()
    with torch.no_grad():
        expected = model(ids, attention_mask=mask, decoder_input_ids=written).logits
    assert_close(nnl.call("m.db", "", ids, written, mask), expected, TOLERANCE)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"rope_parameters": {"rope_type": "yarn", "factor": 4.0}}, 'rope_type = "yarn"'),
        ({"hidden_act": "relu"}, 'hidden_act = "relu"'),
        ({"use_sliding_window": True}, "use_sliding_window = true"),
    ],
)
def test_unsupported_setting(nnl, change, named):
    hf.LlamaForCausalLM(hf.LlamaConfig(**SMALL)).save_pretrained(nnl.folder / "checkpoint")
    file = nnl.folder / "checkpoint/config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    message = nnl.fails("import", "checkpoint", "-o", "m.db")
    assert named in message and "--model" in message and "ONNX" in message
    assert not (nnl.folder / "m.db").exists()
