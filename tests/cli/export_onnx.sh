# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

# same_results MODEL PATH INPUT: m.onnx, read back, gives what the model does for the expression.
same_results() {
    echo "save($3, \"x.npy\")" >make.nnl
    succeeds nnl run make.nnl
    succeeds nnl call "$1" "$2" x.npy -o expected.npy
    succeeds nnl call m.onnx . x.npy -o found.npy
    echo 'assert_close(load("found.npy"), load("expected.npy"))' >compare.nnl
    succeeds nnl run compare.nnl
}

# refuses BODY TEXT...: a function of x with that body is refused, and leaves no file.
refuses() {
    printf 'state = {}\nfn f(x: [batch, time]) {\n  assert(time <= 300)\n  %s\n}\n' "$1" >bad.nnl
    fails 1 nnl export bad.nnl f -o bad.onnx
    error_has "${@:2}"
    test ! -e bad.onnx
}

cat >text.nnl <<'END'
module Text() {
  embedding = Embedding(50, 8)
  param positions: [64, 8] = normal(0, 1)
  attention = GroupedQueryAttention(8, 2, 1, rotary = RotaryPositions(4))
  norm = LayerNorm(8)

  fn forward(ids: i64[batch, time]) -> [batch, _, 50] {
    x = self.embedding(ids) + self.positions[:time]
    x = self.norm(x + self.attention(x, causal = true)) / sqrt(time)
    return linear(x[:, time // 2:], self.embedding.weight)
  }
}
model = Text()
END

begin "free sizes stay free, and the file reads back"
succeeds nnl export text.nnl -o m.onnx
error_is ""
same_results text.nnl . "randint(50, [1, 1])"
same_results text.nnl . "randint(50, [3, 51])"

begin "weights, nodes and sizes keep their names"
grep -aq "attention.q_proj.weight" m.onnx
grep -aq "attention.q_proj/MatMul" m.onnx
succeeds nnl export m.onnx -o back.nnl
grep -qF "ids: i64[batch, time]" back.nnl

begin "a part of a model is exported with the sizes of --input"
rm back.nnl
succeeds nnl export text.nnl norm -o m.onnx --input rows,3,8
same_results text.nnl norm "randn([5, 3, 8])"
succeeds nnl export m.onnx -o back.nnl
grep -qF "x: [rows, 3, 8]" back.nnl

begin "a model that takes only some sizes is exported"
succeeds nnl export "$ROOT/tests/acceptance/fashion.nnl" -o m.onnx
same_results "$ROOT/tests/acceptance/fashion.nnl" . "randn([3, 1, 28, 28])"

begin "a size that can have only one value is fixed, with a note"
echo 'fn f(x: [batch, width]) { return x @ ones([5, 2]) }' >one.nnl
succeeds nnl export one.nnl f -o m.onnx
error_has "width of x is fixed at 5"

begin "a loop over a free size is refused, and unrolled once that is fixed"
echo 'fn f(x: [batch, time]) { return stack([x[:, t] * t for t in 0..time]) }' >loop.nnl
fails 1 nnl export loop.nnl f -o loop.onnx
error_has "loop.nnl:1:" "time = 32" "--input"
succeeds nnl export loop.nnl f -o m.onnx --input _x4
same_results loop.nnl f "randn([7, 4])"

begin "what cannot be exported is refused at its line"
refuses "return x if x.sum() > 0 else -x" "bad.nnl:4:" "values in a tensor"
refuses "return x[x > 0]" "bad.nnl:4:" "values in a tensor"
refuses "return -x if time > 299 else x" "bad.nnl:4:" "time = 300" "--input"
refuses "return -x if batch == 1 else x" "bad.nnl:4:" "batch = 1"
refuses "return -x if time == 111 else x" "bad.nnl:4:" "time = 111"
refuses "return -x if 200 < time and time < 210 else x" "bad.nnl:4:" "time = 201"
refuses "return x * sin(time)" "bad.nnl:4:" "depends on a free size" "--input"
refuses "return x.cast(i64) << 1" "bad.nnl:4:" "bitwise_left_shift cannot be exported"
refuses "return value_and_grad(fn() { return x.sum() }, x)[1]" "a gradient"
refuses 'state["x"] = x + state.get("x", 0)
  return state["x"]' "keeps no state"
refuses "return time" "only tensors"

begin "a branch at the size that a module holds is refused"
cat >held.nnl <<'END'
module Held(length: int) {
  fn forward(x: [time]) { return -x if time == length else x }
}
model = Held(30 * 50)
END
fails 1 nnl export held.nnl -o bad.onnx
error_has "held.nnl:2:" "time = 1500"

begin "a pass that assigns to a buffer is refused"
cat >count.nnl <<'END'
module Count() {
  buffer calls: [] = 0

  fn forward(x: [batch]) {
    self.calls += 1
    return x * self.calls
  }
}
model = Count()
END
fails 1 nnl export count.nnl -o bad.onnx
error_has "assigns to a tensor of the model"

begin "wrong calls name their cause"
echo 'model = Relu()' >relu.nnl
fails 1 nnl export relu.nnl -o bad.onnx
error_has "--input"
fails 2 nnl export relu.nnl -o bad.onnx --input 3x-1
error_has "3x-1"
fails 1 nnl export relu.nnl -o bad.onnx --input 3 --input 3
error_has "at most 1 input"
fails 2 nnl export relu.nnl -o bad.npz --input 3
error_has ".onnx"
fails 1 nnl export text.nnl -o bad.onnx --input 1x65
error_has "text.nnl:8:"
test ! -e bad.onnx
