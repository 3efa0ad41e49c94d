// tensor.h: a strided view of a buffer, and a reader that walks one in row-major order.
#pragma once

#include "lang/graph/buffer.h"
#include "lang/graph/dtype.h"
#include "lang/graph/shape.h"

// A plain copy of a Tensor borrows the buffer.
typedef struct {
    DType dtype;
    Shape shape;
    int64_t stride[MAX_RANK]; // in elements; zero repeats one, and a negative stride goes backwards
    char *data;               // the first element
    Buffer *buffer;
} Tensor;

static inline size_t tensor_bytes(const Tensor *tensor) {
    return (size_t)shape_elements(&tensor->shape) * dtype_size(tensor->dtype);
}

// Gives a tensor that has a dtype and a shape a new buffer, in row-major order.
bool tensor_allocate(Tensor *tensor, Heap *heap, Error *err);
void tensor_clear(Tensor *tensor); // releases the buffer, if there is one

void tensor_set_row_major(Tensor *tensor); // sets the strides
bool tensor_is_contiguous(const Tensor *tensor);

// These borrow. The shape must be one that the tensor broadcasts to.
Tensor tensor_expand(const Tensor *tensor, const Shape *shape);
Tensor tensor_axes(const Tensor *tensor, int first, int end); // at index 0 of the other axes

// An order of a tensor's axes, from the outermost in memory to the innermost.
typedef struct {
    uint8_t axis[MAX_RANK];
} AxisOrder;
#define ROW_MAJOR ((AxisOrder){{0, 1, 2, 3, 4, 5, 6, 7}})

// Channels last, for an image or a part of one whose axis 1 is innermost; otherwise row-major.
AxisOrder tensor_image_order(const Tensor *tensor);

// The order in which the elements lie, if they fill a block of memory; and otherwise the above.
AxisOrder tensor_order(const Tensor *tensor);
Tensor tensor_permute(const Tensor *tensor, AxisOrder order); // borrows
void tensor_set_order(Tensor *tensor, AxisOrder order);       // sets the strides

// Sets strides with which `view`, of another shape, walks the same elements, if there are any.
bool tensor_restride(Tensor *view, const Tensor *tensor);

// A tensor's axes, innermost first, merged wherever one carries on from another.
typedef struct {
    const char *data;
    DType dtype;
    int rank;      // at least 1
    int64_t width; // of an element, in bytes
    int64_t size[MAX_RANK], stride[MAX_RANK];
} Reader;

// How many elements are worked on at a time, so that they stay in the first-level cache.
enum { BLOCK_SIZE = 512 };

// A block of elements in the widest type of their kind.
typedef union {
    double real[BLOCK_SIZE];
    int64_t integer[BLOCK_SIZE];
} Block;

static inline int64_t block_count(int64_t elements) {
    return (elements + BLOCK_SIZE - 1) / BLOCK_SIZE;
}
static inline size_t block_length(int64_t first, int64_t end) {
    return end - first < BLOCK_SIZE ? (size_t)(end - first) : BLOCK_SIZE;
}

// f64, i64, or u64 for u64 alone: the dtype of a Block that holds every value of `dtype`.
static inline DType dtype_widest(DType dtype) {
    return dtype_is_float(dtype) ? DTYPE_F64 : dtype == DTYPE_U64 ? DTYPE_U64 : DTYPE_I64;
}

// Reads the tensor as if broadcast to `shape`. The others take row-major positions in that shape.
void reader_start(Reader *reader, const Tensor *tensor, const Shape *shape);
int64_t reader_offset(const Reader *reader, int64_t position); // in bytes, from `data`
void reader_copy(const Reader *reader, int64_t first, size_t count, void *out);

// Points at the elements where they lie in a row, and otherwise copies them to `spare`.
const void *reader_run(const Reader *reader, int64_t first, size_t count, void *spare);

// Converts at most a block of elements.
void reader_convert(const Reader *reader, int64_t first, size_t count, DType to, void *out);
