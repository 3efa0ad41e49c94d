# shellcheck shell=bash
# What the tests of whole commands are written with. A test is tests/cli/NAME.sh:
#
#     # shellcheck shell=bash
#     . "$ROOT/tests/cli/lib.sh"
#
#     begin "init makes a model file"
#     echo 'model = Linear(2, 3)' >m.nnl
#     succeeds nnl init m.nnl -o m.db
#     succeeds sqlite3 m.db 'SELECT count(*) FROM tensors'
#     output_is 2
#
#     begin "init keeps a file that is there"
#     fails 1 nnl init m.nnl -o m.db
#     error_has "--force"
#
# tests/run starts it in an empty folder, which its cases share, with `nnl` on PATH, $ROOT at the
# top of the repository, $BUILD at the build folder and an empty $XDG_CACHE_HOME.
#
# A case lasts until the next `begin`. It fails if an assertion does not hold, or if any plain
# command in it fails, so `cmp a b` and `test ! -e a` are assertions too (`! command` is not).
set -uE -o pipefail

OUTPUT=$SCRATCH/output # these files hold what the last `succeeds` or `fails` printed
ERROR=$SCRATCH/error
case_name=""

begin() {
    end_case
    case_name=$1
}

# skip REASON: counts this case as skipped. The caller leaves its commands out.
skip() { echo "$1" >"$SCRATCH/skipped"; }

# These run a command, keep what it prints and check its exit status.
succeeds() { fails 0 "$@"; }
fails() {
    local expected=$1 status=0
    shift
    "$@" >"$OUTPUT" 2>"$ERROR" || status=$?
    ((status == expected)) || complain "exit status $status, not $expected, from: $*" "$ERROR"
}

# These check all of the text, given as an argument for each line or on standard input.
# An argument of "" alone stands for no text at all.
output_is() { text_is "$OUTPUT" "$@"; }
error_is() { text_is "$ERROR" "$@"; }

# These look for each argument in the text: as it stands, or as an extended regular expression.
output_has() { text_has "$OUTPUT" "$@"; }
error_has() { text_has "$ERROR" "$@"; }
output_lacks() { text_lacks "$OUTPUT" "$@"; }
error_lacks() { text_lacks "$ERROR" "$@"; }
output_matches() { text_matches "$OUTPUT" "$@"; }
error_matches() { text_matches "$ERROR" "$@"; }

# Runs the C compiler, which may be several words, as it may for make.
compile() { ${CC:-cc} "$@"; }

# The rest is the machinery. Its state is in files, as an assertion may run in a pipeline.

text_is() {
    local file=$1
    shift
    if (($# == 0)); then cat; elif [[ $* ]]; then printf '%s\n' "$@"; fi >"$SCRATCH/expected"
    diff -a -u --label expected --label actual "$SCRATCH/expected" "$file" >"$SCRATCH/diff" ||
        complain "the ${file##*/} differs" "$SCRATCH/diff"
}

text_has() {
    local part
    for part in "${@:2}"; do
        [[ $(<"$1") == *"$part"* ]] || complain "the ${1##*/} lacks: $part" "$1"
    done
}

text_lacks() {
    local part
    for part in "${@:2}"; do
        [[ $(<"$1") != *"$part"* ]] || complain "the ${1##*/} has: $part" "$1"
    done
}

text_matches() {
    local pattern
    for pattern in "${@:2}"; do
        grep -aqE -e "$pattern" "$1" || complain "no line of the ${1##*/} matches: $pattern" "$1"
    done
}

# complain MESSAGE [FILE]: fails this case, and shows the start of the file.
complain() {
    {
        echo "FAILED ${0#"$ROOT"/}:${BASH_LINENO[-2]}: $case_name: $1"
        if (($# > 1)); then head -n 40 "$2" | sed 's/^/    /'; fi
    } >>"$SCRATCH/failed"
}

end_case() {
    if [[ -e $SCRATCH/failed ]]; then
        cat "$SCRATCH/failed"
        echo failed >>"$RESULTS"
    elif [[ -e $SCRATCH/skipped ]]; then
        echo skipped >>"$RESULTS"
    elif [[ $case_name ]]; then
        echo passed >>"$RESULTS"
    fi
    rm -f "$SCRATCH/failed" "$SCRATCH/skipped"
}

trap 'complain "exit status $? from: $BASH_COMMAND"' ERR
trap end_case EXIT
