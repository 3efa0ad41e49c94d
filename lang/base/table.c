// table.c: open addressing over a dense array of entries.
#include "lang/base/table.h"

#include <stdlib.h>
#include <string.h>

// FNV-1a, mixed so that the low bits can pick a bucket.
uint64_t hash_bytes(const void *bytes, size_t count) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3U;
    return hash_mix(hash);
}

// The bucket that holds the key, or the empty one where it belongs.
static size_t *find_bucket(const Table *table, const char *key) {
    size_t mask = 2 * table->capacity - 1;
    for (size_t i = hash_bytes(key, strlen(key)) & mask;; i = (i + 1) & mask) {
        size_t *bucket = &table->buckets[i];
        if (!*bucket || strcmp(table->entries[*bucket - 1].key, key) == 0) return bucket;
    }
}

static bool grow(Table *table) {
    size_t capacity = table->capacity ? 2 * table->capacity : 8;
    TableEntry *entries = reallocarray(table->entries, capacity, sizeof *entries);
    if (!entries) return false;
    table->entries = entries;
    size_t *buckets = calloc(2 * capacity, sizeof *buckets);
    if (!buckets) return false;
    free(table->buckets);
    table->buckets = buckets;
    table->capacity = capacity;
    for (size_t i = 0; i < table->count; i++) *find_bucket(table, entries[i].key) = i + 1;
    return true;
}

ptrdiff_t table_index(const Table *table, const char *key) {
    return table->count ? (ptrdiff_t)*find_bucket(table, key) - 1 : -1;
}

void *table_get(const Table *table, const char *key) {
    ptrdiff_t index = table_index(table, key);
    return index < 0 ? NULL : table->entries[index].value;
}

bool table_set(Table *table, const char *key, void *value) {
    if (table->count == table->capacity && !grow(table)) return false;
    size_t *bucket = find_bucket(table, key);
    if (!*bucket) *bucket = ++table->count;
    table->entries[*bucket - 1] = (TableEntry){key, value};
    return true;
}

void table_free(Table *table) {
    free(table->entries);
    free(table->buckets);
    *table = (Table){0};
}
