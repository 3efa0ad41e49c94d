# shellcheck shell=bash
# Hyperparameters that are pinned from stock sqlite3.
. "$ROOT/tests/cli/lib.sh"

cat >m.nnl <<'END'
module Scale(by: float, label: str = "plain", sizes: list = [1], on: bool = true) {
  fn forward(x) { return x * by }
}
module Net(width: int, gain: float, twice: float = 2 * gain) {
  scale = Scale(twice)
  head = Linear(width, 1)
}
model = Net(4, 1.5)
fn main() {
  print(model.gain, model.scale.by, model.scale.label, model.scale.sizes, model.scale.on)
}
END
nnl init m.nnl -o m.db
pin() { sqlite3 m.db "UPDATE hyperparams SET value = $3 WHERE path = '$1' AND name = '$2'"; }
unpin() { sqlite3 m.db "UPDATE hyperparams SET pinned = 0 WHERE pinned"; }

begin "an update pins the row, and what derives from it follows"
pin "" gain 5
succeeds sqlite3 m.db "SELECT name FROM hyperparams WHERE pinned"
output_is gain
succeeds nnl run m.db
output_is "5.0 10.0 plain [1] true"
succeeds nnl tree m.db
output_has "by: 10.0"

begin "a pin holds for a script that is bound to the file"
succeeds nnl run m.nnl --db m.db
output_is "5.0 10.0 plain [1] true"

begin "a child's pin wins over what its parent passes, in any type"
pin scale by 0.25
pin scale label "'it''s'"
pin scale sizes "'[2, 3]'"
pin scale on 0
succeeds nnl run m.db
output_is "5.0 0.25 it's [2, 3] false"

begin "pinned = 0 undoes it"
unpin
succeeds nnl run m.db
output_is "1.5 3.0 plain [1] true"

begin "a pin that changes a shape fails the load with the path and both shapes"
pin "" width 7
fails 1 nnl run m.db
error_has "head.weight" "[1, 4]" "[1, 7]"
unpin
succeeds nnl run m.db

begin "a pin of the wrong type is named"
pin scale by "'high'"
fails 1 nnl run m.db
error_has "'by'" "float" "in module scale"
error_has "the file pins 'scale.by'" "pinned = 0"

begin "a pin that comes too late for a module's body is an error"
printf 'early = Dropout(0.5)\nrate = early.p\nmodel = [early]\nfn main() {}\n' >late.nnl
nnl init late.nnl -o late.db
sqlite3 late.db "UPDATE hyperparams SET value = 0.25"
fails 1 nnl run late.db
error_has "'p' is pinned, but this Dropout was used before it got the path '0'"
