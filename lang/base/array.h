// array.h: an array of any type that grows.
//
//     ARRAY(int) sizes = {0};
//     if (!array_push(&sizes, 3)) return fail_memory(err);
//     array_free(&sizes);
//
// The macros evaluate the array more than once. A failure leaves it as it was.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof *(fixed_array))

#define ARRAY(Type)                                                                                \
    struct {                                                                                       \
        Type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define array_reserve(array, wanted)                                                               \
    ((wanted) <= (array)->capacity ||                                                              \
     array_grow(&(array)->items, &(array)->capacity, wanted, sizeof(__typeof__(*(array)->items))))

#define array_push(array, ...)                                                                     \
    (array_reserve(array, (array)->count + 1) &&                                                   \
     ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

#define array_free(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

// Makes the block that `*items_pointer` points to hold at least `wanted` items.
bool array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);
