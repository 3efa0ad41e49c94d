# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

echo 'fn main(file: path) { print(to_json(load(file))) }' >show.nnl

# reads TEXT JSON, refuses TEXT MESSAGE: what `load` makes of a CSV file. TEXT may have escapes.
reads() {
    printf %b "$1" >t.csv
    succeeds nnl run show.nnl t.csv
    output_is "$2"
}
refuses() {
    printf %b "$1" >t.csv
    fails 1 nnl run show.nnl t.csv
    error_has "t.csv" "$2"
}

# with OPTIONS JSON: what `read_table` makes of the last file.
with() {
    echo "print(to_json(read_table(\"t.csv\", $1)))" >with.nnl
    succeeds nnl run with.nnl
    output_is "$2"
}

table='{"name": ["a", "b"], "n": [1, 2], "x": [0.5, -1234.25]}'

begin "a table is the same however a spreadsheet saves it"
reads 'name,n,x\na,1,0.5\nb,2,-1234.25\n' "$table"
reads '\xEF\xBB\xBFname,n,x\r\na,1,0.5\r\nb,2,-1234.25' "$table"
reads 'name\tn\tx\ra\t1\t.5\rb\t2\t-1.23425e3\r' "$table"
reads 'name;n;x\na;1;0,5\nb;2;-1.234,25\n' "$table"
reads 'sep=|\nname|n|x\na|1|0,5\nb|2|\xE2\x88\x921\xC2\xA0234,25\n' "$table"
reads '"name", "n", "x"\n"a", "1", "0.5"\n"b", "2", "-1,234.25"\n' "$table"
reads 'Results,,,\n\nname,n,x,\n,,,\na,1,0.5,\nb,2,-1234.25,\n\n' "$table"
reads 'Results, by name\n# a note\nname;n;x\na;1;0,5\nb;2;-1234,25\n' "$table"
iconv -t UTF-16 t.csv | gzip >t.csv.gz
succeeds nnl run show.nnl t.csv.gz
output_is "$table"

begin "quotes, gaps, bools and columns with no name"
reads 'a,b\n"x, ""y""\nz",1\nw,\n' '{"a": ["x, \"y\"\nz", "w"], "b": [1.0, null]}'
reads 'a\tb\n5" pipe\tTRUE\n"so\tfalse\n' '{"a": ["5\" pipe", "\"so"], "b": [true, false]}'
reads ',v\n0,7\n1,8\n' '{"0": [0, 1], "v": [7, 8]}'
reads '0.5,a\n1.5,b\n' '{"0": [0.5, 1.5], "1": ["a", "b"]}'
reads 'text\none; two\nthree\nfour\n' '{"text": ["one; two", "three", "four"]}'

begin "a fault is reported with its row"
refuses 'a,b,c\n1,2,3\n\n4,5\n' "row 4 has 2 cells, but the header has 3"
refuses 'a,b\n1,2\n3,4,5\n' "row 3 has 3 cells, but the header has 2"
refuses 'a,b\n1,"2\n3,4\n' "row 2 has a stray or unclosed quote"
refuses 'a,b\n1,x\0y\n' "line 2 is not UTF-8 text (byte 0x00)"
refuses 'a,a\n1,2\n' "two columns are named 'a'"
refuses 'a,b\n' "a header, but no rows"
refuses 'a\ncaf\xE9\n' "line 2 is not UTF-8"
refuses 'a,b\n1,2\n3,oops\n5,6\n' "row 3 has 'oops' in the column 'b'"
with 'text = ["b"]' '{"a": [1, 3, 5], "b": ["2", "oops", "6"]}'

begin "what may mean two things needs an option"
refuses 'a;b\n1,500;2\n' "row 2 has '1,500'"
with 'decimal = ","' '{"a": [1.5], "b": [2]}'
with 'decimal = "."' '{"a": [1500], "b": [2]}'
refuses 'name,n\na,1\nb,2\nTotal,3\n\n' "row 4 may be a total or data"
with 'total = true' '{"name": ["a", "b"], "n": [1, 2]}'
with 'total = false' '{"name": ["a", "b", "Total"], "n": [1, 2, 3]}'
reads 'name,n\na,1\nb,2\nTotal,4\n' '{"name": ["a", "b", "Total"], "n": [1, 2, 4]}'
refuses '0,1\n5,6\n' "row 1 may be names or data"
with 'header = true' '{"0": [5], "1": [6]}'
with 'header = false' '{"0": [0, 5], "1": [1, 6]}'
with 'header = false, skip = 1' '{"0": [5], "1": [6]}'
refuses 'x\n1,5\n2,5\n' "row 2 has 2 cells, but the header has 1"
with 'sep = ";"' '{"x": [1.5, 2.5]}'

begin "IDX is big-endian, and may be gzipped in several members"
printf '\0\0\x0B\x02\0\0\0\x02\0\0\0\x01\x01\x02\xFF\xFE' >idx
{ head -c 5 idx | gzip && tail -c +6 idx | gzip; } >idx.gz
for file in idx idx.gz; do
    succeeds nnl run show.nnl $file
    output_is '[[258], [-2]]'
    head -c -1 $file >short
    fails 1 nnl run show.nnl short
    error_has "short is cut short"
done

begin "a model file's source reads tables, images and folders only where it is allowed"
for call in 'read_table("t.csv")' 'read_image("t.csv")' 'is_folder(".")' 'list_files(".")'; do
    printf 'model = Relu()\nfn main() { print(%s) }\n' "$call" >m.nnl
    succeeds nnl init m.nnl -o m.db --force
    fails 1 nnl run m.db
    error_has "--allow"
done
