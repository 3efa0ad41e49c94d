# shellcheck shell=bash
# Whisper's `main`, on a toy whose weights make it say the same of every window.
. "$ROOT/tests/cli/lib.sh"
. "$ROOT/tests/cli/_toy_whisper.sh"

# 0.00 s, Hello, world, 1.00 s or else the end.
toy toy.db '[{9: 1}, {0: 1}, {1: 1}, {59: 1, 4: 0.5}]'
recording 2 10 3 >one.au
recording 2 10 603 10 2 >two.au
recording 50 >silent.au

begin "each window with sound gives a line"
succeeds nnl run toy.db two.au
output_is "Hello world" "Hello world"
error_is ""
succeeds nnl run toy.db silent.au
output_is ""

begin "times count from the start of the recording"
succeeds nnl run toy.db two.au --format srt
output_has "00:00:00,000 --> 00:00:01,000"
output_matches '^00:01:01,[12].. --> 00:01:02,[12]..$'
cp "$OUTPUT" greedy.srt
succeeds nnl run toy.db two.au --format srt --beam-size 3
cmp "$OUTPUT" greedy.srt

begin "standard input is a file"
succeeds nnl run toy.db - --timestamps <one.au
output_is "[00:00:00.000 --> 00:00:01.000] Hello world"

begin "what follows an open segment is heard again"
toy open.db '[{9: 1}, {0: 1}, {49: 1}, {49: 1}]'
recording 2 4 4 4 2 >parts.au
succeeds nnl run open.db parts.au --timestamps
output_is "[00:00:00.000 --> 00:00:00.800] Hello" "[00:00:00.800 --> 00:00:01.600] Hello"

begin "an unsure text is dropped only if the model hears no speech"
guesses='[{id: 1 for id in 0..4}] * 3' # with the end, a mean log-probability of 3/4 log(1/4)
toy unsure.db "[{9: 1}] + $guesses"
toy deaf.db "[{7: 1}] + $guesses"
toy sure.db '[{7: 1}, {0: 1}]'
succeeds nnl run unsure.db one.au --temperature 0
output_matches "Hello|world|a"
succeeds nnl run deaf.db one.au
output_is ""
succeeds nnl run sure.db one.au
output_is "Hello"

begin "a text that does not end gets a warning"
toy endless.db '[{0: 1}] * 8'
succeeds nnl run endless.db one.au
error_has "words may be missing"

begin "a bad file does not stop the rest"
echo "no sound" >bad.wav
fails 1 nnl run toy.db bad.wav missing.wav one.au
output_has "==> one.au <==" "Hello world"
error_has "bad.wav" "missing.wav" "2 of 3 files"

begin "a folder gets a whole file for each input"
mkdir other
cp two.au other/one.au
fails 1 nnl run toy.db one.au bad.wav other/one.au silent.au --format srt --output-dir out/srt
output_is ""
succeeds ls -A out/srt
output_is one.au.srt other_one.au.srt silent.srt
cmp out/srt/other_one.au.srt greedy.srt

begin "a second run skips what is there"
echo mine >out/srt/silent.srt
cp two.au bad.wav
succeeds nnl run toy.db bad.wav silent.au --format srt --output-dir out/srt/
error_is "skipped silent.au: out/srt/silent.srt is there already"
cmp out/srt/bad.srt greedy.srt
succeeds cat out/srt/silent.srt
output_is mine

begin "a terminal shows progress"
TERM=xterm succeeds script -qec "nnl run toy.db two.au" /dev/null
output_has "00:00:00 of 00:01:02  two.au"

begin "wrong options are refused before any work"
refused() {
    fails 1 nnl run toy.db one.au two.au "${@:2}"
    output_is ""
    error_has "$1"
}
refused 'no language "de"; it has en' --language de
refused "cannot translate" --task translate
refused "transcribe or translate" --task sing
refused "text, srt, vtt or json" --format doc
refused "--output-dir" --format vtt
refused "beam size" --beam-size 0
refused "temperature" --temperature=-1
refused "the prompt has 5 tokens, and this model has room for 3" --prompt aaaa
refused "one.au is a file, not a folder" --output-dir one.au
