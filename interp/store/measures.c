// measures.c: the hash and the statistics of an origin, in one pass.
#include "interp/store/measures.h"

#include <stdio.h>
#include <stdlib.h>

#include "interp/store/content.h"

bool measure_origin(Origin *origin, Measures *measures, Error *err) {
    Statistics statistics = {0};
    XXH3_state_t *hasher = XXH3_createState();
    char *chunk = malloc(CHUNK_BYTES);
    bool ok = (hasher && chunk) || fail_memory(err);
    if (ok) XXH3_128bits_reset(hasher);
    for (size_t offset = 0, bytes = origin_bytes(origin); ok && offset < bytes;
         offset += CHUNK_BYTES) {
        size_t size = bytes - offset < CHUNK_BYTES ? bytes - offset : CHUNK_BYTES;
        if (!(ok = origin->read(origin, offset, size, chunk, err))) break;
        XXH3_128bits_update(hasher, chunk, size);
        statistics_add(&statistics, origin->dtype, chunk, size / dtype_size(origin->dtype));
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
