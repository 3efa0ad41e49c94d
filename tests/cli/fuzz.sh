# shellcheck shell=bash
# Replays the fuzzers' seeds, and the inputs that once showed a fault. See tests/fuzz/target.h.
. "$ROOT/tests/cli/lib.sh"

begin "the seeds can be made"
"$ROOT/tests/fuzz/seed" seeds

for target in seeds/*; do
    begin "${target##*/} takes its seeds"
    succeeds "$BUILD/tests/fuzz/replay" "${target##*/}" "$target"/*
    succeeds grep -v -e ': ok$' -e '/refused_' <(cat "$OUTPUT" && echo end)
    output_is end
done
