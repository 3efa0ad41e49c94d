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
