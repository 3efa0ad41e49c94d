// maps.c: reading and changing a map.
#include "interp/builtins/plain.h"

typedef enum { KEYS, VALUES, ITEMS } View;

static bool view(Call *call) {
    const Map *map = call->args[0].map;
    View wanted = *(const View *)call->data;
    bool ok = list_new(map->count, &call->result, call->err);
    size_t at = 0;
    for (const MapEntry *entry; ok && (entry = map_next(map, &at));) {
        if (wanted == ITEMS)
            ok = push_pair(call, entry->key, entry->value);
        else
            ok = list_push(call->result.list,
                           value_retain(wanted == KEYS ? entry->key : entry->value), call->err);
    }
    return ok;
}

static bool get(Call *call) {
    Value key = value_none();
    if (!vm_scalar(call->vm, call->args[1], &key)) return false;
    const Value *found = map_find(call->args[0].map, key);
    return give(call, value_retain(found ? *found : call->args[2]));
}

static bool set_default(Call *call) {
    Value key = value_none();
    if (!vm_scalar(call->vm, call->args[1], &key)) return false;
    const Value *found = map_find(call->args[0].map, key);
    give(call, value_retain(found ? *found : call->args[2]));
    return found || map_set(call->args[0].map, key, value_retain(call->args[2]), call->err);
}

// `fallback` is NULL when the key must be there.
static bool take_out(Call *call, const Value *fallback) {
    Value key = value_none();
    if (!vm_scalar(call->vm, call->args[1], &key)) return false;
    const Value *found = map_find(call->args[0].map, key);
    if (!found && !fallback) return fail_about(call, "the map has no key ", key, "");
    give(call, value_retain(found ? *found : *fallback));
    map_remove(call->args[0].map, key);
    return true;
}

static bool pop(Call *call) { return take_out(call, NULL); }
static bool pop_or_default(Call *call) { return take_out(call, &call->args[2]); }

static bool update_from_pairs(Call *call, const List *pairs) {
    for (size_t i = 0; i < pairs->count; i++) {
        Value pair = pairs->items[i];
        if (pair.type != VALUE_LIST || pair.list->count != 2)
            return fail_about(call, "update needs pairs of a key and a value, not ", pair, "");
        const Value *parts = pair.list->items;
        if (!map_set(call->args[0].map, parts[0], value_retain(parts[1]), call->err)) return false;
    }
    return true;
}

static bool update(Call *call) {
    Value other = call->args[1];
    if (other.type == VALUE_LIST) return update_from_pairs(call, other.list);
    return map_update(call->args[0].map, other.map, call->err);
}

static bool clear(Call *call) {
    map_clear(call->args[0].map);
    return true;
}

const Builtin map_builtins[] = {
    {"keys(entries: map) -> list", "The keys, in the order in which they were added.", view,
     &(const View){KEYS}},
    {"values(entries: map) -> list", "The values, in that order.", view, &(const View){VALUES}},
    {"items(entries: map) -> list", "Pairs of a key and its value, in that order.", view,
     &(const View){ITEMS}},
    {"get(entries: map, key, default = none)", "The key's value, or the default.", get, NULL},
    {"setdefault(entries: map, key, default = none)",
     "The key's value, which is first set to the default if the key is missing.", set_default,
     NULL},
    {"pop(entries: map, key)", "Removes a key, which must be there, and returns its value.", pop,
     NULL},
    {"pop(entries: map, key, default)", "The same, but returns the default if the key is missing.",
     pop_or_default, NULL},
    {"update(entries: map, other: map | list)",
     "Sets each key of another map, or of a list of pairs.", update, NULL},
    {"clear(entries: map)", "Removes every key.", clear, NULL},
    {0},
};
