# shellcheck shell=bash
# What the blocks of the docs take for granted: files, and the lines around a fragment.

export LD_LIBRARY_PATH=$BUILD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} # for `.load libnnl_sqlite`

needs_hub() {
    [[ $1 == docs/tokenizers.md ]] ||
        grep -qE 'hf:|(whisper|smollm|resnet|embedder|small)\.db|model\.(en|de)coder\.[a-z]' "$2"
}

# The project's own targets and tools, and what needs an installed nnl or MPI, are run by .ci/run.
cannot_run() {
    local program=${1%% *}
    [[ $1 =~ ^(make|mpirun|srun|\.ci/|#|$) || $1 == *embed*' model.db'* || $1 == *pkg-config* ]] ||
        { [[ $program == ffmpeg ]] && ! command -v "$program" >/dev/null; }
}

# ---- Files

evaluate() { nnl run - <<<"$1"; }
init() { echo "$2" >setting.nnl && nnl init setting.nnl -o "$1"; }

# block_with TEXT: the first of the page's blocks of nnl that has it.
block_with() { grep -lF "$1" blocks/*.nnl | head -n 1; }

make_file() {
    case $1 in
    whisper.db) nnl import hf:openai/whisper-tiny -o "$1" ;;
    embedder.db) nnl import hf:sentence-transformers/all-MiniLM-L6-v2 -o "$1" ;;
    resnet.db) nnl import hf:timm/resnet18.a1_in1k -o "$1" ;;
    smollm.db) nnl import hf:HuggingFaceTB/SmolLM2-135M-Instruct -o "$1" ;;
    tokenizer.json)
        nnl import hf:distilbert/distilgpt2 -o gpt2.db
        evaluate $'use "gpt2.db"\nfn main() { save(model.tokenizer, "tokenizer.json") }'
        ;;
    base.db) init "$1" 'module Net() {
            encoder = {"query": Linear(4, 4), "value": Linear(4, 128)}
            head = Linear(128, 2)
            fn forward(x) { return self.head(self.encoder.value(self.encoder.query(x))) }
        }
        model = Net()' ;;
    tuned.db) provide base.db && init "$1" $'use "base.db"\nadd_lora(model, ["query"])' ;;
    model.nnl | mine.nnl) echo 'model = [Conv2d(3, 2, 1), Dropout(0.1)]' >"$1" ;;
    model.db) provide model.nnl && nnl init model.nnl -o "$1" ;;
    pinned.db) init "$1" 'model = {"dropout": Dropout(0.1)}' ;;
    model.safetensors | checkpoint.pt) # a file's kind is told by its content
        provide mine.nnl && nnl export mine.nnl -o made.safetensors && mv made.safetensors "$1"
        ;;
    m.onnx) init linear.db 'model = Linear(3, 2)' && nnl export linear.db -o "$1" ;;
    trained.db) nnl run "$ROOT/tests/docs/_trained.nnl" --db "$1" 2>/dev/null ;;
    score.nnl | train.nnl) cp "$(block_with 'fn main(')" "$1" ;;
    circle.nnl) cat blocks/*.nnl >"$1" ;;
    x.npy | a.npy | b.npy) evaluate "save(ones([1, 3]), \"$1\")" ;;
    tokens.npy) evaluate "save(tensor([[50258]]), \"$1\")" ;;
    data.npz) evaluate "save({\"x\": ones([8, 4]), \"y\": zeros([8], i64)}, \"$1\")" ;;
    shards) evaluate 'make_folder("shards"); save({"x": ones([8, 4]), "y": ones([8, 3])}, "shards/0.npz")' ;;
    flowers.csv) printf 'petal_length,species\n1.4,setosa\n' >"$1" ;;
    flowers.sqlite) sqlite3 "$1" "CREATE TABLE iris AS SELECT 'virginica' AS kind" ;;
    farm.sqlite) sqlite3 "$1" "CREATE TABLE harvest AS
        SELECT 150 AS mass, 7 AS width, 'apple' AS fruit, 2024 AS year" ;;
    notes.db) sqlite3 "$1" "CREATE TABLE notes AS SELECT 'A note' AS body, NULL AS embedding" ;;
    photos.db) provide photo.jpg &&
        sqlite3 "$1" "CREATE TABLE photos AS SELECT readfile('photo.jpg') AS jpeg, NULL AS label" ;;
    photo.jpg) evaluate 'plot(randn([8, 8]), "photo.png")' && cp photo.png "$1" ;;
    silence.wav) printf 'RIFF\x28\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80\x3e\0\0\0\x7d\0\0\2\0\x10\0data\4\0\0\0\0\0\0\0' >"$1" ;;
    talk.mp3 | interview.mp3 | speech.wav | film.mkv) espeak-ng -w "$1" "Good morning." ;;
    talks) provide speech.wav && mkdir talks && cp speech.wav talks ;;
    esac
}

# Makes each file that a text mentions, unless it is there or the text itself makes it.
provide() {
    local name
    for name in $(grep -oE '[a-z]+(\.[a-z0-9]+)?' <<<"$1" | grep -E '\.|^(shards|talks)$' |
        sort -u || true); do
        [[ -e $name || $1 == *"-o $name"* || $1 == *"--db $name"* || $1 == *", \"$name\")"* ]] ||
            make_file "$name"
    done
}

# ---- Fragments

in_main() { echo 'fn main() {' && cat "$1" && echo '}'; }

complete_nnl() {
    case $(head -n 1 "$1") in
    'fn examples('*) cat "$(block_with 'module ')" ;;
    'print(find_nan'*) echo 'x = ones([1])' ;;
    'for row in sql'*) echo 'model = Linear(2, 2)' ;;
    'files = '*) echo 'model = Linear(4, 3)' ;;
    'piece = '*) echo 'tokenizer, ids, shown = load("tokenizer.json"), [15496, 995], 0' ;;
    'plot(losses'*) printf 'use "whisper.db"\nlosses, steps, mel = [2, 1], [1, 2], randn([80, 9])\n' ;;
    'state = resume'*) printf 'model = Linear(4, 3)\nepochs, data = 1, [ones([8, 4]), zeros([8], i64)]\n' ;;
    *'mean_loss = true)') printf 'model = Linear(4, 3)\ndata = [ones([8, 4]), zeros([8], i64)]\n' ;;
    *'shard(x)'*) printf 'model = Linear(4, 3)\noptimizer, x, y = Sgd(), ones([8, 4]), zeros([8], i64)\n' ;;
    'module Layer()'*) printf 'module %s {}\n' 'Attention()' 'Intermediate()' 'Output(n)' ;;
    esac
    case $(head -n 1 "$1") in
    'state = resume'* | 'files = '* | 'for row in sql'* | 'plot('* | *'shard(x)'*) in_main "$1" ;;
    *) cat "$1" ;;
    esac
}

arguments_of() {
    case $(<"$1") in
    *'main(files: '*) echo a.npy ;;
    *'main(out: path)'*) echo merged.db ;;
    *'main(data: path)'*) echo data.npz ;;
    *models.resnet*) echo --help ;;
    *open_audio*) echo silence.wav ;;
    *'main(file: path)'*classify*) echo photo.jpg ;;
    *'main(file: path)'*) echo speech.wav ;;
    esac
}

database_of() {
    case $(<"$1") in
    *hyperparams*) echo pinned.db ;;
    *photos*) echo photos.db ;;
    *) echo notes.db ;;
    esac
}

# A row of a table goes into the table that it is for.
complete_c() {
    echo '#include "interp/ops/args.h"'
    case $(<"$1") in
    *ON_TENSOR*) cat "$(grep -l 'static Node' blocks/*.c)" && echo "Builtin rows[] = {$(<"$1")};" ;;
    '    {"'*) grep -rqF "$(<"$1")" "$ROOT/interp" || echo '#error this row is in no table' ;;
    *) cat "$1" ;;
    esac
}

complete_python() {
    printf 'import pathlib, sqlite3, torch\nfrom harness import Nnl, assert_close\n'
    cat "$1"
    sed -n 's/^def \(test_.*\)(nnl):/\1(Nnl(pathlib.Path.cwd()))/p' "$1"
}
