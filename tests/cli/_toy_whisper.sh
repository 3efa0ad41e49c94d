# shellcheck shell=bash
# Makes a Whisper whose weights have it say the same of every window, and recordings for it.

cat >tokenizer.json <<'END'
{"model": {"type": "BPE", "merges": [], "vocab": {"ĠHello": 0, "Ġworld": 1, "Ġ": 2, "a": 3}},
 "added_tokens": [{"id": 4, "content": "<|endoftext|>", "special": true},
                  {"id": 5, "content": "<|startoftranscript|>", "special": true},
                  {"id": 6, "content": "<|startofprev|>", "special": true},
                  {"id": 7, "content": "<|nospeech|>", "special": true},
                  {"id": 8, "content": "<|notimestamps|>", "special": true}],
 "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
 "decoder": {"type": "ByteLevel"}}
END

# toy FILE SCORES: the decoder's choice at each position is in SCORES, a list of maps from ids.
toy() {
    cat >toy.nnl <<END
use models.whisper
model = Whisper(n_vocab = 128, n_state = 128, n_audio_ctx = 100, n_audio_head = 1,
                n_audio_layer = 0, n_text_ctx = 8, n_text_head = 1, n_text_layer = 1)
asset words = load("tokenizer.json")
model.tokenizer = words
for name in keys(tensors(model.decoder.blocks)) {
  model.decoder.blocks[name] = 0
}
model.decoder.token_embedding.weight = 4 * eye(128)
model.decoder.positional_embedding = tensor([[1e4 * scores.get(id, 0) for id in 0..128]
                                             for scores in ($2 + [{4: 1}] * 8)[:8]])
END
    nnl init toy.nnl -o "$1"
}

# An AU file of 16,000 bytes a second. The arguments are tenths of silence and of sound, by turns.
seq 9999 >noise
recording() {
    printf '.snd\0\0\0\30\377\377\377\377\0\0\0\2\0\0\76\200\0\0\0\1'
    while (($#)); do
        head -c $(($1 * 1600)) /dev/zero
        head -c $((${2:-0} * 1600)) noise
        shift $(($# > 1 ? 2 : 1))
    done
}
