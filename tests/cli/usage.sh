# shellcheck shell=bash
# What every command shares: help, wrong calls, and bad input.
. "$ROOT/tests/cli/lib.sh"

echo 'model = Linear(64, 64)
fn main() { print("ran") }' >m.nnl
nnl init m.nnl -o m.db

begin "every command has help, and a section in the manual"
succeeds nnl --help
commands=$(awk '/^  [a-z]/ { print $1 }' "$OUTPUT")
[[ $commands == *run*trace* ]]
for command in $commands; do
    succeeds nnl "$command" --help
    output_has "usage: nnl $command" "--threads N" "--seed N"
    error_is ""
    grep -q "\`nnl ${command}[ \`]" "$ROOT/docs/commands.md"
done
succeeds nnl help tree
output_has "usage: nnl tree"

begin "the version names the format and the kernel set"
NNL_ISA=portable succeeds nnl --version
output_matches '^nnl [0-9]+\.[0-9]+\.[0-9]+ .*format 1, portable kernels'
NNL_ISA=abacus fails 1 nnl run m.nnl
error_has "no kernel set 'abacus'" "portable"

begin "a wrong call has the status 2, and says what would be right"
fails 2 nnl tre m.nnl
error_is "nnl: error: unknown command 'tre'; did you mean 'tree'?"
fails 2 nnl tree
error_has "too few arguments" "usage: nnl tree MODEL"
fails 2 nnl check m.nnl other.nnl
error_has "unexpected argument 'other.nnl'"
fails 2 nnl tree m.nnl --plian
error_has "did you mean '--plain'?"
fails 2 nnl tree m.nnl --dept=2
error_has "did you mean '--depth'?"
fails 2 nnl tree m.nnl --depth
error_has "--depth needs a value"
fails 2 nnl tree m.nnl --plain=yes
error_has "--plain takes no value"
for threads in 0 -1 two 1.5 99999999999999999999; do
    fails 2 nnl run m.nnl --threads "$threads"
    error_has "--threads takes a whole number" "'$threads'"
done

begin "after -- a word is no option"
cp m.nnl ./-m.nnl
succeeds nnl check -- -m.nnl

begin "a syntax error has its place"
printf 'model = Linear(2, 3)\nx = (1 +\n' >broken.nnl
for command in run check tree; do
    fails 1 nnl "$command" broken.nnl
    error_matches '^broken.nnl:[0-9]+:[0-9]+: error: '
    output_is ""
done

begin "a file that is absent, foreign or cut is refused by its name, and left alone"
sqlite3 foreign.db 'CREATE TABLE t(x)'
head -c "$(($(wc -c <m.db) / 2))" m.db >cut.db
head -c 50 m.db >stub.db
printf '\x89PNG\r\n\x1a\n\0\0\0\0' >picture.db
mkdir folder
before=$(cksum ./*.db)
for file in absent.db foreign.db cut.db stub.db picture.db folder; do
    for command in run check tree; do
        fails 1 nnl "$command" "$file"
        error_has "$file"
        (($(wc -l <"$ERROR") == 1))
    done
    fails 1 nnl diff m.db "$file"
    error_has "$file"
done
[[ $(cksum ./*.db) == "$before" ]]

begin "a file's kind is told by its content"
cp m.db weights.nnl
cp m.nnl script.db
for file in weights.nnl script.db; do
    succeeds nnl run "$file"
    output_is ran
done

begin "a hub model that is not at hand offline is named"
HF_HUB_OFFLINE=1 HF_HOME=$PWD/hub fails 1 nnl run hf:nobody/nothing
error_has "nobody/nothing" "HF_HUB_OFFLINE"

begin "a model of an unknown kind is named, and leaves no file"
mkdir checkpoint
echo '{"model_type": "abacus"}' >checkpoint/config.json
echo 'save({"w": ones([1])}, "checkpoint/model.safetensors")' >make.nnl
nnl run make.nnl
fails 1 nnl import checkpoint -o abacus.db
error_has "abacus"
test ! -e abacus.db

begin "a full standard output is a failure"
for command in run tree check; do
    fails 1 bash -c "nnl $command m.db >/dev/full"
    error_has "standard output" "No space left on device"
done
