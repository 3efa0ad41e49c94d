# shellcheck shell=bash
# Old files and scripts keep working. format_1.db, surface_1.txt and api_1.c in tests/compatibility,
# and tests/scripts/version_1.nnl, are never changed or made again: a failure here is nnl's to mend.
# The model's source, from which the values below follow, is in its table `sources`.
. "$ROOT/tests/cli/lib.sh"

old=$ROOT/tests/compatibility
fresh() { cp "$old/format_1.db" m.db; }

begin "the file of format 1 is the one that was made then, and uses every table"
succeeds cksum <"$old/format_1.db"
output_is "3247753175 62464"
fresh
for table in $(sqlite3 m.db "SELECT name FROM sqlite_master WHERE type = 'table'"); do
    test "$(sqlite3 m.db "SELECT count(*) FROM $table")" -gt 0
done
succeeds nnl verify m.db
output_has "3 checkpoints"

begin "it runs, with its pin and its tie"
succeeds nnl repl m.db <<'END'
model(tensor([1.0, 1.0]))
[model.scale, model.name, model.sizes, model.flag, model.limit, model.extra]
"second.weight" in tensors(model)
END
output_has "[36.5, 76.5]" '[2.0, "été", [1, 2], true, none, {"k": 0.5}]' false

begin "every encoding, dtype and kind of asset is read, and chunks of any size"
cat >read.nnl <<'END'
use "m.db"
fn main() {
  print([(m.weight @ arange(1.0, 33.0)).mean().item() for m in values(model.encoded)])
  print([int(x.cast(f64).sum()) for name, x in items(tensors(model.dtypes)) if "as_" in name])
  print(model.dtypes.whole.tolist() == arange(32.0).tolist(), model.dtypes.empty.shape)
  print(model.labels, model.table, model.tokenizer.encode("old file"))
}
END
succeeds nnl run read.nnl
output_is "[1008.0, 264.0, 135.0, 0.0]" "[101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 101, 2]" \
    "true [0, 3]" '["left", "right"] [5, 6] [1, 2]'

begin "its history answers"
succeeds nnl sql m.db "SELECT checkpoint, max FROM tensor_history WHERE path = 'count';
    SELECT epoch, value FROM metrics; SELECT sum(value) FROM weights WHERE path = 'dtypes.whole'"
output_is $'1\t0.0' $'2\t1.0' $'3\t2.5' $'1\t0.0' $'2\t-1.0' 496.0
succeeds nnl repl m.db@2 <<<'model(tensor([1.0, 1.0]))'
output_has "[18.0, 38.0]"
cmp m.db "$old/format_1.db"

begin "its training goes on, with the optimizer's momentum"
succeeds nnl run m.db 4
succeeds nnl sql m.db "SELECT max FROM tensors WHERE path = 'count'; PRAGMA user_version"
output_is 6.125 1

begin "it can be edited, restored and collected"
fresh
succeeds nnl sql m.db "UPDATE weights SET value = 7 WHERE path = 'count';
    UPDATE hyperparams SET pinned = 0"
succeeds nnl restore m.db 3
succeeds nnl gc m.db
succeeds nnl verify m.db
succeeds nnl diff m.db "$old/format_1.db"

begin "every name, argument, default, option, column and SQL function of version 1 is there"
bash "$old/_surface.sh" | awk -f "$old/promises.awk" | sort -u >kept
awk -f "$old/promises.awk" "$old/surface_1.txt" | sort -u >promised
succeeds comm -23 promised kept
output_is ""

begin "and every function of nnl.h, as it was declared"
succeeds compile -std=c11 -fsyntax-only -I"$ROOT" "$old/api_1.c"
succeeds nm -D --defined-only "$BUILD"/libnnl.so.*
while read -r name; do output_matches " ${name%(}\$"; done < <(grep -oE 'nnl_[a-z_]+\(' "$old/api_1.c")

begin "every command refuses a newer format, with both versions, and leaves the file untouched"
mkdir newer
cp "$old/format_1.db" newer/m.db
sqlite3 newer/m.db "PRAGMA user_version = 2"
cp newer/m.db newer.db
echo 'use "newer/m.db"' >user.nnl
echo 'model = Relu(); fn main() {}' >plain.nnl
cat >calls <<'END'
run newer/m.db
run newer/m.db@1
run user.nnl
run plain.nnl --db newer/m.db
call newer/m.db . x.npy
check newer/m.db
tree newer/m.db
repl newer/m.db
init user.nnl -o out.db
import newer/m.db -o out.db
import newer/m.db --model plain.nnl -o out.db
export newer/m.db -o out.npz
sql newer/m.db VACUUM
diff m.db newer/m.db
trace newer/m.db . x.npy
view newer/m.db -o out.html
history newer/m.db
restore newer/m.db 1
gc newer/m.db
verify newer/m.db
bench newer/m.db . x.npy
quantize newer/m.db -o out.db --to q8
END
while read -r -u 3 -a words; do
    fails 1 nnl "${words[@]}"
    error_has "format version 2" "version 1"
done 3<calls
for command in $(nnl --help | awk '/^  [a-z]/ && !/^  (cache|fmt) / { print $1 }'); do
    succeeds grep "^$command " calls
done
fails 1 nnl fmt newer/m.db
cmp newer/m.db newer.db
test "$(ls -A newer)" = m.db

begin "even while only its WAL says so"
cp "$old/format_1.db" newer/m.db
sqlite3 newer/m.db ".dbconfig no_ckpt_on_close on" "PRAGMA journal_mode = WAL; PRAGMA user_version = 2" >/dev/null
cksum newer/m.db newer/m.db-wal >before
for command in tree gc; do
    fails 1 nnl "$command" newer/m.db
    error_has "format version 2" "version 1"
done
cksum newer/m.db newer/m.db-wal | cmp - before
