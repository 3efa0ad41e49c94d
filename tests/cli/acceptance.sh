# shellcheck shell=bash
# The programs in tests/acceptance do what their comments say.
. "$ROOT/tests/cli/lib.sh"

programs=$ROOT/tests/acceptance

for program in avg_pool language; do
    begin "$program.nnl prints ok, fused or not, from the script and from a model file"
    succeeds nnl run "$programs/$program.nnl"
    output_is ok
    error_is ""
    succeeds nnl run --no-fuse "$programs/$program.nnl"
    output_is ok
    succeeds nnl init "$programs/$program.nnl" -o "$program.db"
    succeeds nnl run "$program.db"
    output_is ok
    error_is ""
    succeeds nnl check "$programs/$program.nnl"
done

begin "the plain tree of whisper_tree.nnl is whisper_tree.txt"
succeeds nnl tree --plain "$programs/whisper_tree.nnl"
cmp "$OUTPUT" "$programs/whisper_tree.txt"

begin "check finds the mistake in whisper_tree.nnl"
fails 1 nnl check "$programs/whisper_tree.nnl"
error_has "in module encoder.blocks.0.mlp.ln2" "[..., 384]" "1500, 6]"
output_is ""

begin "the example tones.nnl finds the pitches of its own chord"
succeeds nnl run "$ROOT/examples/tones.nnl"
output_is "262 Hz" "330 Hz" "392 Hz"
