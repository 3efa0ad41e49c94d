# shellcheck shell=bash
# nnl tree.
. "$ROOT/tests/cli/lib.sh"

cat >m.nnl <<'END'
module Dense(inputs: int, outputs: int) {
  param weight: [outputs, inputs] = zeros
  param bias: [outputs] = zeros
  fn forward(x: [..., inputs]) { return x @ self.weight.T }
}
module Net(width: int, depth: int) {
  show width
  blocks = [Dense(width, width) for _ in 0..depth]
  head = Dense(width, 10)
  buffer steps: i64[] = 0
  fn forward(x) { return self.head(self.blocks(x)) }
}
model = Net(100, 3)
END
json() { sqlite3 :memory: "SELECT json_extract(CAST(readfile('$OUTPUT') AS TEXT), $1)"; }

begin "counts params and bytes, and folds like blocks"
succeeds nnl tree m.nnl
output_is <<'END'
module               tensors                        params     bytes  settings
Net                                                 31,310  125.2 kB  width: 100
├─ blocks: List                                     30,300  121.2 kB
│  └─ 0-2: Dense ×3  weight [100, 100], bias [100]  10,100   40.4 kB  inputs: 100, outputs: 100
├─ head: Dense       weight [10, 100], bias [10]     1,010    4.0 kB  inputs: 100, outputs: 10
└─ steps: buffer     i64[]                                       8 B
END

begin "a model file gives the same tree"
cp "$OUTPUT" script.txt
nnl init m.nnl -o m.db
succeeds nnl tree m.db
cmp "$OUTPUT" script.txt

begin "fits a narrow terminal"
COLUMNS=80 succeeds nnl tree m.nnl
output_has "[100, 100] + [100]" "inputs: 100, …"
echo 'use models.whisper
model = Whisper()' >whisper.nnl
for columns in 80 100 120; do
    COLUMNS=$columns succeeds nnl tree whisper.nnl
    output_has "37,760,640" "[51865, 384]" "n_text_mlp: 1536" "×4"
    (($(LC_ALL=C.UTF-8 wc -L <"$OUTPUT") <= columns))
done

begin "PATH and --depth choose a part"
succeeds nnl tree m.nnl head
output_has "head: Dense"
output_lacks blocks
succeeds nnl tree m.nnl . --depth 1
output_has "blocks: List"
output_lacks "×3"
fails 1 nnl tree m.nnl haed
error_has "did you mean 'head'?"
fails 1 nnl tree m.nnl head.bias
error_has "not a module"

begin "--plain is nested braces"
succeeds nnl tree m.nnl --plain --depth 1
output_is "Net {" "  width: 100" "  blocks: Vec<0..3>" \
    "  head: Dense {inputs: 100, outputs: 10}" "  steps: Buffer" "}"
fails 2 nnl tree m.nnl --plain --json

begin "--input adds outputs and FLOPs"
succeeds nnl tree m.nnl --input 5x100
output_matches '^Net .*\[5, 10\] +310\.0 k' 'Dense ×3 .*\[5, 100\] +100\.0 k'
fails 1 nnl tree m.nnl --input 5x7

begin "--json is the whole tree"
succeeds nnl tree m.db --json --input 5x100
[[ $(json "'$.kind', '$.n_params', '$.hyperparams.depth', '$.flops'") == '["Net",31310,3,310000]' ]]
[[ $(json "'$.children[0].children[2].tensors[0].path'") == blocks.2.weight ]]

begin "a tie counts once"
succeeds nnl tree "$ROOT/tests/acceptance/language.nnl"
output_matches '^List +50 ' 'weight = 0.embed.weight'

begin "names stay text"
cat >names.nnl <<'END'
module Label(text: str) {}
model = {"a\x1b[31m\nb": Label("c\x1b[2J\nd")}
END
for layout in --plain --json --depth=9; do
    succeeds nnl tree names.nnl "$layout"
    output_lacks $'\x1b' $'\nb' $'\nd'
done

begin "needs a model"
echo 'x = 1' >none.nnl
fails 1 nnl tree none.nnl
error_has "no top-level 'model'"
