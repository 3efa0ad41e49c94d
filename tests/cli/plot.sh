# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

unset COLUMNS
pixels() { "$BUILD/tests/cli/pixels" "$@"; }
plot() { echo "plot($1)" >p.nnl && nnl run p.nnl; }
BRIGHT_ORANGE=ffc460 BRIGHT_BLUE=8cceff WHITE=ffffff LINE=60b0fa BAR=faa842

begin "a vector is a line, with a gap at a NaN"
succeeds plot '[1, 1, float("nan"), 0, 0], at = [0, 10, 15, 20, 30], width = 20, height = 2'
output_is <<'END'
[5], 0 to 1, 1 NaN
  1 ┤⠉⠉⠉⠉⠉⠁
  0 ┤          ⣀⣀⣀⣀⣀
    └┬────┬────┬───┬
     0   10   20  30
END

begin "a peak in a long line is not lost"
succeeds plot '(arange(100000) == 54321).cast(f32), width = 25, height = 3'
output_matches '^  1 ┤ {10}[^ ]$'

begin "a matrix is a heat map that can be read without colour"
succeeds plot '[[4, 3, 2, 1, 0], [-4, -3, -2, -1, float("nan")]], title = "w"'
output_is <<'END'
w  [2, 5], -4 to 4, 1 NaN
0 ┤██▓▓▒▒░░
1 ┤≡≡==--··??
  └─┬───┬───┬
    0   2   4
   -4 ≡≡==--··  ░░▒▒▓▓██ 4
END

begin "a large heat map shows the means of blocks, the smaller ones at its edges too"
succeeds plot 'concat([ones([1, 3, 25]), -ones([1, 2, 25])], axis = 1), width = 20, height = 2'
output_has "as means of 3×3" "┤█████████" "≡≡≡≡≡≡≡≡≡"

begin "a histogram gives each of a few whole numbers a bar"
succeeds plot '[1, 1, 1, 1, 2, 2, 2, 4], kind = "histogram", width = 20, height = 2'
output_has "[8], 1 to 4, mean 1.75, std 0.968" "██▄▄" "████  ▄▄"

begin "a plot fits a narrow terminal"
for x in 'randn([500]) * 1e-7' 'randn([90, 500])' 'randn([500]) * 1e9, kind = "histogram"'; do
    COLUMNS=40 succeeds plot "$x"
    test "$(tail -n +2 "$OUTPUT" | LC_ALL=C.UTF-8 wc -L)" -le 40
done

begin "odd values are drawn"
for x in '[7]' '[0, 0]' 'tensor([true, false])' '[float("nan"), float("inf")]' \
    'tensor([-1.7e308, 1.7e308], f64)' 'tensor([5e-324, 0], f64)' 'tensor([1e300, 1e300], f64)'; do
    for kind in line heat histogram; do
        echo "plot($x, kind = \"$kind\")"
        echo "plot($x, \"odd.png\", kind = \"$kind\", width = 240, height = 160)"
    done
done >odd.nnl
succeeds nnl run odd.nnl
output_has "[1], 7" "[2], all 0" "[2], 1 NaN, 1 infinite" "[2], -1.7e+308 to 1.7e+308"
output_lacks nan

begin "a title stays one line of text"
succeeds plot '[1, 2], title = "a" + chr(27) + "[2J\nb"'
output_has 'a\x1b[2J\x0ab  [2]'

begin "a heat map in a file has its signs in the right places"
succeeds plot '[[1, 0], [float("nan"), -1]], "heat.png", width = 400, height = 300'
output_is ""
test "$(pixels heat.png)" = "400 300"
read -r _ orange_x orange_y _ < <(pixels heat.png $BRIGHT_ORANGE)
read -r count nan_x nan_y width height < <(pixels heat.png $WHITE)
read -r _ _ blue_y _ < <(pixels heat.png $BRIGHT_BLUE)
((count == width * height && width > 150))
((nan_x == orange_x && nan_y == orange_y + height && blue_y == nan_y))

begin "a line and a histogram in a file"
succeeds plot '[3, 3, 3], "line.png"'
read -r _ _ _ width height < <(pixels line.png $LINE)
((width > 780 && height <= 2))
succeeds plot '[1, 1, 1, 1, 2], "bars.png", kind = "histogram"'
read -r count _ _ width height < <(pixels bars.png $BAR)
((100 * count / (width * height) == 62)) # one full bar and a quarter, of two

begin "wrong calls are refused"
refuses() { fails 1 plot "$1" && error_has "$2"; }
refuses 'zeros([0, 3])' "nothing to draw: the shape is [0, 3]"
refuses '[1], kind = "pie"' 'is "line", "heat" or "histogram", got "pie"'
refuses 'ones([2, 3]), kind = "line"' "a line needs a vector, got the shape [2, 3]"
refuses '[1, 2], at = [1]' "got the shapes [1] and [2]"
refuses 'ones([2, 3]), at = [1]' "'at' goes only with a line"
refuses '[1], width = 5' "width is from 20 to 1000 characters, got 5"
refuses '[1], "a.png", height = 10' "height is from 160 to 8000 pixels, got 10"
refuses '[1], "a.jpg"' "end the name with .png"
refuses '[1], "missing/a.png"' "missing/a.png"
test ! -e a.png

begin "only a run draws, and a model file's source draws only where it is allowed to"
cat >m.nnl <<'END'
model = Linear(2, 3)
fn main() { plot(model.weight, "out/w.png") }
END
mkdir out
succeeds nnl init m.nnl -o m.db
fails 1 nnl run m.db
error_has "--allow"
test ! -e out/w.png
succeeds nnl run --allow out m.db
test "$(pixels out/w.png)" = "880 520"
fails 1 nnl run --allow out m.db
error_has "--force"
echo 'plot(model.weight, "top.png")' >>m.nnl
succeeds nnl check m.nnl
succeeds nnl tree m.nnl
test ! -e top.png

begin "a heat map on a terminal is in colour"
echo 'plot([[1, 1], [-1, -1]])' >p.nnl
NO_COLOR='' TERM=xterm succeeds script -qec "nnl run p.nnl" /dev/null
output_has $'\e[38;2;255;196;96m' $'\e[48;2;140;206;255m' # BRIGHT_ORANGE and BRIGHT_BLUE
