# shellcheck shell=bash
# Text as editors and other systems save it, and files under the names that people give them.
. "$ROOT/tests/cli/lib.sh"

# Each of these turns clean text on standard input into another form of it.
crlf() { sed 's/$/\r/'; }
cr() { tr '\n' '\r'; }
bom() { printf '\xEF\xBB\xBF' && cat; }
utf16() { printf '\xFF\xFE' && crlf | iconv -f UTF-8 -t UTF-16LE; }
utf16be() { printf '\xFE\xFF' && iconv -f UTF-8 -t UTF-16BE; }
unended() { printf %s "$(cat)"; }
tabs() { sed 's/^  /\t/'; }

mkdir clean
cat >clean/part.nnl <<'END'
# Déjà vu.
greeting = """héllo
Ċ world"""
END
cat >clean/m.nnl <<'END'
use "part.nnl"
model = Linear(1, 1)
fn main() {
  print(greeting.split("\n"), load("a.json"), load("a.txt").split("\n")[:2], load("a.csv"))
  print(load("tokenizer.json").encode("é b"), read_tokenizer("wordpiece").encode("é b"),
        read_tokenizer("bpe").encode("ab"))
}
END
printf '{\n  "é": [1.5,\n  null]\n}\n' >clean/a.json
printf 'één\ntwee\n' >clean/a.txt
printf 'name,x\né,1.5\nb,2\n' >clean/a.csv
cat >clean/tokenizer.json <<'END'
{"model": {"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0, "b": 1, "é": 2}},
  "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}}
END
mkdir clean/{wordpiece,bpe,shards}
printf '%s\n' '[UNK]' '[CLS]' '[SEP]' '[PAD]' '[MASK]' é b >clean/wordpiece/vocab.txt
echo '{"do_lower_case": false}' >clean/wordpiece/tokenizer_config.json
echo '{"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3}' >clean/bpe/vocab.json
printf '#version: 0.2\na b\n' >clean/bpe/merges.txt
echo '{"weight_map": {"weight": "1.safetensors", "bias": "1.safetensors"}}' \
    >clean/shards/model.safetensors.index.json
echo '{"model_type": "héllo"}' >clean/shards/config.json
printf "SELECT 'é', -- a remark\n  count(*) FROM tensors;\n" >clean/query.sql
printf 'x = [1,\n  2]\n"éĊ" * len(x)\n:ls\n' >clean/typed
echo 'print([read_line(), read_line(), read_line()])' >lines.nnl

for form in cat crlf cr bom utf16 utf16be unended tabs; do
    begin "every reader takes text through $form"
    cp -r clean "$form"
    cd "$form" || exit
    while read -r file; do "$form" <"../clean/$file" >"$file"; done < <(find . -type f)
    succeeds nnl run m.nnl --db m.db
    output_is '["héllo", "Ċ world"] {"é": [1.5, none]} ["één", "twee"] {"name": ["é", "b"], "x": [1.5, 2.0]}' \
        '[2, 1] [1, 5, 6, 2] [2]'
    succeeds nnl sql m.db <query.sql
    output_is $'é\t2'
    succeeds nnl repl m.db <typed
    output_has '"éĊéĊ"' weight
    error_is ""
    succeeds nnl run ../lines.nnl <a.txt
    output_is '["één", "twee", none]'
    nnl export m.db -o shards/1.safetensors
    succeeds nnl import shards --model m.nnl -o imported.db
    fails 1 nnl import shards -o unknown.db
    error_has "the architecture 'héllo'"
    succeeds nnl fmt m.nnl part.nnl
    cmp m.nnl ../cat/m.nnl
    cd ..
done

begin "merges may have blanks at the ends of their lines, but their file may not be empty"
cp -r clean/bpe padded
echo 'print(read_tokenizer("padded").encode("ab"))' >padded.nnl
printf '#version: 0.2 \na b \n  \n' >padded/merges.txt
succeeds nnl run padded.nnl
output_is "[2]"
: >padded/merges.txt
fails 1 nnl run padded.nnl
error_has "merges.txt is empty"

begin "text in another encoding is refused, with its line"
printf 'x = 1\ny = "caf\xE9"\n' >latin.nnl
cp latin.nnl latin.txt
for command in "run latin.nnl" "fmt latin.nnl"; do
    # shellcheck disable=SC2086
    fails 1 nnl $command
    error_has "line 2 is not UTF-8"
done
fails 1 nnl sql cat/m.db <latin.txt
error_has "line 2 is not UTF-8"
succeeds nnl repl <latin.txt
error_has "UTF-8"

for name in 'my model' 'modèle 模型' 'a@2' 'x=y' 'what?mode=ro' '100%25 #1' "it's \"so\"" 'file:a'; do
    begin "every command takes a file and a folder named $name"
    mkdir "$name"
    cd "$name" || exit
    cat >"$name.nnl" <<'END'
model = Linear(32, 32)
fn main(out: path) {
  save(ones([32]), out)
  checkpoint("run")
}
END
    cp "$name.nnl" "$name"
    db=$name.db x=$name.npy
    succeeds nnl init "$name.nnl" -o "$db"
    succeeds nnl run "$db" "$x"
    succeeds nnl run "$name" "$x" --db "$db"
    succeeds nnl fmt --check "$name.nnl"
    for command in check tree history verify repl; do succeeds nnl "$command" "$db"; done
    succeeds nnl call "$db@2" . "$x" -o "out $x"
    succeeds nnl call "$PWD/$db" . "x=$x"
    succeeds nnl bench "$db" . "$x" --runs 1
    succeeds nnl trace "$db" . "$x" -o "$name.npz"
    succeeds nnl trace "$db" . "$x" --against "$name.npz"
    succeeds nnl view "$db" --output="$name.html"
    for kind in safetensors onnx; do
        succeeds nnl export "$db" -o "$name.$kind"
        succeeds nnl import "$name.$kind" -o "$kind $db"
    done
    succeeds nnl quantize "$db" -o "small $db" --to q8
    succeeds nnl sql "$db" "UPDATE weights SET value = 0 WHERE i = 0"
    fails 1 nnl diff "$db@1" "$db"
    output_has weight
    succeeds nnl restore "$db" 1
    succeeds nnl diff "$db@1" "$db"
    succeeds nnl gc "$db"
    succeeds nnl repl "$db" <<<":save copy $db"
    succeeds nnl sql "copy $db" "SELECT count(*) FROM tensors"
    output_is 2
    test "$(find . -type f | wc -l)" = 13
    cd ..
done
