// read.c: reads the messages of an ONNX file. Each `case` is a field number of onnx.proto.
//
// The file is mapped, and the pages that hold weights are never touched.
#include "interp/onnx/read.h"

#include <string.h>
#include <sys/mman.h>

enum { MAX_NESTING = 32, ATTRIBUTE_SPARSE_TENSOR = 11 };

static bool read_graph(OnnxReader *reader, Wire message, OnnxGraph *graph);

bool onnx_read_string(OnnxReader *reader, Field field, const char **string) {
    *string =
        arena_copy(&reader->model->arena, (const char *)field.bytes.at, wire_length(field.bytes));
    return *string || fail_memory(reader->model->err);
}

static bool add_string(OnnxReader *reader, Field field, OnnxNames *names) {
    const char *string = NULL;
    return onnx_read_string(reader, field, &string) && onnx_push(reader->model, names, string);
}

bool onnx_read_entry(OnnxReader *reader, Wire message, const char **key, const char **value) {
    *key = *value = "";
    for (Field field; wire_next(&message, &field);)
        if (field.number <= 2 && !onnx_read_string(reader, field, field.number == 1 ? key : value))
            return false;
    return true;
}

static bool read_domain(OnnxReader *reader, Field field, const char **domain) {
    if (!onnx_read_string(reader, field, domain)) return false;
    if (strcmp(*domain, "ai.onnx") == 0) *domain = "";
    return true;
}

static int small_number(Field field) { return field.integer < INT32_MAX ? (int)field.integer : -1; }

// ---- Values

static bool read_shape(OnnxReader *reader, Wire message, OnnxType *type) {
    ARRAY(OnnxSize) sizes = {0};
    for (Field dimension; wire_next(&message, &dimension);) {
        OnnxSize size = {.size = -1};
        if (dimension.number != 1) continue;
        for (Field field; wire_next(&dimension.bytes, &field);) {
            if (field.number == 1 && field.integer <= MAX_ELEMENTS)
                size.size = (int64_t)field.integer;
            if (field.number == 2 && !onnx_read_string(reader, field, &size.name)) return false;
        }
        if (sizes.count == MAX_RANK) return true; // an op that makes it will say so
        if (!onnx_push(reader->model, &sizes, size)) return false;
    }
    type->has_rank = true;
    type->rank = (int)sizes.count;
    type->sizes = sizes.items;
    return true;
}

static bool read_type(OnnxReader *reader, Wire message, OnnxType *type) {
    for (Field kind; wire_next(&message, &kind);) {
        if (kind.number == 4 || kind.number == 9) type->is_sequence = true;
        for (Field field; kind.number == 1 && wire_next(&kind.bytes, &field);) {
            if (field.number == 1) type->element = small_number(field);
            if (field.number == 2 && !read_shape(reader, field.bytes, type)) return false;
        }
    }
    return true;
}

static OnnxValue *add_value(OnnxReader *reader, OnnxValues *values) {
    OnnxValue *value = onnx_alloc(reader->model, sizeof *value);
    if (!value || !onnx_push(reader->model, values, value)) return NULL;
    value->name = "";
    return value;
}

static bool read_value(OnnxReader *reader, Wire message, OnnxValues *values) {
    OnnxValue *value = add_value(reader, values);
    bool ok = value != NULL;
    for (Field field; ok && wire_next(&message, &field);) {
        if (field.number == 1) ok = onnx_read_string(reader, field, &value->name);
        if (field.number == 2) ok = read_type(reader, field.bytes, &value->type);
    }
    return ok;
}

static bool read_named_value(OnnxReader *reader, Field field, OnnxValues *values) {
    OnnxValue *value = add_value(reader, values);
    return value && onnx_read_string(reader, field, &value->name);
}

static bool read_initializer(OnnxReader *reader, Wire message, bool is_sparse, OnnxGraph *graph) {
    OnnxValue *value = add_value(reader, &graph->initializers);
    OnnxTensor *tensor = NULL;
    if (!value || !(is_sparse ? onnx_read_sparse_tensor(reader, message, &tensor)
                              : onnx_read_tensor(reader, message, &tensor)))
        return false;
    value->name = tensor->name;
    value->is_initializer = true;
    onnx_set_constant(value, tensor);
    return true;
}

// ---- Nodes

