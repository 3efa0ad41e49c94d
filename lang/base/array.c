// array.c: growth by doubling.
#include "lang/base/array.h"

#include <stdint.h>
#include <string.h>

bool array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted <= *capacity) return true;
    if (wanted > PTRDIFF_MAX / 2 / item_size) return false;
    size_t grown = *capacity ? 2 * *capacity : 4;
    if (grown < wanted) grown = wanted;

    void *items = NULL;
    memcpy(&items, items_pointer, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items) return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}
