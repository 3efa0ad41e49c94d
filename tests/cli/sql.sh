# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

# grid[a, b, c] is its own flat index, and so is big[i], which fills two chunks and part of a third.
cat >m.nnl <<'END'
module Net(rate: float = 0.5) {
  param grid: [2, 3, 4] = arange(24).reshape([2, 3, 4])
  param big: [600000] = arange(600000)
  param twin: [2, 3, 4] = self.grid
  buffer small: u8[2] = 7
  buffer half: f16[] = 1.5
  blocks = [Linear(2, 2) for _ in 0..11]
  fn predict(x: float) { return self.grid[0, 0, 1:3] * x }
}
model = Net()
END
nnl init m.nnl -o first.db
fresh() { cp first.db m.db; }
asks() { succeeds nnl sql m.db "$@"; }
refuses() {
    fails 1 nnl sql m.db "$1"
    error_has "${@:2}"
    cmp m.db first.db
}
fresh

begin "rows come as TSV, CSV and JSON"
row="SELECT 1 AS n, 0.1 AS x, NULL AS z, 'a,\"' || char(9, 10) AS t, x'00ff' AS b, '=1+1' AS f"
asks "$row" --header
output_is $'n\tx\tz\tt\tb\tf' $'1\t0.1\t\ta,"\\t\\n\t00ff\t=1+1'
asks "$row" --csv
output_is $'1,0.1,,"a,""\t' "\",00ff,'=1+1"
asks "$row, 9e999 AS i" --json
output_is '[{"n": 1, "x": 0.1, "z": null, "t": "a,\"\t\n", "b": "00ff", "f": "=1+1", "i": 1e999}]'
asks "SELECT 1 WHERE 0" --json
output_is "[]"
printf '\xef\xbb\xbfSELECT 1;\r\n-- a comment\r\nSELECT 2' | asks
output_is 1 2

begin "a terminal gets a table, in which text stays text"
query="SELECT 'a' || char(27) AS name, 1.0 / 3 AS x"
succeeds script -qec "NO_COLOR=1 nnl sql m.db \"$query\"" /dev/null
output_is $'name          x\r' $'a\\x1b  0.333333\r'

begin "constraints that are pushed down pick the rows that SQLite would"
for where in "i = 7" "i > 20.5" "i <= -1" "i BETWEEN 3 AND 9 AND i2 = 1" "i0 = 1 AND i1 >= 1" \
    "i1 = 3" "i2 IN (0, 3) AND i0 < 1" "i3 = 0" "i3 IS NULL AND i < 2" "i = '5'" "i < 'x'" \
    "i = NULL" "i = 1.5" "i1 > 0 AND i1 < 2 AND i2 > 1" "(i = 1 OR i0 = 1)" "i < 1e30"; do
    asks "CREATE TEMP TABLE plain AS SELECT * FROM weights WHERE path = 'grid';
          SELECT count(*), sum(1 << value) FROM plain WHERE $where;
          SELECT count(*), sum(1 << value) FROM weights WHERE path = 'grid' AND $where"
    test "$(sort -u "$OUTPUT" | wc -l)" = 1 || complain "$where" "$OUTPUT"
done
asks "SELECT * FROM weights WHERE path = 'grid' AND i = 17; SELECT * FROM weights
    WHERE path = 'half'"
output_is $'grid\t17\t1\t1\t1\t\t17.0' $'half\t0\t\t\t\t\t1.5'
asks "SELECT count(*), sum(value = i) FROM weights WHERE path GLOB 'b?g';
      SELECT count(*) = (SELECT sum(size) FROM tensors) FROM weights"
output_is $'600000\t600000' 1

begin "under takes a subtree, and not its namesakes"
asks "SELECT DISTINCT path FROM weights WHERE under(path, 'blocks.1');
      SELECT count(*) FROM tensors WHERE under(path, 'blocks.1') AND under(path, '')"
output_is blocks.1.weight blocks.1.bias 2

begin "a query reads only the chunks that it needs"
sqlite3 m.db "UPDATE nnl_chunk SET data = zeroblob(length(data)) WHERE length(data) = 1048576"
asks "SELECT value FROM weights WHERE path = 'big' AND i = 599999; SELECT max FROM tensors
    WHERE path = 'big'"
output_is 599999.0 599999.0
fails 1 nnl sql m.db "SELECT value FROM weights WHERE path = 'big' AND i = 0"
error_has "chunk 0 of tensor 'big' does not match its hash"
fresh

