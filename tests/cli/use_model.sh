# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

mkdir source
cat >source/blocks.nnl <<'END'
module Body(width: int, gain: float = 1.0) {
  layer = Linear(width, width, bias = false)
  asset labels = ["left", "right"]
  fn forward(x) { return self.layer(x) * gain }
}
END
cat >source/base.nnl <<'END'
use "blocks.nnl"
asset author = "somebody"
model = {"body": Body(2), "head": Linear(2, 2, bias = false)}
fn peek(file: path) { return load(file) }
fn main() {
  model.body.layer.weight = [[1, 2], [3, 4]]
  model.head.weight = [[1, 0], [0, -1]]
  save(model, "base.db")
}
END
nnl run source/base.nnl
rm -r source

begin "a script gets a file's definitions, weights and assets"
cat >read.nnl <<'END'
use "base.db"
fn main() { print(model.body(tensor([1.0, 1.0])), model.body.labels, author, kind(Body(3))) }
END
succeeds nnl run read.nnl
output_is '[3.0, 7.0] ["left", "right"] somebody Body'

begin "a moved module keeps its weights, and a new one in its place does not get them"
cat >moved.nnl <<'END'
use "base.db"
model = [model.head, model.body, Linear(2, 1, bias = false)]
model.2.weight = [[10, 1]]
fn main() { print(model(tensor([1.0, 1.0])), model.1.labels) }
END
succeeds nnl run moved.nnl
output_is '[-11.0] ["left", "right"]'
cat >swapped.nnl <<'END'
use "base.db"
model.head = Linear(2, 2, bias = false)
fn main() { print(model.head.weight[0, 0].item() == 1, model.body.layer.weight[1, 1].item()) }
END
succeeds nnl run swapped.nnl
output_is "false 4.0"

begin "an assignment at the top level replaces a used weight"
printf 'use "base.db"\nmodel.head.weight = 5\nfn main() { print(model.head.weight.sum().item()) }\n' >set.nnl
succeeds nnl run set.nnl
output_is 20.0

begin "the used file's pins hold, wherever the module goes"
sqlite3 base.db "UPDATE hyperparams SET value = 2.0 WHERE name = 'gain'"
succeeds nnl run moved.nnl
output_is '[-22.0] ["left", "right"]'

begin "what is saved opens by itself, and can be used in its turn"
succeeds nnl init moved.nnl -o moved.db
mv base.db elsewhere.db
succeeds nnl run moved.db
output_is '[-22.0] ["left", "right"]'
error_is ""
succeeds sqlite3 moved.db 'SELECT name FROM sources ORDER BY name'
output_is base.db/_model.nnl base.db/blocks.nnl moved.nnl
printf 'use "moved.db"\nmodel = model[:2]\n' >again.nnl
succeeds nnl init again.nnl -o again.db
rm moved.db
succeeds nnl run again.db
output_is '[-2.0, -2.0] ["left", "right"]'
mv elsewhere.db base.db

begin "the script's own file wins over the used one"
succeeds nnl init set.nnl -o own.db
succeeds nnl run swapped.nnl --db own.db
printf 'use "base.db"\nfn main() { print(model.head.weight.sum().item()) }\n' >plain.nnl
succeeds nnl run plain.nnl --db own.db
output_is 20.0

begin "the used source is confined, and the script is not"
echo secret >note.txt
printf 'use "base.db"\nfn main() {\n  print(load("note.txt").strip())\n  print(peek("note.txt").strip())\n}\n' >peek.nnl
fails 1 nnl run peek.nnl
output_is secret
error_has --allow
succeeds nnl run peek.nnl --allow .
output_is secret secret

begin "a file that is missing or cut is named"
echo 'use "absent.db"' >absent.nnl
fails 1 nnl run absent.nnl
error_has absent.nnl:1:1 absent.db "No such file"
head -c 70000 base.db >cut.db
echo 'use "cut.db"' >cut.nnl
fails 1 nnl run cut.nnl
error_has cut.nnl:1:1 cut.db
