# shellcheck shell=bash
# nnl quantize, and the other commands on the files that it makes.
. "$ROOT/tests/cli/lib.sh"

# Rows of 40 end inside a block. `gaps` compares the kernels with products of plain copies: on rows
# that have one value, which no rounding changes, and then on others.
cat >net.nnl <<'END'
module Net() {
  table = Embedding(70, 40)
  plain = Linear(40, 70, bias = false)
  norm = LayerNorm(40)
  head = Linear(40, 70)
  self.head.weight = self.table.weight
  wide = Linear(64, 32)
  buffer seen: [32, 32] = randn
  param half: f16[32, 32] = randn

  fn forward(ids: tensor) -> tensor {
    return self.head(self.norm(self.table(ids))) + self.plain(self.table(ids))
  }
}
model = Net()
fn gaps() {
  ids = [tensor([69]), tensor([0, 3, 68]), arange(20)]
  ours = [model(some).tolist() for some in ids]
  picked, looked_up = model.plain(eye(40)).tolist(), model.table(arange(70)).tolist()
  w, v = tensor(model.table.weight.tolist()), tensor(model.plain.weight.tolist())
  plain = [linear(model.norm(w[some]), w, model.head.bias) + w[some] @ v.T for some in ids]
  print(looked_up == w.tolist(), abs(tensor(picked) - v.T).max().item() < 1e-6)
  gap = max([(abs(tensor(a) - b).max() / abs(b).max()).item() for a, b in zip(ours, plain)])
  print("exact" if gap < 1e-6 else "rounded" if gap < 0.01 else gap)
}
fn main() {
  x = randn([4, 64])
  fit(model.wide, [x, x[:, :32]], mse_loss, epochs = 1)
  checkpoint("tuned", 1)
}
END
nnl init net.nnl -o f32.db

while read -r to bytes most table input; do
    begin "$to changes only the encoding of large matrices"
    succeeds nnl quantize f32.db -o "$to.db" --to "$to"
    output_has " tensors as $to: from " "kept 4 tensors (vectors" \
        "kept 1 tensor (buffers)" "kept 1 tensor (not declared as f32)"
    succeeds sqlite3 "$to.db" "SELECT path, dtype, encoding FROM tensors WHERE encoding <> dtype"
    output_is "table.weight|f32|$table" "plain.weight|f32|$to" "head.weight|f32|$table" \
        "wide.weight|f32|$to"
    succeeds sqlite3 "$to.db" "SELECT shape, bytes FROM tensors WHERE path = 'plain.weight'"
    output_is "[70,40]|$bytes"
    cmp <(nnl tree --plain f32.db) <(nnl tree --plain "$to.db")

    begin "$to stays near the weights, and its statistics are of the decoded values"
    for file in f32 "$to"; do
        nnl sql "$file.db" "SELECT value FROM weights WHERE path = 'plain.weight'" >"$file.txt"
    done
    paste f32.txt "$to.txt" | awk -v most="$most" '{ error += ($1 - $2) ^ 2; size += $1 ^ 2 }
        END { exit !(NR == 2800 && error > 0 && sqrt(error / size) < most) }'
    succeeds nnl sql "$to.db" "SELECT max = max(value), abs(mean - avg(value)) < 1e-9,
        abs(l2 - nnl_eval(path, 'sqrt(sum(w * w))')) < 1e-3
        FROM tensors JOIN weights USING (path) WHERE path = 'plain.weight'"
    output_is "1	1	1"

    begin "lookups and products in $to are those of the decoded weight"
    succeeds nnl call "$to.db" gaps
    output_is "true true" "$input"
done <<'END'
f16 5600 0.0003 f16 exact
bf16 5600 0.002 bf16 exact
q8 4760 0.006 q8 rounded
q4 2520 0.09 q8 rounded
END

begin "the blocks are laid out as the format says"
echo 'module M() { param w = ((arange(32) % 16 + arange(32) // 16) % 16 - 8.0).repeat([32, 1]) }
model = M()' >ramp.nnl
nnl init ramp.nnl -o ramp.db
for to in q4 q8; do nnl quantize ramp.db -o "ramp_$to.db" --to $to >/dev/null; done
succeeds sqlite3 ramp_q4.db "SELECT hex(substr(data, 1, 18)) FROM tensor_chunks"
output_is 003C102132435465768798A9BACBDCEDFE0F
succeeds sqlite3 ramp_q8.db "SELECT hex(substr(data, 1, 12)) FROM tensor_chunks"
output_is 002C8090A0B0C0D0E0F00010