begin "nnl_eval works on whole tensors"
asks "SELECT nnl_eval('grid', 'mean(w < 6)'), nnl_eval('grid', 'w[0, 0, :2] + w2.sum()', 'half@1'),
             nnl_eval('small', 'str(w.dtype)')"
output_is $'0.25\t[1.5, 2.5]\tu8'
refuses "SELECT nnl_eval('grid', 'meen(w)')" "nnl_eval('grid', 'meen(w)')" "did you mean 'mean'?"
refuses "SELECT nnl_eval('grid', 'load(\"m.nnl\")')" "may not read a file"

begin "nnl_run calls the model"
asks "SELECT nnl_run(2), nnl_run('m.nnl', 3)"
output_is $'[2.0, 4.0]\t[3.0, 6.0]'

begin "an edit adds one checkpoint and about one chunk, and the statistics follow"
asks "UPDATE weights SET value = -5 WHERE path = 'big' AND i = 3;
      UPDATE weights SET value = NULL WHERE path = 'big' AND i = 4;
      UPDATE weights SET value = value * 2 WHERE path IN ('grid', 'twin')"
test $(($(stat -c %s m.db) - $(stat -c %s first.db))) -lt 1200000
succeeds sqlite3 m.db "SELECT id, parent, label FROM checkpoints
    WHERE id > 1; PRAGMA foreign_key_check;
    SELECT path, min, max, nans FROM tensors WHERE path IN ('grid', 'big', 'twin')"
output_is "2|1|sql" "grid|0.0|46.0|0" "big|-5.0|599999.0|1" "twin|0.0|46.0|0"
asks "SELECT checkpoint, value FROM weights WHERE path = 'twin' AND i = 2 AND checkpoint > 0"
output_is $'1\t2.0' $'2\t4.0'
asks "SELECT c.id, value FROM checkpoints c JOIN weights ON checkpoint = c.id
    WHERE path = 'big' AND i = 3"
output_is $'1\t3.0' $'2\t-5.0'

begin "FILE@N shows that checkpoint, and cannot be written"
succeeds nnl sql m.db@1 "SELECT max FROM tensors WHERE path = 'grid';
    SELECT max(value) FROM weights WHERE path = 'grid'"
output_is 23.0 23.0
for edit in "UPDATE weights SET value = 0" "UPDATE hyperparams SET value = 1"; do
    fails 1 nnl sql m.db@1 "$edit"
    error_has "read-only" "nnl restore"
done

begin "restore adds a checkpoint, and gc gives the space back"
succeeds nnl restore m.db 1
succeeds nnl history m.db
cut -f 1-3 "$OUTPUT" | diff - <(printf '1\t\tinit\n2\t1\tsql\n3\t1\trestore 1\n')
fails 1 nnl restore m.db 9
error_has "has no checkpoint 9"
fails 1 nnl gc m.db@1
error_has "read-only"
succeeds nnl gc m.db --keep 2
output_has "dropped 1 checkpoint;"
succeeds nnl gc m.db
test $(($(stat -c %s m.db) - $(stat -c %s first.db))) -lt 40000
asks "SELECT id FROM checkpoints; SELECT sum(value = i) FROM weights WHERE path = 'big'"
output_is 3 600000
fresh

begin "editing a value back gives the same hash"
asks "UPDATE weights SET value = 9 WHERE path = 'small'; UPDATE weights SET value = 7
    WHERE path = 'small';
      SELECT count(DISTINCT hash), count(*) FROM tensor_history WHERE path = 'small'"
output_is $'1\t2'
fresh

