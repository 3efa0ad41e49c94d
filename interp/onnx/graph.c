// graph.c: questions about a graph, and the making of its parts.
#include "interp/onnx/graph.h"

#include <stdio.h>
#include <string.h>

// ---- Element types

static const int elements_by_dtype[DTYPE_COUNT] = {
    [DTYPE_F32] = 1,  [DTYPE_U8] = 2,   [DTYPE_I8] = 3,    [DTYPE_U16] = 4,  [DTYPE_I16] = 5,
    [DTYPE_I32] = 6,  [DTYPE_I64] = 7,  [DTYPE_BOOL] = 9,  [DTYPE_F16] = 10, [DTYPE_F64] = 11,
    [DTYPE_U32] = 12, [DTYPE_U64] = 13, [DTYPE_BF16] = 16,
};

int onnx_element(DType dtype) { return elements_by_dtype[dtype]; }

bool onnx_dtype(int64_t element, DType *dtype) {
    for (int i = 0; i < DTYPE_COUNT; i++) {
        if (elements_by_dtype[i] != element) continue;
        *dtype = (DType)i;
        return true;
    }
    return false;
}

const char *onnx_element_name(int64_t element) {
    static const char *const names[] = {
        "undefined",      "float",    "uint8",        "int8",           "uint16",
        "int16",          "int32",    "int64",        "string",         "bool",
        "float16",        "double",   "uint32",       "uint64",         "complex64",
        "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
        "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
        "uint2",          "int2"};
    return element >= 0 && element < (int64_t)COUNT_OF(names) ? names[element] : "unknown";
}

// ---- Questions

bool onnx_is(const OnnxNode *node, const char *op) {
    return node && !*node->domain && strcmp(node->op, op) == 0;
}

OnnxValue *onnx_input(const OnnxNode *node, size_t index) {
    return index < node->inputs.count ? node->inputs.items[index] : NULL;
}

const OnnxAttribute *onnx_attribute(const OnnxNode *node, const char *name) {
    for (size_t i = 0; i < node->attributes.count; i++)
        if (strcmp(node->attributes.items[i].name, name) == 0) return &node->attributes.items[i];
    return NULL;
}

int64_t onnx_int(const OnnxNode *node, const char *name, int64_t otherwise) {
    const OnnxAttribute *found = onnx_attribute(node, name);
    return found && found->type == ATTRIBUTE_INT ? found->ints.items[0] : otherwise;
}

double onnx_float(const OnnxNode *node, const char *name, double otherwise) {
    const OnnxAttribute *found = onnx_attribute(node, name);
    return found && found->type == ATTRIBUTE_FLOAT ? found->floats.items[0] : otherwise;
}

const char *onnx_string(const OnnxNode *node, const char *name, const char *otherwise) {
    const OnnxAttribute *found = onnx_attribute(node, name);
    return found && found->type == ATTRIBUTE_STRING ? found->strings.items[0] : otherwise;
}

size_t onnx_outputs_used(const OnnxNode *node) {
    size_t count = node->outputs.count;
    while (count && !(node->outputs.items[count - 1] && node->outputs.items[count - 1]->uses))
        count--;
    return count;
}

int onnx_rank(const OnnxValue *value) {
    return value && value->type.has_rank ? value->type.rank : -1;
}

bool onnx_is_float(const OnnxValue *value) {
    DType dtype = DTYPE_BOOL;
    return value && onnx_dtype(value->type.element, &dtype) && dtype_is_float(dtype);
}

bool onnx_number(const OnnxValue *value, double *number) {
    const OnnxTensor *tensor = value ? value->constant : NULL;
    if (!tensor || !tensor->reals || shape_elements(&tensor->shape) != 1) return false;
    *number = tensor->reals[0];
    return true;
}

OnnxInts onnx_ints(const OnnxValue *value) {
    const OnnxTensor *tensor = value ? value->constant : NULL;
    if (!tensor || !tensor->integers) return (OnnxInts){0};
    return (OnnxInts){tensor->integers, (size_t)shape_elements(&tensor->shape)};
}

OnnxInts onnx_setting(const OnnxNode *node, const char *attribute, size_t input) {
    const OnnxAttribute *found = onnx_attribute(node, attribute);
    if (found) return (OnnxInts){found->ints.items, found->ints.count};
    return onnx_ints(onnx_input(node, input));
}

OnnxLabel onnx_label(const OnnxNode *node) {
    OnnxLabel label;
    if (*node->name || !node->output_names.count)
        snprintf(label.text, sizeof label.text, "%.60s node '%.120s'", node->op, node->name);
    else
        snprintf(label.text, sizeof label.text, "%.60s node that gives '%.110s'", node->op,
                 node->output_names.items[0]);
    return label;
}

// ---- Memory

void *onnx_alloc(OnnxModel *model, size_t size) {
    void *block = arena_alloc(&model->arena, size);
    if (!block) fail_memory(model->err);
    return block;
}

const char *onnx_keep(OnnxModel *model, Text *text) {
    char *copy = text->failed ? NULL : arena_string(&model->arena, text_string(text));
    if (!copy) fail_memory(model->err);
    text_free(text);
    return copy;
}

const char *onnx_format(OnnxModel *model, const char *format, ...) {
    Text text = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&text, format, args);
    va_end(args);
    return onnx_keep(model, &text);
}

bool onnx_set(OnnxModel *model, Table *table, const char *key, void *value) {
    return (key && table_set(table, key, value)) || fail_memory(model->err);
}

