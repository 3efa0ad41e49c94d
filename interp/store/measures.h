// measures.h: what the `tensors` view tells of a tensor's values.
#pragma once

#include <xxhash.h>

#include "interp/store/statistics.h"
#include "lang/graph/encoding.h"

enum { HASH_DIGITS = 32 };

typedef struct {
    char hash[HASH_DIGITS + 1];
    Summary summary;
    int64_t zeros, nans, infs;
} Measures;

bool measure_origin(Origin *origin, Measures *measures, Error *err); // reads all of it, in parts

// The size of the chunks of a tensor's stored bytes, which end at whole blocks; and a way to count
// the values of the chunk that starts at `offset`.
size_t chunk_bytes_of(const Origin *origin);
void measure_chunk(Statistics *statistics, const Origin *origin, size_t offset, const void *chunk,
                   size_t size);

void spell_hash(const XXH3_state_t *hasher, char digits[HASH_DIGITS + 1]);
ShapeText shape_json(const Shape *shape); // "[2,3]", as SQLite's json_array() spells it
