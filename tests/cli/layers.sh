# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

cat >base.nnl <<'END'
model = [TransformerEncoder(TransformerEncoderLayer(4, 2, 8), 2), Linear(4, 1)]
fn main() { print(f"{model(sin(arange(12)).reshape([3, 1, 4])).flatten():.3f}") }
END
cat >tune.nnl <<'END'
use "base.db"
add_lora(model, ["linear1", "out_proj"], rank = 2)
fn main(out: path = "", merge: bool = false) {
  if out != "" {
    for name, weight in items(tensors(model)) {
      if "lora_B" in name { model[name] = randn(weight.shape) }
    }
    save(merge_lora(model) if merge else model, out)
  }
  print(f"{model(sin(arange(12)).reshape([3, 1, 4])).flatten():.3f}")
}
END

begin "a wrapped model starts as its base"
succeeds nnl init base.nnl -o base.db
base=$(nnl run base.db)
succeeds nnl run tune.nnl
output_is "$base"

begin "a merged model opens by itself"
tuned=$(nnl run tune.nnl --out tuned.db)
succeeds test "$tuned" != "$base"
succeeds nnl run tune.nnl --out merged.db --merge
rm base.db
succeeds nnl run merged.db
output_is "$tuned"

begin "merge_lora at the top level merges a used file, and says that it leaves the script's own"
printf 'use "tuned.db"\nmerge_lora(model)\n' >merge.nnl
succeeds nnl init merge.nnl -o top.db
succeeds nnl run top.db
output_is "$tuned"
error_is ""
succeeds sqlite3 top.db "SELECT sum(size - zeros) FROM tensors WHERE path LIKE '%lora_B%'"
output_is 0
succeeds nnl run merge.nnl --db tuned.db
error_has "warning: merge_lora at the top level" "call it from \`main\`"

begin "freezing at the prompt is saved, and can be undone"
echo 'model = [Linear(2, 2), BatchNorm(2), Linear(2, 2)]' >typed.nnl
succeeds nnl init typed.nnl -o typed.db
succeeds nnl repl typed.db <<'END'
add_lora(model, "0")
unfreeze(model.2.bias)
unfreeze(model.1)
:undo
checkpoint("early")
:save
END
error_has ":save it first"
succeeds nnl sql typed.db "SELECT path FROM tensors WHERE role = 'param' AND NOT frozen"
output_is 0.lora_A.weight 0.lora_B.weight 2.bias
succeeds nnl repl typed.db \
    <<<'keys(value_and_grad(fn() { return model(ones([1, 2])).sum() }, model)[1])'
output_is '["0.lora_A.weight", "0.lora_B.weight", "2.bias"]'

begin "remove_lora leaves the base's paths, with the tuned weights"
cat >plain.nnl <<'END'
use "tuned.db"
remove_lora(model)
fn main() { print(f"{model(sin(arange(12)).reshape([3, 1, 4])).flatten():.3f}") }
END
succeeds nnl init plain.nnl -o plain.db
rm tuned.db
succeeds nnl run plain.db
output_is "$tuned"
succeeds nnl run --db plain.db base.nnl
output_is "$tuned"

begin "a hyperparameter inside a Transformer can be pinned, and its weights stay"
cat >whole.nnl <<'END'
model = Transformer(4, 2, 2, 1, 8)
fn main() {
  print(model.encoder.layers.1.dropout)
  warn(model.encoder.layers.1.linear1.weight)
}
END
succeeds nnl init whole.nnl -o whole.db --seed 5
weights=$(nnl run whole.db 2>&1 >/dev/null)
succeeds sqlite3 whole.db \
    "UPDATE hyperparams SET value = 0.25 WHERE path = 'encoder.layers.1' AND name = 'dropout'"
succeeds nnl run whole.db
output_is 0.25
succeeds test "$(nnl run --seed 9 whole.db 2>&1 >/dev/null)" = "$weights"
