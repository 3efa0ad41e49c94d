# shellcheck shell=bash
. "$ROOT/tests/fuzz/memory/_lib.sh"

begin "a script is formatted, checked and run"
cat >m.nnl <<'END'
module Net(width: int = 2) {
  conv = Conv1d(width, width, 3, padding = 1)
  norm = LayerNorm(width)
  param gain: [width] = ones
  fn forward(x: [batch, width, time]) {
    y = self.norm(relu(self.conv(x)).mT) * self.gain
    return attention(y, y, y).sum(axis = 1)
  }
}
model = Net()
fn main(name: str = "a,b") {
  parts = {part: f"{i:>3}" for i, part in enumerate(sorted(name.split(",")))}
  print(parts, regex_replace(name, ",", "+"), copy(model)(ones([1, 2, 3]))[:, -1:])
}
END
starve nnl fmt m.nnl + check m.nnl + run m.nnl --name b,c + tree m.nnl

begin "a model is trained, with a checkpoint, and then loaded and queried"
cat >m.nnl <<'END'
model = [Linear(2, 2)]
fn main() {
  state = resume({"optimizer": Adam(), "step": 0})
  loss, grads = value_and_grad(fn() { return model(ones([3, 2])).sum() }, model)
  state["optimizer"].step(model, grads)
  log_metric("loss", loss)
  checkpoint("step", 1, state)
}
END
nnl run m.nnl --db m.db
starve nnl run m.db + verify m.db + diff m.db m.db \
    + sql m.db "UPDATE weights SET value = 1 WHERE i = 0; SELECT nnl_eval(path, 'w.sum()') FROM tensors" \
    + restore m.db 1 + gc m.db

begin "a program uses the C API"
echo 'model = [Linear(2, 2)]' >m.nnl
nnl init m.nnl -o m.db
starve embedder m.db
