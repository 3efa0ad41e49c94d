# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

mkdir -p source/parts
cat >source/main.nnl <<'END'
use "parts/pair.nnl"
model = [Pair(), Pair()]
model.1.w = model.0.w
END
cat >source/parts/pair.nnl <<'END'
use "start.nnl"
module Pair() {
  param w: [2] = START
  buffer n: i64[] = 7
}
END
echo 'START = [1.5, 2.5]' >source/parts/start.nnl
echo 'fn main(file: path) { print(to_json(load(file))) }' >show.nnl
nnl init source/main.nnl -o m.db

begin "writes every tensor, and a tie under each of its paths"
for file in out.safetensors out.npz; do
    succeeds nnl export m.db -o $file
    succeeds nnl run show.nnl $file
    output_is '{"0.w": [1.5, 2.5], "0.n": 7, "1.w": [1.5, 2.5], "1.n": 7}'
done

begin "writes the source with the files that it uses"
mkdir copy
succeeds nnl export m.db -o copy/main.nnl
error_has "wrote copy/parts/pair.nnl too"
diff -r source copy

begin "names the pins and the assets that the source lacks"
error_lacks "lacks"
printf 'asset names = ["a"]\nmodel = [Dropout(0.5), Linear(1, 1)]\n' >named.nnl
nnl init named.nnl -o named.db
sqlite3 named.db "UPDATE hyperparams SET value = 0.25 WHERE path = '0'"
succeeds nnl export named.db -o renamed.nnl
error_has "the pinned value of '0.p'" "the asset 'names'" "--db"

begin "replaces a used file that differs only with --force"
succeeds nnl export m.db -o copy/again.nnl
error_is ""
echo 'START = 0' >copy/parts/start.nnl
fails 1 nnl export m.db -o copy/third.nnl
error_has "copy/parts/start.nnl already exists; --force"
test ! -e copy/third.nnl
succeeds nnl export m.db -o copy/third.nnl --force
echo '# my work' >mine.nnl
fails 1 nnl export m.db -o mine.nnl
error_has "mine.nnl already exists; --force"
grep -q 'my work' mine.nnl
cmp source/parts/start.nnl copy/parts/start.nnl

begin "writes nothing above the output's folder"
printf 'use "../source/parts/pair.nnl"\nmodel = Pair()\n' >copy/up.nnl
succeeds nnl init copy/up.nnl -o up.db
mkdir -p deep/er
fails 1 nnl export up.db -o deep/er/up.nnl
error_has '"../source/parts/pair.nnl"'
test -z "$(find deep -type f)"

begin "the source of a model built on another file runs where it lands"
printf 'use "m.db"\nmodel.0.n = 8\n' >tuned.nnl
succeeds nnl init tuned.nnl -o tuned.db
succeeds nnl export tuned.db -o deep/tuned.nnl
succeeds nnl export deep/tuned.nnl --db tuned.db -o tuned.npz
succeeds nnl run show.nnl tuned.npz
output_has '"0.n": 8'

begin "refuses a wrong call, and keeps a model file"
fails 2 nnl export m.db
fails 2 nnl export m.db -o out.txt
error_has "out.txt" ".safetensors" ".npz" ".nnl"
cp m.db model.npz
fails 1 nnl export m.db -o model.npz
error_has "--force"
cmp m.db model.npz

begin "a full disk leaves the old file"
echo 'model = Linear(500, 500)' >large.nnl
for file in out.safetensors out.npz; do
    cp $file before
    fails 1 bash -c "trap '' XFSZ; ulimit -f 200; nnl export large.nnl -o $file"
    error_has "cannot write $file"
    cmp $file before
done
test -z "$(find . -name '*.tmp*')"
