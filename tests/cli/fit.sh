# shellcheck shell=bash
# fit with a model file: what it stores, how it resumes, and how it stops.
. "$ROOT/tests/cli/lib.sh"

# With --stall N it says so on standard output during step N, and waits there for the file `go`.
cat >m.nnl <<'END'
module Centre() {
  buffer mean: [] = 0
  fn forward(x) {
    self.mean = 0.9 * self.mean + 0.1 * x.mean()
    return x - self.mean
  }
}
model = [Linear(4, 16), Centre(), Relu(), Dropout(0.2), Linear(16, 3)]

fn main(epochs: int = 3, stall: int = 0, every: int = 4, keep: int = none, rate: float = 0.01) {
  x = randn([100, 4])
  train, valid = random_split([x, x[:, :3].argmax(axis = 1)], [0.8, 0.2])
  steps = [0]
  loss = fn(output, target) {
    steps[0] += 1 if training() else 0
    if training() and steps[0] == stall {
      print("stalled")
      while "go" not in [file.path_name() for file in list_files(".")] {}
    }
    return cross_entropy(output, target)
  }
  optimizer = Accumulated(Clipped(AdamW(cosine_schedule(rate, 20)), norm = 1), 3)
  fit(model, train, loss, optimizer, epochs, batch_size = 8, valid = valid,
      metrics = {"accuracy": accuracy}, checkpoint_every = every, keep = keep, log_every = 3)
}
END

records() {
    sqlite3 "$1" 'SELECT path, hash FROM tensors; SELECT step, epoch, name, value FROM metrics'
}

# Starts a run that stalls at a step, and leaves its id in $trainer.
stall() {
    rm -f go stalled
    mkfifo stalled
    env --default-signal=INT nnl run m.nnl --db "$1" --stall "$2" >stalled 2>trainer.log &
    trainer=$!
    read -r -t 60 _ <stalled
}

begin "fit prints a line for each epoch, and stores metrics"
succeeds nnl run m.nnl --db whole.db
output_is ""
error_matches '^epoch 3/3  train_loss [0-9.]+  valid_loss [0-9.]+  valid_accuracy [0-9.]+  .* s$'
error_lacks $'\r' "nothing will be kept"
succeeds sqlite3 whole.db "SELECT name, group_concat(step), max(epoch) FROM metrics GROUP BY name"
output_is "train_loss|3,6,9,10,12,15,18,20,21,24,27,30|3" "valid_accuracy|10,20,30|3" \
    "valid_loss|10,20,30|3"
records whole.db >expected

begin "without --db it says first that nothing will be kept"
succeeds nnl run m.nnl --epochs 1
[[ $(head -n 1 "$ERROR") == *"nothing will be kept"*"--db"* ]]

begin "nor is anything kept in an older checkpoint"
succeeds nnl run whole.db@1 --epochs 1
error_matches "nothing will be kept: .*read-only"

begin "a finished run has nothing to do, until it is asked for more epochs"
cp whole.db more.db
succeeds nnl run m.nnl --db more.db
error_has "has had 3 epochs already"
records more.db | cmp - expected
succeeds nnl run more.db --epochs 4
error_has "going on from step 30" "epoch 4/4"
error_lacks "epoch 3/4"

begin "the number of threads changes nothing"
for threads in 1 3; do
    succeeds nnl run m.nnl --db "threads$threads.db" --threads $threads
    records "threads$threads.db" | cmp - expected
done

begin "meanwhile sqlite3 can watch, and a second trainer is refused"
stall killed.db 16
succeeds sqlite3 killed.db "SELECT max(step) FROM metrics; SELECT max(step) FROM checkpoints"
output_is 15 12
fails 1 nnl run m.nnl --db killed.db
error_has killed.db

begin "after kill -9 the same command ends with the same weights and metrics"
kill -9 "$trainer"
wait "$trainer" 2>/dev/null || true
succeeds nnl run m.nnl --db killed.db
error_has "going on from step 12"
records killed.db | cmp - expected

begin "Ctrl-C saves and stops"
stall stopped.db 17
kill -INT "$trainer"
touch go
fails 130 wait "$trainer"
tail -n 1 trainer.log | grep -q "saved step 17 in stopped.db"
succeeds nnl run m.nnl --db stopped.db
error_has "going on from step 17"
records stopped.db | cmp - expected

begin "so does SIGTERM, however often it comes"
stall ended.db 17
kill -TERM "$trainer"
kill -TERM "$trainer"
touch go
fails 143 wait "$trainer"
tail -n 1 trainer.log | grep -q "saved step 17 in ended.db"

