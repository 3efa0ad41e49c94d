// value.c: nnl.h's values: making them, and reading them.
#include <string.h>

#include "interp/api/handle.h"
#include "lang/base/utf8.h"
#include "lang/eval/print.h"

_Static_assert(NNL_F32 == (int)DTYPE_F32 && NNL_I8 == (int)DTYPE_I8 && NNL_B8 == (int)DTYPE_BOOL,
               "NnlDtype and DType must agree");

// ---- Handles

NnlValue *api_leave_with(Nnl *nnl, bool ok, Value value) {
    NnlValue *handle = ok ? malloc(sizeof *handle) : NULL;
    if (!api_leave(nnl, ok && (handle || fail_memory(&nnl->err))) || !handle) {
        value_release(value);
        free(handle);
        return NULL;
    }
    *handle = (NnlValue){.nnl = nnl, .value = value, .next = nnl->values, .link = &nnl->values};
    if (handle->next) handle->next->link = &handle->next;
    return nnl->values = handle;
}

void nnl_release(NnlValue *value) {
    if (!value) return;
    *value->link = value->next;
    if (value->next) value->next->link = value->link;
    value_release(value->value);
    text_free(&value->text);
    free(value);
}

bool api_has_values(NnlValue *const *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!values[i]) return false;
    return true;
}

bool api_check_owner(Nnl *nnl, const NnlValue *value) {
    return value->nnl == nnl || fail(&nnl->err, "this value belongs to another model");
}

// ---- Making

static NnlValue *make(Nnl *nnl, Value value) {
    return api_enter(nnl) ? api_leave_with(nnl, true, value) : NULL;
}

NnlValue *nnl_none(Nnl *nnl) { return make(nnl, value_none()); }
NnlValue *nnl_bool(Nnl *nnl, bool truth) { return make(nnl, value_bool(truth)); }
NnlValue *nnl_int(Nnl *nnl, int64_t number) { return make(nnl, value_int(number)); }
NnlValue *nnl_float(Nnl *nnl, double number) { return make(nnl, value_float(number)); }

static bool check_utf8(const char *text, Error *err) {
    size_t length = strlen(text), valid = utf8_valid_length(text, length);
    return valid == length || fail(err, "text must be UTF-8, and byte %zu is not", valid);
}

NnlValue *nnl_text(Nnl *nnl, const char *utf8) {
    if (!api_enter(nnl)) return NULL;
    Value text = value_none();
    bool ok = check_utf8(utf8, &nnl->err) && str_new(utf8, &text, &nnl->err);
    return api_leave_with(nnl, ok, text);
}

NnlValue *nnl_list(Nnl *nnl, NnlValue *const *items, size_t count) {
    if (!api_has_values(items, count) || !api_enter(nnl)) return NULL;
    Value list = value_none();
    bool ok = list_new(count, &list, &nnl->err);
    for (size_t i = 0; ok && i < count; i++)
        ok = api_check_owner(nnl, items[i]) &&
             list_push(list.list, value_retain(items[i]->value), &nnl->err);
    return api_leave_with(nnl, ok, list);
}

NnlValue *nnl_map(Nnl *nnl, const char *const *keys, NnlValue *const *items, size_t count) {
    if (!api_has_values(items, count) || !api_enter(nnl)) return NULL;
    Value map = value_none();
    bool ok = map_new(&map, &nnl->err);
    for (size_t i = 0; ok && i < count; i++)
        ok = api_check_owner(nnl, items[i]) && check_utf8(keys[i], &nnl->err) &&
             map_set_text(map.map, keys[i], value_retain(items[i]->value), &nnl->err);
    return api_leave_with(nnl, ok, map);
}

static bool check_dtype(NnlDtype dtype, Error *err) {
    return (unsigned)dtype < DTYPE_COUNT || fail(err, "%d is not a dtype", (int)dtype);
}

NnlValue *nnl_tensor(Nnl *nnl, NnlDtype dtype, int rank, const int64_t *shape,
                     const void *elements) {
    if (!api_enter(nnl)) return NULL;
    Shape sizes = {0};
    bool ok = check_dtype(dtype, &nnl->err) &&
              (rank >= 0 || fail(&nnl->err, "a tensor cannot have the rank %d", rank));
    for (int i = 0; ok && i < rank; i++) ok = shape_append(&sizes, shape[i], &nnl->err);
    Graph *graph = vm_graph(nnl->model->vm);
    Node *node = ok ? node_of_data(graph, (DType)dtype, &sizes, elements, &nnl->err) : NULL;
    for (int64_t i = 0; node && dtype == NNL_B8 && i < shape_elements(&sizes); i++)
        node->value.data[i] = (char)(node->value.data[i] != 0);
    return api_leave_with(nnl, node != NULL, node ? value_tensor(node) : value_none());
}

// ---- Reading

