# shellcheck shell=bash
# The examples that train, and a data set from SQL. tests/reference/test_training.py has the rest.
. "$ROOT/tests/cli/lib.sh"
examples=$ROOT/examples

# npy FILE EXPRESSION
npy() { echo "save($2, \"$1\")" >npy.nnl && nnl run npy.nnl; }

begin "a layer as a user would write it"
succeeds nnl run "$ROOT/tests/acceptance/diag.nnl"
output_is ok

begin "line"
succeeds nnl run "$examples/line.nnl" --slope -2 --intercept 1.5
output_is "y = -2.0 x + 1.5"

begin "parity"
succeeds nnl run "$examples/parity.nnl" --db parity.db
output_is "64 of 64 are right"
npy bits.npy 'tensor([[1, 0, 1, 1, 0, 0], [1, 1, 1, 1, 1, 1]])'
succeeds nnl call parity.db predict bits.npy
output_has "[1, 0]"

begin "modular addition"
succeeds nnl run "$examples/modular.nnl" --db modular.db
output_matches '^5[0-5] of 55 unseen sums are right$'
npy pairs.npy 'tensor([[3, 4], [20, 9]])'
succeeds nnl call modular.db predict pairs.npy
output_has "[7, 6]"

begin "digits"
succeeds nnl run "$examples/digits.nnl" --db digits.db --epochs 3
output_has "valid_loss by epoch"
succeeds sqlite3 digits.db "SELECT max(value) > 0.95 FROM metrics WHERE name = 'valid_accuracy'"
output_is 1
npy seven.npy 'tensor([[[1.0, 1, 1], [0, 0, 1], [0, 1, 0], [0, 1, 0], [0, 1, 0]]])'
succeeds nnl call digits.db predict seven.npy
output_has "[7]"

begin "a table from CSV"
succeeds nnl run "$examples/table.nnl" "$examples/fruit.csv" --db fruit.db
output_is "100% of the rows that were held back are right"
printf 'sugar,mass,width,height\n2.4,105,5.8,8.1\n12,180,7.7,7.3\n' >new.csv
succeeds nnl call fruit.db predict new.csv
output_is lemon apple

begin "a bad cell is named, and leaves no file"
sed '5s/^[0-9]*/heavy/' "$examples/fruit.csv" >bad.csv
fails 1 nnl run "$examples/table.nnl" bad.csv --db bad.db
error_has "row 5" heavy "'mass'"
test ! -e bad.db

begin "a transformer of characters"
for _ in {1..20}; do printf 'the quick brown fox jumps. '; done >text.txt
succeeds nnl run "$examples/characters.nnl" text.txt --epochs 8 --prompt "the q" --length 21 \
    --temperature 0
output_is "the quick brown fox jumps."

begin "a loop with two optimizers"
succeeds nnl run "$examples/adversarial.nnl" --db adversarial.db
output_matches 'a mean of (2\.9|3\.0). and a deviation of 0\.[45].$'
cp "$OUTPUT" first
succeeds nnl run adversarial.db
output_is <first

begin "the rows of an SQL query"
sqlite3 farm.sqlite "CREATE TABLE harvest(year, trees, mass);
    INSERT INTO harvest VALUES (2019, 1, NULL), (2020, 1, 5), (2021, 2, 7), (2022, 3, 9.0)"
cat >rows.nnl <<'END'
model = Linear(1, 1)
fn main(since: int) {
  rows = sql("SELECT trees, mass FROM harvest WHERE year >= ?", since, db = "farm.sqlite")
  fit(model, table_examples(rows, "mass"), mse_loss, Lbfgs(), epochs = 20, quiet = true)
  print(f"{model.weight:.2f} {model.bias:.2f}")
}
END
succeeds nnl run rows.nnl 2020
output_is "2.00 3.00"
fails 1 nnl run rows.nnl 2019
error_has "row 0 (from 0) of the column 'mass' is empty"
fails 1 nnl run rows.nnl 2030
error_has "the table has no rows"
