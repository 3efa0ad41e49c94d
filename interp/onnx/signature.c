// signature.c: the names of the model's inputs and of their free sizes.
#include <ctype.h>
#include <string.h>

#include "interp/onnx/passes.h"
#include "interp/onnx/spelling.h"

typedef struct {
    OnnxModel *model;
    Table *reserved;
} Reserver;

static bool add_size(OnnxModel *model, Table *by_name, const char *name) {
    if (table_get(by_name, name)) return true;
    OnnxValue *size = onnx_alloc(model, sizeof *size);
    if (!size) return false;
    *size = (OnnxValue){
        name, {ONNX_I64, .has_rank = true}, model->graph, .form = FORM_NUMBER, .hint = name};
    return onnx_set(model, by_name, name, size) && onnx_push(model, &model->sizes, size);
}

// A size such as "2*n" or "?" is only free: nothing else need be equal to it.
bool onnx_name_sizes(OnnxModel *model) {
    Table by_name = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < model->graph->inputs.count; i++) {
        const OnnxValue *input = model->graph->inputs.items[i];
        DType dtype = DTYPE_F32;
        if (input->type.element && !onnx_dtype(input->type.element, &dtype))
            ok = fail(model->err, "the type %s is not supported, which the input '%s' has",
                      onnx_element_name(input->type.element), input->name);
        for (int axis = 0; ok && axis < input->type.rank; axis++) {
            OnnxSize *size = &input->type.sizes[axis];
            if (!size->name || size->size >= 0 || !input->type.element ||
                !is_identifier(size->name) || strcmp(size->name, "None") == 0 ||
                strcmp(size->name, "_") == 0)
                size->name = NULL;
            else
                ok = add_size(model, &by_name, size->name);
        }
    }
    for (size_t i = 0; ok && i < model->graph->inputs.count; i++) {
        const OnnxType *type = &model->graph->inputs.items[i]->type;
        for (int axis = 0; axis < type->rank; axis++)
            if (type->sizes[axis].name)
                type->sizes[axis].value = table_get(&by_name, type->sizes[axis].name);
    }
    table_free(&by_name);
    return ok;
}

// Reserves each name in a source but those of members, keyword arguments and the kinds of holes.
static bool reserve_names(void *context, OnnxNode *node) {
    Reserver *reserver = context;
    for (const char *at = node->source; *at;) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_') length++;
        bool is_free = length && !isdigit((unsigned char)*at) && !starts_with(at + length, " = ") &&
                       (at == node->source || !strchr(".:", at[-1]));
        char word[64] = "";
        if (is_free && length < sizeof word) memcpy(word, at, length);
        if (*word && table_index(reserver->reserved, word) < 0 &&
            !onnx_set(reserver->model, reserver->reserved, onnx_format(reserver->model, "%s", word),
                      NULL))
            return false;
        at += length ? length : 1;
    }
    return true;
}

static bool reserve(OnnxModel *model, Table *reserved) {
    static const char *const always[] = {"tensor", "zeros", "inf", "nan", "_"};
    bool ok = onnx_walk(model->graph, reserve_names, &(Reserver){model, reserved});
    for (size_t i = 0; ok && i < COUNT_OF(always); i++)
        ok = onnx_set(model, reserved, always[i], NULL);
    for (int i = 0; ok && i < DTYPE_COUNT; i++)
        ok = onnx_set(model, reserved, dtype_name((DType)i), NULL);
    return ok;
}

bool onnx_name_inputs(OnnxModel *model, Table *reserved) {
    Table taken = {0};
    bool ok = reserve(model, reserved);
    for (size_t i = 0; ok && i < reserved->count; i++)
        ok = onnx_set(model, &taken, reserved->entries[i].key, NULL);
    for (size_t i = 0; ok && i < model->graph->inputs.count; i++) {
        OnnxValue *input = model->graph->inputs.items[i];
        ok = (input->name =
                  onnx_unique(model, &taken, onnx_identifier(model, input->name, "input")));
        if (i) input->hint = input->name; // the first is `x` to the modules that it goes to
    }
    for (size_t i = 0; ok && i < model->sizes.count; i++) {
        OnnxValue *size = model->sizes.items[i];
        ok = (size->hint = onnx_unique(model, &taken, size->name)) != NULL;
    }
    table_free(&taken);
    return ok;
}