NnlType nnl_type(const NnlValue *value) {
    switch (value ? value->value.type : VALUE_NONE) {
    case VALUE_NONE: return NNL_NONE;
    case VALUE_BOOL: return NNL_BOOL;
    case VALUE_INT: return NNL_INT;
    case VALUE_FLOAT: return NNL_FLOAT;
    case VALUE_STR:
    case VALUE_PATH: return NNL_TEXT;
    case VALUE_TENSOR: return NNL_TENSOR;
    case VALUE_LIST: return NNL_LIST;
    case VALUE_MAP: return NNL_MAP;
    default: return NNL_OTHER;
    }
}

static bool to_number(const NnlValue *value, bool takes_float, Value *number) {
    if (!value || !api_enter(value->nnl)) return false;
    Nnl *nnl = value->nnl;
    bool ok = vm_scalar(nnl->model->vm, value->value, number);
    if (ok && (!value_is_number(*number) || (number->type == VALUE_FLOAT && !takes_float)))
        ok = fail(&nnl->err, "expected %s, got %s", takes_float ? "a number" : "an int",
                  value_described(*number));
    return api_leave(nnl, ok);
}

bool nnl_to_int(const NnlValue *value, int64_t *number) {
    Value scalar = value_none();
    if (!to_number(value, false, &scalar)) return false;
    *number = value_integer(scalar);
    return true;
}

bool nnl_to_float(const NnlValue *value, double *number) {
    Value scalar = value_none();
    if (!to_number(value, true, &scalar)) return false;
    *number = value_real(scalar);
    return true;
}

const char *nnl_to_text(NnlValue *value) {
    if (!value || !api_enter(value->nnl)) return NULL;
    Nnl *nnl = value->nnl;
    text_free(&value->text);
    bool ok = print_value(nnl->model->vm, value->value, &value->text) &&
              (!value->text.failed || fail_memory(&nnl->err));
    return api_leave(nnl, ok) ? text_string(&value->text) : NULL;
}

size_t nnl_length(const NnlValue *value) {
    if (nnl_type(value) == NNL_LIST) return value->value.list->count;
    return nnl_type(value) == NNL_MAP ? value->value.map->count : 0;
}

// Removed entries leave gaps, and without those the index leads straight to its entry.
static const MapEntry *entry_at(const Map *map, size_t index) {
    size_t at = map->count == map->used ? index : 0, skipped = index - at;
    const MapEntry *entry = map_next(map, &at);
    while (skipped--) entry = map_next(map, &at);
    return entry;
}

static NnlValue *part_of(const NnlValue *whole, size_t index, bool wants_key) {
    if (!whole || !api_enter(whole->nnl)) return NULL;
    Nnl *nnl = whole->nnl;
    Value from = whole->value, part = value_none();
    bool ok = index < nnl_length(whole) && (!wants_key || from.type == VALUE_MAP);
    if (!ok)
        fail(&nnl->err, "%s has no %s %zu", value_described(from), wants_key ? "key" : "item",
             index);
    else if (from.type == VALUE_LIST)
        part = from.list->items[index];
    else
        part = wants_key ? entry_at(from.map, index)->key : entry_at(from.map, index)->value;
    return api_leave_with(nnl, ok, value_retain(part));
}

NnlValue *nnl_item(const NnlValue *value, size_t index) { return part_of(value, index, false); }
NnlValue *nnl_key(const NnlValue *map, size_t index) { return part_of(map, index, true); }

static Node *node_of(const NnlValue *value) {
    return nnl_type(value) == NNL_TENSOR ? value->value.node : NULL;
}

NnlDtype nnl_dtype(const NnlValue *tensor) {
    return node_of(tensor) ? (NnlDtype)node_of(tensor)->dtype : NNL_F32;
}

int nnl_rank(const NnlValue *tensor) { return node_of(tensor) ? node_of(tensor)->shape.rank : -1; }

const int64_t *nnl_shape(const NnlValue *tensor) {
    return node_of(tensor) ? node_of(tensor)->shape.size : NULL;
}

size_t nnl_size(const NnlValue *tensor) {
    return node_of(tensor) ? (size_t)shape_elements(&node_of(tensor)->shape) : 0;
}

bool nnl_read(const NnlValue *tensor, NnlDtype dtype, void *elements, size_t count) {
    if (!tensor || !api_enter(tensor->nnl)) return false;
    Nnl *nnl = tensor->nnl;
    Node *node = node_of(tensor);
    if (!node)
        return api_leave(
            nnl, fail(&nnl->err, "expected a tensor, got %s", value_described(tensor->value)));
    const void *computed = NULL;
    bool ok = check_dtype(dtype, &nnl->err) &&
              (count == nnl_size(tensor) ||
               fail(&nnl->err, "a tensor of the shape %s does not have %zu elements",
                    shape_show(&node->shape).text, count)) &&
              vm_elements(nnl->model->vm, node, &computed);
    if (ok && count) dtype_convert((DType)dtype, elements, node->dtype, computed, count);
    return api_leave(nnl, ok);
}