static bool read_subgraph(OnnxReader *reader, Wire message, OnnxGraph **graph) {
    if (reader->depth == MAX_NESTING)
        return fail(reader->model->err, "its subgraphs are nested over %d deep", MAX_NESTING);
    reader->depth++;
    bool ok =
        (*graph = onnx_alloc(reader->model, sizeof **graph)) && read_graph(reader, message, *graph);
    reader->depth--;
    return ok;
}

static bool read_attribute_field(OnnxReader *reader, Field field, OnnxAttribute *attribute) {
    uint64_t bits = 0;
    switch (field.number) {
    case 1: return onnx_read_string(reader, field, &attribute->name);
    case 2:
    case 7:
        while (wire_next_number(&field, WIRE_FIXED32, &bits))
            if (!onnx_push(reader->model, &attribute->floats, wire_float(bits))) return false;
        return true;
    case 3:
    case 8:
        while (wire_next_number(&field, WIRE_VARINT, &bits))
            if (!onnx_push(reader->model, &attribute->ints, (int64_t)bits)) return false;
        return true;
    case 4:
    case 9: return add_string(reader, field, &attribute->strings);
    case 5: return onnx_read_tensor(reader, field.bytes, &attribute->tensor);
    case 6: return read_subgraph(reader, field.bytes, &attribute->graph);
    case 20: attribute->type = (OnnxAttributeType)small_number(field); return true;
    case 21: return onnx_read_string(reader, field, &attribute->reference);
    case 22: return onnx_read_sparse_tensor(reader, field.bytes, &attribute->tensor);
    default: return true;
    }
}

// A writer may leave out a value that is zero or empty.
static bool complete_attribute(OnnxModel *model, OnnxAttribute *attribute) {
    if ((int)attribute->type == ATTRIBUTE_SPARSE_TENSOR) attribute->type = ATTRIBUTE_TENSOR;
    if (attribute->type != ATTRIBUTE_GRAPH) attribute->graph = NULL;
    if (attribute->reference && !*attribute->reference) attribute->reference = NULL;
    switch (attribute->type) {
    case ATTRIBUTE_FLOAT: return attribute->floats.count || onnx_push(model, &attribute->floats, 0);
    case ATTRIBUTE_INT: return attribute->ints.count || onnx_push(model, &attribute->ints, 0);
    case ATTRIBUTE_STRING:
        return attribute->strings.count || onnx_push(model, &attribute->strings, "");
    case ATTRIBUTE_TENSOR:
    case ATTRIBUTE_GRAPH:
        return attribute->reference ||
               (attribute->type == ATTRIBUTE_GRAPH ? attribute->graph != NULL
                                                   : attribute->tensor != NULL) ||
               fail(model->err, "the attribute '%s' has no value", attribute->name);
    default: return true;
    }
}

static bool read_attribute(OnnxReader *reader, Wire message, OnnxAttributes *attributes) {
    OnnxAttribute attribute = {.name = ""};
    for (Field field; wire_next(&message, &field);)
        if (!read_attribute_field(reader, field, &attribute)) return false;
    return complete_attribute(reader->model, &attribute) &&
           onnx_push(reader->model, attributes, attribute);
}

static bool is_text(Wire bytes, const char *text) {
    return wire_length(bytes) == strlen(text) && memcmp(bytes.at, text, strlen(text)) == 0;
}

// Most of the notes are long and of no use, such as stack traces.
static bool read_note(OnnxReader *reader, Wire message, OnnxNode *node) {
    const char **note = NULL;
    for (Field field; wire_next(&message, &field);) {
        if (field.number == 2 && note) return onnx_read_string(reader, field, note);
        if (is_text(field.bytes, "pkg.torch.onnx.name_scopes")) note = &node->torch_scopes;
        if (is_text(field.bytes, "pkg.torch.onnx.class_hierarchy")) note = &node->torch_classes;
    }
    return true;
}

