# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

# weights FILE MAP: saves a map of tensors.
weights() {
    echo "save($2, \"$1\")" >make.nnl
    nnl run make.nnl
}

# values FILE: prints the tensors of a model file as JSON.
values() {
    printf 'use "%s"\nprint(to_json(tensors(model)))\n' "$1" >values.nnl
    nnl run values.nnl
}

echo 'model = [Linear(2, 1)]' >line.nnl
line='{"0.weight": [[1.0, 2.0]], "0.bias": [3.0]}'

begin "fills a script's tensors by path, in the dtype that the script declares"
weights line.safetensors '{"0.bias": tensor([3], f64), "0.weight": tensor([[1, 2]], bf16)}'
succeeds nnl import line.safetensors --model line.nnl -o line.db
error_is ""
succeeds values line.db
output_is "$line"

begin "keeps a file that is there, unless forced"
cp line.db before.db
fails 1 nnl import line.safetensors --model line.nnl -o line.db
error_has "--force"
cmp line.db before.db
succeeds nnl import line.safetensors --model line.nnl -o line.db --force

begin "lists all that does not fit at once, with suggestions"
weights odd.npz '{"0.weight": ones([2, 1]), "0.bais": ones([1]), "extra": ones([5])}'
fails 1 nnl import odd.npz --model line.nnl -o bad.db
error_has "1 missing, 2 unused and 1 wrong" "missing: 0.bias [1]; did you mean '0.bais'?" \
    "unused: extra [5]" "0.weight is [2, 1] in the checkpoint, but [1, 2] in the model; transpose"

begin "--partial allows missing and unused tensors, but no wrong shape"
fails 1 nnl import odd.npz --model line.nnl --partial -o bad.db
weights part.npz '{"0.weight": tensor([[1.0, 2.0]]), "extra": ones([5])}'
succeeds nnl import part.npz --model line.nnl --partial -o part.db
error_has "missing: 0.bias [1]" "unused: extra [5]"
succeeds values part.db
output_has '"0.weight": [[1.0, 2.0]]' '"0.bias"'

begin "applies the renames in order, and then convert"
weights other.npz '{"net.fc0.kernel": tensor([[1.0], [2.0]]), "net.fc0.bias": tensor([3.0])}'
cat line.nnl - >convert.nnl <<'END'
fn convert(given: map) -> map {
  return {"0.weight": given["0.kernel"].T, "0.bias": given["0.bias"]}
}
END
succeeds nnl import other.npz --model convert.nnl --rename '^net\.=' --rename '^fc(\d)=\1' -o c.db
succeeds values c.db
output_is "$line"

begin "refuses a bad rename or a bad convert"
fails 2 nnl import other.npz --rename 'net' -o bad.db
error_has "REGEX=TO"
fails 2 nnl import other.npz --rename '(=x' -o bad.db
error_has "--rename '(=x'"
fails 1 nnl import other.npz --rename 'kernel=bias' -o bad.db
error_has "two tensors the name 'net.fc0.bias'"
echo 'fn convert(given) { return {"0.bias": 1} }' | cat line.nnl - >wrong.nnl
fails 1 nnl import other.npz --model wrong.nnl -o bad.db
error_has "convert must give a tensor for '0.bias', got an int"

begin "any one path satisfies a tie, and two must agree"
cat >tied.nnl <<'END'
model = [Linear(1, 1, bias = false), Linear(1, 1, bias = false)]
model.1.weight = model.0.weight
END
weights second.npz '{"1.weight": tensor([[5.0]])}'
succeeds nnl import second.npz --model tied.nnl -o tied.db
succeeds sqlite3 tied.db 'SELECT path, tied_to, max FROM tensors ORDER BY path'
output_is '0.weight||5.0' '1.weight|0.weight|5.0'
weights both.npz '{"0.weight": tensor([[4.0]]), "1.weight": tensor([[5.0]])}'
fails 1 nnl import both.npz --model tied.nnl -o bad.db
error_has "wrong tie: 0.weight and 1.weight"

begin "drops a wrapper's prefix, unless the model has a member of that name"
weights wrapped.npz '{"module.0.weight": tensor([[1.0, 2.0]]), "module.0.bias": tensor([3.0])}'
succeeds nnl import wrapped.npz --model line.nnl -o unwrapped.db
error_is "nnl: note: dropped 'module.' from the tensors' names"
echo 'model = {"module": [Linear(2, 1)]}' >own.nnl
succeeds nnl import wrapped.npz --model own.nnl -o own.db
error_is ""

