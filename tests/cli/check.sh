# shellcheck shell=bash
# nnl check.
. "$ROOT/tests/cli/lib.sh"

begin "gives the shapes through forward"
echo 'model = [Linear(4, 8), Linear(8, 2)]' >m.nnl
succeeds nnl check m.nnl --input 5x4
output_is "ok: [5, 4] -> [5, 2]"
succeeds nnl check m.nnl
output_matches '^ok: \[.*4\] -> \[.*2\]$'

begin "a wrong input names the module and both shapes"
fails 1 nnl check m.nnl --input 5x3
error_has "[..., 4]" "[5, 3]" "in module 0"
output_is ""
for shape in 5x x5 5xx4 -1x4 five 1x1x1x1x1x1x1x1x1; do
    fails 2 nnl check m.nnl --input "$shape"
    error_has "--input"
done

begin "takes one --input for each argument"
cat >two.nnl <<'END'
module Two() {
  fn forward(a: [n, k], b: [k, m]) { return a @ b }
}
model = Two()
END
succeeds nnl check two.nnl --input 2x3 --input 3x7
output_is "ok: [2, 3], [3, 7] -> [2, 7]"
fails 1 nnl check two.nnl --input 2x3 --input 4x7

begin "finds the size of image that a list of layers is for, and still fails where none fits"
succeeds nnl check "$ROOT/tests/acceptance/fashion.nnl"
output_matches '1, 28, 28\] -> \[[0-9]+, 10\]'
sed 's/64 \* 7 \* 7/64 * 7 * 7 + 1/' "$ROOT/tests/acceptance/fashion.nnl" >fashion.nnl
fails 1 nnl check fashion.nnl
error_has "3137" "in module 7" "--input"

begin "allocates no weight"
echo 'model = [Linear(1000000, 1000000) for _ in 0..8]' >huge.nnl
succeeds nnl check huge.nnl --input 1x1000000
output_is "ok: [1, 1000000] -> [1, 1000000]"

begin "finds a misspelt name in a function that never runs"
printf 'fn unused(x) {\n  return permutte(x)\n}\n' >name.nnl
fails 1 nnl check name.nnl
error_has "name.nnl:2:10: error:" "did you mean 'permute'?"

begin "stops where it needs a value, and says so"
cat >value.nnl <<'END'
module Gate() {
  fn forward(x: [n]) { return x if x.sum() > 0 else -x }
}
model = Gate()
END
succeeds nnl check value.nnl
output_has "as far as shapes alone can tell"
error_has "value.nnl:2:" "note:" "value"

begin "neither prints nor saves for the script, and leaves main alone"
printf 'print("top")\nsave("text", "top.txt")\nfn main() { error("main ran") }\n' >quiet.nnl
succeeds nnl check quiet.nnl
output_is ok
test ! -e top.txt

begin "checks a model file, and a script against one"
nnl init m.nnl -o m.db
succeeds nnl check m.db --input 1x4
output_is "ok: [1, 4] -> [1, 2]"
echo 'model = [Linear(4, 8), Linear(8, 3)]' >other.nnl
fails 1 nnl check other.nnl --db m.db
error_has "'1." "is [3" "but [2"

begin "a parameter that is any module may have any method"
echo 'fn f(m: module) { return m.transcribe() }' >library.nnl
succeeds nnl check library.nnl
echo 'fn f(x: tensor) { return x.transcribe() }' >library.nnl
fails 1 nnl check library.nnl

begin "a child in a map is called by its key"
printf 'model = {"head": Relu()}\nfn f(x) { return model.head(x) }\n' >keyed.nnl
succeeds nnl check keyed.nnl

begin "finds an unknown type, and a misspelt hyperparameter, in code that never runs"
echo 'fn f(x: Lineer) {}' >type.nnl
fails 1 nnl check type.nnl
error_has "type.nnl:1:9" "unknown type 'Lineer'"
printf 'module Net(width) {\n  fn f() { return widht }\n}\n' >name.nnl
fails 1 nnl check name.nnl
error_has "name.nnl:2:19" "did you mean 'width'?"

begin "takes a sample from the first tensor among a type's alternatives"
printf 'module Net() {\n  fn forward(x: int | i64[3]) { return x, "text" }\n}\nmodel = Net()\n' >either.nnl
succeeds nnl check either.nnl
output_is "ok: i64[3] -> i64[3], str"
fails 1 nnl check either.nnl --input 3 --input 3
error_has "Net.forward takes 1 input, got 2"
