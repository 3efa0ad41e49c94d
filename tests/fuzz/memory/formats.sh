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

begin "tables, JSON, text, audio and images are read"
cp "$TMPDIR"/seeds/load/* "$TMPDIR"/seeds/{idx/gzipped,safetensors/saved.safetensors} .
cat >d.nnl <<'END'
print(read_table("commas"), read_table("semicolons"))
for file in ["saved.json", "utf16", "_five.wav", "plotted.png", "gzipped", "saved.safetensors"] {
  print(load(file))
}
save({"a": ones([2])}, "out.npz")
END
starve nnl run d.nnl

begin "an ONNX file is exported"
cat >m.nnl <<'END'
module Net() {
  linear = Linear(2, 2)
  fn forward(x: [3, 2]) { return {"y": relu(self.linear(x))[1:].sum(axis = 1)} }
}
model = Net()
END
starve nnl export m.nnl -o m.onnx
