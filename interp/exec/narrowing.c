// narrowing.c: packs a batch of rows at a time, so that a large weight is never whole in f32.
#include "interp/exec/narrowing.h"

#include <stdlib.h>

#include "interp/exec/weights.h"
#include "lang/graph/encoding.h"

enum {
    BATCH_ELEMENTS = 1 << 20,
    LEAST_SIDE = 32, // a smaller matrix would be mostly padding
};

static const Narrow narrow_of[] = {[ENCODING_F16] = NARROW_F16,
                                   [ENCODING_BF16] = NARROW_BF16,
                                   [ENCODING_Q8] = NARROW_Q8,
                                   [ENCODING_Q4] = NARROW_Q4};

typedef struct {
    Job *job;
    Node *weight;
    size_t rows, length, batch; // a batch counts rows
    void *bytes;                // room for a batch as it is stored
    uint16_t *halves;           // and for it rounded, if that is in f32
    bool is_exact;
} Narrowing;

// Points at some rows in the narrow form. Rounding them may clear `is_exact`.
static const void *read_rows(Narrowing *work, Narrow narrow, size_t first, size_t count) {
    Origin *stored = origin_stored(work->weight->origin);
    size_t row = origin_bytes(stored) / work->rows;
    const char *rows = work->bytes;
    if (work->halves && work->weight->value.buffer)
        rows = work->weight->value.data + first * row;
    else if (!stored->read(stored, first * row, count * row, work->bytes, work->job->err))
        return NULL;
    if (!work->halves) return rows;
    work->is_exact = narrow_exactly(work->job->cpu, narrow, count * work->length, work->halves,
                                    (const float *)rows);
    return work->halves;
}

// Most f32 weights fail in their first rows, so nothing is allocated before those have passed.
static bool pack_as(Narrowing *work, Narrow narrow, Packed **packed) {
    const Cpu *cpu = work->job->cpu;
    bool ok = true;
    work->is_exact = true;
    for (size_t first = 0, count; ok && work->is_exact && first < work->rows; first += count) {
        count = first == 0 ? NARROW_COLUMNS : work->batch;
        if (count > work->rows - first) count = work->rows - first;
        const void *rows = read_rows(work, narrow, first, count);
        ok = rows != NULL;
        if (!ok || !work->is_exact) break;
        if (!*packed) *packed = narrow_create(cpu, narrow, work->length, work->rows);
        ok = *packed || fail_memory(work->job->err);
        if (ok) narrow_fill(cpu, *packed, first, count, rows);
    }
    if (ok && work->is_exact) return true;
    packed_free(*packed);
    *packed = NULL;
    return ok;
}

static bool pack_exact(Narrowing *work, Packed **packed) {
    Job *job = work->job;
    work->halves = malloc(work->batch * work->length * sizeof *work->halves);
    if (!work->halves) return fail_memory(job->err);
    // A small weight is loaded first, so that it need not be read again if this comes to nothing.
    return (work->rows > work->batch || load_leaf(work->weight, job->heap, job->err)) &&
           pack_as(work, NARROW_BF16, packed) && (*packed || pack_as(work, NARROW_F16, packed));
}

bool pack_narrow(Job *job, Node *weight, Packed **packed) {
    TensorEncoding encoding = origin_encoding(weight->origin);
    Narrowing work = {job, weight, (size_t)weight->shape.size[0],
                      .length = (size_t)weight->shape.size[1]};
    *packed = NULL;
    if (work.rows < LEAST_SIDE || work.length < LEAST_SIDE) return true;
    // One that is loaded has been tried before, or somebody is using its elements.
    if (encoding == ENCODING_PLAIN && weight->value.buffer) return true;

    work.batch = (BATCH_ELEMENTS / work.length / NARROW_COLUMNS + 1) * NARROW_COLUMNS;
    if (work.batch > work.rows) work.batch = work.rows;
    size_t room = work.batch * work.length * sizeof(float);
    work.bytes = malloc(room);
    if (!work.bytes) return fail_memory(job->err);
    bool ok = encoding == ENCODING_PLAIN ? pack_exact(&work, packed)
                                         : pack_as(&work, narrow_of[encoding], packed);
    free(work.bytes);
    free(work.halves);
    return ok;
}
