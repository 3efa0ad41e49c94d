// export_file.c: writes a sketch, reading its weights a piece at a time. A message starts with its
// length, so all that surrounds the weights is made first. Field numbers are onnx.proto's.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "interp/formats/elements.h"
#include "interp/onnx/export_sketch.h"
#include "interp/onnx/graph.h"
#include "interp/onnx/wire_write.h"

enum { PAGE = 4096, IR_VERSION = 10 };

typedef struct {
    Sketch *sketch;
    const char *data_name; // of the external file, or NULL
    Output *model, *data;
} Writer;

// Shapes and axes stay in the model, where shape inference looks for them.
static bool is_external(const Writer *w, const Origin *origin) {
    return w->data_name && origin_bytes(origin) >= PAGE;
}

// An external tensor takes whole pages, so that a runtime can map it.
static size_t padding_after(const Origin *origin) {
    return (PAGE - origin_bytes(origin) % PAGE) % PAGE;
}

static void add_entry(Text *tensor, const char *key, const char *value) {
    Text entry = {0};
    wire_add_string(&entry, 1, key);
    wire_add_string(&entry, 2, value);
    wire_add_message(tensor, 13, &entry);
}

static void add_number(Text *tensor, const char *key, uint64_t number) {
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, number);
    add_entry(tensor, key, digits);
}

// Adds an initializer up to its bytes, and returns how many of those are to follow.
static size_t add_head(const Writer *w, const Initializer *initializer, uint64_t *offset,
                       Text *out) {
    const Origin *origin = initializer->origin;
    size_t following = is_external(w, origin) ? 0 : origin_bytes(origin);
    Text tensor = {0};
    for (int axis = 0; axis < origin->shape.rank; axis++)
        wire_add_integer(&tensor, 1, origin->shape.size[axis]);
    wire_add_integer(&tensor, 2, onnx_element(origin->dtype));
    wire_add_string(&tensor, 8, initializer->name);
    if (is_external(w, origin)) {
        add_entry(&tensor, "location", w->data_name);
        add_number(&tensor, "offset", *offset);
        add_number(&tensor, "length", origin_bytes(origin));
        wire_add_integer(&tensor, 14, 1);
        *offset += origin_bytes(origin) + padding_after(origin);
    } else {
        wire_add_header(&tensor, 9, following);
    }
    wire_add_header(out, 5, tensor.length + following);
    text_add_bytes(out, text_string(&tensor), tensor.length);
    out->failed |= tensor.failed;
    text_free(&tensor);
    return following;
}

static bool measure_graph(const Writer *w, uint64_t *length) {
    const Sketch *sketch = w->sketch;
    Text heads = {0};
    uint64_t offset = 0;
    *length = sketch->fields.length;
    for (size_t i = 0; i < sketch->initializers.count; i++)
        *length += add_head(w, &sketch->initializers.items[i], &offset, &heads);
    *length += heads.length;
    bool ok = !heads.failed && !sketch->fields.failed;
    text_free(&heads);
    return ok || fail_memory(sketch->err);
}

static bool write_text(const Writer *w, Text *text) {
    Error *err = w->sketch->err;
    bool ok = text->failed ? fail_memory(err)
                           : output_write(w->model, text_string(text), text->length, err);
    text_free(text);
    return ok;
}

static bool write_weight(const Writer *w, Origin *origin) {
    static const char zeros[PAGE];
    Error *err = w->sketch->err;
    Output *out = is_external(w, origin) ? w->data : w->model;
    return write_elements(out, origin, err) &&
           (out == w->model || output_write(out, zeros, padding_after(origin), err));
}

static bool write_model(const Writer *w, uint64_t graph_length) {
    Sketch *sketch = w->sketch;
    Text text = {0}, opset = {0};
    wire_add_integer(&text, 1, IR_VERSION);
    wire_add_string(&text, 2, "nnl");
    wire_add_string(&opset, 1, "");
    wire_add_integer(&opset, 2, sketch->opset);
    wire_add_message(&text, 8, &opset);
    wire_add_header(&text, 7, graph_length);
    bool ok = write_text(w, &text) && write_text(w, &sketch->fields);
    uint64_t offset = 0;
    for (size_t i = 0; ok && i < sketch->initializers.count; i++) {
        add_head(w, &sketch->initializers.items[i], &offset, &text);
        ok = write_text(w, &text) && write_weight(w, sketch->initializers.items[i].origin);
    }
    return ok;
}

static bool commit(Output **output, Error *err) {
    Output *finished = *output;
    *output = NULL;
    return !finished || output_commit(finished, err);
}

bool sketch_write(Sketch *sketch, const char *graph_name, const char *path, Text *notes) {
    Error *err = sketch->err;
    Writer w = {.sketch = sketch};
    char *data_path = format_string("%s.data", path);
    uint64_t length = 0;
    wire_add_string(&sketch->fields, 2, graph_name);
    bool ok = (data_path || fail_memory(err)) && measure_graph(&w, &length);
    if (ok && length > INT32_MAX - PAGE) {
        const char *slash = strrchr(data_path, '/');
        w.data_name = slash ? slash + 1 : data_path;
        ok = measure_graph(&w, &length) && (w.data = output_open(data_path, true, err));
        text_format(notes, "the weights are in %s, as an ONNX file holds at most 2 GB\n",
                    data_path);
    }
    ok = ok && (w.model = output_open(path, true, err)) && write_model(&w, length) &&
         commit(&w.data, err) && commit(&w.model, err);
    output_abandon(w.data);
    output_abandon(w.model);
    free(data_path);
    return ok;
}
