// measures.c: the hash and the statistics of an origin, in one pass.
#include "interp/store/measures.h"

#include <stdio.h>
#include <stdlib.h>

#include "interp/store/content.h"

size_t chunk_bytes_of(const Origin *origin) {
    TensorEncoding encoding = origin_encoding(origin);
    return CHUNK_BYTES - (encoding ? CHUNK_BYTES % encoding_block_bytes(encoding) : 0);
}

void measure_chunk(Statistics *statistics, const Origin *origin, size_t offset, const void *chunk,
                   size_t size) {
    enum { RUN = 256 }; // blocks
    TensorEncoding encoding = origin_encoding(origin);
    if (encoding == ENCODING_PLAIN) {
        statistics_add(statistics, origin->dtype, chunk, size / dtype_size(origin->dtype));
        return;
    }
    float values[RUN * MAX_BLOCK_LENGTH];
    size_t block = encoding_block_bytes(encoding);
    for (size_t at = 0; at < size; at += RUN * block) {
        size_t blocks = (size - at) / block < RUN ? (size - at) / block : RUN;
        size_t count =
            decode_blocks(origin, (offset + at) / block, blocks, (const char *)chunk + at, values);
        statistics_add(statistics, DTYPE_F32, values, count);
    }
}

bool measure_origin(Origin *origin, Measures *measures, Error *err) {
    Statistics statistics = {0};
    XXH3_state_t *hasher = XXH3_createState();
    char *chunk = malloc(CHUNK_BYTES);
    bool ok = (hasher && chunk) || fail_memory(err);
    if (ok) XXH3_128bits_reset(hasher);
    Origin *stored = origin_stored(origin);
    size_t bytes = origin_bytes(stored), step = chunk_bytes_of(origin);
    for (size_t offset = 0; ok && offset < bytes; offset += step) {
        size_t size = bytes - offset < step ? bytes - offset : step;
        if (!(ok = stored->read(stored, offset, size, chunk, err))) break;
        XXH3_128bits_update(hasher, chunk, size);
        measure_chunk(&statistics, origin, offset, chunk, size);
    }
    *measures = (Measures){.summary = statistics_summary(&statistics),
                           .zeros = statistics.zeros,
                           .nans = statistics.nans,
                           .infs = statistics.infs};
    if (ok) spell_hash(hasher, measures->hash);
    XXH3_freeState(hasher);
    free(chunk);
    return ok;
}

void spell_hash(const XXH3_state_t *hasher, char digits[HASH_DIGITS + 1]) {
    XXH128_hash_t hash = XXH3_128bits_digest(hasher);
    snprintf(digits, HASH_DIGITS + 1, "%016llx%016llx", (unsigned long long)hash.high64,
             (unsigned long long)hash.low64);
}

ShapeText shape_json(const Shape *shape) {
    ShapeText json = shape_show(shape);
    char *out = json.text;
    for (const char *in = json.text; *in; in++)
        if (*in != ' ') *out++ = *in;
    *out = '\0';
    return json;
}
