// translate.c: takes a model through the passes.
#include "interp/onnx/translate.h"

#include "interp/onnx/function.h"
#include "interp/onnx/passes.h"
#include "interp/onnx/spelling.h"

typedef struct {
    OnnxModel *model;
    OnnxScope root;
    Table members;
    Text *source;
    TensorSet *tensors;
} Flat;

void scope_spell(Text *out, const OnnxScope *from, const OnnxScope *to) {
    (void)from, (void)to;
    text_add(out, "self");
}

static bool hold_all(Flat *flat, const OnnxValues *values) {
    for (size_t i = 0; i < values->count; i++) {
        OnnxValue *value = values->items[i];
        if (!value || !value->constant || value->owner || value->constant->reals) continue;
        Origin *origin = value->constant->origin;
        if (!origin)
            return fail(flat->model->err, "the type %s is not supported, which '%s' has",
                        onnx_element_name(value->type.element), value->name);
        value->owner = &flat->root;
        value->member = onnx_unique(flat->model, &flat->members,
                                    onnx_identifier(flat->model, value->name, "constant"));
        if (!value->member ||
            !tensor_set_add(flat->tensors, value->member, origin_retain(origin), flat->model->err))
            return false;
        text_format(flat->source, "  buffer %s: %s%s = 0\n", value->member,
                    dtype_name(origin->dtype), shape_show(&origin->shape).text);
    }
    return true;
}

static bool hold(void *context, OnnxNode *node) {
    return hold_all(context, &node->inputs) && hold_all(context, &node->captures);
}

static bool infer(void *context, OnnxNode *node) {
    (void)context;
    onnx_infer_type(node);
    return true;
}

bool onnx_translate(const char *path, KnownNames *known, Text *source, TensorSet *tensors,
                    Error *err) {
    (void)known;
    OnnxModel model = {.err = err};
    Table files = {0}, reserved = {0};
    Flat flat = {&model, .source = source, .tensors = tensors};
    bool is_read = onnx_read(&model, path);
    bool ok = is_read && onnx_lift_constants(&model) && onnx_check_nodes(&model) &&
              onnx_name_sizes(&model) && onnx_walk(model.graph, infer, NULL) &&
              onnx_choose_sources(&model, &files) && onnx_name_inputs(&model, &reserved);
    for (size_t i = 0; i < files.count; i++)
        text_format(source, "use onnx.%s\n", files.entries[i].key);
    text_add(source, "module Model() {\n");
    ok = ok && onnx_walk(model.graph, hold, &flat) && hold_all(&flat, &model.graph->outputs) &&
         onnx_write_method(&(OnnxMethod){&model, &reserved, &flat.root, "forward"}, model.graph,
                           &model.sizes, source);
    text_add(source, "}\n\nmodel = Model()\n");
    if (!ok && is_read) error_prefix(err, "%s", path);
    table_free(&files);
    table_free(&reserved);
    table_free(&flat.members);
    onnx_free(&model);
    return ok && (!source->failed || fail_memory(err));
}
