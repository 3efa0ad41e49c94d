# shellcheck shell=bash
# nnl init.
. "$ROOT/tests/cli/lib.sh"

mkdir source
echo 'module Block(n: int) { inner = Linear(n, n) }' >source/block.nnl
cat >source/m.nnl <<'END'
use "block.nnl"
model = [Block(300), Block(2)]
fn main() { print(model.1.inner.weight.shape) }
END
hashes() { sqlite3 "$1" 'SELECT hash FROM tensors ORDER BY path'; }

begin "makes one file, which stock sqlite3 reads"
mkdir out
succeeds nnl init source/m.nnl -o out/m.db
output_is ""
error_is ""
[[ $(ls -A out) == m.db ]]
succeeds sqlite3 out/m.db "SELECT path, shape FROM tensors WHERE path LIKE '1.%' ORDER BY path;
    SELECT n_params FROM modules WHERE path = ''; SELECT name FROM sources ORDER BY name"
output_is "1.inner.bias|[2]" "1.inner.weight|[2,2]" 90306 block.nnl m.nnl

begin "the weights depend on the seed alone"
nnl init source/m.nnl -o same.db --threads 1
nnl init source/m.nnl -o other.db --seed 1
[[ $(hashes same.db) == "$(hashes out/m.db)" && $(hashes other.db) != "$(hashes same.db)" ]]

begin "replaces a file only with --force"
fails 1 nnl init source/m.nnl -o other.db
error_has "other.db" "--force"
[[ $(hashes other.db) != "$(hashes same.db)" ]]
succeeds nnl init source/m.nnl -o other.db --force
[[ $(hashes other.db) == "$(hashes same.db)" ]]

begin "a full disk leaves the old file, and nothing else"
cp out/m.db before.db
fails 1 bash -c 'ulimit -f 200; nnl init source/m.nnl -o out/m.db --force --seed 2'
error_has "out/m.db"
fails 1 bash -c 'ulimit -f 200; nnl init source/m.nnl -o out/new.db'
cmp before.db out/m.db
[[ $(ls -A out) == m.db ]]

begin "an initialiser that fails leaves no file"
echo 'module Bad() { param w: [2] = fn(shape) { error("no weights") } }
model = Bad()' >bad.nnl
fails 1 nnl init bad.nnl -o out/bad.db
error_has "no weights"
[[ $(ls -A out) == m.db ]]

begin "needs a script with a model, and somewhere to write"
fails 2 nnl init source/m.nnl
error_has "-o FILE"
fails 1 nnl init out/m.db -o again.db
error_has "takes a script"
fails 1 nnl init source/block.nnl -o none.db
error_has "no top-level 'model'"
fails 1 nnl init source/m.nnl -o nowhere/m.db
error_has "nowhere/m.db"
fails 1 nnl init source/m.nnl -o out --force
error_has "out"

begin "the file runs without its sources"
rm -r source
succeeds nnl run out/m.db
output_is "[2, 2]"

begin "a model file does not take the name of another format, or of its script"
echo 'model = Linear(1, 1)' >own.nnl
fails 1 nnl init own.nnl -o own.nnl --force
succeeds nnl repl own.nnl <<<':save own.safetensors'
error_has "cannot be named own.safetensors" "nnl export"
test ! -e own.safetensors
