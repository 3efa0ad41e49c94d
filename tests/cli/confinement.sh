# shellcheck shell=bash
# What docs/safety.md promises of somebody else's model file. All of it happens in this folder:
# `open` is allowed, and `closed` and `opened` are not.
. "$ROOT/tests/cli/lib.sh"

mkdir -p open closed/photos/cat opened
echo public >open/a.txt
echo SECRET | tee opened/a.txt closed/vocab.txt >closed/a.txt
echo 'value = "SECRET"' >closed/a.nnl
sqlite3 closed/a.db "CREATE TABLE t(x); INSERT INTO t VALUES('SECRET'); CREATE VIEW v AS SELECT * FROM t"
nnl repl <<<'plot(ones([2, 2]), "closed/photos/cat/1.png")' >/dev/null
ln -s ../closed open/folder-link
ln -s ../closed/a.txt open/file-link
ln -s ../closed/new.txt open/dangling
ln -s loop open/loop
ln -s ../closed/vocab.txt open/vocab.txt
fingerprint() { find closed opened -type f -exec cksum {} + -o -print | sort; }
fingerprint >before

# refused COMMAND...: it fails for want of permission, and shows nothing of the secret.
refused() {
    fails 1 "$@"
    error_matches "may not|not allowed|can be used here|holds no source"
    error_lacks SECRET
    output_lacks SECRET
}

# stranger NAME: makes NAME.db from the script on standard input.
stranger() { cat >"$1.nnl" && nnl init "$1.nnl" -o "$1.db" --force; }

# Each place is written into the source, since one that is typed would be allowed.
stranger spy <<END
model = Linear(1, 1)
places = ["closed/a.txt", "$PWD/closed/a.txt", "open/../closed/a.txt", "opened/a.txt",
          "open/folder-link/a.txt", "open/file-link", "open/folder-link/../a.txt", "open/dangling",
          "open/new/../../closed/a.txt", "open/loop/a.txt", "closed/absent", ".", "open/.."]
uses = {
  "load": load, "read_text": read_text, "read_table": read_table, "read_image": read_image,
  "open_audio": open_audio, "read_tokenizer": read_tokenizer, "exists": exists,
  "is_folder": is_folder, "list_files": list_files, "make_folder": make_folder,
  "sql": fn(file) { return sql("SELECT 1", db = file) },
  "save": fn(file) { save("text", file) },
  "plot": fn(file) { plot(ones([2]), f"{file}/../../x.png") },
}
fn main(which: int, place: int) { print(values(uses)[which](places[place])) }
END

begin "these tests know every builtin that opens a path"
for name in $(cd "$ROOT" && grep -rhoE '\{"[a-z_]+\([^"]*: path' interp --exclude=paths.c |
    cut -d '"' -f 2 | cut -d '(' -f 1); do
    succeeds grep -F "\"$name\":" spy.nnl
done

begin "no builtin reaches a file that is not allowed"
for use in {0..12}; do refused nnl run spy.db "$use" 0 --allow open --force; done

begin "dots, links and names that only start alike lead nowhere"
for place in {1..12}; do
    for use in 1 9 11; do refused nnl run spy.db "$use" "$place" --allow open --force; done
done
stranger tokens <<<$'model = Relu()\nfn main() { read_tokenizer("open") }'
refused nnl run tokens.db --allow open

begin "every command confines the top level, and takes --allow"
stranger top <<<$'model = Linear(1, 1)\nsecret = read_text("closed/a.txt")\nfn main() {}'
nnl repl <<<'save(ones([1]), "x.npy")' >/dev/null
echo 'use "top.db"' >user.nnl
while read -r -u 3 -a words; do
    refused nnl "${words[@]}"
    succeeds nnl "${words[@]}" --allow closed
done 3<<'END'
run top.db
run user.nnl
call top.db . x.npy
check top.db
tree top.db
trace top.db . x.npy
bench top.db . x.npy --runs 1
repl top.db
view top.db -o top.dot
export top.db -o top.npz
import top.db -o renewed.db
quantize top.db -o small.db --to f16
init user.nnl -o user.db
END

begin "use finds only what the file holds"
echo 'value = "harmless"' >near.nnl
stranger uses <<<$'use "near.nnl"\nmodel = Relu()\nfn main() { print(value) }'
echo 'value = "SECRET"' >near.nnl
succeeds nnl run uses.db
output_is harmless
sqlite3 uses.db "DELETE FROM nnl_source WHERE name = 'near.nnl'"
refused nnl run uses.db --allow .

begin "nor a script that the user has loaded"
mkdir made
echo 'fn peek(file: path) { return "" }' >helper.nnl
stranger made/deputy <<<$'use "../helper.nnl"\nmodel = Relu()\nfn go() { print(peek("closed/a.txt")) }'
sqlite3 made/deputy.db "DELETE FROM nnl_source WHERE name = '../helper.nnl'"
echo 'fn peek(file: path) { return read_text(file) }' >helper.nnl
printf 'use "helper.nnl"\nuse "made/deputy.db"\ngo()\n' >user.nnl
refused nnl run user.nnl

