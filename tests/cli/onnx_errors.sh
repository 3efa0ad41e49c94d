# shellcheck shell=bash
# ONNX files that are refused, and external data. See tests/cli/make_onnx.c.
. "$ROOT/tests/cli/lib.sh"

# Makes a model with the input x and the output y, from the lines given.
make_model() {
    printf '%s\n' "opset 17" "opset 1 local" "input x f32 2" "output y" "$@" |
        "$BUILD/tests/cli/make_onnx" >model/m.onnx
}

# refused MESSAGE LINE...
refused() {
    make_model "${@:2}"
    fails 1 nnl import model/m.onnx -o m.db
    error_has "model/m.onnx" "$1"
    test ! -e m.db
}

mkdir model

begin "all unsupported operators are listed at once"
refused "2 of its operators are not supported" "a = Frob x @first" "b = Frob a @second" \
    "y = local.Twist b @third"
error_has "Frob (opset 17) at 'first', 'second'" "local.Twist (opset 1) at 'third'"

begin "a graph that makes no sense is refused with its cause"
refused "the graph has a cycle" "a = Add x y" "y = Relu a"
refused "reads 'ghost', which nothing gives" "y = Add x ghost"
refused "nothing gives the output 'y'" "z = Relu x"
refused "two values have the name 'y'" "y = Relu x" "y = Tanh x"
refused "the function F calls itself" "y = local.F x" "function local.F a r {" "r = local.F a" "}"
refused "needs a graph as its 'then_branch'" "y = If x"
refused "has 2 inputs" "y = Relu x x"

begin "a wrong attribute is refused"
refused "has an attribute 'axes'" "y = Softmax x axes=1 @s"
refused "the attribute 'axis' of the Softmax node 's'" "y = Softmax x axis=0.5 @s"
refused "needs the attribute 'axis'" "y = Concat x x"

begin "a wrong tensor is refused"
refused "the tensor 'w': it has 0 bytes, but f32[2] takes 8" "tensor w f32 2" "y = Add x w"
refused "the tensor 'w': it has 0 elements" "tensor w i64 1000000000000" "y = Add x w"
refused "the tensor 'w'" "tensor w f32 -2 1" "y = Add x w"
refused "the type string is not supported" "tensor w 8 2" "y = Add x w"

begin "a file that is cut anywhere is refused"
printf '%s\n' "input x f32 2" "tensor w f32 2 1 2" "y = Add x w" "output y" "opset 17" |
    "$BUILD/tests/cli/make_onnx" >whole.onnx
for ((size = 3; size < $(wc -c <whole.onnx); size += 4)); do
    head -c $size whole.onnx >cut.onnx
    fails 1 nnl import cut.onnx -o m.db
    error_has "cut short"
    test ! -e m.db
done

begin "external data is read from the model's folder"
printf '....\x00\x00\x80\x3f\x00\x00\x00\x40' | tee outside.bin >model/data.bin
make_model "external w f32 2 data.bin 4" "y = Add x w"
echo 'save(ones([2]), "x.npy")' >x.nnl
nnl run x.nnl
succeeds nnl call model/m.onnx . x.npy
output_is "[2.0, 3.0]"

begin "and from nowhere else"
ln -s ../outside.bin model/link.bin
mkfifo model/pipe
for place in ../outside.bin "$PWD/outside.bin" link.bin; do
    refused "outside the model's folder" "external w f32 2 $place 4" "y = Add x w"
done
refused "is not a plain file" "external w f32 2 pipe 0" "y = Add x w"
refused "cannot open its external data" "external w f32 2 missing.bin 0" "y = Add x w"
refused "is cut short" "external w f32 2 data.bin 8" "y = Add x w"
refused "the offset of its external data is '-4'" "external w f32 2 data.bin -4" "y = Add x w"

begin "but the hub's cache may link both files to its blobs"
mkdir blobs snapshot
make_model "external w f32 2 data.bin 4" "y = Add x w"
cp model/m.onnx blobs/1
cp model/data.bin blobs/2
ln -s ../blobs/1 snapshot/m.onnx
ln -s ../blobs/2 snapshot/data.bin
succeeds nnl call snapshot/m.onnx . x.npy
output_is "[2.0, 3.0]"
