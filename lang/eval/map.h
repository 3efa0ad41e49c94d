// map.h: a script's map, which keeps the order of insertion.
//
// A key is none, a bool, a number, a dtype, a str or a path. As in Python, 1, 1.0 and true are the
// same key; so are a str and a path with the same text.
#pragma once

#include "lang/eval/value.h"

typedef struct {
    Value key, value; // the key is unset in an entry that was removed
} MapEntry;

typedef struct Map {
    Object object;
    size_t count;
    MapEntry *entries;
    size_t used, capacity; // of entries, with the removed ones
    size_t *buckets;       // 2 * capacity of them: an entry's index plus one, or 0
} Map;

bool map_new(Value *out, Error *err);

// The slot of a key's value, valid until the map changes, or NULL.
Value *map_find(const Map *map, Value key);
Value *map_find_text(const Map *map, const char *key);

// These take the value. The first fails on a key of the wrong type.
bool map_set(Map *map, Value key, Value value, Error *err);
bool map_set_text(Map *map, const char *key, Value value, Error *err);

// Sets a key to a str with this text, or to none for NULL.
bool map_set_str(Map *map, const char *key, const char *text, Error *err);

bool map_update(Map *map, const Map *other, Error *err); // sets each key that `other` has

bool map_remove(Map *map, Value key); // returns whether the key was there
void map_clear(Map *map);

// Walks the entries: `size_t at = 0; for (MapEntry *entry; (entry = map_next(map, &at));) ...`
MapEntry *map_next(const Map *map, size_t *at);
