// encoding.c: an origin that decodes another's bytes, and one that gives another's values encoded.
#include "lang/graph/encoding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lang/graph/blocks.h"

enum { BATCH = 1 << 18 }; // values at a time

static const struct Format {
    const char *name;
    size_t length, bytes; // of a block
    DType dtype;          // of a block of one element; any other has the two functions
    void (*decode)(float *values, const uint8_t *block);
    bool (*encode)(uint8_t *block, const float *values);
} formats[] = {
    [ENCODING_F16] = {"f16", 1, 2, .dtype = DTYPE_F16},
    [ENCODING_BF16] = {"bf16", 1, 2, .dtype = DTYPE_BF16},
    [ENCODING_Q8] = {"q8", BLOCK_LENGTH, Q8_BYTES, .decode = q8_decode, .encode = q8_encode},
    [ENCODING_Q4] = {"q4", BLOCK_LENGTH, Q4_BYTES, .decode = q4_decode, .encode = q4_encode},
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

bool encoding_from_name(const char *name, TensorEncoding *encoding) {
    for (TensorEncoding each = ENCODING_F16; each <= ENCODING_Q4; each++) {
        if (strcmp(formats[each].name, name) != 0) continue;
        *encoding = each;
        return true;
    }
    return false;
}

// How a tensor's values fall into blocks.
typedef struct {
    const struct Format *format;
    size_t rows, row_length, row_blocks;
} Grid;

static Grid grid_of(TensorEncoding encoding, const Shape *shape) {
    const struct Format *format = &formats[encoding];
    size_t count = (size_t)shape_elements(shape);
    size_t rows = shape->rank > 1 && count > 0 ? (size_t)shape->size[0] : 1, length = count / rows;
    return (Grid){format, rows, length, (length + format->length - 1) / format->length};
}

static size_t block_of(const Grid *grid, size_t value) {
    return value / grid->row_length * grid->row_blocks +
           value % grid->row_length / grid->format->length;
}

static size_t first_value(const Grid *grid, size_t block) {
    return block / grid->row_blocks * grid->row_length +
           block % grid->row_blocks * grid->format->length;
}

static size_t values_in(const Grid *grid, size_t block) {
    return smaller(BLOCK_LENGTH, grid->row_length - block % grid->row_blocks * BLOCK_LENGTH);
}

size_t encoding_block_bytes(TensorEncoding encoding) { return formats[encoding].bytes; }

size_t encoding_bytes(TensorEncoding encoding, const Shape *shape) {
    Grid grid = grid_of(encoding, shape);
    size_t bytes;
    bool overflows =
        __builtin_mul_overflow(grid.rows * grid.row_blocks, grid.format->bytes, &bytes);
    return overflows ? SIZE_MAX : bytes;
}

// Both kinds of origin. One is f32 and has bytes as its source, and the other is the reverse.
typedef struct {
    Origin base;
    Origin *source;
    TensorEncoding encoding;
    Grid grid;
    const char *name;
} Coder;

static void coder_destroy(Origin *origin) {
    origin_release(((Coder *)origin)->source);
    free(origin);
}

static Origin *coder_new(Coder fields, Error *err) {
    Coder *coder = malloc(sizeof *coder);
    if (!coder) {
        fail_memory(err);
        return NULL;
    }
    *coder = fields;
    origin_retain(coder->source);
    return &coder->base;
}

// Room for a batch of whole blocks in both forms, as a read may start and end inside a block.
typedef struct {
    size_t most; // blocks
    float *values;
    uint8_t *blocks; // in the same allocation
} Batch;

static bool batch_start(Batch *batch, const Grid *grid, size_t blocks, Error *err) {
    const struct Format *format = grid->format;
    batch->most = smaller(blocks, BATCH / format->length);
    batch->values = malloc(batch->most * (format->length * sizeof(float) + format->bytes));
    if (!batch->values) return fail_memory(err);
    batch->blocks = (uint8_t *)(batch->values + batch->most * format->length);
    return true;
}

// Copies what bytes [from, to) of a tensor, at `in`, have of the `size` from `offset` on.
static void copy_overlap(char *out, size_t offset, size_t size, const void *in, size_t from,
                         size_t to) {
    size_t begin = from > offset ? from : offset, end = smaller(to, offset + size);
    memcpy(out + (begin - offset), (const char *)in + (begin - from), end - begin);
}

// ---- Decoding

size_t decode_blocks(const Origin *origin, size_t first, size_t count, const void *blocks,
                     float *values) {
    const Grid *grid = &((const Coder *)origin)->grid;
    if (!grid->format->decode) {
        dtype_convert(DTYPE_F32, values, grid->format->dtype, blocks, count);
        return count;
    }
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        grid->format->decode(values + done, (const uint8_t *)blocks + i * grid->format->bytes);
        done += values_in(grid, first + i); // the next block goes over any padding
    }
    return done;
}

