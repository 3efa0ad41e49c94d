# shellcheck shell=bash
# What the tests of failing allocations share. See tests/fuzz/starve.c.
. "$ROOT/tests/cli/lib.sh"

# Thousands of runs each write a model file, and must not wait for a disk.
if [[ -w /dev/shm ]]; then
    folder=$(mktemp -d /dev/shm/nnl-XXXXXX)
    trap 'end_case; rm -rf "$folder"' EXIT
    cd "$folder" || exit
fi
export LSAN_OPTIONS=allocator_may_return_null=1

starve() {
    "$BUILD/tests/fuzz/starved_$1" "${@:2}" >"$OUTPUT" 2>&1 || complain "a run went wrong" "$OUTPUT"
    output_matches 'failed [1-9][0-9]* of'
    rm -f ./*
}
