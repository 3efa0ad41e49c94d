// origin.c: the two kinds of origin that need no file.
#include "lang/graph/origin.h"

#include <stdlib.h>
#include <string.h>

Origin *origin_retain(Origin *origin) {
    origin->refs++;
    return origin;
}

void origin_release(Origin *origin) {
    if (origin && --origin->refs == 0) origin->destroy(origin);
}

typedef struct {
    Origin base;
    char *data;
} Memory;

static bool memory_read(Origin *origin, size_t offset, size_t size, void *out, Error *err) {
    (void)err;
    if (size) memcpy(out, ((Memory *)origin)->data + offset, size);
    return true;
}

static void memory_destroy(Origin *origin) {
    free(((Memory *)origin)->data);
    free(origin);
}

Origin *origin_of_memory(DType dtype, const Shape *shape, void *data, Error *err) {
    Memory *memory = malloc(sizeof *memory);
    if (!memory) {
        free(data);
        fail_memory(err);
        return NULL;
    }
    *memory = (Memory){{1, dtype, *shape, memory_read, memory_destroy}, data};
    return &memory->base;
}

typedef struct {
    Origin base;
    Origin *source;
} Converted;

static bool converted_read(Origin *origin, size_t offset, size_t size, void *out, Error *err) {
    enum { BATCH = 1 << 20 }; // elements
    Origin *source = ((Converted *)origin)->source;
    size_t to = dtype_size(origin->dtype), from = dtype_size(source->dtype);
    size_t first = offset / to, count = size / to;
    if (count == 0) return true;
    void *batch = malloc((count < BATCH ? count : BATCH) * from);
    bool ok = batch || fail_memory(err);
    for (size_t done = 0; ok && done < count; done += BATCH) {
        size_t n = count - done < BATCH ? count - done : BATCH;
        ok = source->read(source, (first + done) * from, n * from, batch, err);
        if (ok) dtype_convert(origin->dtype, (char *)out + done * to, source->dtype, batch, n);
    }
    free(batch);
    return ok;
}

static void converted_destroy(Origin *origin) {
    origin_release(((Converted *)origin)->source);
    free(origin);
}

Origin *origin_convert(Origin *source, DType dtype, Error *err) {
    if (source->dtype == dtype) return origin_retain(source);
    Converted *converted = malloc(sizeof *converted);
    if (!converted) {
        fail_memory(err);
        return NULL;
    }
    *converted = (Converted){{1, dtype, source->shape, converted_read, converted_destroy},
                             origin_retain(source)};
    return &converted->base;
}