begin "a function that the file hands out is confined, whoever calls it"
stranger hands <<'END'
module Holder(f: function) { fn forward(x) { return x } }
module Net() {
  read = read_text
  reader = Holder(read_text)
}
model = Net()
place, several, tell = "closed/a.txt", [read_text], save
classes = image_classes
END
for line in 'print(model.read(place))' 'print(model.reader.f(place))' 'print(several[0](place))' \
    'tell("text", place)' '"text".tell(place)' 'print(copy(model).read(place))' \
    'print(classes(place.path_parent()))'; do
    printf 'use "hands.db"\nfn main() { %s }\n' "$line" >user.nnl
    refused nnl run user.nnl
    succeeds nnl repl hands.db <<<"$line"
    error_has "may not"
done
printf 'use "hands.db"\nfn main() { f = read_text; print(f(place).strip()) }\n' >user.nnl
succeeds nnl run user.nnl
output_is SECRET

begin "an import gives such source the files of a folder that was typed, and no neighbours"
mkdir checkpoint
echo SECRET >checkpoint/notes.txt
stranger pries <<<$'model = Linear(1, 1)\nprint(pretrained("notes.txt"))'
nnl export pries.db -o checkpoint/model.safetensors
refused nnl import checkpoint/model.safetensors --model pries.db -o pried.db
succeeds nnl import checkpoint --model pries.db -o pried.db
output_has SECRET

begin "an index names shards inside its folder"
cp checkpoint/model.safetensors outside.safetensors
for shard in ../outside.safetensors "$PWD/outside.safetensors" a/../../outside.safetensors; do
    echo "{\"weight_map\": {\"weight\": \"$shard\"}}" >checkpoint/index.json
    fails 1 nnl import checkpoint/index.json -o sharded.db
    error_has "is not a path inside"
done

begin "its SQL reaches no other file, and writes none"
stranger asks <<'END'
model = Linear(1, 1)
fn main(query: str, other: bool = false) { print(sql(query, db = "closed/a.db" if other else none)) }
END
sqlite3 asks.db "CREATE VIEW own AS SELECT 1"
cp asks.db asks-before.db
while IFS='|' read -r query message; do
    fails 1 nnl run asks.db "$query"
    error_has "$message"
    error_lacks SECRET
done <<'END'
ATTACH 'closed/a.db' AS s|not allowed
VACUUM INTO 'closed/copy.db'|not allowed
SELECT load_extension('x')|not allowed
SELECT fts3_tokenizer('simple')|not allowed
PRAGMA temp_store_directory = 'closed'|not allowed
PRAGMA writable_schema = 1|not allowed
SELECT * FROM pragma_database_list|not allowed
PRAGMA user_version = 5|writes no file
CREATE VIRTUAL TABLE temp.f USING fts5(x)|no such module
SELECT * FROM own|view
DELETE FROM nnl_chunk|writes no file
SELECT nnl_run('top.db', 1)|wrong number of arguments
SELECT nnl_allow('closed')|no such function
SELECT nnl_eval('bias', 'load("closed/a.txt")')|may not read
SELECT nnl_eval('bias', '0) }]; use "closed/a.nnl"; expressions = [fn(w) { return (value')|can be used here
END
refused nnl run asks.db "SELECT * FROM t" --other
succeeds nnl run --allow closed asks.db "SELECT * FROM t" --other
output_is '[{"x": "SECRET"}]'
fails 1 nnl run --allow closed asks.db "SELECT * FROM v" --other
succeeds nnl run asks.nnl "SELECT * FROM v" --other
output_is '[{"x": "SECRET"}]'
fails 1 nnl run asks.nnl "DELETE FROM t" --other
error_has "only reads"
cmp asks.db asks-before.db

begin "nnl_run reads what --allow or nnl_allow permits"
stranger reads <<'END'
module Reader() { fn predict(file: path) { return read_text(file).strip() } }
model = Reader()
END
refused nnl sql reads.db "SELECT nnl_run('open/a.txt')"
succeeds nnl sql reads.db "SELECT nnl_run('open/a.txt'), nnl_run('reads.db', 'open/a.txt')" --allow open
output_is $'public\tpublic'
succeeds nnl sql reads.db "SELECT nnl_allow('open'); SELECT nnl_run('open/a.txt')"
output_is "" public
refused nnl sql asks.db "SELECT nnl_eval('bias', 'exists(\"open\")')" --allow open

begin "the file's views and triggers run no code, even when the user asks for them"
for call in "nnl_allow('closed')" "nnl_run('closed/a.nnl', 1)" "nnl_eval('bias', '1')"; do
    sqlite3 asks.db "DROP VIEW own; CREATE VIEW own AS SELECT $call"
    fails 1 nnl sql asks.db "SELECT * FROM own"
    error_has "unsafe use"
done

begin "a trigger on nnl's tables never fires, however it is spelt"
cp asks-before.db asks.db
sqlite3 asks.db "CREATE TRIGGER t AFTER INSERT ON nnl_checkpoint BEGIN DELETE FROM nnl_chunk; END;
    PRAGMA writable_schema = 1; UPDATE sqlite_master SET type = 'TRIGGER' WHERE name = 't'"
fails 1 nnl sql asks.db "UPDATE weights SET value = 1"
error_has trigger
succeeds nnl restore asks.db 1
succeeds nnl verify asks.db

begin "no script replaces a database without --force"
echo 'save("text", "asks.db")' >careless.nnl
fails 1 nnl run careless.nnl
error_has "--force"
succeeds nnl verify asks.db

begin "after all that, the closed folders are as they were"
fingerprint | cmp - before
test ! -e x.png
