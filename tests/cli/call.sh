# shellcheck shell=bash
# nnl call.
. "$ROOT/tests/cli/lib.sh"

cat >m.nnl <<'END'
module Scale(by: float) {
  param gain: [2] = by
  fn forward(x: [..., 2], shift: tensor = none) {
    return x * self.gain + (0 if shift == none else shift)
  }
  fn both(x) { return x + 1, x - 1 }
}
model = [Scale(2), Scale(3)]
fn tokens() { return [4, 5] }
fn large() { return ones([100000]) }
fn listed(x) { return str(x.tolist()) }
END
echo 'save(tensor([1.0, 2.0]), "x.npy")
save(ones([3]), "three.npy")' >make.nnl
nnl run make.nnl
holds() { [[ $(nnl call m.nnl listed "$1") == "$2" ]]; }

begin "calls the root, a module, a method and a function"
succeeds nnl call m.nnl . x.npy -o y.npy
output_is ""
holds y.npy "[6.0, 12.0]"
succeeds nnl call m.nnl 1 x.npy -o y.npy
holds y.npy "[3.0, 6.0]"
succeeds nnl call m.nnl 0.both x.npy -o up.npy -o down.npy
holds up.npy "[2.0, 3.0]"
holds down.npy "[0.0, 1.0]"
succeeds nnl call m.nnl tokens -o y.npy
holds y.npy "[4, 5]"

begin "prints the results when there is no -o"
succeeds nnl call m.nnl tokens
output_is "[4, 5]"
succeeds nnl call m.nnl 0.both x.npy
output_matches '2\.?0?, 3' '0\.?0?, 1'

begin "NAME=FILE goes by keyword, unless a file has that very name"
succeeds nnl call m.nnl 0 shift=x.npy x=x.npy -o y.npy
holds y.npy "[3.0, 6.0]"
cp x.npy lr=1.npy
succeeds nnl call m.nnl 0 lr=1.npy -o y.npy
holds y.npy "[2.0, 4.0]"

begin "a model file gives the same"
nnl init m.nnl -o m.db
succeeds nnl call m.db . x.npy -o y.npy
holds y.npy "[6.0, 12.0]"

begin "names what it cannot find or call"
fails 1 nnl call m.nnl 0.bith x.npy
error_has "did you mean 'both'?"
fails 1 nnl call m.nnl tokns
error_has "'tokns'" "no function"
fails 1 nnl call m.nnl 0.gain
error_has "'0.gain' is a tensor"
fails 1 nnl call m.nnl . absent.npy
error_has "absent.npy"
head -c 130 x.npy >cut.npy
fails 1 nnl call m.nnl . cut.npy
error_has "cut.npy"

begin "a wrong shape names the module and both shapes, and writes nothing"
fails 1 nnl call m.nnl . three.npy -o wrong.npy
error_has "[..., 2]" "[3]" "in module 0"
test ! -e wrong.npy

begin "needs one -o for each result, and writes none unless all can be"
fails 2 nnl call m.nnl 0.both x.npy -o one.npy
error_has "2 results and 1 -o"
fails 2 nnl call m.nnl 0.both x.npy -o one.npy -o one.npy
error_has "one.npy" "twice"
fails 1 nnl call m.nnl 0.both x.npy -o one.npy -o nowhere/two.npy
error_has "nowhere/two.npy"
test ! -e one.npy

begin "does not write over a model file"
fails 1 nnl call m.nnl . x.npy -o m.db
error_has "--force"
succeeds nnl check m.db

begin "a full disk leaves the old output, and nothing else"
mkdir out
cp x.npy out/y.npy
fails 1 bash -c 'ulimit -f 16; nnl call m.nnl large -o out/y.npy'
error_has "out/y.npy"
cmp x.npy out/y.npy
[[ $(ls -A out) == y.npy ]]