begin "renews a model file, or moves its tensors to another script"
succeeds nnl import line.db -o renewed.db
succeeds values renewed.db
output_is "$line"
succeeds nnl import line.db --model own.nnl --rename '^=module.' -o moved.db
succeeds values moved.db
output_is "${line//\"0./\"module.0.}"
fails 2 nnl import line.db --rename 'a=b' -o bad.db
error_has "--model"

begin "without a script, makes a tree of the names"
weights bare.safetensors '{name: ones([2]) for name in sorted(
  [f"h.{i}.fc.weight" for i in 0..11] + [f"h.{i}.norm.running_var" for i in 0..11])}'
succeeds nnl import bare.safetensors -o bare.db
error_has "note: made a tree from the tensors' names"
succeeds sqlite3 bare.db "SELECT kind, n_params FROM modules WHERE path = 'h';
    SELECT count(DISTINCT kind) FROM modules WHERE parent = 'h';
    SELECT path FROM modules WHERE parent = 'h' ORDER BY position DESC LIMIT 1;
    SELECT DISTINCT name, role FROM tensors ORDER BY name"
output_is "List|22" 1 h.10 "running_var|buffer" "weight|param"

begin "tree and diff take such a file as it is"
succeeds nnl tree bare.safetensors
output_has "×11" "running_var"
succeeds nnl diff bare.safetensors bare.db

begin "any name stays text"
cat >names.nnl <<'END'
names = ["if.self", "a b.\"]; print(1) #", "new\nline.{x}", "0.1", "0.7.f32", "zeros.forward",
         "Layer1.é", "model.param.show", "back\\slash", "i64.w"]
fn main() { save({name: tensor([i]) for i, name in enumerate(names)}, "names.npz") }
END
succeeds nnl run names.nnl
succeeds nnl import names.npz -o names.db
output_is ""
succeeds values names.db
echo 'print(to_json(load("names.npz")))' >expected.nnl
nnl run expected.nnl | output_is

begin "refuses names that make no tree"
weights clash.npz '{"a": ones([1]), "a.b": ones([1])}'
fails 1 nnl import clash.npz -o bad.db
error_has "'a.b'" "both a tensor and a module" "--rename"
succeeds nnl import clash.npz --rename '^a$=c' -o clash.db
weights gap.npz '{"a..b": ones([1])}'
fails 1 nnl import gap.npz -o bad.db
error_has "a part of its name is empty"

begin "refuses a folder of an unknown architecture, but takes its file with a warning"
mkdir folder
fails 1 nnl import folder -o bad.db
error_has "neither model.safetensors nor pytorch_model.bin"
cp line.safetensors folder/model.safetensors
echo '{"model_type": "abacus"}' >folder/config.json
fails 1 nnl import folder -o bad.db
error_has "'abacus'" "--model" "ONNX" "models.resnet" "models.whisper"
error_lacks "models.hub" "models.images" "models.whisper."
succeeds nnl import folder/model.safetensors -o file.db
error_has "warning" "'abacus'"
succeeds nnl import folder --model line.nnl -o folder.db

begin "names the cause when the source is cut, foreign or absent"
head -c -1 line.safetensors >cut.safetensors
head -c -9 part.npz >cut.npz
echo 'version https://git-lfs.github.com/spec/v1' >pointer.bin
echo '<!DOCTYPE html>' >page.pt
: >empty.pt
for pair in "cut.safetensors:cut short" "cut.npz:cut short" "pointer.bin:git lfs pull" \
    "page.pt:an HTML page" "empty.pt:is empty" "absent.pt:No such file" "line.nnl:a text file"; do
    fails 1 nnl import "${pair%%:*}" -o bad.db
    error_has "${pair%%:*}" "${pair#*:}"
done
HF_HUB_OFFLINE=1 fails 1 nnl import hf:some/model -o bad.db
error_has "some/model" "HF_HUB_OFFLINE"

begin "names the cause when the script or the output is at fault"
echo 'model = Linear(2,' >broken.nnl
fails 1 nnl import line.safetensors --model broken.nnl -o bad.db
error_has "broken.nnl:1:"
fails 2 nnl import line.safetensors
fails 1 nnl import line.safetensors -o absent/bad.db
error_has "absent/bad.db"
weights large.npz '{"w": randn([500, 500])}'
fails 1 bash -c 'trap "" XFSZ; ulimit -f 200; nnl import large.npz -o bad.db'
error_has "bad.db"

begin "no failure has left a file"
test -z "$(find . -name 'bad.db*' -o -name '*.tmp*')"