begin "savepoints and rollbacks undo edits"
set="UPDATE weights SET value = value + 1 WHERE path = 'small' AND i = 0"
get="SELECT value FROM weights WHERE path = 'small' AND i = 0"
steps="BEGIN; SAVEPOINT a; $set; ROLLBACK TO a; $get; $set;"
steps+=" SAVEPOINT b; $set; $get; ROLLBACK TO b; $get"
asks "$steps; ROLLBACK; $get; UPDATE weights SET value = value"
output_is 7 9 8 7
cmp m.db first.db
succeeds nnl run <(echo "use \"$PWD/m.db\"
sql(\"$steps; COMMIT\"); print(model.small)
sql(\"BEGIN; $set; ROLLBACK\"); print(model.small)")
output_is "[8, 7]" "[8, 7]"

begin "bad SQL names its cause and changes nothing"
refuses "$set; SELEC 1" 'near "SELEC": syntax error'
refuses "SELECT * FROM tensor" "no such table: tensor; did you mean 'tensors'?"
refuses "SELECT valu FROM weights" "did you mean 'value'?"
refuses "UPDATE weights SET value = 0 WHERE path = 'gird'" "no tensor 'gird'; did you mean 'grid'?"
refuses "UPDATE weights SET value = 0 WHERE under(path, 'block')" "did you mean 'blocks'?"
refuses "SELECT * FROM weights WHERE path = 'blocks'" "is a module"
refuses "SELECT * FROM weights WHERE checkpoint = 5" "has no checkpoint 5"
for value in 256 -1 0.5 NULL; do
    refuses "UPDATE weights SET value = $value WHERE path IN ('grid', 'small')" \
        "'small' is u8, which cannot hold $value"
done
refuses "UPDATE weights SET value = 1e6 WHERE path = 'half'" "f16, which cannot hold"
refuses "UPDATE weights SET value = 'x' WHERE path = 'grid'" "cannot hold the text 'x'"
refuses "UPDATE weights SET i = 5 WHERE path = 'half'" "only its value"
refuses "DELETE FROM weights WHERE path = 'half'" "the source decides the shapes"
refuses "UPDATE tensors SET mean = 0" "cannot modify tensors"
refuses "BEGIN; $set" "without a COMMIT"
refuses "SELECT ?" "more parameters"
refuses "SELECT * FROM vocabulary" "no tokenizer"
fails 1 nnl sql m.nnl "$set"
error_has "only a model file can be edited"

begin "a file that another process writes is refused"
fails 1 flock m.db-lock nnl sql m.db "$set"
error_has "locked by another process"
rm m.db-lock
cmp m.db first.db

begin "a hyperparameter can be pinned"
asks "UPDATE hyperparams SET value = 2 WHERE name = 'rate';
    SELECT value, pinned FROM hyperparams WHERE name = 'rate'"
output_is $'2.0\t1'
fresh

begin "the file's own views and triggers take no part"
sqlite3 m.db "DROP VIEW modules; CREATE VIEW modules AS SELECT 'forged' AS kind;
    CREATE TRIGGER spoil AFTER INSERT ON nnl_checkpoint BEGIN DELETE FROM nnl_chunk; END"
asks "SELECT kind FROM modules LIMIT 1"
output_is Net
fails 1 nnl sql m.db "$set"
error_has "trigger"
fresh

begin "the extension works in the sqlite3 shell"
if [[ $(ldd "$BUILD/libnnl_sqlite.so") == *libasan* ]]; then
    skip "the shell is not built with the sanitizer"
else
    load=".load $BUILD/libnnl_sqlite"
    succeeds sqlite3 m.db "$load" "$load" "$steps; COMMIT" \
        "SELECT min, max FROM tensors WHERE path = 'small'" \
        "$set" "SELECT nnl_eval('small', 'w.sum()'), count(*) FROM checkpoints" "BEGIN; $set"
    output_is 7 9 8 "7.0|8.0" "16|3"
    error_is ""
    test "$(echo m.db*)" = m.db
    asks "$get"
    output_is 9
    fails 1 sqlite3 other.db "$load" "SELECT * FROM weights"
    error_has "not a model file"
    fails 1 sqlite3 other.db "$load" "SELECT * FROM nnl_catalog"
    succeeds sqlite3 other.db "$load" "SELECT nnl_run('m.db', 1)"
    output_is "[1.0, 2.0]"
fi

begin "Ctrl-C takes back the edits, and leaves one file"
echo 'model = Linear(2, 2)' >small.nnl
succeeds nnl init small.nnl -o small.db
before=$(cksum small.db)
endless="WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c"
env --default-signal=INT nnl sql small.db "UPDATE weights SET value = 1; $endless" &
for _ in {1..600}; do [[ -e small.db-lock ]] || sleep 0.1; done
kill -INT $!
fails 130 wait $!
[[ $(cksum small.db*) == "$before" ]]

begin "a hub model can be read, but not changed"
export HF_HOME=$PWD/hf HF_HUB_OFFLINE=1
commit=0123456789abcdef0123456789abcdef01234567
repository=hf/hub/models--some--model
mkdir -p $repository/{refs,snapshots/$commit,.no_exist/$commit}
printf %s $commit >$repository/refs/main
touch $repository/.no_exist/$commit/config.json
succeeds nnl repl \
    <<<"save({\"w\": ones([3])}, \"$repository/snapshots/$commit/model.safetensors\")"
succeeds nnl sql hf:some/model "SELECT sum(value) FROM weights"
output_is 3.0
fails 1 nnl sql hf:some/model "UPDATE weights SET value = 0"
error_has "read-only" "nnl import"
