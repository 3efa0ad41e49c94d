# shellcheck shell=bash
# Each line of onnx_functions.txt is exported with free sizes and imported again, and must give what
# it gave before. tests/reference holds the same files to ONNX Runtime, but not under the sanitizers.
. "$ROOT/tests/cli/lib.sh"

cat >compare.nnl <<'END'
use "f.nnl"
use "m.db"
for x in [randn([1, 4, 3, 2]), randn([3, 4, 45, 7])] {
  expected, found = f(x), flat(model(x))
  assert([y.dtype for y in found] == [y.dtype for y in expected])
  for theirs, ours in zip(found, expected) {
    assert_close(theirs, ours, atol = 1e-4, equal_nan = true)
  }
}
END

while read -r -u 3 line; do
    begin "$line"
    cat >f.nnl <<END
fn flat(y) { return sum([flat(part) for part in y], []) if type(y) == "list" else [y] }
fn set(x, change) { return change(x) }
fn f(x: [batch, 4, rows, columns]) {
  assert(rows > 2 and columns > 1)
  n, p, c = (3 * x).cast(i64), abs(x) + 0.1, x[0, :, 0, 0]
  return flat([${line//; /$'\n'}])
}
END
    succeeds nnl export f.nnl f -o m.onnx
    succeeds nnl import m.onnx -o m.db --force
    succeeds nnl run compare.nnl
done 3<"$ROOT/tests/cli/onnx_functions.txt"
