// narrowing.c: packs a batch of rows at a time, so that a large weight is never whole in f32.
#include "interp/exec/narrowing.h"

#include "interp/exec/weights.h"
#include "lang/graph/encoding.h"

enum {
    BATCH_BYTES = 1 << 20, // stays in the cache from its reading to its packing
    SMALL_ELEMENTS = 1 << 20,
    LEAST_SIDE = 32, // a smaller matrix would be mostly padding
};

static const Narrow narrow_of[] = {[ENCODING_F16] = NARROW_F16,
                                   [ENCODING_BF16] = NARROW_BF16,
                                   [ENCODING_Q8] = NARROW_Q8,
                                   [ENCODING_Q4] = NARROW_Q4};

typedef struct {
    Job *job;
    Node *weight;
    Origin *stored;
    size_t rows, length, row_bytes;
    size_t batch; // in rows
    size_t held;  // the first row of the batch that was read last, or SIZE_MAX
    char *bytes;  // of that batch, as it is stored
} Narrowing;

static size_t batch_rows(const Narrowing *work, size_t first) {
    return work->rows - first < work->batch ? work->rows - first : work->batch;
}

static const void *read_batch(Narrowing *work, size_t first) {
    size_t offset = first * work->row_bytes, size = batch_rows(work, first) * work->row_bytes;
    if (work->stored == work->weight->origin && work->weight->value.buffer)
        return work->weight->value.data + offset;
    if (work->held == first) return work->bytes;
    work->held = first;
    work->bytes = pool_workspace(work->job->cpu->pool, work->batch * work->row_bytes);
    bool ok = work->bytes
                  ? work->stored->read(work->stored, offset, size, work->bytes, work->job->err)
                  : fail_memory(work->job->err);
    return ok ? work->bytes : NULL;
}

// Leaves `*packed` NULL if the weight is in f32, and rounding would change it.
static bool pack_as(Narrowing *work, Narrow narrow, Packed **packed) {
    const Cpu *cpu = work->job->cpu;
    *packed = narrow_create(cpu, narrow, work->length, work->rows);
    bool ok = *packed || fail_memory(work->job->err), is_exact = true;
    for (size_t first = 0; ok && is_exact && first < work->rows; first += work->batch) {
        const void *rows = read_batch(work, first);
        ok = rows != NULL;
        if (ok && work->stored == work->weight->origin)
            is_exact = narrow_fill_exactly(cpu, *packed, first, batch_rows(work, first), rows);
        else if (ok)
            narrow_fill(cpu, *packed, first, batch_rows(work, first), rows);
    }
    if (ok && is_exact) return true;
    packed_free(*packed);
    *packed = NULL;
    return ok;
}

// Most f32 weights fail in their first elements, so nothing is allocated before those have passed.
static bool pack_if_exact(Narrowing *work, Narrow narrow, Packed **packed) {
    const float *start = read_batch(work, 0);
    size_t count = batch_rows(work, 0) * work->length;
    return start && (!narrow_may_hold(work->job->cpu, narrow, count, start) ||
                     pack_as(work, narrow, packed));
}

bool pack_narrow(Job *job, Node *weight, Packed **packed) {
    TensorEncoding encoding = origin_encoding(weight->origin);
    Narrowing work = {job,
                      weight,
                      origin_stored(weight->origin),
                      (size_t)weight->shape.size[0],
                      (size_t)weight->shape.size[1],
                      .held = SIZE_MAX};
    *packed = NULL;
    if (work.rows < LEAST_SIDE || work.length < LEAST_SIDE) return true;
    work.row_bytes = origin_bytes(work.stored) / work.rows;
    size_t units = BATCH_BYTES / work.row_bytes / NARROW_COLUMNS;
    work.batch = (units ? units : 1) * NARROW_COLUMNS;
    if (work.batch > work.rows) work.batch = work.rows;
    if (encoding != ENCODING_PLAIN) return pack_as(&work, narrow_of[encoding], packed);

    // One that is loaded has been tried before, or somebody is using its elements.
    if (weight->value.buffer) return true;
    // A small weight is loaded first, so that it need not be read again if this comes to nothing.
    return (work.rows * work.length > SMALL_ELEMENTS || load_leaf(weight, job->heap, job->err)) &&
           pack_if_exact(&work, NARROW_BF16, packed) &&
           (*packed || pack_if_exact(&work, NARROW_F16, packed));
}