begin "keep says how many checkpoints stay, from all over the run, beside the others"
succeeds nnl run m.nnl --db kept.db --keep 4
succeeds sqlite3 kept.db "SELECT count(*), max(step), max(gap) <= 2 * 30 / 4 FROM (
    SELECT step, step - lag(step, 1, 0) OVER (ORDER BY id) AS gap FROM checkpoints WHERE id > 1);
    SELECT label FROM checkpoints WHERE id = 1"
output_is "4|30|1" init

begin "weights that main assigns before fit give way to the checkpoint's"
sed 's/^  steps = \[0\]/&\n  model.0.weight = 0.1/' m.nnl >assigns.nnl
succeeds nnl run assigns.nnl --db straight.db
succeeds nnl run assigns.nnl --db paused.db --epochs 1
succeeds nnl run assigns.nnl --db paused.db
records paused.db | cmp - <(records straight.db)

begin "at the prompt each call goes on as a command would, with what was changed there"
cp whole.db typed.db
succeeds nnl repl typed.db <<'END'
model.4 = Linear(16, 5)
main(4)
model.0.bias = 100
main(5)
print(model.0.bias.min().item() > 90)
END
output_is true
error_has "going on from step 30" "going on from step 40"
succeeds nnl run typed.db --epochs 6
error_has "going on from step 50"

cat >worse.nnl <<'END'
model = Linear(1, 1, bias = false)
model.weight = 0

# Training takes the weight through 0.2, 0.36, 0.488... and validation wants 0.35.
fn main() {
  x = ones([1, 1])
  history = fit(model, [x, x], mse_loss, Sgd(0.1), 50, valid = [x, 0.35 * x], patience = 3)
  print(len(history["valid_loss"]))
}
END

begin "patience stops early, and the last and the best stay"
for _ in 1 2; do
    succeeds nnl run worse.nnl --db worse.db
    output_is 5
    error_has "stopping early: valid_loss was best in epoch 2"
done
succeeds sqlite3 worse.db "SELECT label, step, round(mean, 3) FROM checkpoints
                           JOIN tensor_history ON checkpoint = id"
output_is "init||0.0" "best|2|0.36" "fit|5|0.672"

begin "gc leaves those two, unless it is to keep only one"
cp worse.db cleaned.db
succeeds nnl gc cleaned.db
succeeds sqlite3 cleaned.db "SELECT label FROM checkpoints"
output_is best fit
succeeds nnl gc cleaned.db --keep 1
succeeds sqlite3 cleaned.db "SELECT label FROM checkpoints"
output_is fit

begin "another optimizer does not take over the state, unless the run restarts"
sed 's/Sgd(0.1)/Adam()/' worse.nnl >other.nnl
fails 1 nnl run other.nnl --db worse.db
error_has "'optimizer' is Adam in the script, but Sgd in the checkpoint" "restart = true"
sed -i 's/patience/restart = true, patience/' other.nnl
succeeds nnl run other.nnl --db worse.db
error_has "epoch  1/50"

begin "the new run leaves the checkpoints of the one before"
succeeds sqlite3 worse.db "SELECT label, step FROM checkpoints LIMIT 3"
output_is "init|" "best|2" "fit|5"

begin "a keep above the number of epochs is filled from within them"
cat >film.nnl <<'END'
model = Diag(1)
fn main() { fit(model, [ones([40, 1]), zeros([40, 1])], mse_loss, batch_size = 1, keep = 5) }
END
succeeds nnl run film.nnl --db film.db
succeeds sqlite3 film.db "SELECT group_concat(step) FROM checkpoints"
output_is 8,16,24,32,40

begin "a script that no longer fits its file is refused, and the file is as it was"
sed 's/Linear(16, 3)\]/Linear(16, 3), Diag(3)]/' m.nnl >longer.nnl
sqlite3 whole.db .dump >before
fails 1 nnl run longer.nnl --db whole.db --epochs 4
error_matches "error: .*'5.weight'"
sqlite3 whole.db .dump | cmp - before

begin "a label out of range is named by its row, and leaves no file"
cat >label.nnl <<'END'
model = Linear(2, 3)
fn main() {
  labels = arange(500) % 3
  labels[417] = 3
  fit(model, [randn([500, 2]), labels], cross_entropy)
}
END
fails 1 nnl run label.nnl --db label.db
error_has "label.nnl:5:" "the training data" "row 417"
test ! -e label.db

