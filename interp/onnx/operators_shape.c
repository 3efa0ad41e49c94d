// operators_shape.c: making tensors, and rearranging them.
#include "interp/onnx/operators.h"
#include "interp/onnx/spelling.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" // a row ends where it likes

#define PAD_MODE " mode:constant|reflect|edge|wrap=\"constant\""

// Whether a list of sizes may have a 0 that stands for "as it was". One that is measured from a
// tensor cannot: there a 0 is meant as it is.
static bool may_copy_size(const OnnxValue *sizes, int depth) {
    OnnxInts known = onnx_ints(sizes);
    for (size_t i = 0; i < known.count; i++)
        if (known.items[i] == 0) return true;
    if (known.items || !sizes || sizes->form == FORM_NUMBER) return false;
    const OnnxNode *node = sizes->producer;
    if (!onnx_is(node, "Concat") || depth == 0) return sizes->form != FORM_LIST;
    for (size_t i = 0; i < node->inputs.count; i++)
        if (may_copy_size(node->inputs.items[i], depth - 1)) return true;
    return false;
}

static bool has_literal_sizes(const OnnxNode *node) {
    enum { JOINS_SEARCHED = 2 };
    return onnx_int(node, "allowzero", 0) || !may_copy_size(onnx_input(node, 1), JOINS_SEARCHED);
}

static bool keeps_first_axis(const OnnxNode *node) {
    return onnx_int(node, "axis", 1) == 1 && onnx_rank(onnx_input(node, 0)) > 1;
}

static bool has_one_axis(const OnnxNode *node) { return onnx_setting(node, "axes", 1).count == 1; }

static void write_one_axis(const OnnxNode *node, Text *source) {
    text_add(source, onnx_is(node, "Squeeze") ? "$0.squeeze(" : "$0.unsqueeze(");
    spell_integer(source, onnx_setting(node, "axes", 1).items[0]);
    text_add(source, ")");
}

static void write_transpose(const OnnxNode *node, Text *source) {
    const OnnxAttribute *order = onnx_attribute(node, "perm");
    size_t moved = 0, last = 0;
    for (size_t axis = 0; axis < order->ints.count; axis++) {
        if (order->ints.items[axis] == (int64_t)axis) continue;
        moved++;
        last = axis;
    }
    size_t other = moved == 2 ? (size_t)order->ints.items[last] : last;
    if (other < last && order->ints.items[other] == (int64_t)last)
        text_format(source, "$0.transpose(%zu, %zu)", other, last);
    else
        text_add(source, "$0.permute($perm)");
}

static bool has_one_value(const OnnxNode *node) {
    const OnnxTensor *value = onnx_attribute(node, "value")->tensor;
    return value->reals && shape_elements(&value->shape) == 1;
}

static void write_full(const OnnxNode *node, Text *source) {
    const OnnxTensor *value = onnx_attribute(node, "value")->tensor;
    text_add(source, "full($0:list, ");
    spell_element(source, value, 0);
    text_format(source, ", %s)", dtype_name(value->origin->dtype));
}

static bool has_known_pads(const OnnxNode *node) {
    size_t count = onnx_setting(node, "pads", 1).count;
    return count > 0 && count % 2 == 0;
}

// `pad` starts from the last axis, and needs no word of the first ones if they get nothing.
static void write_pad(const OnnxNode *node, Text *source) {
    OnnxInts pads = onnx_setting(node, "pads", 1);
    size_t rank = pads.count / 2, first = 0;
    while (first + 1 < rank && !pads.items[first] && !pads.items[rank + first]) first++;
    text_add(source, "$0.pad([");
    for (size_t axis = rank; axis-- > first;) {
        spell_integer(source, pads.items[axis]);
        text_add(source, ", ");
        spell_integer(source, pads.items[rank + axis]);
        text_add(source, axis > first ? ", " : "]");
    }
    double value = 1;
    if (onnx_input(node, 2) && !(onnx_number(node->inputs.items[2], &value) && value == 0))
        text_add(source, ", value = $2:number");
    text_add(source, onnx_float(node, "value", 0) != 0 ? ", value = $value)" : ")");
}

// `expand` broadcasts one way only, which is the same unless the shape is too short or has a 1.
static bool only_widens(const OnnxNode *node) {
    OnnxInts shape = onnx_ints(onnx_input(node, 1));
    int rank = onnx_rank(onnx_input(node, 0));
    for (size_t i = 0; i < shape.count; i++)
        if (shape.items[i] <= 1) return false;
    return rank == 0 || (rank > 0 && (size_t)rank <= shape.count);
}

static bool counts_in_i64(const OnnxNode *node) {
    return onnx_input(node, 0) && node->inputs.items[0]->type.element == ONNX_I64;
}

