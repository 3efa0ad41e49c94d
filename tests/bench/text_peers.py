"""transformers writing text, for measure.Peer."""

import torch
import transformers

from measure import THREADS


def generation(checkpoint, prompt, count):
    torch.set_num_threads(THREADS)
    writes_anew = transformers.AutoConfig.from_pretrained(checkpoint).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if writes_anew else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(checkpoint, dtype=torch.float32).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)

    def work():
        inputs = tokenizer(prompt, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=count, do_sample=False)[0]
        new = ids if writes_anew else ids[inputs.input_ids.shape[1] :]
        return tokenizer.decode(new, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    return work