begin "a NaN names the module that made it, and the last good checkpoint stays"
cat >nan.nnl <<'END'
module Root() {
  fn forward(x) { return sqrt(x) }
}
model = [Diag(1), Root(), Diag(1)]
fn main() {
  x = tensor([[1.0], [2], [3], [-1], [5]])
  fit(model, [x, x], mse_loss, batch_size = 1, shuffle = false, checkpoint_every = 2)
}
END
fails 1 nnl run nan.nnl --db nan.db
error_has "step 4: the loss is nan: the first NaN was made in the module '1', by sqrt"
succeeds sqlite3 nan.db "SELECT max(step) FROM checkpoints; SELECT sum(nans) FROM tensor_history"
output_is 2 0

begin "so does a gradient that is not finite"
sed 's/\[2\], \[3\]/[0], [3]/' nan.nnl >spoilt.nnl
fails 1 nnl run spoilt.nnl --db spoilt.db
error_has "step 2: a gradient is not finite" "by the gradient of"
test ! -e spoilt.db

begin "a NaN that the optimizer makes is not saved"
sed 's/mse_loss,/mse_loss, Adam(epsilon = 0),/; s/every = 2/every = 1/' nan.nnl >divides.nnl
fails 1 nnl run divides.nnl --db divides.db
error_has "step 1: the optimizer has put a NaN into '0.weight'"
test ! -e divides.db

begin "of two calls of fit, the one that was cut short goes on"
cat >twice.nnl <<'END'
model = Linear(2, 1)
fn main(second: int = 3) {
  x = randn([20, 2])
  fit(model, [x, x[:, :1]], mse_loss, Adam(0.1), epochs = 2, batch_size = 5)
  fit(model, [x, x[:, 1:]], mse_loss, Sgd(0.1, 0.9), epochs = second, batch_size = 5)
}
END
succeeds nnl run twice.nnl --db once.db
succeeds nnl run twice.nnl --db twice.db --second 1
succeeds nnl run twice.nnl --db twice.db
records twice.db | cmp - <(records once.db)

begin "a function's random batches, and a model outside the tree, resume too"
cat >stream.nnl <<'END'
model = Diag(1)
fn main(fail_at: int = -1) {
  other = Linear(2, 1)
  source = fn(i) {
    assert(i != fail_at, "the disk is gone")
    return [randn([4, 2]), randn([4, 1])] if i < 9 else none
  }
  fit(other, source, mse_loss, Lbfgs(0.1), epochs = 2, checkpoint_every = 3)
  print(f"{other.weight:.9f}")
}
END
nnl run stream.nnl >unbroken 2>/dev/null
fails 1 nnl run stream.nnl --db stream.db --fail-at 7
error_has "batch 7 of the data: the disk is gone"
succeeds nnl run stream.nnl --db stream.db
error_has "going on from step 6"
output_is <unbroken

begin "training that is to be kept cannot start at the top level"
printf 'model = Diag(1)\nfit(model, [ones([1, 1])] * 2, mse_loss)\n' >top.nnl
fails 1 nnl run top.nnl --db top.db
error_has "once the top level has run"

begin "resume gives back any state, and the random functions go on where they were"
cat >state.nnl <<'END'
model = Linear(1, 1)
fn main() {
  state = resume({"n": 0, "notes": [], "other": Diag(2), "x": zeros([2], i32)})
  print(state["n"], state["notes"], state["other"].weight, state["x"], state["x"].dtype)
  state["other"].weight *= 2
  state.update({"n": state["n"] + 1, "x": state["x"] + 7})
  state["notes"].append({"it's": 0.1, "b": [none, true, -inf, ones([1])]})
  checkpoint("mine", state["n"], state)
  warn(randint(2 ** 40, []))
}
END
succeeds nnl run state.nnl --db state.db
output_is "0 [] [1.0, 1.0] [0, 0] i32"
cp "$ERROR" drawn
succeeds nnl run state.nnl --db state.db --seed 5
output_is "1 [{\"it's\": 0.1, \"b\": [none, true, -inf, [1.0]]}] [2.0, 2.0] [7, 7] i32"
error_is "$(<drawn)"

begin "a terminal gets a bar with the rate, the time left and the curve"
cat >slow.nnl <<'END'
model = Linear(1, 1)
fn main() {
  x = ones([3, 1])
  fit(model, [x, x], batch_size = 1, loss = fn(output, target) {
    until = now() + 0.11
    while training() and now() < until {}
    return mse_loss(output, target)
  })
}
END
succeeds script -qec "nnl run slow.nnl" /dev/null
output_matches 'epoch 1/1 (█){8}(░){4}  67%  [0-9.]+ rows/s  0:[0-9]{2} left  loss [0-9.]+ █▁'
