// value.c: making and freeing counted values.
#include "lang/eval/value.h"

#include <inttypes.h>
#include <string.h>

#include "lang/base/array.h"
#include "lang/base/utf8.h"
#include "lang/eval/module.h"

static const struct {
    const char *name, *described;
} type_names[] = {
    [VALUE_NONE] = {"none", "none"},
    [VALUE_BOOL] = {"bool", "a bool"},
    [VALUE_INT] = {"int", "an int"},
    [VALUE_FLOAT] = {"float", "a float"},
    [VALUE_DTYPE] = {"dtype", "a dtype"},
    [VALUE_ELLIPSIS] = {"ellipsis", "'...'"},
    [VALUE_UNSET] = {"nothing", "nothing"},
    [VALUE_TENSOR] = {"tensor", "a tensor"},
    [VALUE_STR] = {"str", "a str"},
    [VALUE_PATH] = {"path", "a path"},
    [VALUE_RANGE] = {"range", "a range"},
    [VALUE_SLICE] = {"slice", "a slice"},
    [VALUE_LIST] = {"list", "a list"},
    [VALUE_MAP] = {"map", "a map"},
    [VALUE_FUNCTION] = {"function", "a function"},
    [VALUE_MODULE] = {"module", "a module"},
    [VALUE_WEIGHT] = {"tensor", "a tensor"},
};

const char *value_type_name(Value value) {
    return value.type == VALUE_FOREIGN ? value.foreign->type->name : type_names[value.type].name;
}

const char *value_described(Value value) {
    return value.type == VALUE_FOREIGN ? value_type_name(value) : type_names[value.type].described;
}

void *object_new(ValueType type, size_t size, Error *err) {
    Object *object = calloc(1, size);
    if (object)
        *object = (Object){.refs = 1, .type = type};
    else
        fail_memory(err);
    return object;
}

// Releases a value that a dead object held. If that was its last reference, it joins the dead.
static void drop(Value value, Object **dead) {
    if (value.type == VALUE_TENSOR) node_release(value.node);
    if (value.type <= VALUE_TENSOR || --value.object->refs > 0) return;
    value.object->next_dead = *dead;
    *dead = value.object;
}

static void drop_all(const Value *values, size_t count, Object **dead) {
    for (size_t i = 0; i < count; i++) drop(values[i], dead);
}

static void drop_contents(Value value, Object **dead) {
    switch (value.type) {
    case VALUE_LIST:
        drop_all(value.list->items, value.list->count, dead);
        free(value.list->items);
        break;
    case VALUE_MAP:
        for (size_t i = 0; i < value.map->used; i++) {
            drop(value.map->entries[i].key, dead);
            drop(value.map->entries[i].value, dead);
        }
        free(value.map->entries);
        free(value.map->buckets);
        break;
    case VALUE_FUNCTION:
        drop_all(value.function->captures, value.function->capture_count, dead);
        if (value.function->self) drop(value_of(&value.function->self->object), dead);
        break;
    case VALUE_MODULE:
        module_unlink(value.module);
        drop_all(value.module->slots, module_slot_count(value.module), dead);
        free(value.module->slots);
        drop(value.module->shown, dead);
        drop(value_of(&value.module->kind->object), dead);
        break;
    case VALUE_WEIGHT:
        if (value.weight->value.type == VALUE_TENSOR &&
            value.weight->value.node->weight == value.weight)
            value.weight->value.node->weight = NULL;
        drop(value.weight->value, dead);
        drop(value.weight->initialiser, dead);
        break;
    case VALUE_FOREIGN: value.foreign->type->destroy(value.foreign); break;
    default: break;
    }
}

void object_release(Object *object) {
    Object *dead = NULL;
    drop(value_of(object), &dead);
    while (dead) {
        object = dead;
        dead = object->next_dead;
        drop_contents(value_of(object), &dead);
        free(object);
    }
}

bool string_new(ValueType type, const char *bytes, size_t length, Value *out, Error *err) {
    String *string = object_new(type, sizeof *string + length + 1, err);
    if (!string) return false;
    if (length) memcpy(string->bytes, bytes, length);
    string->length = length;
    string->characters = utf8_count(bytes, length);
    *out = value_of(&string->object);
    return true;
}

bool string_from_text(ValueType type, Text *text, Value *out, Error *err) {
    bool ok =
        text->failed ? fail_memory(err) : string_new(type, text->bytes, text->length, out, err);
    text_free(text);
    return ok;
}

bool str_new(const char *string, Value *out, Error *err) {
    return string_new(VALUE_STR, string, strlen(string), out, err);
}

bool value_of_element(DType dtype, const void *element, Value *out, Error *err) {
    double real = 0;
    int64_t integer = 0;
    if (dtype_is_float(dtype)) {
        dtype_convert(DTYPE_F64, &real, dtype, element, 1);
        *out = value_float(real);
        return true;
    }
    dtype_convert(DTYPE_I64, &integer, dtype, element, 1);
    *out = dtype == DTYPE_BOOL ? value_bool(integer != 0) : value_int(integer);
    return dtype != DTYPE_U64 || integer >= 0 ||
           fail(err, "%" PRIu64 " is too large for an int", (uint64_t)integer);
}

uint64_t count_steps(int64_t start, int64_t stop, int64_t step) {
    if (step > 0 ? start >= stop : start <= stop) return 0;
    uint64_t distance =
        step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    return (distance - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
}

bool range_new(int64_t start, int64_t stop, int64_t step, Value *out, Error *err) {
    if (step == 0) return fail(err, "a range's step cannot be 0");
    int64_t distance = 0;
    uint64_t count = count_steps(start, stop, step);
    if (count > INT64_MAX || (count && __builtin_sub_overflow(stop, start, &distance)))
        return fail(err, "the range is too long");
    Range *range = object_new(VALUE_RANGE, sizeof *range, err);
    if (!range) return false;
    *range = (Range){range->object, start, step, (int64_t)count};
    *out = value_of(&range->object);
    return true;
}

static int64_t slice_bound(Value bound, int64_t length, int64_t lowest, int64_t fallback) {
    if (bound.type == VALUE_NONE) return fallback;
    int64_t at = bound.integer < 0 ? bound.integer + length : bound.integer;
    return at < lowest ? lowest : at > length + lowest ? length + lowest : at;
}

Positions slice_positions(const Slice *slice, int64_t length) {
    int64_t step = slice->step.type == VALUE_NONE ? 1 : slice->step.integer;
    int64_t lowest = step > 0 ? 0 : -1;
    int64_t start = slice_bound(slice->start, length, lowest, step > 0 ? 0 : length - 1);
    int64_t stop = slice_bound(slice->stop, length, lowest, step > 0 ? length : -1);
    int64_t count = (int64_t)count_steps(start, stop, step);
    return (Positions){count ? start : 0, count > 1 ? step : 1, count};
}

bool list_new(size_t capacity, Value *out, Error *err) {
    List *list = object_new(VALUE_LIST, sizeof *list, err);
    if (!list) return false;
    if (!array_reserve(list, capacity)) {
        free(list);
        return fail_memory(err);
    }
    *out = value_of(&list->object);
    return true;
}

bool list_push(List *list, Value item, Error *err) {
    if (array_push(list, item)) return true;
    value_release(item);
    return fail_memory(err);
}

bool list_of_shape(const Shape *shape, Value *out, Error *err) {
    if (!list_new((size_t)shape->rank, out, err)) return false;
    for (int axis = 0; axis < shape->rank; axis++)
        out->list->items[out->list->count++] = value_int(shape->size[axis]);
    return true;
}
