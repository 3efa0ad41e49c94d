# shellcheck shell=bash
# nnl diff.
. "$ROOT/tests/cli/lib.sh"

# net FILE WEIGHT [RATE] [MEMBER]: a script whose one interesting tensor is WEIGHT.
net() {
    cat >"$1" <<END
module Net(rate: float) {
  param weight = $2
  param same: [3] = ones
  ${4:-}
}
model = Net(${3:-0.1})
fn main() {
  model.same *= 2
  checkpoint("doubled", 1)
}
END
}
json() { sqlite3 :memory: "SELECT json_extract(CAST(readfile('$OUTPUT') AS TEXT), $1)"; }
net a.nnl "tensor([3.0, 4.0])"
net b.nnl "tensor([3.0, 0.0])"
nnl init a.nnl -o a.db
nnl init b.nnl -o b.db

begin "equal tensors are only counted"
for other in a.db a.db@1 a.nnl; do
    succeeds nnl diff a.db "$other"
    output_is "no differences: 2 tensors are equal"
done

begin "gives the largest and the relative difference, and the cosine"
fails 1 nnl diff a.db b.db
output_matches '^weight +\[2\] +50.0% +4 +0.8 +0.600000$' '^1 tensor differs, 1 is equal$'
output_lacks same
error_is ""
fails 1 nnl diff a.nnl b.db --json
[[ $(json "'$.differs', '$.equal_tensors', '$.tensors[0].largest'") == "[true,1,4.0]" ]]

begin "works between checkpoints, with the most changed first"
nnl run b.db
fails 1 nnl diff b.db@1 b.db
output_matches '^same +\[3\] +100.0% +1 +1 +1.000000$'
fails 1 nnl diff a.db b.db --json
[[ $(json "'$.tensors[0].path', '$.tensors[1].path'") == '["same","weight"]' ]]

begin "finds one changed value in the last piece of a large tensor"
net a.nnl "ones([300001])"
net b.nnl "concat([ones([300000]), tensor([1.5])])"
fails 1 nnl diff a.nnl b.nnl
output_matches '^weight +\[300001\] +<0.1% +0.5 +0.000913 '

begin "a NaN equals a NaN and no number, and 0 equals -0"
net a.nnl "tensor([nan, inf, 0.0, 1.0])"
net b.nnl "tensor([nan, inf, -0.0, 1.0])"
succeeds nnl diff a.nnl b.nnl
output_has "only the sources differ"
net b.nnl "tensor([nan, inf, 0.0, nan])"
fails 1 nnl diff a.nnl b.nnl
output_matches '^weight +\[4\] +25.0% +inf +inf'
fails 1 nnl diff a.nnl b.nnl --json
[[ $(json "'$.tensors[0].not_finite', '$.tensors[0].largest'") == "[1,null]" ]]

begin "large integers and tiny doubles are compared exactly"
net a.nnl "tensor([1e-200], f64)" 0.1 "buffer n = tensor([9007199254740992])"
net b.nnl "tensor([3e-200], f64)" 0.1 "buffer n = tensor([9007199254740993])"
fails 1 nnl diff a.nnl b.nnl
output_matches '^weight .* 2e-200 +2 +1.000000$' '^n .* 1 +1.11e-16 '

begin "lists modules, hyperparameters and shapes, but not all that a new module brings"
net a.nnl "ones([2])" 0.1 $'old = Linear(2, 2)\nact = Gelu()'
net b.nnl "ones([3])" 0.25 $'new = [Linear(2, 3)]\nact = Softmax(axis = -1)'
fails 1 nnl diff a.nnl b.nnl
output_matches '^removed module +old +Linear, 6 params$' '^added module +new +List, 9 params$' \
    '^changed module +act +Gelu -> Softmax$' '^changed hyperparam +rate +0.1 -> 0.25$' \
    '^changed tensor +weight +f32\[2\] -> f32\[3\]$'
output_lacks new.0 old.weight
fails 1 nnl diff a.nnl b.nnl --json
output_has '"new.0.weight"'

begin "a change of dtype is told, and the values are still compared"
net a.nnl "tensor([1.0, 2049.0])"
net b.nnl "tensor([1.0, 2049.0], f16)"
fails 1 nnl diff a.nnl b.nnl
output_matches 'f32\[2\] -> f16\[2\]' '^weight +\[2\] +50.0% +1 '

begin "sees a pin, even one that stops the model from loading"
cp a.db pinned.db
sqlite3 pinned.db "UPDATE hyperparams SET value = 'fast' WHERE name = 'rate'"
fails 1 nnl diff a.db pinned.db
output_matches '^changed hyperparam +rate +0.1 -> "fast"$'

begin "sees ties, freezing and assets"
net a.nnl "ones([3])" 0.1 'asset labels = ["cat"]'
net b.nnl "ones([3])" 0.1 $'asset labels = ["dog"]\nself.same = self.weight'
echo 'freeze(model)' >>b.nnl
fails 1 nnl diff a.nnl b.nnl
output_matches '^changed asset +labels' 'weight +f32\[3\] -> f32\[3\] frozen$'

begin "a bare file of tensors is compared by its tensors alone"
echo 'save({"same": ones([3]), "weight": tensor([3.0, 4.0])}, "a.safetensors")
save({"weight": tensor([3.0, 0.0])}, "b.safetensors")' >make.nnl
nnl run make.nnl
succeeds nnl diff a.db a.safetensors
fails 1 nnl diff a.safetensors b.safetensors
output_matches '^removed tensor +same +f32\[3\]$' '^weight .* 0.600000$'

begin "reads no chunk of tensors whose hashes are equal"
cp a.db hollow.db
sqlite3 hollow.db "UPDATE nnl_chunk SET data = zeroblob(length(data)) WHERE length(data) <= 12"
succeeds nnl diff a.db hollow.db
fails 1 nnl diff b.db hollow.db
error_has "hollow.db" "hash"

begin "names stay text"
cat >names.nnl <<'END'
model = {"a\x1b[31m\nb": Linear(1, 1)}
END
nnl init names.nnl -o names.db --seed 1
for other in a.db names.nnl; do
    fails 1 nnl diff "$other" names.db
    output_has 'a\x1b[31m'
    output_lacks $'\x1b' $'\nb'
done

begin "a list that SQL has spaced in another way is the same list"
printf 'module Net(sizes: list) {}\nmodel = Net([1, 2])\n' >sizes.nnl
nnl init sizes.nnl -o sizes.db
cp sizes.db spaced.db
sqlite3 spaced.db "UPDATE hyperparams SET value = '[ 1 ,2 ]'"
succeeds nnl diff sizes.db spaced.db
sqlite3 spaced.db "UPDATE hyperparams SET value = '[1, 3]'"
fails 1 nnl diff sizes.db spaced.db
output_matches 'changed hyperparam +sizes +\[1, ?2\] -> \[1, ?3\]'

begin "of tensors that changed by the same share, the larger change comes first, and then the path"
for by in 1 2; do
    echo "save({'b': ones(1) * $by, 'a': ones(1) * $by, 'c': ones(1) * 4 * $by}, '$by.npz')" |
        tr "'" '"' | nnl repl
done
fails 1 nnl diff 1.npz 2.npz
test "$(awk '$2 == "[1]" { print $1 }' "$OUTPUT" | xargs)" = "c a b"
