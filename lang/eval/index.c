// index.c: `x[i]` and `x[i] = v`.
#include <inttypes.h>
#include <string.h>

#include "lang/base/suggest.h"
#include "lang/base/utf8.h"
#include "lang/eval/eval.h"
#include "lang/eval/print.h"

void indices_release(Indices *indices) {
    while (indices->count) value_release(indices->items[--indices->count]);
}

static bool fail_no_key(Vm *vm, const Map *map, Value key) {
    Text text = {0};
    if (print_source(vm, key, &text)) fail(vm->err, "the map has no key %s", text_string(&text));
    text_free(&text);
    if (!value_is_text(key)) return false;
    Suggestion guess = suggest_for(key.string->bytes);
    size_t at = 0;
    for (MapEntry *entry; (entry = map_next(map, &at));)
        if (value_is_text(entry->key)) suggest_consider(&guess, entry->key.string->bytes);
    return suggest_append(&guess, vm->err);
}

// Calls `_index`, or `_assign` when there is a value.
static bool index_tensor(Vm *vm, Value tensor, const Indices *indices, const Value *value,
                         Value *out) {
    Value list = value_none();
    if (!list_new(indices->count, &list, vm->err)) return false;
    for (size_t i = 0; i < indices->count; i++)
        list.list->items[list.list->count++] = value_retain(indices->items[i]);
    Value args[] = {tensor, list, value ? *value : value_none()};
    bool ok = call_hook(vm, value ? HOOK_ASSIGN : HOOK_INDEX, args, value ? 3 : 2, out);
    value_release(list);
    return ok;
}

// The one index of anything but a tensor, borrowed.
static bool only_index(Vm *vm, Value object, const Indices *indices, Value *index) {
    if (object.type < VALUE_STR || object.type == VALUE_FUNCTION || object.type > VALUE_MODULE)
        return fail(vm->err, "cannot index %s", value_described(object));
    if (indices->count != 1)
        return fail(vm->err, "%s takes one index, got %zu", value_described(object),
                    indices->count);
    return vm_scalar(vm, indices->items[0], index);
}

static bool is_by_path(Value object, Value index) {
    if (!value_is_text(index)) return false;
    if (object.type == VALUE_MAP)
        return !map_find(object.map, index) && strchr(index.string->bytes, '.') &&
               is_module(object);
    return object.type == VALUE_MODULE || (object.type == VALUE_LIST && is_module(object));
}

static int64_t sequence_length(Value sequence) {
    if (sequence.type == VALUE_RANGE) return sequence.range->count;
    return (int64_t)(sequence.type == VALUE_LIST ? sequence.list->count
                                                 : sequence.string->characters);
}

// What an int or a slice picks from a list, a range or text.
static bool pick(Vm *vm, Value sequence, Value index, Positions *at) {
    if (sequence.type == VALUE_MODULE)
        return fail(vm->err, "a module is indexed by a path, got %s", value_described(index));
    int64_t length = sequence_length(sequence);
    if (index.type == VALUE_SLICE) {
        *at = slice_positions(index.slice, length);
        return true;
    }
    if (!value_is_integer(index))
        return fail(vm->err, "%s is indexed by an int or a slice, got %s",
                    value_described(sequence), value_described(index));
    int64_t i = value_integer(index);
    if (i < -length || i >= length)
        return fail(vm->err, "index %" PRId64 " is out of range for %s of length %" PRId64, i,
                    value_described(sequence), length);
    *at = (Positions){i < 0 ? i + length : i, 1, 1};
    return true;
}

static bool slice_text(Vm *vm, const String *string, Positions at, Value *out) {
    if (at.step == 1 && string->characters == string->length)
        return string_new(VALUE_STR, string->bytes + at.start, (size_t)at.count, out, vm->err);
    Text text = {0};
    const char *c = string->bytes + utf8_offset(string->bytes, string->length, (size_t)at.start);
    const char *end = string->bytes + string->length;
    for (int64_t i = 0; i < at.count; i++) {
        for (int64_t moved = 0; i > 0 && moved != at.step; moved += at.step > 0 ? 1 : -1) {
            do c += at.step > 0 ? 1 : -1;
            while (c > string->bytes && c < end && utf8_is_continuation(*c));
        }
        text_add_bytes(&text, c, utf8_offset(c, (size_t)(end - c), 1));
    }
    return string_from_text(VALUE_STR, &text, out, vm->err);
}