static bool read_node(OnnxReader *reader, Wire message, OnnxGraph *graph) {
    OnnxNode *node = onnx_alloc(reader->model, sizeof *node);
    bool ok = node && onnx_push(reader->model, &graph->nodes, node);
    if (ok) node->name = node->op = node->domain = node->overload = "";
    for (Field field; ok && wire_next(&message, &field);) {
        switch (field.number) {
        case 1: ok = add_string(reader, field, &node->input_names); break;
        case 2: ok = add_string(reader, field, &node->output_names); break;
        case 3: ok = onnx_read_string(reader, field, &node->name); break;
        case 4: ok = onnx_read_string(reader, field, &node->op); break;
        case 5: ok = read_attribute(reader, field.bytes, &node->attributes); break;
        case 7: ok = read_domain(reader, field, &node->domain); break;
        case 8: ok = onnx_read_string(reader, field, &node->overload); break;
        case 9: ok = read_note(reader, field.bytes, node); break;
        default: break;
        }
    }
    return ok;
}

// ---- Graphs, functions and the model

static bool read_graph(OnnxReader *reader, Wire message, OnnxGraph *graph) {
    bool ok = true;
    for (Field field; ok && wire_next(&message, &field);) {
        switch (field.number) {
        case 1: ok = read_node(reader, field.bytes, graph); break;
        case 5: ok = read_initializer(reader, field.bytes, false, graph); break;
        case 11: ok = read_value(reader, field.bytes, &graph->inputs); break;
        case 12: ok = read_value(reader, field.bytes, &graph->outputs); break;
        case 13: ok = read_value(reader, field.bytes, &graph->described); break;
        case 15: ok = read_initializer(reader, field.bytes, true, graph); break;
        default: break;
        }
    }
    return ok;
}

static bool read_opset(OnnxReader *reader, Wire message, OnnxOpsets *opsets) {
    OnnxOpset opset = {.domain = ""};
    for (Field field; wire_next(&message, &field);) {
        if (field.number == 1 && !read_domain(reader, field, &opset.domain)) return false;
        if (field.number == 2) opset.version = small_number(field);
    }
    return onnx_push(reader->model, opsets, opset);
}

static bool read_function(OnnxReader *reader, Wire message) {
    OnnxFunction function = {.name = "", .domain = "", .overload = ""};
    bool ok = true;
    for (Field field; ok && wire_next(&message, &field);) {
        switch (field.number) {
        case 1: ok = onnx_read_string(reader, field, &function.name); break;
        case 4: ok = read_named_value(reader, field, &function.body.inputs); break;
        case 5: ok = read_named_value(reader, field, &function.body.outputs); break;
        case 7: ok = read_node(reader, field.bytes, &function.body); break;
        case 9: ok = read_opset(reader, field.bytes, &function.opsets); break;
        case 10: ok = read_domain(reader, field, &function.domain); break;
        case 11: ok = read_attribute(reader, field.bytes, &function.defaults); break;
        case 13: ok = onnx_read_string(reader, field, &function.overload); break;
        default: break;
        }
    }
    return ok && onnx_push(reader->model, &reader->model->functions, function);
}

static bool read_model(OnnxReader *reader) {
    OnnxModel *model = reader->model;
    WireStatus status = WIRE_OK;
    Wire message = {reader->start, reader->start + reader->input->size, &status};
    bool ok = true;
    for (Field field; ok && wire_next(&message, &field);) {
        if (field.number == 7) ok = read_subgraph(reader, field.bytes, &model->graph);
        if (field.number == 8) ok = read_opset(reader, field.bytes, &model->opsets);
        if (field.number == 25) ok = read_function(reader, field.bytes);
    }
    if (status == WIRE_CUT_SHORT) return fail(model->err, "the file is cut short");
    if (status == WIRE_MALFORMED) return fail(model->err, "the file is damaged, or is not ONNX");
    if (ok && (!model->graph || !model->opsets.count))
        return fail(model->err, "the file has no %s, so it may be cut short",
                    model->graph ? "opset" : "graph");
    return ok;
}

bool onnx_read(OnnxModel *model, const char *path) {
    OnnxReader reader = {.model = model, .input = input_open(path, model->err)};
    if (!reader.input) return false;
    size_t size = reader.input->size;
    void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, reader.input->descriptor, 0);
    bool ok = start != MAP_FAILED || fail_errno(model->err, "cannot read %s", path);
    if (ok) {
        reader.start = start;
        ok = (read_model(&reader) && onnx_link(model) && onnx_tidy(model)) ||
             error_prefix(model->err, "%s", path);
        munmap(start, size);
    }
    for (size_t i = 0; i < reader.data_files.count; i++)
        input_release(reader.data_files.entries[i].value);
    table_free(&reader.data_files);
    input_release(reader.input);
    return ok;
}
