# shellcheck shell=bash
# The image models on tiny weights, and folders of images. tests/reference has the real ones.
. "$ROOT/tests/cli/lib.sh"

# Whatever the image, its scores are the logarithms of 1, 6 and 3.
cat >tiny.nnl <<'END'
use models.resnet
model = ResNet(3, depths = [1], widths = [4], stem_width = 4)
model.fc.weight = 0
model.fc.bias = log(tensor([1, 6, 3]))
END
mkdir checkpoint
nnl export tiny.nnl -o checkpoint/model.safetensors
echo 'plot(eye(3), "a.png")' >draw.nnl
nnl run draw.nnl
cp a.png b.png

# configure SETTINGS PREPROCESSING: more JSON for the checkpoint's two files.
configure() {
    echo '{"model_type": "resnet", "depths": [1], "hidden_sizes": [4], "embedding_size": 4,' \
        "\"num_labels\": 3${1:+, $1}}" >checkpoint/config.json
    echo "{\"size\": 16${2:+, $2}}" >checkpoint/preprocessor_config.json
}

begin "prints the likeliest classes, by number if they have no labels"
configure "" ""
succeeds nnl import checkpoint -o m.db
succeeds nnl run m.db a.png
output_is " 60.0%  1" " 30.0%  2" " 10.0%  0"

begin "prints labels as text, under each file's name"
configure '"id2label": {"2": "fox", "1": "owl\u001b", "0": "elk"}' ""
succeeds nnl import checkpoint -o m.db --force
succeeds nnl run m.db a.png b.png --top 1
output_is a.png " 60.0%  owl�" "" b.png " 60.0%  owl�"
succeeds nnl run m.db a.png --json
output_has '{"file": "a.png", "classes": [{"label": "owl\u001b", "chance": 0.'

begin "SQL gives predict a file's bytes"
succeeds nnl sql m.db "SELECT nnl_run(x'$(od -An -v -tx1 a.png | tr -d ' \n')')"
output_has owl
fails 1 nnl sql m.db "SELECT nnl_run(x'')"
error_has "the data is empty"

begin "refuses what is no image"
fails 1 nnl run m.db tiny.nnl
error_has "tiny.nnl is a text file, not a PNG or JPEG image"
fails 1 nnl run m.db a.png --top 0
error_has "top must be at least 1"

begin "refuses a setting by name"
refuses() {
    configure "$1" "$2"
    fails 1 nnl import checkpoint -o bad.db
    error_has "$3" "--model"
}
refuses '"hidden_act": "silu"' "" 'hidden_act = "silu"'
refuses '"architectures": ["ResNetBackbone"]' "" ResNetBackbone
refuses "" '"resample": 0' "resample = 0"
refuses "" '"image_processor_type": "BitImageProcessor"' '"Bit"'
echo '{"architecture": "resnet50d", "pretrained_cfg": {}}' >checkpoint/config.json
fails 1 nnl import checkpoint -o bad.db
error_has "'resnet50d'" "--model"

begin "timm's wide and grouped ResNets have as many params as torchvision lists"
for pair in resnext50_32x4d:25,028,904 wide_resnet50_2:68,883,240 resnext101_32x8d:88,791,336; do
    printf 'use models.resnet\nmodel = from_config({"architecture": "%s", "pretrained_cfg": {}})' \
        "${pair%:*}" >timm.nnl
    succeeds nnl tree timm.nnl
    output_has "${pair#*:}"
done

begin "a folder gives each image once, with its class"
mkdir -p photos/{cat,dog/park}
for file in cat/1.png cat/2.PNG dog/1.png dog/park/2.png dog/park/3.jpg; do
    cp a.png photos/$file
done
cat >folder.nnl <<'END'
fn main(folder: path, classes: str = "dog,cat") {
  data = image_examples(folder, fn(x) { return x[:, :2, :4] }, 3, classes.split(","))
  print(image_classes(folder), data(0)[0].shape, data(1)[0].shape, data(2))
  print(concat([data(0)[1], data(1)[1]]).sort())
}
END
succeeds nnl run folder.nnl photos
output_is '["cat", "dog"] [3, 3, 2, 4] [2, 3, 2, 4] none' "[0, 0, 0, 1, 1]"
error_is ""

begin "a folder's faults are named"
touch photos/cat/3.webp
succeeds nnl run folder.nnl photos
error_has "leaves out 1" "photos/cat/3.webp"
fails 1 nnl run folder.nnl photos --classes cat
error_has 'the class "dog"'
fails 1 nnl run folder.nnl photos/cat
error_has "needs a subfolder"
mkdir photos/eel
fails 1 nnl run folder.nnl photos --classes cat,dog,eel
error_has "photos/eel has no PNG or JPEG files"

begin "resize_image averages as it shrinks, and checks its arguments"
echo 'fn main(height: int, mode: str = "bilinear") {
  print(resize_image(tensor([[[0, 100], [200, 100]]], u8), height, 1, mode))
}' >resize.nnl
succeeds nnl run resize.nnl 1
output_is "[[[100]]]"
fails 1 nnl run resize.nnl 0
error_has "not 0 by 1"
fails 1 nnl run resize.nnl 300000000
error_has "200000000 pixels"
fails 1 nnl run resize.nnl 1 --mode nearest
error_has '"nearest"'