static Value item_of(Value sequence, int64_t position) {
    if (sequence.type == VALUE_LIST) return value_retain(sequence.list->items[position]);
    return value_int(sequence.range->start + position * sequence.range->step);
}

bool index_get(Vm *vm, Value object, const Indices *indices, Value *out) {
    if (object.type == VALUE_TENSOR) return index_tensor(vm, object, indices, NULL, out);
    Value index = value_none();
    if (!only_index(vm, object, indices, &index)) return false;
    if (is_by_path(object, index)) return module_follow(vm, object, index.string->bytes, out);
    if (object.type == VALUE_MAP) {
        const Value *found = map_find(object.map, index);
        if (found) *out = value_retain(*found);
        return found || fail_no_key(vm, object.map, index);
    }

    Positions at = {0};
    if (!pick(vm, object, index, &at)) return false;
    if (value_is_text(object)) return slice_text(vm, object.string, at, out);
    if (index.type != VALUE_SLICE) {
        *out = item_of(object, at.start);
        return true;
    }
    if (!list_new((size_t)at.count, out, vm->err)) return false;
    for (int64_t i = 0; i < at.count; i++)
        out->list->items[out->list->count++] = item_of(object, at.start + i * at.step);
    return true;
}

// `list[a:b] = items`, which may change the length, or `list[a:b:c] = items`, which may not.
static bool set_slice(Vm *vm, List *list, const Slice *slice, Positions at, const List *items) {
    if (slice->step.type != VALUE_NONE && slice->step.integer != 1) {
        if (items->count != (size_t)at.count)
            return fail(vm->err, "cannot put %zu item%s in a slice of %" PRId64, items->count,
                        items->count == 1 ? "" : "s", at.count);
        for (int64_t i = 0; i < at.count; i++)
            value_replace(&list->items[at.start + i * at.step], value_retain(items->items[i]));
        return true;
    }
    Slice tail = {.start = slice->start};
    size_t first = list->count - (size_t)slice_positions(&tail, (int64_t)list->count).count;
    size_t removed = (size_t)at.count, after = list->count - first - removed;
    if (!array_reserve(list, first + items->count + after)) return fail_memory(vm->err);
    for (size_t i = 0; i < removed; i++) value_release(list->items[first + i]);
    if (after)
        memmove(list->items + first + items->count, list->items + first + removed,
                after * sizeof(Value));
    for (size_t i = 0; i < items->count; i++)
        list->items[first + i] = value_retain(items->items[i]);
    list->count = first + items->count + after;
    return true;
}

static bool set_in_list(Vm *vm, Value list, Value index, Value value) {
    Positions at = {0};
    if (!pick(vm, list, index, &at)) return false;
    if (index.type != VALUE_SLICE) {
        value_replace(&list.list->items[at.start], value_retain(value));
        return true;
    }
    Value items = value_none();
    bool ok = vm_items(vm, value, &items) && set_slice(vm, list.list, index.slice, at, items.list);
    value_release(items);
    return ok;
}

bool index_set(Vm *vm, Value *object, const Indices *indices, Value value) {
    Value index = value_none(), changed = value_none();
    if (object->type == VALUE_TENSOR) {
        if (!index_tensor(vm, *object, indices, &value, &changed)) return false;
        value_replace(object, changed);
        return true;
    }
    if (!only_index(vm, *object, indices, &index)) return false;
    if (is_by_path(*object, index)) return path_set(vm, *object, index.string->bytes, value);
    if (object->type == VALUE_MAP) return map_set(object->map, index, value_retain(value), vm->err);
    if (object->type == VALUE_LIST || object->type == VALUE_MODULE)
        return set_in_list(vm, *object, index, value);
    return fail(vm->err, "cannot change %s", value_described(*object));
}
