# shellcheck shell=bash
# Model files that only rank 0 has, and many inputs shared among the ranks.
. "$ROOT/tests/mpi/_lib.sh"
. "$ROOT/tests/cli/_toy_whisper.sh"

begin "every rank gets a model file's weights, ties, pins and assets, also quantized or used"
cat >m.nnl <<'END'
module Net(scale: float = 1.0) {
  a = Linear(64, 64)
  b = Linear(64, 64)
  self.b.weight = self.a.weight
  asset name = "net"
  fn forward(x) { return scale * self.b(self.a(x)) }
}
model = Net()
fn main() { print(model.name, model(ones([64])).sum().item()) }
END
nnl init m.nnl -o m.db --seed 5
sqlite3 m.db "UPDATE hyperparams SET value = 3.0 WHERE name = 'scale'"
nnl quantize m.db -o q8.db --to q8 >/dev/null 2>&1
echo 'use "m.db"' >user.nnl
for model in m.db q8.db user.nnl; do
    alone=$(nnl run $model)
    succeeds ranks 2 run $model --threads 1
    output_is "$alone" "$alone"
done
test -z "$(ls elsewhere)"

toy toy.db '[{9: 1}, {0: 1}, {1: 1}, {59: 2, 4: 1}]'
for name in a b c d e; do recording 0 10 >$name.au; done
echo "no sound" >bad.au

begin "transcripts are printed in the order of their files"
nnl run toy.db {a,b,c,d,e}.au >expected
grep -q Hello expected
succeeds ranks_here 3 run toy.db {a,b,c,d,e}.au
output_is <expected

begin "each rank writes its share, and a bad file stops no other"
nnl run toy.db a.au --format srt >expected
fails 1 ranks_here 2 run toy.db a.au bad.au {b,c,d}.au --format srt --output-dir out
error_has_once "bad.au"
error_has_once "1 of 5 files could not be transcribed"
for name in a b c d; do cmp out/$name.srt expected; done

begin "a second run, on any number of ranks, skips what is whole"
succeeds ranks_here 3 run toy.db {a,b,c,d,e}.au --format srt --output-dir out
for name in a b c d; do error_has_once "skipped $name.au"; done
cmp out/e.srt expected

begin "an image model shares its files too"
printf 'use models.resnet\nmodel = ResNet(3, depths = [1], widths = [4], stem_width = 4)' >r.nnl
echo 'for n in 2..5 { plot(eye(n), f"{n}.png") }' >draw.nnl
nnl run draw.nnl
nnl run r.nnl {2,3,4}.png >expected
succeeds ranks_here 2 run r.nnl {2,3,4}.png
output_is <expected
