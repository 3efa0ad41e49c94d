// print_tensor.c: a tensor as nested lists.
//
// The elements to show are first turned into cells of text. They go on one line if that is short,
// and otherwise a row to a line, aligned. A large tensor shows only its corners.
#include <math.h>
#include <string.h>

#include "lang/base/utf8.h"
#include "lang/eval/format.h"

enum {
    LINE_WIDTH = 80,
    MOST_SHOWN = 1000, // elements
    EDGE = 3,          // how many of them a large tensor shows at each end of an axis
    SIGNIFICANT_DIGITS = 5,
};

typedef struct {
    const Node *node;
    const char *elements;
    const Spec *spec;
    int64_t edge;     // or 0 to show everything
    Text cells;       // each followed by a NUL
    size_t width;     // of the widest
    const char *next; // the cell to lay out next
    bool on_one_line;
} Layout;

static bool is_elided(const Layout *layout, int axis) {
    return layout->edge && layout->node->shape.size[axis] > 2 * layout->edge;
}

// The position that is shown after `i`.
static int64_t step(const Layout *layout, int axis, int64_t i) {
    bool jumps = is_elided(layout, axis) && i + 1 == layout->edge;
    return jumps ? layout->node->shape.size[axis] - layout->edge : i + 1;
}

static int64_t count_shown(const Layout *layout) {
    int64_t count = 1;
    for (int axis = 0; axis < layout->node->shape.rank; axis++)
        count *= is_elided(layout, axis) ? 2 * layout->edge : layout->node->shape.size[axis];
    return count;
}

static void add_rounded(double x, Text *out) {
    size_t start = out->length;
    if (!isfinite(x))
        print_float(x, out);
    else if (fabs(x) >= 1e4 && fabs(x) < 1e8) // no longer than with an exponent
        print_decimal(x, 'f', 1, false, out);
    else
        print_decimal(x, 'g', SIGNIFICANT_DIGITS, false, out);
    if (isfinite(x) && !out->failed && !strpbrk(out->bytes + start, ".e")) text_add(out, ".0");
}

static bool add_element(const Layout *layout, int64_t index, Text *out, Error *err) {
    static const Spec plain = {.text = "", .fill = " ", .precision = -1};
    const Spec *spec = layout->spec ? layout->spec : &plain;
    DType dtype = layout->node->dtype;
    const char *element = layout->elements + (size_t)index * dtype_size(dtype);
    if (dtype_is_float(dtype)) {
        double real = 0;
        dtype_convert(DTYPE_F64, &real, dtype, element, 1);
        if (layout->spec) return format_real(spec, real, out, err);
        add_rounded(real, out);
        return true;
    }
    if (dtype == DTYPE_BOOL && !layout->spec) {
        text_add(out, *element ? "true" : "false");
        return true;
    }
    int64_t integer = 0;
    dtype_convert(DTYPE_I64, &integer, dtype, element, 1);
    if (dtype == DTYPE_U64) return format_integer(spec, false, (uint64_t)integer, out, err);
    return format_signed(spec, integer, out, err);
}

// `index` counts the subtensors of this rank that come before.
static bool make_cells(Layout *layout, int axis, int64_t index, Error *err) {
    const Shape *shape = &layout->node->shape;
    if (axis < shape->rank) {
        for (int64_t i = 0; i < shape->size[axis]; i = step(layout, axis, i))
            if (!make_cells(layout, axis + 1, index * shape->size[axis] + i, err)) return false;
        return true;
    }
    Text *cells = &layout->cells;
    size_t start = cells->length;
    if (!add_element(layout, index, cells, err)) return false;
    text_add_bytes(cells, "", 1);
    if (cells->failed) return fail_memory(err);
    size_t width = utf8_count(cells->bytes + start, cells->length - start - 1);
    if (width > layout->width) layout->width = width;
    return true;
}

static void add_cell(Layout *layout, Text *out) {
    size_t length = strlen(layout->next);
    if (!layout->on_one_line)
        text_repeat(out, " ", layout->width - utf8_count(layout->next, length));
    text_add(out, layout->next);
    layout->next += length + 1;
}

// What goes before the item that has `count` others before it on this axis.
static void add_separator(const Layout *layout, int axis, size_t count, Text *out) {
    int rank = layout->node->shape.rank, below = rank - 1 - axis;
    size_t per_line = (size_t)(LINE_WIDTH - rank) / (layout->width + 2);
    bool row_is_full = !layout->edge && (per_line == 0 || count % per_line == 0);
    if (layout->on_one_line || (below == 0 && !row_is_full))
        text_add(out, ", ");
    else
        text_format(out, ",\n%s%*s", below > 1 ? "\n" : "", axis + 1, "");
}

static void lay_out(Layout *layout, int axis, Text *out) {
    const Shape *shape = &layout->node->shape;
    if (axis == shape->rank) {
        add_cell(layout, out);
        return;
    }
    text_add(out, "[");
    size_t count = 0;
    for (int64_t i = 0; i < shape->size[axis]; i = step(layout, axis, i)) {
        if (count) add_separator(layout, axis, count, out);
        count++;
        lay_out(layout, axis + 1, out);
        if (step(layout, axis, i) == i + 1) continue;
        add_separator(layout, axis, count, out);
        text_add(out, "...");
    }
    text_add(out, "]");
}

static void add_cells(Layout *layout, Text *out) {
    size_t start = out->length;
    layout->next = text_string(&layout->cells);
    layout->on_one_line = true;
    lay_out(layout, 0, out);
    if (out->length - start <= LINE_WIDTH) return;
    text_truncate(out, start);
    layout->next = text_string(&layout->cells);
    layout->on_one_line = false;
    lay_out(layout, 0, out);
}

bool print_tensor(Vm *vm, Node *node, const Spec *spec, Text *out) {
    Layout layout = {.node = node, .spec = spec};
    bool is_empty = shape_elements(&node->shape) == 0;
    if (is_empty) {
        text_add(out, "[]");
    } else {
        const void *elements = NULL;
        if (!vm_elements(vm, node, &elements)) return false;
        layout.elements = elements;
        for (int edge = EDGE; edge > 0 && count_shown(&layout) > MOST_SHOWN; edge--)
            layout.edge = edge;
        bool ok = make_cells(&layout, 0, 0, vm_error(vm));
        if (ok) add_cells(&layout, out);
        text_free(&layout.cells);
        if (!ok) return false;
    }
    if (layout.edge || (is_empty && node->shape.rank > 1))
        text_format(out, " %s%s", dtype_name(node->dtype), shape_show(&node->shape).text);
    return true;
}
