# shellcheck shell=bash
# The REPL in a pipe. tests/unit/repl_terminal_test.c has it on a terminal.
. "$ROOT/tests/cli/lib.sh"

cat >net.nnl <<'END'
# Scales what a linear layer gives.
module Block(width: int, gain: float = 1.0) {
  layer = Linear(width, width, bias = false)
  self.layer.weight = eye(width)
  twice = 2 * gain

  # One step.
  fn forward(x: [width]) -> [width] {
    return self.layer(x) * self.twice
  }
}

module Net(depth: int = 2) {
  blocks = [Block(2) for _ in 0..depth]
  head = Linear(2, 1)
  self.head.weight = [[1, 10]]
  self.head.bias = 0
  buffer level: u8[] = 0
  fn forward(x) { return self.head(self.blocks(x)) }
}

model = Net()
fn probe() { return model(ones([2])).item() }
fn peek(file: path) { return load(file).strip() }
END
nnl init net.nnl -o fresh.db

# Starts from a fresh file, and reads the statements from standard input.
typed() { cp fresh.db net.db && succeeds nnl repl net.db; }
reopened() { succeeds nnl repl net.db <<<"$1"; }

begin "a bare nnl shows values, keeps variables and goes on after an error"
succeeds nnl <<'END'
1 + 2
_ * 2
fn twice(x) {
  return [x,
          x]
}
twise(1)
word = "a\tb"; twice(word)
1 +
  1
print("shown once")
END
output_is 3 6 '["a\tb", "a\tb"]' 2 "shown once"
error_is "input:1:1: error: unknown name 'twise'; did you mean 'twice'?" "  twise(1)" "  ^~~~~"

begin "input that ends too soon gets its error"
succeeds nnl <<<'[1, 2'
error_has "'[' has no closing ']'"

begin "a tensor shows its type, statistics and corners"
succeeds nnl <<'END'
tensor([0, 3, 4, 5, nan, inf])
tensor(7)
arange(2000)
END
output_is "f32[6]  min 0  max 5  mean 3  std 1.871  zeros 1  nans 1  infs 1" \
    "[0.0, 3.0, 4.0, 5.0, nan, inf]" "i64[]  7" \
    "i64[2000]  min 0  max 1999  mean 999.5  std 577.4  zeros 1" "[0, 1, 2, ..., 1997, 1998, 1999]"

begin "a module shows its tree"
typed <<<'blocks.1'
output_has Block "layer: Linear" "gain: 1.0"

begin "the current module's members are in scope"
typed <<'END'
:cd blocks.1
width, gain = 0, 0
END
error_has "cannot pin"
typed <<'END'
:cd blocks/1
[width, twice, kind(self)]
for width in [7] { print(width) }
:cd layer
weight.shape
:cd ../../0
[kind(m) for m in [layer]]
:cd /head
d_output
:cd
depth
END
output_is '[2, 2.0, "Block"]' 7 "[2, 2]" '["Linear"]' 1 2

begin "an unknown path gets the nearest one"
typed <<<':cd blocks.1.layr'
error_is "nnl: error: the model has no path 'blocks.1.layr'; did you mean 'blocks.1.layer'?"
typed <<<':cd head.weight'
error_is "nnl: error: 'head.weight' is not a module"
typed <<<':tre x y'
error_has "no path"
typed <<<':sauce'
error_has "unknown command ':sauce'"

begin ":ls, :find and :tree"
typed <<<':ls'
output_is <<'END'
name    kind        params  value
blocks  List             8
head    Linear           3
level   buffer              u8[]
depth   hyperparam          2
END
typed <<<':find *.weight'
output_matches '^blocks.1.layer.weight +param +4 +f32\[2, 2\]$' '^head.weight '
output_lacks bias
typed <<<$':cd blocks\n:find Linear'
output_matches '^0.layer ' '^1.layer '
output_lacks head
typed <<<':tree blocks.0'
output_has "layer: Linear"
output_lacks head

begin ":help and :source"
typed <<<':help blocks.0'
output_is "module Block(width: int, gain: float = 1.0)" "  Scales what a linear layer gives." "" \
    "  fn forward(x: [width]) -> [width]" "    One step."
typed <<<':source blocks.0.forward'
output_is "# net.db/net.nnl:8" "# One step." "fn forward(x: [width]) -> [width] {" \
    "  return self.layer(x) * self.twice" "}"
typed <<<$':help softmax\n:source Linear\n:help\n:source softmax\n:help Linaer'
output_has "fn softmax(" "param weight" ":reload"
error_has "is built in" "did you mean 'Linear'?"
typed <<<':help *_softmax'
output_matches '^fn log_softmax\('
output_lacks "fn softmax"

typed <<<$':source Adam.step\n:help Block.forward'
output_has "fn step(" "One step."
error_is ""

begin "what a checkpoint has kept is not unsaved"
typed <<<$'head.bias = 3\ncheckpoint("mine")'
error_is ""
typed <<<$'fn both() { checkpoint("mine"); model.head.bias = 3 }\nboth()'
error_has "unsaved changes"

