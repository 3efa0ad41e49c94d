// sequences.c: walking, ordering and summing whatever `for` can visit.
//
// Each builtin works on a list of its own, so a `key` that changes the original can do no harm.
#include <stdlib.h>
#include <string.h>

#include "interp/builtins/plain.h"

// A builtin's work, once its first argument has become a private list.
typedef struct {
    bool (*run)(Call *call, Value items);
} Walk;

static bool on_items(Call *call) {
    Value items = value_none();
    if (!vm_items(call->vm, call->args[0], &items)) return false;
    bool ok = ((const Walk *)call->data)->run(call, items);
    value_release(items);
    return ok;
}

static bool enumerate(Call *call, Value items) {
    if (!list_new(items.list->count, &call->result, call->err)) return false;
    for (size_t i = 0; i < items.list->count; i++) {
        int64_t number = 0;
        if (__builtin_add_overflow(value_integer(call->args[1]), i, &number))
            return fail(call->err, "enumerate has counted past the largest int");
        if (!push_pair(call, value_int(number), items.list->items[i])) return false;
    }
    return true;
}

static bool reversed(Call *call, Value items) {
    list_reverse(items.list);
    return give(call, value_retain(items));
}

// Turns each of the sequences into a list, and finds the length of the shortest.
static bool gather_columns(Call *call, List *columns, size_t *shortest) {
    const List *sequences = call->args[0].list;
    for (size_t i = 0; i < sequences->count; i++) {
        Value column = value_none();
        if (!vm_items(call->vm, sequences->items[i], &column) ||
            !list_push(columns, column, call->err))
            return false;
        size_t count = column.list->count;
        if (i > 0 && count != *shortest && call->args[1].boolean)
            return fail(call->err, "zip needs equal lengths, got %zu and %zu", *shortest, count);
        if (i == 0 || count < *shortest) *shortest = count;
    }
    return true;
}

static bool zip(Call *call) {
    Value columns = value_none();
    size_t count = 0;
    bool ok = list_new(0, &columns, call->err) && gather_columns(call, columns.list, &count) &&
              list_new(count, &call->result, call->err);
    for (size_t i = 0; ok && i < count; i++) {
        Value row = value_none();
        ok = list_new(columns.list->count, &row, call->err) &&
             list_push(call->result.list, row, call->err);
        for (size_t j = 0; ok && j < columns.list->count; j++)
            ok =
                list_push(row.list, value_retain(columns.list->items[j].list->items[i]), call->err);
    }
    value_release(columns);
    return ok;
}

// Ordering

// What an item is compared by. A one-element tensor becomes a number, so that it is run just once.
static bool key_of(Call *call, Value function, Value item, Value *key) {
    if (function.type == VALUE_NONE)
        *key = value_retain(item);
    else if (!vm_call(call->vm, function, &item, 1, key))
        return false;
    Value scalar = value_none();
    if (!vm_scalar(call->vm, *key, &scalar)) return false;
    value_replace(key, value_retain(scalar));
    return true;
}

static bool precedes(Call *call, Value a, Value b, bool descending, bool *result) {
    return descending ? vm_less(call->vm, b, a, result) : vm_less(call->vm, a, b, result);
}

typedef struct {
    Value key, item;
} Keyed;

// A stable merge sort. After a failure the entries are still all there, in some order.
static bool merge_sort(Call *call, Keyed *entries, size_t count, Keyed *spare, bool descending) {
    if (count < 2) return true;
    size_t half = count / 2, first = 0, second = half, merged = 0;
    if (!merge_sort(call, entries, half, spare, descending) ||
        !merge_sort(call, entries + half, count - half, spare, descending))
        return false;
    while (first < half) {
        bool overtakes = false;
        if (second < count &&
            !precedes(call, entries[second].key, entries[first].key, descending, &overtakes))
            return false;
        spare[merged++] = entries[overtakes ? second++ : first++];
    }
    memcpy(entries, spare, merged * sizeof *entries);
    return true;
}

static bool sort_items(Call *call, List *items) {
    size_t count = items->count;
    if (count == 0) return true;
    Keyed *entries = calloc(count, 2 * sizeof *entries);
    if (!entries) return fail_memory(call->err);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        entries[i].item = items->items[i];
        ok = key_of(call, call->args[1], items->items[i], &entries[i].key);
    }
    ok = ok && merge_sort(call, entries, count, entries + count, call->args[2].boolean);
    for (size_t i = 0; i < count; i++) {
        if (ok) items->items[i] = entries[i].item;
        value_release(entries[i].key);
    }
    free(entries);
    return ok;
}

static bool sorted(Call *call, Value items) {
    return sort_items(call, items.list) && give(call, value_retain(items));
}

static bool sort(Call *call, Value items) {
    List *list = call->args[0].list;
    if (!sort_items(call, items.list)) return false;
    if (list->count != items.list->count)
        return fail(call->err, "the list changed while it was being sorted");
    for (size_t i = 0; i < list->count; i++)
        value_replace(&list->items[i], value_retain(items.list->items[i]));
    return true;
}