static bool decoded_read(Origin *origin, size_t offset, size_t size, void *out, Error *err) {
    if (size == 0) return true;
    const Coder *coder = (Coder *)origin;
    const Grid *grid = &coder->grid;
    size_t block = block_of(grid, offset / sizeof(float)), bytes = grid->format->bytes;
    size_t end = block_of(grid, (offset + size) / sizeof(float) - 1) + 1;
    Batch batch = {0};
    bool ok = batch_start(&batch, grid, end - block, err);
    for (; ok && block < end; block += batch.most) {
        size_t count = smaller(batch.most, end - block), first = first_value(grid, block);
        ok = coder->source->read(coder->source, block * bytes, count * bytes, batch.blocks, err);
        if (!ok) break;
        size_t last = first + decode_blocks(origin, block, count, batch.blocks, batch.values);
        copy_overlap(out, offset, size, batch.values, first * sizeof(float), last * sizeof(float));
    }
    free(batch.values);
    return ok;
}

Origin *origin_decode(Origin *stored, TensorEncoding encoding, const Shape *shape, Error *err) {
    Origin base = {1, DTYPE_F32, *shape, decoded_read, coder_destroy};
    return coder_new((Coder){base, stored, encoding, grid_of(encoding, shape), NULL}, err);
}

TensorEncoding origin_encoding(const Origin *origin) {
    return origin->read == decoded_read ? ((const Coder *)origin)->encoding : ENCODING_PLAIN;
}

const char *origin_encoding_name(const Origin *origin) {
    TensorEncoding encoding = origin_encoding(origin);
    return encoding == ENCODING_PLAIN ? dtype_name(origin->dtype) : formats[encoding].name;
}

Origin *origin_stored(const Origin *origin) {
    return origin->read == decoded_read ? ((const Coder *)origin)->source : (Origin *)origin;
}

// ---- Encoding

static bool fail_value(const Coder *coder, float value, Error *err) {
    return fail(err, "the tensor '%s' has the value %g, which %s cannot hold", coder->name,
                (double)value, coder->grid.format->name);
}

static bool encode_elements(const Coder *coder, size_t count, const Batch *batch, Error *err) {
    DType dtype = coder->grid.format->dtype;
    float too_large = dtype == DTYPE_F16 ? 65520 : 0x1.FFp127F; // the least that rounds to infinity
    for (const float *value = batch->values; value < batch->values + count; value++)
        if (fabsf(*value) >= too_large && isfinite(*value)) return fail_value(coder, *value, err);
    dtype_convert(dtype, batch->blocks, DTYPE_F32, batch->values, count);
    return true;
}

static float worst_of(const float values[BLOCK_LENGTH]) {
    float worst = 0;
    for (int i = 0; i < BLOCK_LENGTH; i++)
        if (isnan(values[i]) || fabsf(values[i]) > fabsf(worst)) worst = values[i];
    return worst;
}

static bool encode_blocks(const Coder *coder, size_t first, size_t count, const Batch *batch,
                          Error *err) {
    const Grid *grid = &coder->grid;
    if (!grid->format->encode) return encode_elements(coder, count, batch, err);
    const float *next = batch->values;
    for (size_t i = 0; i < count; i++) {
        float values[BLOCK_LENGTH] = {0};
        size_t length = values_in(grid, first + i);
        memcpy(values, next, length * sizeof *next);
        next += length;
        if (!grid->format->encode(batch->blocks + i * grid->format->bytes, values))
            return fail_value(coder, worst_of(values), err);
    }
    return true;
}

static bool encoded_read(Origin *origin, size_t offset, size_t size, void *out, Error *err) {
    if (size == 0) return true;
    const Coder *coder = (Coder *)origin;
    const Grid *grid = &coder->grid;
    size_t bytes = grid->format->bytes, block = offset / bytes;
    size_t end = (offset + size - 1) / bytes + 1;
    Batch batch = {0};
    bool ok = batch_start(&batch, grid, end - block, err);
    for (; ok && block < end; block += batch.most) {
        size_t count = smaller(batch.most, end - block), first = first_value(grid, block);
        size_t length = first_value(grid, block + count) - first;
        ok = coder->source->read(coder->source, first * sizeof(float), length * sizeof(float),
                                 batch.values, err) &&
             encode_blocks(coder, block, count, &batch, err);
        if (ok)
            copy_overlap(out, offset, size, batch.blocks, block * bytes, (block + count) * bytes);
    }
    free(batch.values);
    return ok;
}

Origin *origin_encode(Origin *source, TensorEncoding encoding, const char *name, Error *err) {
    const Shape *shape = &source->shape;
    Shape flat = {1, {(int64_t)encoding_bytes(encoding, shape)}};
    Origin base = {1, DTYPE_U8, flat, encoded_read, coder_destroy};
    Origin *stored =
        coder_new((Coder){base, source, encoding, grid_of(encoding, shape), name}, err);
    Origin *origin = stored ? origin_decode(stored, encoding, shape, err) : NULL;
    origin_release(stored);
    return origin;
}
