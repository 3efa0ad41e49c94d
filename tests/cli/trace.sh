# shellcheck shell=bash
# nnl trace.
. "$ROOT/tests/cli/lib.sh"

cat >m.nnl <<'END'
module Apply(name: str) {
  fn forward(x) {
    return x.relu() if name == "relu" else x.log() if name == "log" else x - x
  }
}
module Scale(by: float) {
  fn forward(x) { return x * by }
}
module Net() {
  scale = Scale(2)
  relu = Apply("relu")
  fn forward(x) { return self.relu(self.scale(self.scale(x))), x.argmax(axis = 1) }
}
model = {"net": Net(), "sick": [Apply("relu"), Apply("log"), Apply("zero"), Scale(1)]}
fn broken(x) { return model["net"](x)[0] @ x }
fn plain(x) { return x + 1 }
END
cat >make.nnl <<'END'
x = tensor([[1.0, -1.0, -2.0, 3.0], [2.0, -3.0, 1.0, 1.0]])
save(x, "x.npy")
save({"layers.s": x * 2, "layers.s#2": x * 4, "extra": x}, "named.npz")
save({"net.scale": x * 2, "net.scale#2": x * 4 + 0.1, "net": x}, "off.npz")
save({"net.scale": x.T}, "turned.npz")
save({"net.scale": x * nan}, "nan.npz")
END
nnl run make.nnl
json() { sqlite3 :memory: "SELECT json_extract(CAST(readfile('$OUTPUT') AS TEXT), $1)"; }
last_line_has() { [[ $(tail -n 1 "$OUTPUT") == *"$1"* ]]; }

begin "lists the outputs in the order of returning, with statistics and dead units"
succeeds nnl trace m.nnl net x.npy
[[ $(awk 'NF == 0 { exit } NR > 1 { printf "%s ", $1 }' "$OUTPUT") == \
    "net.scale net.scale#2 net.relu net net:1 " ]]
output_matches '^net.scale +Scale +\[2, 4\] +-6 +6 +0.5 +3.84 ' '^net.relu .* 25.0% ' 'i64\[2\]' \
    '^most dead units: net.relu \(1 of 4 units\)$' '^slowest: net'
output_lacks NaN infinity

begin "flags the first infinity and the first NaN"
succeeds nnl trace m.nnl sick x.npy
output_has "first infinity: sick.1 (3 of 8 values)" "first NaN: sick.2 (3 of 8 values)"
output_matches '^sick.1 .* inf$' '^sick.3 .* NaN$'
succeeds nnl trace m.nnl sick x.npy --json
[[ $(json "'$.first_infinity', '$.first_nan', '$.outputs[2].nans'") == '["sick.1","sick.2",3]' ]]

begin "the units of an image, and of what follows a convolution, are its channels"
cat >conv.nnl <<'END'
module Rectify() {
  fn forward(x) { return x.relu() }
}
model = [Conv1d(1, 2, 1, bias = false), Rectify()]
model.0.weight = tensor([[[1.0]], [[-1.0]]])
fn line() { return model(ones([1, 1, 5])) }
fn image() { return model.1(tensor([1.0, 1.0, -1.0]).reshape([1, 3, 1, 1]) * ones([2, 2])) }
END
succeeds nnl trace conv.nnl line
output_has "most dead units: 1 (1 of 2 units)"
succeeds nnl trace conv.nnl image
output_has "most dead units: 1 (1 of 3 units)"

begin "-o saves the outputs, which a later trace agrees with, NaNs and all"
succeeds nnl trace m.nnl net x.npy -o net.npz
echo 'print(load("net.npz")["net.scale#2"][0].tolist())' >show.nnl
succeeds nnl run show.nnl
output_is "[4.0, -4.0, -8.0, 12.0]"
succeeds nnl trace m.nnl sick x.npy -o sick.npz
succeeds nnl trace m.nnl sick x.npy --against sick.npz --rtol 0 --atol 0
last_line_has "no differences: compared 5 of 5 outputs"
succeeds nnl trace conv.nnl line -o root.npz
succeeds nnl trace conv.nnl line --against root.npz
last_line_has "compared 3 of 3 outputs"

begin "the last line names the first module to differ"
fails 1 nnl trace m.nnl net x.npy --against off.npz
last_line_has "first difference: net.scale#2 (8 of 8 values, by up to 0.1)"
fails 1 nnl trace m.nnl net x.npy --against off.npz --json
[[ $(json "'$.first_difference'") == "net.scale#2" ]]
fails 1 nnl trace m.nnl net x.npy --against turned.npz
last_line_has "net.scale ([2, 4], and in the reference [4, 2])"
fails 1 nnl trace m.nnl net x.npy --against nan.npz --atol 1000
last_line_has "first difference: net.scale ("

begin "--atol and --rtol widen what agrees"
fails 1 nnl trace m.nnl net x.npy --against off.npz --atol 0.2
last_line_has "first difference: net ("
fails 1 nnl trace m.nnl net x.npy --against off.npz --atol 0 --rtol 0.02
last_line_has "net.scale#2 (4 of 8 values"

begin "no key in common is a failure, which --rename mends"
fails 1 nnl trace m.nnl net x.npy --against named.npz
error_has "no key in common" "layers.s" "net.scale" "--rename"
succeeds nnl trace m.nnl net x.npy --against named.npz --rename '^layers=net' --rename '\.s=.scale'
output_has "only in the reference: extra"
last_line_has "no differences: compared 2 of 5 outputs"

begin "after an error it shows how far the call came, and saves nothing"
fails 1 nnl trace m.nnl broken x.npy -o broken.npz
output_has "net.relu"
error_has "m.nnl:15:" "[2, 4]"
test ! -e broken.npz

begin "refuses what it cannot do"
fails 1 nnl trace m.nnl plain x.npy
error_has "no module"
fails 2 nnl trace m.nnl net x.npy --rtol 1
fails 2 nnl trace m.nnl net x.npy --against off.npz --atol -1
fails 2 nnl trace m.nnl net x.npy --against off.npz --rename '('
fails 2 nnl trace m.nnl net x.npy -o out.txt
fails 1 nnl trace m.nnl net x.npy --against m.nnl
error_has "m.nnl"

begin "names stay text"
cat >names.nnl <<'END'
model = {"a\x1b[31m\nb": Linear(4, 1)}
fn f(x) { return values(model)[0](x * nan) }
END
succeeds nnl trace names.nnl f x.npy
output_has 'first NaN: a\x1b[31m'
output_lacks $'\x1b' $'\nb'

begin "names a few of the reference's outputs that no module gave"
cat >few.nnl <<'END'
model = [Relu()]
fn f() { return model(ones(1)) }
fn main() { save({name: ones(1) for name in "0abcde"}, "few.npz") }
END
nnl run few.nnl
succeeds nnl trace few.nnl f --against few.npz
output_has "only in the reference: a, b, c and 2 more"
succeeds nnl trace few.nnl f --against few.npz --json
tr -d ' \n' <"$OUTPUT" | grep -qF '"only_in_reference":["a","b","c","d","e"]'