// Gives the first item whose key no other precedes. There is at least one item.
static bool give_extreme(Call *call, const List *items, Value function, bool largest) {
    Value best = value_none();
    bool ok = true;
    for (size_t i = 0; ok && i < items->count; i++) {
        Value key = value_none();
        bool wins = i == 0;
        ok = key_of(call, function, items->items[i], &key) &&
             (wins || precedes(call, key, best, largest, &wins));
        if (ok && wins) {
            value_replace(&best, value_retain(key));
            give(call, value_retain(items->items[i]));
        }
        value_release(key);
    }
    value_release(best);
    return ok;
}

// The arguments are the items, perhaps a default, and the key.
static bool extreme_item(Call *call, Value items, bool largest) {
    if (items.list->count)
        return give_extreme(call, items.list, call->args[call->count - 1], largest);
    if (call->count < 3)
        return fail(call->err, "%s needs at least one item, or a default", call->name);
    return give(call, value_retain(call->args[1]));
}

static bool extreme_argument(Call *call, bool largest) {
    const List *rest = call->args[2].list;
    Value items = value_none();
    bool ok = list_new(2 + rest->count, &items, call->err);
    for (size_t i = 0; ok && i < 2 + rest->count; i++)
        ok = list_push(items.list, value_retain(i < 2 ? call->args[i] : rest->items[i - 2]),
                       call->err);
    ok = ok && give_extreme(call, items.list, call->args[3], largest);
    value_release(items);
    return ok;
}

static bool smallest_item(Call *call, Value items) { return extreme_item(call, items, false); }
static bool largest_item(Call *call, Value items) { return extreme_item(call, items, true); }
static bool smallest_argument(Call *call) { return extreme_argument(call, false); }
static bool largest_argument(Call *call) { return extreme_argument(call, true); }

// Folding

static bool fold(Call *call, Value items, Operator kind) {
    give(call, value_retain(call->args[1]));
    for (size_t i = 0; i < items.list->count; i++) {
        Value next = value_none();
        if (!apply_binary(call->vm, kind, call->result, items.list->items[i], &next)) return false;
        give(call, next);
    }
    return true;
}

static bool sum(Call *call, Value items) { return fold(call, items, OPERATOR_ADD); }
static bool product(Call *call, Value items) { return fold(call, items, OPERATOR_MULTIPLY); }

// Gives `wanted` if some item has that truth, and otherwise its opposite.
static bool seek_truth(Call *call, Value items, bool wanted) {
    bool truth = !wanted;
    for (size_t i = 0; i < items.list->count && truth != wanted; i++)
        if (!vm_truth(call->vm, items.list->items[i], &truth)) return false;
    return give(call, value_bool(truth));
}

static bool any(Call *call, Value items) { return seek_truth(call, items, true); }
static bool all(Call *call, Value items) { return seek_truth(call, items, false); }

const Builtin sequence_builtins[] = {
    {"enumerate(items, start: int = 0) -> list", "Pairs of a count and an item.", on_items,
     &(const Walk){enumerate}},
    {"zip(*sequences, strict: bool = false) -> list",
     "Lists of the items at each position, up to the end of the shortest. With `strict`, the "
     "lengths must be equal.",
     zip, NULL},
    {"reversed(items) -> list", "A new list, in the opposite order.", on_items,
     &(const Walk){reversed}},
    {"sorted(items, *, key: function = none, reverse: bool = false) -> list",
     "A new list in ascending order, of the items or of `key(item)`. Equal items keep their order.",
     on_items, &(const Walk){sorted}},
    {"sort(items: list, *, key: function = none, reverse: bool = false)", "As `sorted`, in place.",
     on_items, &(const Walk){sort}},
    {"min(items: list | range | map | str, *, key: function = none)",
     "The first of the smallest items.", on_items, &(const Walk){smallest_item}},
    {"min(items: list | range | map | str, *, default, key: function = none)",
     "The same, or the default if there are none.", on_items, &(const Walk){smallest_item}},
    {"min(a: bool | int | float | str | list, b: bool | int | float | str | list, *rest, key: "
     "function = none)",
     "The smallest argument.", smallest_argument, NULL},
    {"max(items: list | range | map | str, *, key: function = none)",
     "The first of the largest items.", on_items, &(const Walk){largest_item}},
    {"max(items: list | range | map | str, *, default, key: function = none)",
     "The same, or the default if there are none.", on_items, &(const Walk){largest_item}},
    {"max(a: bool | int | float | str | list, b: bool | int | float | str | list, *rest, key: "
     "function = none)",
     "The largest argument.", largest_argument, NULL},
    {"sum(items: list | range | map, start = 0)",
     "Adds the items, which may be tensors, to `start`.", on_items, &(const Walk){sum}},
    {"prod(items: list | range | map, start = 1)", "Multiplies `start` by the items.", on_items,
     &(const Walk){product}},
    {"any(items: list | range | map) -> bool", "Whether some item is true.", on_items,
     &(const Walk){any}},
    {"all(items: list | range | map) -> bool", "Whether every item is true.", on_items,
     &(const Walk){all}},
    {0},
};
