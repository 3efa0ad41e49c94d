// operators_index.c: picking and placing elements. Slice and Gather become subscripts.
#include "interp/onnx/operators.h"
#include "interp/onnx/spelling.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" // a row ends where it likes

#define REDUCTION " reduction:none|add|mul|max|min=\"none\""

// ---- Gather

static bool has_subscript_axis(const OnnxNode *node) {
    int64_t axis = onnx_int(node, "axis", 0);
    return axis >= -MAX_RANK && axis < MAX_RANK;
}

static void write_gather(const OnnxNode *node, Text *source) {
    int64_t axis = onnx_int(node, "axis", 0);
    const OnnxValue *index = onnx_input(node, 1);
    bool is_number = onnx_rank(index) == 0 && (index->constant || index->form == FORM_NUMBER);
    text_add(source, axis < 0 ? "$0[..., " : "$0[");
    text_repeat(source, ":, ", axis < 0 ? 0 : (size_t)axis);
    text_add(source, is_number ? "$1:number" : "$1");
    text_repeat(source, ", :", axis < 0 ? (size_t)(-1 - axis) : 0);
    text_add(source, "]");
}

// ---- Slice

typedef struct {
    OnnxInts starts, ends, steps;
    bool is_from_end;    // the axes are negative
    int places;          // of the subscript, besides any "..."
    int entry[MAX_RANK]; // for each place from that side, its index in the lists plus 1; or 0
} Slices;

static int64_t step_at(const Slices *slices, size_t i) {
    return slices->steps.items ? slices->steps.items[i] : 1;
}

// Going backwards from before the first element, ONNX takes that element and a subscript does not.
static bool has_same_start(const Slices *slices, size_t i) {
    return step_at(slices, i) > 0 || (slices->starts.items && slices->starts.items[i] >= -1);
}

// Succeeds if the axes and steps are known, and so are the bounds unless there is just one axis.
static bool read_slices(const OnnxNode *node, Slices *slices) {
    *slices = (Slices){onnx_setting(node, "starts", 1), onnx_setting(node, "ends", 2),
                       onnx_setting(node, "steps", 4)};
    OnnxInts axes = onnx_setting(node, "axes", 3);
    size_t count = axes.items ? axes.count : slices->starts.count;
    if (count == 0 || (onnx_input(node, 3) && !axes.items)) return false;
    if (onnx_input(node, 4) && slices->steps.count != count) return false;
    if ((slices->starts.items ? slices->starts.count : 1) != count) return false;
    if ((slices->ends.items ? slices->ends.count : 1) != count) return false;
    slices->is_from_end = axes.items && axes.items[0] < 0;
    for (size_t i = 0; i < count; i++) {
        int64_t axis = axes.items ? axes.items[i] : (int64_t)i;
        int64_t place = slices->is_from_end ? -1 - axis : axis;
        if (place < 0 || place >= MAX_RANK || slices->entry[place] || !has_same_start(slices, i))
            return false;
        slices->entry[place] = (int)i + 1;
        if (place >= slices->places) slices->places = (int)place + 1;
    }
    return true;
}

static bool is_subscript(const OnnxNode *node) { return read_slices(node, &(Slices){0}); }

static void write_bounds(const Slices *slices, size_t i, Text *source) {
    const int64_t *starts = slices->starts.items, *ends = slices->ends.items;
    const int64_t endless = INT64_MAX / 2, step = step_at(slices, i);
    if (!starts)
        text_add(source, "$1:number");
    else if (starts[i] != (step > 0 ? 0 : -1))
        spell_integer(source, starts[i]);
    text_add(source, ":");
    if (!ends)
        text_add(source, "$2:number");
    else if (step > 0 ? ends[i] < endless : ends[i] > -endless)
        spell_integer(source, ends[i]);
    if (step == 1) return;
    text_add(source, ":");
    spell_integer(source, step);
}

static void write_slice(const OnnxNode *node, Text *source) {
    Slices slices;
    read_slices(node, &slices);
    text_add(source, slices.is_from_end ? "$0[..., " : "$0[");
    for (int i = 0; i < slices.places; i++) {
        int entry = slices.entry[slices.is_from_end ? slices.places - 1 - i : i];
        if (i) text_add(source, ", ");
        if (entry)
            write_bounds(&slices, (size_t)entry - 1, source);
        else
            text_add(source, ":");
    }
    text_add(source, "]");
}

const OnnxOperator onnx_index_operators[] = {
    {"Slice", 1, 9, "1 starts:ints! ends:ints! axes:ints", .applies = is_subscript,
     .write = write_slice},
    {"Slice", 1, 9, NULL, ONNX_CALL("slice"), NULL, "shape"},
    {"Slice", 10, 0, "3..5", .applies = is_subscript, .write = write_slice},
    {"Slice", 10, 0, NULL, "onnx_slice($0, $1:list, $2:list, $3:list, $4:list)", NULL, "shape"},
    {"Gather", 1, 0, "2 axis:int=0", .applies = has_subscript_axis, .write = write_gather},
    {"GatherElements", 11, 0, "2 axis:int=0", ONNX_CALL("gather_elements"), NULL, "index"},
    {"GatherND", 11, 0, "2 batch_dims:int=0", ONNX_CALL("gather_nd"), NULL, "index"},
    {"Scatter", 9, 0, "3 axis:int=0", ONNX_CALL("scatter_elements"), NULL, "index"},
    {"ScatterElements", 11, 0, "3 axis:int=0" REDUCTION, ONNX_CALL("scatter_elements"), NULL,
     "index"},
    {"ScatterND", 11, 0, "3" REDUCTION, ONNX_CALL("scatter_nd"), NULL, "index"},
    {"TensorScatter", 24, 0, "2..3 axis:int=-2 mode:linear|circular", ONNX_CALL("tensor_scatter"),
     NULL, "index"},
    {"NonZero", 9, 0, "1", "nonzero($0).T"},
    {"Compress", 9, 0, "2 axis:int", ONNX_CALL("compress"), NULL, "index"},
    {"OneHot", 9, 0, "3 axis:int=-1", "onnx_one_hot($0, $1:number, $2$attributes)", NULL, "index"},
    {"ReverseSequence", 10, 0, "2 batch_axis:int=1 time_axis:int=0", ONNX_CALL("reverse_sequence"),
     NULL, "index"},
    {"Unique", 11, 0, "1 axis:int sorted:bool=true", ONNX_CALL("unique"), NULL, "index", 4},
    {0},
};