begin "a tensor of several chunks is read whole"
echo 'model = Linear(1030, 1100)' >large.nnl
nnl init large.nnl -o large.db
succeeds nnl quantize large.db -o large_q8.db --to q8
nnl export large_q8.db -o large.safetensors
nnl import large.safetensors --model large.nnl -o decoded.db
query="SELECT min, max, round(l2, 6), zeros FROM tensors"
cmp <(sqlite3 large_q8.db "$query") <(sqlite3 decoded.db "$query")

begin "an edit widens its tensor, and changes no other value"
all="SELECT value FROM weights WHERE path = 'weight' AND i % 97 = 1"
succeeds nnl sql large_q8.db "UPDATE weights SET value = 0.1 WHERE path = 'weight' AND i = 970000"
succeeds nnl sql large_q8.db "SELECT encoding, bytes, round(max, 7) FROM tensors LIMIT 1"
output_is "f32	4532000	0.1"
cmp <(nnl sql large_q8.db "$all") <(nnl sql decoded.db "$all")
succeeds sqlite3 large_q8.db "SELECT encoding FROM tensor_history WHERE name = 'weight'"
output_is q8 f32

begin "diff and view read the decoded values"
fails 1 nnl diff f32.db q8.db
output_has table.weight "stored as q8"
succeeds nnl view q4.db -o q4.html

begin "a checkpoint keeps what was trained in f32, and the rest as it was"
cp q8.db tuned.db
succeeds nnl run tuned.db
succeeds sqlite3 tuned.db "SELECT path, encoding FROM tensors WHERE path GLOB '[tw]*.weight'"
output_is "table.weight|q8" "wide.weight|f32"

begin "the REPL's SQL shows the stored bytes, and edits the decoded values"
succeeds nnl repl q8.db <<'END'
:sql SELECT encoding || ' ' || bytes AS stored FROM tensors WHERE path = 'plain.weight'
:sql SELECT 'chunks ' || sum(length(data)) AS n FROM tensor_chunks WHERE path = 'plain.weight'
:sql UPDATE weights SET value = 1234.5 WHERE path = 'plain.weight' AND i = 3
model.plain.weight[0, 3]
END
output_has "q8 4760" "chunks 4760" 1234.5

begin "f32 weights that halves hold exactly give the same products, as do near misses"
cat >exact.nnl <<'END'
module M() {
  param w: [1100, 1024] = zeros
}
model = M()
fn main(kind: dtype, last: float) {
  model.w = randn([1100, 1024]).cast(kind).cast(f32)
  model.w[-1, -1] = last
  checkpoint("made", 1)
}
fn is_same() -> bool {
  x = zeros([2, 1024])
  x[0, 0], x[1, -1] = 1, 1
  products = linear(x, model.w).tolist()
  return products == [model.w[:, 0].tolist(), model.w[:, -1].tolist()]
}
END
for kind in f16 bf16; do
    for last in 0.5 0.1; do
        rm -f exact.db
        nnl run --db exact.db exact.nnl "$kind" "$last"
        succeeds nnl call exact.db is_same
        output_is true
    done
done

begin "a tensor is never made larger"
succeeds nnl quantize q4.db -o again.db --to q8
output_has "stored 0 tensors" "kept 3 tensors (no larger already)"
succeeds nnl diff q4.db again.db

begin "a value that the encoding cannot hold is an error"
while read -r value to shown; do
    nnl sql ramp.db "UPDATE weights SET value = $value WHERE i = 40"
    fails 1 nnl quantize ramp.db -o bad.db --to "$to"
    error_has "the tensor 'w' has the value $shown, which $to cannot hold"
    test ! -e bad.db
done <<'END'
NULL q8 nan
1e6 q4 1e+06
-70000 f16 -70000
END

begin "wrong calls"
fails 2 nnl quantize f32.db -o bad.db --to q3
error_has "f16, bf16, q8 or q4, got 'q3'"
fails 2 nnl quantize f32.db -o bad.db
fails 2 nnl quantize f32.db --to q8
fails 1 nnl quantize net.nnl -o bad.db --to q8
error_has "nnl init"
fails 1 nnl quantize f32.db -o q8.db --to q8
error_has --force

begin "a file whose sizes do not fit its encoding is refused"
sqlite3 q4.db "UPDATE nnl_content SET encoding = 'q8' WHERE encoding = 'q4'"
fails 1 nnl call q4.db gaps
error_has damaged plain.weight