const OnnxOperator onnx_shape_operators[] = {
    {"Shape", 1, 0, "1 start:int=0 end:int", "tensor($0.shape, i64)", "start=0 !has:end"},
    {"Shape", 1, 0, NULL, "tensor($0.shape[$start:], i64)", "!has:end"},
    {"Shape", 1, 0, NULL, "tensor($0.shape[$start:$end], i64)"},
    {"Size", 1, 0, "1", "tensor($0.numel())"},
    {"ConstantOfShape", 9, 0, "1 value:tensor", "zeros($0:list)", "!has:value"},
    {"ConstantOfShape", 9, 0, NULL, .applies = has_one_value, .write = write_full},
    {"Range", 11, 0, "3 stash_type:int~", "arange($0:number, $1:number, $2:number)",
     .applies = counts_in_i64},
    {"Range", 11, 0, NULL, ONNX_CALL("range"), NULL, "shape"},
    {"EyeLike", 9, 0, "1 k:int=0 dtype:dtype", ONNX_CALL("eye_like"), NULL, "shape"},

    {"Reshape", 5, 0, "2 allowzero:bool", "$0.reshape($1:list)", .applies = has_literal_sizes},
    {"Reshape", 5, 0, NULL, "onnx_reshape($0, $1:list)", NULL, "shape"},
    {"Flatten", 1, 0, "1 axis:int=1", "$0.flatten(1)", .applies = keeps_first_axis},
    {"Flatten", 1, 0, NULL, ONNX_CALL("flatten"), NULL, "shape"},
    {"Squeeze", 1, 12, "1 axes:ints", .applies = has_one_axis, .write = write_one_axis},
    {"Squeeze", 1, 12, NULL, "$0.squeeze($axes)"},
    {"Squeeze", 13, 0, "1..2", .applies = has_one_axis, .write = write_one_axis},
    {"Squeeze", 13, 0, NULL, "squeeze($0, $1:list)"},
    {"Unsqueeze", 1, 12, "1 axes:ints!", .applies = has_one_axis, .write = write_one_axis},
    {"Unsqueeze", 1, 12, NULL, "onnx_unsqueeze($0, $axes)", NULL, "shape"},
    {"Unsqueeze", 13, 0, "2", .applies = has_one_axis, .write = write_one_axis},
    {"Unsqueeze", 13, 0, NULL, "onnx_unsqueeze($0, $1:list)", NULL, "shape"},
    {"Transpose", 1, 0, "1 perm:ints", "$0.T", "!has:perm"},
    {"Transpose", 1, 0, NULL, .write = write_transpose},
    {"Expand", 8, 0, "2", "$0.expand($1:list)", .applies = only_widens},
    {"Expand", 8, 0, NULL, "onnx_expand($0, $1:list)", NULL, "shape"},
    {"Tile", 6, 0, "2", "$0.repeat($1:list)"},
    {"DepthToSpace", 1, 0, "1 blocksize:int! mode:DCR|CRD", "pixel_shuffle($0, $blocksize)",
     "mode=\"CRD\""},
    {"DepthToSpace", 1, 0, NULL, "onnx_depth_to_space($0, $blocksize)", NULL, "shape"},
    {"SpaceToDepth", 1, 0, "1 blocksize:int!", "onnx_space_to_depth($0, $blocksize)", NULL,
     "shape"},

    {"Concat", 4, 0, "1.. axis:int!", "concat([$inputs], axis = $axis)"},
    {"Split", 2, 12, "1 axis:int=0 split:ints", "$0.split($split, axis = $axis)", "has:split", NULL,
     EACH_OUTPUT},
    {"Split", 2, 12, NULL, "onnx_split($0, $outputs, axis = $axis)", NULL, "shape", EACH_OUTPUT},
    {"Split", 13, 0, "1..2 axis:int=0 num_outputs:int", "$0.split($1:list, axis = $axis)", "has:1",
     NULL, EACH_OUTPUT},
    {"Split", 13, 0, NULL, "onnx_split($0, $outputs, axis = $axis)", NULL, "shape", EACH_OUTPUT},
    {"Pad", 2, 10, "1 pads:ints! value:float=0.0" PAD_MODE, NULL, "mode=\"constant\"",
     .applies = has_known_pads, .write = write_pad},
    {"Pad", 2, 10, NULL, ONNX_CALL("pad"), NULL, "shape"},
    {"Pad", 11, 0, "2..4" PAD_MODE, NULL, "mode=\"constant\" !has:3", .applies = has_known_pads,
     .write = write_pad},
    {"Pad", 11, 0, NULL, "onnx_pad($0, $1:list, $2:number, $3:list$attributes)", NULL, "shape"},
    {"CenterCropPad", 18, 0, "2 axes:ints", "onnx_center_crop_pad($0, $1:list$attributes)", NULL,
     "shape"},
    {"Trilu", 14, 0, "1..2 upper:bool=true", "triu($0, $1:number)", "upper=true"},
    {"Trilu", 14, 0, NULL, "tril($0, $1:number)"},
    {0},
};
