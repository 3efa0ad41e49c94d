# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

pixels() { "$BUILD/tests/cli/pixels" "$@"; }
BRIGHT_ORANGE=ffc460 BRIGHT_BLUE=8cceff WHITE=ffffff LINE=60b0fa

# query PAGE SQL: runs the SQL, in which `page` has the page's JSON as `data`.
query() {
    sed -n '/^<script id="model"/,/^<\/script>/p' "$1" | sed '1d;$d' >page.json
    sqlite3 :memory: "WITH page(data) AS (SELECT CAST(readfile('page.json') AS TEXT)) $2"
}

# Prints a graph's edges, with the labels of their ends in place of the names.
edges() {
    awk -F '"' '/ -> / { split($1, word, " "); print label[word[1]], "->", label[word[3]] $2; next }
        /label=/ { split($1, word, " "); label[word[1]] = $(NF - 1) }' "$1"
}

cat >m.nnl <<'END'
module Block(n: int) {
  up = Linear(n, 2 * n)
  down = Linear(2 * n, n)
  param gain: [n] = ones
  fn forward(x: [batch, n]) { return x + self.down(relu(self.up(x))).T.T * self.gain }
}
model = [Block(4), Block(4)]
model.1.up.weight = model.0.up.weight
END
cat >signs.nnl <<'END'
module Signs() {
  param w: [2, 3] = [[1, 0, float("nan")], [0, -1, 0]]
  buffer nothing: [0, 2] = zeros
}
model = Signs()
END
nnl init m.nnl -o m.db

begin "a PNG shows each sign in its place"
succeeds nnl view signs.nnl -o signs.png
read -r count x y width height < <(pixels signs.png $WHITE)
((count == 24 * 24 && width == 24 && height == 24))
# The legend is right of the tile and above it, so it leaves a box's left and bottom to the cells.
read -r _ left top _ height < <(pixels signs.png $BRIGHT_ORANGE)
((left == x - 48 && top + height == y + 24))
read -r _ left top _ height < <(pixels signs.png $BRIGHT_BLUE)
((left == x - 24 && top + height == y + 48))

begin "a model file and its script look the same"
mkdir script file
cp m.nnl script/m && cp m.db file/m
succeeds nnl view script/m -o script.png
succeeds nnl view file/m -o file.png
cmp script.png file.png

begin "the graph follows the data, through views, and is grouped by module"
succeeds nnl view m.db 1 -o block.dot --input 5x4
succeeds edges block.dot
output_is <<'END'
gain\n[4] -> mul
x: f32 -> up\nLinear [5, 4]
up\nLinear -> relu [5, 8]
relu -> down\nLinear [5, 8]
down\nLinear -> mul [5, 4]
x: f32 -> add [5, 4]
mul -> add [5, 4]
add -> result: f32 [5, 4]
END
succeeds nnl view m.db -o m.dot
succeeds grep -A 1 '^subgraph cluster' m.dot
output_has 'label="0: Block"' 'label="1: Block"'

begin "--depth closes modules"
succeeds nnl view m.db -o m.dot --depth 1 --input 5x4
succeeds edges m.dot
output_is 'x: f32 -> 0\nBlock [5, 4]' '0\nBlock -> 1\nBlock [5, 4]' '1\nBlock -> result: f32 [5, 4]'

begin "a module that is called twice is two boxes, and the graph makes no weight"
cat >twice.nnl <<'END'
module Twice() {
  f = Linear(1000000, 1000000)
  fn forward(x) { return x.sum(), {"y": self.f(self.f(x))} }
}
model = Twice()
END
succeeds nnl view twice.nnl -o twice.dot --input 1x1000000
succeeds edges twice.dot
output_has 'f\nLinear -> f\nLinear' '-> result0: f32 []' 'f\nLinear -> result1: f32'

begin "the page has the statistics of the model file, and a tie once"
succeeds nnl view m.db -o m.html
succeeds query m.html "SELECT printf('%.4f %.4f', value->>'min', value->>'std'),
    (SELECT sum(c.value) FROM json_each(e.value, '$.counts') c)
    FROM page, json_each(data, '$.entries') e WHERE value->>'counts' IS NOT NULL"
