// map.c: open addressing over a dense array of entries. A removed entry keeps its place, and its
// bucket, until the array fills up and is packed.
#include "lang/eval/map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lang/base/table.h"

// A key reduced to what decides whether two keys are the same.
typedef struct {
    ValueType type; // VALUE_UNSET for what cannot be a key
    uint64_t bits;  // or the length of the text
    const char *text;
} Key;

static Key key_of(Value value) {
    switch (value.type) {
    case VALUE_NONE: return (Key){VALUE_NONE, 0, NULL};
    case VALUE_BOOL:
    case VALUE_INT: return (Key){VALUE_INT, (uint64_t)value_integer(value), NULL};
    case VALUE_FLOAT:
        if (value.real == floor(value.real) && value.real >= -0x1p63 && value.real < 0x1p63)
            return (Key){VALUE_INT, (uint64_t)(int64_t)value.real, NULL};
        return (Key){VALUE_FLOAT, (uint64_t)value.integer, NULL};
    case VALUE_DTYPE: return (Key){VALUE_DTYPE, value.dtype, NULL};
    case VALUE_STR:
    case VALUE_PATH: return (Key){VALUE_STR, value.string->length, value.string->bytes};
    default: return (Key){VALUE_UNSET, 0, NULL};
    }
}

static bool same_key(Key a, Key b) {
    return a.type == b.type && a.bits == b.bits &&
           (!a.text || !b.text || memcmp(a.text, b.text, a.bits) == 0);
}

// The bucket that holds the key, or the empty one where it belongs.
static size_t *find_bucket(const Map *map, Key key) {
    size_t mask = 2 * map->capacity - 1;
    uint64_t hash = key.text ? hash_bytes(key.text, key.bits) : hash_mix(key.bits);
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        size_t *bucket = &map->buckets[i];
        if (!*bucket || same_key(key_of(map->entries[*bucket - 1].key), key)) return bucket;
    }
}

static MapEntry *find_entry(const Map *map, Key key) {
    size_t found = map->count && key.type != VALUE_UNSET ? *find_bucket(map, key) : 0;
    return found ? &map->entries[found - 1] : NULL;
}

// Moves the live entries to new arrays, which are at most half full.
static bool repack(Map *map) {
    Map packed = {.capacity = 4};
    while (packed.capacity < 2 * map->count) packed.capacity *= 2;
    packed.entries = calloc(packed.capacity, sizeof *packed.entries);
    packed.buckets = calloc(2 * packed.capacity, sizeof *packed.buckets);
    if (!packed.entries || !packed.buckets) {
        free(packed.entries);
        free(packed.buckets);
        return false;
    }
    size_t at = 0;
    for (MapEntry *entry; (entry = map_next(map, &at));) {
        packed.entries[packed.used++] = *entry;
        *find_bucket(&packed, key_of(entry->key)) = packed.used;
    }
    free(map->entries);
    free(map->buckets);
    map->entries = packed.entries;
    map->buckets = packed.buckets;
    map->capacity = packed.capacity;
    map->used = packed.used;
    return true;
}

bool map_new(Value *out, Error *err) {
    Map *map = object_new(VALUE_MAP, sizeof *map, err);
    if (map) *out = value_of(&map->object);
    return map != NULL;
}

Value *map_find(const Map *map, Value key) {
    MapEntry *entry = find_entry(map, key_of(key));
    return entry ? &entry->value : NULL;
}

Value *map_find_text(const Map *map, const char *key) {
    MapEntry *entry = find_entry(map, (Key){VALUE_STR, strlen(key), key});
    return entry ? &entry->value : NULL;
}

bool map_set(Map *map, Value key, Value value, Error *err) {
    Value *slot = map_find(map, key);
    if (slot) {
        value_replace(slot, value);
        return true;
    }
    if (key_of(key).type == VALUE_UNSET) {
        fail(err, "a map's key must be a number or text, got %s", value_described(key));
    } else if (map->used == map->capacity && !repack(map)) {
        fail_memory(err);
    } else {
        map->entries[map->used++] = (MapEntry){value_retain(key), value};
        *find_bucket(map, key_of(key)) = map->used;
        map->count++;
        return true;
    }
    value_release(value);
    return false;
}

bool map_set_text(Map *map, const char *key, Value value, Error *err) {
    Value string = value_none();
    if (!str_new(key, &string, err)) {
        value_release(value);
        return false;
    }
    bool ok = map_set(map, string, value, err);
    value_release(string);
    return ok;
}

bool map_set_str(Map *map, const char *key, const char *text, Error *err) {
    Value value = value_none();
    return (!text || str_new(text, &value, err)) && map_set_text(map, key, value, err);
}

bool map_update(Map *map, const Map *other, Error *err) {
    size_t at = 0;
    for (const MapEntry *entry; (entry = map_next(other, &at));)
        if (!map_set(map, entry->key, value_retain(entry->value), err)) return false;
    return true;
}

static void remove_entry(Map *map, MapEntry *entry) {
    map->count--;
    value_replace(&entry->key, (Value){.type = VALUE_UNSET});
    value_replace(&entry->value, value_none());
}

bool map_remove(Map *map, Value key) {
    MapEntry *entry = find_entry(map, key_of(key));
    if (entry) remove_entry(map, entry);
    return entry != NULL;
}

void map_clear(Map *map) {
    size_t at = 0;
    for (MapEntry *entry; (entry = map_next(map, &at));) remove_entry(map, entry);
}

MapEntry *map_next(const Map *map, size_t *at) {
    while (*at < map->used) {
        MapEntry *entry = &map->entries[(*at)++];
        if (entry->key.type != VALUE_UNSET) return entry;
    }
    return NULL;
}
