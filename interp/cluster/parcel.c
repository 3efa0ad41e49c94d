// parcel.c: a value goes as its type, and then what that type needs.
#include "interp/cluster/parcel.h"

#include <string.h>

void parcel_put(Parcel *parcel, const void *bytes, size_t size) {
    if (size) text_add_bytes(&parcel->text, bytes, size);
}

const char *parcel_skip(Parcel *parcel, size_t size) {
    parcel->text.failed |= size > parcel->text.length - parcel->taken;
    if (parcel->text.failed) return NULL;
    parcel->taken += size;
    return text_string(&parcel->text) + parcel->taken - size;
}

void parcel_take(Parcel *parcel, void *out, size_t size) {
    const char *bytes = parcel_skip(parcel, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

// ---- Packing values

static void put_count(Parcel *parcel, size_t count) { parcel_put(parcel, &count, sizeof count); }

static bool put_tensor(Parcel *parcel, Vm *vm, Node *node) {
    const void *elements = NULL;
    if (!vm_elements(vm, node, &elements)) return false;
    parcel_put(parcel, &node->dtype, sizeof node->dtype);
    parcel_put(parcel, &node->shape, sizeof node->shape);
    parcel_put(parcel, elements, tensor_bytes(&node->value));
    return true;
}

static bool put_value(Parcel *parcel, Vm *vm, Value value, int depth) {
    if (depth > MAX_VALUE_DEPTH)
        return fail(vm_error(vm), "the value is nested more than %d deep", MAX_VALUE_DEPTH);
    parcel_put(parcel, &value.type, sizeof value.type);
    bool ok = true;
    size_t at = 0;
    switch (value.type) {
    case VALUE_NONE:
    case VALUE_BOOL:
    case VALUE_INT:
    case VALUE_FLOAT:
    case VALUE_DTYPE: parcel_put(parcel, &value.integer, sizeof value.integer); return true;
    case VALUE_TENSOR: return put_tensor(parcel, vm, value.node);
    case VALUE_STR:
    case VALUE_PATH:
        put_count(parcel, value.string->length);
        parcel_put(parcel, value.string->bytes, value.string->length);
        return true;
    case VALUE_LIST:
        put_count(parcel, value.list->count);
        for (size_t i = 0; ok && i < value.list->count; i++)
            ok = put_value(parcel, vm, value.list->items[i], depth + 1);
        return ok;
    case VALUE_MAP:
        put_count(parcel, value.map->count);
        for (const MapEntry *entry; ok && (entry = map_next(value.map, &at));)
            ok = put_value(parcel, vm, entry->key, depth + 1) &&
                 put_value(parcel, vm, entry->value, depth + 1);
        return ok;
    default:
        return fail(vm_error(vm),
                    "ranks can send numbers, text, tensors, and lists and maps of those, not %s",
                    value_described(value));
    }
}

bool parcel_put_value(Parcel *parcel, Vm *vm, Value value) {
    return put_value(parcel, vm, value, 0) && (!parcel->text.failed || fail_memory(vm_error(vm)));
}

// ---- Unpacking them

static size_t take_count(Parcel *parcel) {
    size_t count = 0;
    parcel_take(parcel, &count, sizeof count);
    return count;
}

static bool fail_short(Error *err) { return fail(err, "a message from another rank is cut short"); }

static bool take_tensor(Parcel *parcel, Graph *graph, Value *value, Error *err) {
    Tensor tensor = {0};
    parcel_take(parcel, &tensor.dtype, sizeof tensor.dtype);
    parcel_take(parcel, &tensor.shape, sizeof tensor.shape);
    const char *elements = parcel_skip(parcel, tensor_bytes(&tensor));
    if (!elements) return fail_short(err);
    Node *node = node_of_data(graph, tensor.dtype, &tensor.shape, elements, err);
    if (node) *value = value_tensor(node);
    return node != NULL;
}

static bool take_string(Parcel *parcel, ValueType type, Value *value, Error *err) {
    size_t length = take_count(parcel);
    const char *bytes = parcel_skip(parcel, length);
    return bytes ? string_new(type, bytes, length, value, err) : fail_short(err);
}

static bool take_list(Parcel *parcel, Graph *graph, Value *value, Error *err) {
    size_t count = take_count(parcel);
    bool ok = list_new(count, value, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = list_push(value->list, value_none(), err) &&
             parcel_take_value(parcel, graph, &value->list->items[i], err);
    return ok;
}

static bool take_map(Parcel *parcel, Graph *graph, Value *value, Error *err) {
    bool ok = map_new(value, err);
    for (size_t left = take_count(parcel); ok && left > 0; left--) {
        Value key = value_none(), item = value_none();
        ok = parcel_take_value(parcel, graph, &key, err) &&
             parcel_take_value(parcel, graph, &item, err) &&
             map_set(value->map, key, value_retain(item), err);
        value_release(key);
        value_release(item);
    }
    return ok;
}

bool parcel_take_value(Parcel *parcel, Graph *graph, Value *value, Error *err) {
    ValueType type = VALUE_NONE;
    parcel_take(parcel, &type, sizeof type);
    *value = value_none();
    switch (type) {
    case VALUE_TENSOR: return take_tensor(parcel, graph, value, err);
    case VALUE_STR:
    case VALUE_PATH: return take_string(parcel, type, value, err);
    case VALUE_LIST: return take_list(parcel, graph, value, err);
    case VALUE_MAP: return take_map(parcel, graph, value, err);
    default:
        value->type = type;
        parcel_take(parcel, &value->integer, sizeof value->integer);
        return !parcel->text.failed || fail_short(err);
    }
}