begin "a weight can be assigned, undone and saved"
typed <<'END'
probe()
head.weight[0, 1] = 0
head.bias = 100
probe()
:undo
probe()
:save
END
output_is 44.0 104.0 4.0 "saved checkpoint 2"
error_is ""
reopened 'probe()'
output_is 4.0

begin "a value that does not fit changes nothing"
typed <<'END'
head.weight = ones([3])
level = 300
head.weight = head.weight[:, tensor([0, 5])]
probe()
:undo
END
output_is 44.0
error_has "has the shape [1, 2], got [3]" "300" "out of range" "nothing to undo"
error_lacks unsaved

begin "a hyperparameter is pinned, and what derives from it follows"
typed <<'END'
head.bias = 1
blocks.0.gain = 5.0
[blocks.0.twice, probe()]
depth = 3
probe()
:undo
:save
END
output_is "[10.0, 221.0]" 441.0 "saved checkpoint 2"
succeeds sqlite3 net.db 'SELECT path, name, value FROM hyperparams WHERE pinned'
output_is "blocks.0|gain|5.0"
reopened 'probe()'
output_is 221.0
sqlite3 net.db 'UPDATE hyperparams SET pinned = 0'
reopened 'probe()'
output_is 45.0

begin "a flag that shares a tensor's name is pinned too"
typed <<<$'blocks.0.layer.bias = true\nkeys(tensors(blocks.0))'
output_is '["layer.weight", "layer.bias"]'

begin "a pin that would resize a tensor, or has the wrong type, changes nothing"
typed <<<$'head.d_output = 4\nblocks.0.gain = "high"\nprobe()'
output_is 44.0
error_has "cannot pin 'd_output'" "[4, 2]" "[1, 2]" "must be float"
error_lacks unsaved

begin "a module can be assigned, and the file reopens with it"
typed <<'END'
fn unused() { return 0 }
fn offset() { return 1000 }
module Shifted(inner: module) {
  inner = inner
  fn forward(x) { return self.inner(x) + offset() }
}
head.bias = 1
head = Shifted(head)
blocks.append(Linear(2, 2, bias = false))
blocks.2.weight = [[0, 0], [0, 1]]
probe()
:save
END
output_is 1041.0 "saved checkpoint 2"
reopened $'probe()\n:source'
output_has 1041.0 "module Shifted" "fn offset"
output_lacks unused
error_is ""

begin "modules can change places, and a new one is new"
typed <<'END'
blocks.0.layer.weight = [[0, 1], [0, 0]]
blocks.1.layer.weight = [[1, 0], [0, 0]]
probe()
blocks.0, blocks.1 = blocks.1, blocks.0
probe()
head = Linear(2, 1)
head.weight[0, 1].item() == 10
:undo
:undo
probe()
END
output_is 4.0 0.0 false 4.0

begin "a module that no source would build is refused"
typed <<'END'
odd = Block(2)
odd.layer = Relu()
blocks.0 = odd
kind(blocks.0.layer)
END
output_is '"Linear"'
error_has "cannot write source"

begin "a model can be made at the prompt"
succeeds nnl <<'END'
:ls
model = [Linear(1, 1), Relu()]
model.0.weight, model.0.bias = 3, 4
:save
:save made.db
END
output_is "saved made.db"
error_has "there is no model yet" ":save FILE"
error_lacks unsaved
succeeds nnl repl made.db <<<'model(ones([1])).item()'
output_is 7.0

begin ":sql sees what is not saved, and its edits can be undone"
typed <<'END'
head.bias = 7
blocks.0.gain = 3
:sql SELECT max FROM tensors WHERE path = 'head.bias'
:sql SELECT name FROM hyperparams WHERE pinned
:sql UPDATE weights SET value = 0 WHERE path = 'head.weight'
probe()
:undo
probe()
:sql SELEC
END
output_matches '^ *7(\.0)?$' '^gain$' '^7.0$' '^139.0$'
error_has "syntax error"

begin "leaving with unsaved changes warns, and leaves the file alone"
typed <<<'head.bias = 1'
error_is "nnl: warning: the unsaved changes are lost"
cmp net.db fresh.db

begin "an old checkpoint is read-only"
succeeds nnl repl fresh.db@1 <<<$'head.bias = 1\n:save'
error_has "fresh.db@1 is read-only"

begin ":reload reads the script again and keeps variables, or else keeps the model"
printf 'model = Linear(1, 2)\nfn version() { return 1 }\n' >live.nnl
succeeds nnl repl live.nnl <<'END'
x = ones([1])
save("model = Linear(1, 3)\nfn version() { return 2 }\n", "live.nnl")
:reload
[version(), model(x).shape]
save("model = Linear(1,", "live.nnl")
:reload
[version(), model(x).shape]
END
output_is "[2, [3]]" "[2, [3]]"
error_has "live.nnl:1:15"

begin ":time runs to the end"
typed <<<':time y = ones([300, 300]) @ ones([300, 300])'
output_matches '^[0-9.]+ m?s, [0-9.]+ GFLOP/s$'

begin "the file's own functions read only what was typed"
echo secret >note.txt
typed <<'END'
load("note" + ".txt").strip()
peek("note" + ".txt")
peek("note.txt")
END
output_is '"secret"' '"secret"'
error_has --allow
