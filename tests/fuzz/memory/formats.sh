# shellcheck shell=bash
. "$ROOT/tests/fuzz/memory/_lib.sh"

begin "tensors are imported and exported"
"$ROOT/tests/fuzz/seed" "$TMPDIR/seeds"
cp "$TMPDIR"/seeds/{pickle/legacy,npy/saved.npz,onnx/layers,onnx/control} .
echo 'print(load("saved.npz"), load("legacy"))' >load.nnl
starve nnl run load.nnl + import legacy -o m.db + export m.db -o m.safetensors + tree m.safetensors

begin "an ONNX file is imported"
cp "$TMPDIR"/seeds/onnx/* .
starve nnl import layers -o m.db + check shapes + check control

begin "a text is encoded and decoded"
for file in "$TMPDIR"/seeds/tokenizer/{byte_level,unigram,wordpiece}; do
    head -n -1 "$file" >"${file##*/}.json"
done
cat >t.nnl <<'END'
for file in ["byte_level.json", "unigram.json", "wordpiece.json"] {
  tokenizer = load(file)
  print(tokenizer.decode(tokenizer.encode("ab<s> abc, é")))
}
END
starve nnl run t.nnl
