# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

printf 'model = Linear(4, 1)\nmodel.weight, model.bias = 1, 2\n' >m.nnl
nnl init m.nnl -o sound.db
nnl sql sound.db "UPDATE weights SET value = 3 WHERE path = 'bias'"

# Gives a copy in which the chunk that holds these bytes holds as many zeros.
spoil() {
    cp sound.db m.db
    sqlite3 m.db "UPDATE nnl_chunk SET data = zeroblob(length(data)) WHERE data = x'$1'"
}

begin "a sound file passes, and what checkpoints share is read once"
succeeds nnl verify sound.db
output_is "ok: 2 checkpoints, 24 B"

begin "damage is named by checkpoint and path, and never computed with"
spoil 0000803f0000803f0000803f0000803f
fails 1 nnl verify m.db
error_matches "m.db is damaged" "checkpoint 1: .*'weight'" "checkpoint 2: .*'weight'"
error_lacks bias
succeeds nnl repl m.db <<<'model(ones([4])).item()'
output_is ""
error_has "'weight'" "does not match its hash"

begin "so is damage that only an old checkpoint has"
spoil 00000040
fails 1 nnl verify m.db
error_matches "checkpoint 1: .*'bias'"
error_lacks "checkpoint 2"

begin "a chunk that is gone, a wrecked page and a foreign file"
cp sound.db m.db
sqlite3 m.db "DELETE FROM nnl_chunk WHERE data = x'00004040'"
fails 1 nnl verify m.db
error_matches "checkpoint 2: .*'bias'"
cp sound.db m.db
page=$(sqlite3 m.db "SELECT rootpage - 1 FROM sqlite_schema WHERE name = 'nnl_chunk'")
dd if=/dev/zero of=m.db bs="$(sqlite3 m.db 'PRAGMA page_size')" seek="$page" count=1 conv=notrunc status=none
fails 1 nnl verify m.db
error_has "the database:"
fails 1 nnl verify m.nnl
error_has m.nnl
