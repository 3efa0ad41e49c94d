# shellcheck shell=bash
# Runs the commands of docs/recipes.md on a toy that has Whisper's paths and known values.
. "$ROOT/tests/cli/lib.sh"

page=$ROOT/docs/recipes.md
recipe() {
    begin "$1"
    echo "## $1" >>covered
    awk -v title="## $1" '/^## / { here = $0 == title } /^```/ { code = !code; next }
        here && code' "$page" >recipe.sh
    test -s recipe.sh
    succeeds bash -e recipe.sh
}

cat >tokenizer.json <<'END'
{"model": {"type": "BPE", "merges": [],
           "vocab": {"Ġking": 0, "Ġqueen": 1, "Ġcabbage": 2, "Ġprince": 3}},
 "added_tokens": [{"id": 4, "content": "<end>", "special": true}],
 "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
 "decoder": {"type": "ByteLevel"}}
END
cat >toy.nnl <<'END'
module Matrix(values: list) { param weight = tensor(values, f32) }
module Encoder() { blocks = [Matrix([[0.0078125, 1], [0, 0], [2, -0.00390625]]), LayerNorm(200)] }
module Decoder() { token_embedding = Matrix([[1, 0], [9, 1], [-1, 0], [1, 1], [0, 1]]) }
module Toy() {
  encoder = Encoder()
  decoder = Decoder()
  asset tokenizer = load("tokenizer.json")
}
model = Toy()
END
nnl init toy.nnl -o whisper.db
set_gain() { nnl sql whisper.db "UPDATE weights SET value = $1
    WHERE path = 'encoder.blocks.1.weight' AND i = 9"; }

recipe "The largest layers"
output_is $'encoder.blocks.1\t400' $'decoder.token_embedding\t10' $'encoder.blocks.0\t6'

set_gain NULL
set_gain 50
recipe "Outliers"
output_is $'encoder.blocks.1.weight\t9\t\t50.0'

recipe "NaNs"
output_is $'encoder.blocks.1.weight\t2\t1\t0'

recipe "Dead units"
output_is $'encoder.blocks.0.weight\t1'

recipe "Pruning by magnitude"
output_is $'encoder.blocks.0.weight\t67.0'

recipe "Averaging two checkpoints"
succeeds nnl sql whisper.db "SELECT nnl_eval('encoder.blocks.0.weight', 'w[0]'),
    nnl_eval('encoder.blocks.1.weight', 'w[8:10]')"
output_is $'[0.00390625, 1.0]\t[1.0, 25.5]'

recipe "Changing a hyperparameter"
echo 'use "whisper.db"; print(model.encoder.blocks.1.epsilon)' | tr ';' '\n' >show.nnl
succeeds nnl run show.nnl
output_is 1e-06

recipe "The tokens nearest to a word"
output_is " queen" " prince" "<end>" " cabbage"
succeeds nnl sql whisper.db "SELECT * FROM vocabulary WHERE id IN (1, 4, 5, -1, 0.5)"
output_is $'1\tĠqueen\t queen\t0' $'4\t<end>\t<end>\t1'

begin "every recipe is run, here or beside NumPy"
echo "## Reading a tensor from Python" >>covered
grep '^## ' "$page" | diff - covered