Origin *onnx_hold(OnnxModel *model, Origin *origin) {
    if (!origin || onnx_push(model, &model->origins, origin)) return origin;
    origin_release(origin);
    return NULL;
}

bool onnx_grow(OnnxModel *model, void *items_pointer, size_t *capacity, size_t item_size) {
    size_t wanted = *capacity ? 2 * *capacity : item_size <= sizeof(void *) ? 2 : 1;
    void *old = NULL, *items = onnx_alloc(model, wanted * item_size);
    if (!items) return false;
    memcpy((void *)&old, items_pointer, sizeof old);
    if (*capacity) memcpy(items, old, *capacity * item_size);
    memcpy(items_pointer, (void *)&items, sizeof items);
    *capacity = wanted;
    return true;
}

void onnx_free(OnnxModel *model) {
    for (size_t i = 0; i < model->origins.count; i++) origin_release(model->origins.items[i]);
    arena_free(&model->arena);
    *model = (OnnxModel){.err = model->err};
}

// ---- New nodes and constants

bool onnx_rewrite(OnnxModel *model, OnnxNode *node, const char *op, const char *source,
                  OnnxValue *const *inputs, size_t count) {
    OnnxValues copy = {0};
    for (size_t i = 0; i < count; i++)
        if (!onnx_push(model, &copy, inputs[i])) return false;
    node->op = op;
    node->domain = "";
    node->source = source;
    node->inputs = copy;
    node->attributes = (OnnxAttributes){0};
    return true;
}

OnnxValue *onnx_derive(OnnxModel *model, const OnnxValue *beside, const char *op,
                       const char *source, OnnxValue *const *inputs, size_t count) {
    const OnnxNode *neighbour = beside->producer;
    OnnxNode *node = onnx_alloc(model, sizeof *node);
    OnnxValue *value = onnx_alloc(model, sizeof *value);
    if (!node || !value) return NULL;
    *node = (OnnxNode){.name = neighbour->name,
                       .opset = neighbour->opset,
                       .torch_scopes = neighbour->torch_scopes,
                       .torch_classes = neighbour->torch_classes,
                       .scope = neighbour->scope};
    *value = (OnnxValue){.name = "", .graph = beside->graph, .producer = node};
    bool ok = onnx_rewrite(model, node, op, source, inputs, count) &&
              onnx_push(model, &node->outputs, value);
    return ok ? value : NULL;
}

void onnx_set_constant(OnnxValue *value, OnnxTensor *tensor) {
    value->constant = tensor;
    value->producer = NULL;
    value->graph = NULL;
    value->type =
        (OnnxType){.element = tensor->element, .has_rank = true, .rank = tensor->shape.rank};
}

bool onnx_read_few(OnnxModel *model, OnnxTensor *tensor) {
    Origin *origin = tensor->origin;
    size_t count = (size_t)shape_elements(&tensor->shape);
    if (!origin || count > ONNX_FEW) return true;
    uint64_t elements[ONNX_FEW] = {0};
    if (!origin->read(origin, 0, origin_bytes(origin), elements, model->err)) return false;
    for (size_t i = 0; origin->dtype == DTYPE_U64 && i < count; i++)
        if (elements[i] > INT64_MAX) return true; // no literal can say it

    double *reals = onnx_alloc(model, (count + 1) * sizeof *reals);
    if (!reals) return false;
    dtype_convert(DTYPE_F64, reals, origin->dtype, elements, count);
    tensor->reals = reals;
    if (dtype_is_float(origin->dtype)) return true;

    int64_t *integers = onnx_alloc(model, (count + 1) * sizeof *integers);
    if (!integers) return false;
    dtype_convert(DTYPE_I64, integers, origin->dtype, elements, count);
    tensor->integers = integers;
    return true;
}

OnnxValue *onnx_constant(OnnxModel *model, DType dtype, int rank, const void *elements,
                         size_t count) {
    OnnxValue *value = onnx_alloc(model, sizeof *value);
    OnnxTensor *tensor = onnx_alloc(model, sizeof *tensor);
    void *copy = value && tensor ? malloc(count * dtype_size(dtype) + 1) : NULL;
    if (!copy) {
        fail_memory(model->err);
        return NULL;
    }
    if (count) memcpy(copy, elements, count * dtype_size(dtype));
    *tensor = (OnnxTensor){"", onnx_element(dtype), .shape = {rank, {rank ? (int64_t)count : 0}}};
    tensor->origin = onnx_hold(model, origin_of_memory(dtype, &tensor->shape, copy, model->err));
    value->name = "";
    onnx_set_constant(value, tensor);
    return tensor->origin && onnx_read_few(model, tensor) ? value : NULL;
}

// ---- Walking

OnnxValue *onnx_replaced(OnnxValue *value) {
    while (value && value->replacement) value = value->replacement;
    return value;
}

bool onnx_walk(OnnxGraph *graph, OnnxVisit *visit, void *context) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        OnnxNode *node = graph->nodes.items[i];
        for (size_t j = 0; j < node->inputs.count; j++)
            node->inputs.items[j] = onnx_replaced(node->inputs.items[j]);
        for (size_t j = 0; j < node->attributes.count; j++) {
            OnnxGraph *inner = node->attributes.items[j].graph;
            if (inner && !onnx_walk(inner, visit, context)) return false;
        }
        if (!visit(context, node)) return false;
    }
    return true;
}