sqlite3 m.db "SELECT printf('%.4f %.4f', min, std), size FROM tensors WHERE tied_to IS NULL" |
    output_is

begin "a part of a model shows a tensor that is tied to one outside it"
succeeds nnl view m.db 1.up -o part.html
succeeds query part.html "SELECT value->>'name', value->>'heat'->>'rows'
    FROM page, json_each(data, '$.entries')"
output_is "1.up|" "weight|8" "bias|1"

begin "awkward names stay text"
cat >names.nnl <<'END'
module Names(note: str = "</script><!--") {
  parts = {"</script>\"\\N&lt;é" + chr(27) + "\n": Linear(2, 2)}
  fn forward(x: [2]) { return values(self.parts)[0](x) }
}
model = Names()
END
succeeds nnl view names.nnl -o names.dot
succeeds cat names.dot
output_has 'label="parts.</script>\"\\N&amp;lt;é\\x1b\\x0a\nLinear"'
succeeds nnl view names.nnl -o names.html
test "$(grep -o '</script>\|<!--' names.html | xargs)" = "</script> </script>"
succeeds query names.html "SELECT data->>'$.entries[2].name' FROM page"
output_is $'</script>"\\N&lt;é\e\n'
succeeds nnl view names.nnl -o names.png
succeeds pixels names.png

begin "a GIF has a frame for each checkpoint, at one scale, and the loss so far"
cat >run.nnl <<'END'
module Cell() { param w: [2, 2] = 0 }
model = Cell()
fn main() {
  for step in 1..4 {
    model.w = [[step / 3, 0], [0, float("nan") if step == 2 else 0]]
    log_metric("train_loss", 1, step = step)
    checkpoint("fit", step)
  }
}
END
succeeds nnl run run.nnl --db run.db
succeeds nnl view run.db -o run.gif
test "$(pixels run.gif $WHITE | cut -d ' ' -f 1 | xargs)" = "0 0 576 0"
mapfile -t bright < <(pixels run.gif $BRIGHT_ORANGE | cut -d ' ' -f 1)
((bright[0] == bright[2] && bright[3] == bright[0] + 576))
mapfile -t drawn < <(pixels run.gif $LINE | cut -d ' ' -f 1)
((drawn[0] == 0 && drawn[2] > 300 && drawn[3] > 600))
succeeds nnl view run.db@2 -o start.gif
test "$(pixels start.gif | wc -l)" = 2

begin "the page has the metrics"
succeeds nnl view run.db -o run.html
succeeds query run.html "SELECT data->'metrics' FROM page"
output_is '[{"name":"train_loss","points":[[1,1],[2,1],[3,1]]}]'

begin "wrong calls are refused, and leave the output as it was"
echo kept >kept.dot
refuses() { fails "$1" nnl view "${@:3}" && error_has "$2"; }
refuses 2 "needs -o FILE" m.db
refuses 2 ".html, .png, .dot or .gif" m.db -o m.jpg
refuses 2 "only with a .dot" m.db -o m.png --input 5x4
refuses 1 "0.up" m.db 0.upp -o kept.dot
refuses 1 "'0.gain' is not a module" m.db 0.gain -o kept.dot
refuses 1 "[5, 3]" m.db -o kept.dot --input 5x3
refuses 1 "--input gives an input's shape" twice.nnl -o kept.dot
refuses 1 "Signs has no 'forward'" signs.nnl -o kept.dot
refuses 1 "needs two checkpoints" m.db -o m.gif
refuses 1 "m.nnl is a script" m.nnl -o m.gif
refuses 1 "missing/m.png" m.db -o missing/m.png
echo 'model = Relu()' >relu.nnl
refuses 1 "has no tensor to draw" relu.nnl -o m.png
cp m.db model.png
refuses 1 "is a database" m.db -o model.png
cmp m.db model.png
test "$(cat kept.dot)" = kept -a ! -e m.gif -a ! -e m.png

begin "the graph takes the size of image that check finds"
succeeds nnl view "$ROOT/examples/fashion.nnl" -o fashion.dot
grep -q "28, 28" fashion.dot
