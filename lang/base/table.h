// table.h: a hash table from strings to pointers, which keeps the order of insertion.
//
// Start with `Table table = {0}`. It borrows its keys and values, so they must outlive it.
// To walk it, read entries[0] to entries[count - 1].
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *key;
    void *value;
} TableEntry;

typedef struct {
    TableEntry *entries;
    size_t count, capacity;
    size_t *buckets; // 2 * capacity of them: an entry's index plus one, or 0
} Table;

void *table_get(const Table *table, const char *key);       // NULL when absent
ptrdiff_t table_index(const Table *table, const char *key); // of its entry; -1 when absent
bool table_set(Table *table, const char *key, void *value); // false when memory runs out
void table_free(Table *table);

uint64_t hash_bytes(const void *bytes, size_t count); // the same on every machine and in every run

// Spreads each bit over all the others: the finaliser of SplitMix64.
static inline uint64_t hash_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}
