// lists.c: changing a list in place, and looking for an item in it.
#include <inttypes.h>
#include <string.h>

#include "interp/builtins/plain.h"

static bool append(Call *call) {
    return list_push(call->args[0].list, value_retain(call->args[1]), call->err);
}

static bool extend(Call *call) { return vm_extend(call->vm, call->args[0].list, call->args[1]); }

// A position that may count from the end, brought within 0 to the list's length.
static size_t clamp_position(const List *list, int64_t position) {
    if (position < 0) position += (int64_t)list->count;
    if (position < 0) return 0;
    return (size_t)position < list->count ? (size_t)position : list->count;
}

static bool insert(Call *call) {
    List *list = call->args[0].list;
    size_t at = clamp_position(list, value_integer(call->args[1]));
    if (!list_push(list, value_retain(call->args[2]), call->err)) return false;
    memmove(&list->items[at + 1], &list->items[at], (list->count - 1 - at) * sizeof(Value));
    list->items[at] = call->args[2];
    return true;
}

static Value take_out(List *list, size_t at) {
    Value item = list->items[at];
    list->count--;
    memmove(&list->items[at], &list->items[at + 1], (list->count - at) * sizeof(Value));
    return item;
}

static bool pop(Call *call) {
    List *list = call->args[0].list;
    int64_t position = value_integer(call->args[1]), count = (int64_t)list->count;
    if (count == 0) return fail(call->err, "cannot pop from an empty list");
    if (position < -count || position >= count)
        return fail(call->err, "index %" PRId64 " is out of range for a list of %" PRId64, position,
                    count);
    return give(call, take_out(list, clamp_position(list, position)));
}

// Moves `at` on to the next item that equals the second argument, or to the end of the list.
static bool seek(Call *call, size_t *at) {
    const List *list = call->args[0].list;
    for (bool equal = false; *at < list->count; ++*at) {
        if (!vm_equal(call->vm, list->items[*at], call->args[1], &equal)) return false;
        if (equal) break;
    }
    return true;
}

static bool locate(Call *call, size_t *at) {
    if (!seek(call, at)) return false;
    return *at < call->args[0].list->count ||
           fail_about(call, "", call->args[1], " is not in the list");
}

static bool remove_item(Call *call) {
    size_t at = 0;
    if (!locate(call, &at)) return false;
    value_release(take_out(call->args[0].list, at));
    return true;
}

static bool position_of(Call *call) {
    size_t at = clamp_position(call->args[0].list, value_integer(call->args[2]));
    return locate(call, &at) && give(call, value_int((int64_t)at));
}

static bool count(Call *call) {
    int64_t found = 0;
    for (size_t at = 0; seek(call, &at); at++, found++)
        if (at >= call->args[0].list->count) return give(call, value_int(found));
    return false;
}

static bool clear(Call *call) {
    List *list = call->args[0].list;
    while (list->count > 0) value_release(list->items[--list->count]);
    return true;
}

static bool reverse(Call *call) {
    list_reverse(call->args[0].list);
    return true;
}

const Builtin list_builtins[] = {
    {"append(items: list, item)", "Adds an item at the end.", append, NULL},
    {"extend(items: list, more)", "Adds each of `more` at the end.", extend, NULL},
    {"insert(items: list, index: int, item)", "Adds an item before the one at the index.", insert,
     NULL},
    {"pop(items: list, index: int = -1)", "Removes the item at the index, and returns it.", pop,
     NULL},
    {"remove(items: list, item)",
     "Removes the first item that equals this one, which must be there.", remove_item, NULL},
    {"index(items: list, item, start: int = 0) -> int",
     "Where the item first occurs. It must be there.", position_of, NULL},
    {"count(items: list, item) -> int", "How many items equal this one.", count, NULL},
    {"clear(items: list)", "Removes every item.", clear, NULL},
    {"reverse(items: list)", "Reverses the list in place.", reverse, NULL},
    {0},
};
