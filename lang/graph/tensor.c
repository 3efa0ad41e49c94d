// tensor.c: the arithmetic of strides.
#include "lang/graph/tensor.h"

#include <string.h>

enum { SHORT_ROW = 64 };

bool tensor_allocate(Tensor *tensor, Heap *heap, Error *err) {
    tensor->buffer = buffer_new(heap, tensor_bytes(tensor));
    if (!tensor->buffer)
        return fail(err, "out of memory for a tensor of %s%s", dtype_name(tensor->dtype),
                    shape_show(&tensor->shape).text);
    tensor->data = tensor->buffer->bytes;
    tensor_set_row_major(tensor);
    return true;
}

void tensor_clear(Tensor *tensor) {
    buffer_release(tensor->buffer);
    tensor->buffer = NULL;
    tensor->data = NULL;
}

void tensor_set_row_major(Tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        tensor->stride[axis] = stride;
        stride *= tensor->shape.size[axis];
    }
}

bool tensor_is_contiguous(const Tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        if (tensor->shape.size[axis] != 1 && tensor->stride[axis] != stride) return false;
        stride *= tensor->shape.size[axis];
    }
    return true;
}

// The tensor's stride along an axis of a shape that it broadcasts to.
static int64_t broadcast_stride(const Tensor *tensor, const Shape *shape, int axis) {
    int own = axis - (shape->rank - tensor->shape.rank);
    return own < 0 || tensor->shape.size[own] == 1 ? 0 : tensor->stride[own];
}

Tensor tensor_expand(const Tensor *tensor, const Shape *shape) {
    Tensor view = *tensor;
    view.shape = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        view.stride[axis] = broadcast_stride(tensor, shape, axis);
    return view;
}

Tensor tensor_axes(const Tensor *tensor, int first, int end) {
    Tensor view = *tensor;
    view.shape.rank = end - first;
    for (int axis = first; axis < end; axis++) {
        view.shape.size[axis - first] = tensor->shape.size[axis];
        view.stride[axis - first] = tensor->stride[axis];
    }
    return view;
}

AxisOrder tensor_image_order(const Tensor *tensor) {
    AxisOrder order = ROW_MAJOR;
    int last = tensor->shape.rank - 1;
    if (last < 2 || tensor->shape.size[1] == 1 || tensor->stride[1] != 1 ||
        tensor->stride[last] <= 1)
        return order;
    for (int i = 1; i <= last; i++) order.axis[i] = (uint8_t)(i < last ? i + 1 : 1);
    return order;
}

AxisOrder tensor_order(const Tensor *tensor) {
    if (tensor_is_contiguous(tensor)) return ROW_MAJOR;
    AxisOrder order = ROW_MAJOR;
    for (int axis = 1; axis < tensor->shape.rank; axis++) {
        int at = axis;
        for (; at > 0 && tensor->stride[order.axis[at - 1]] < tensor->stride[axis]; at--)
            order.axis[at] = order.axis[at - 1];
        order.axis[at] = (uint8_t)axis;
    }
    Tensor sorted = tensor_permute(tensor, order);
    return tensor_is_contiguous(&sorted) ? order : tensor_image_order(tensor);
}

Tensor tensor_permute(const Tensor *tensor, AxisOrder order) {
    Tensor view = *tensor;
    for (int i = 0; i < tensor->shape.rank; i++) {
        view.shape.size[i] = tensor->shape.size[order.axis[i]];
        view.stride[i] = tensor->stride[order.axis[i]];
    }
    return view;
}

void tensor_set_order(Tensor *tensor, AxisOrder order) {
    int64_t stride = 1;
    for (int i = tensor->shape.rank - 1; i >= 0; i--) {
        tensor->stride[order.axis[i]] = stride;
        stride *= tensor->shape.size[order.axis[i]];
    }
}

bool tensor_restride(Tensor *view, const Tensor *tensor) {
    if (tensor_is_contiguous(tensor) || shape_elements(&tensor->shape) == 0) {
        tensor_set_row_major(view);
        return true;
    }
    // Each merged axis must split exactly into axes of the view.
    Reader merged;
    reader_start(&merged, tensor, &tensor->shape);
    int next = 0;
    int64_t left = 1, stride = 1;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        int64_t size = view->shape.size[axis];
        if (left == 1 && size > 1 && next < merged.rank) {
            left = merged.size[next];
            stride = merged.stride[next++];
        }
        if (left % size != 0) return false;
        view->stride[axis] = stride;
        stride *= size;
        left /= size;
    }
    return true;
}

void reader_start(Reader *reader, const Tensor *tensor, const Shape *shape) {
    reader->data = tensor->data;
    reader->dtype = tensor->dtype;
    reader->width = (int64_t)dtype_size(tensor->dtype);
    reader->size[0] = 1;
    reader->stride[0] = 0;
    int rank = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t size = shape->size[axis], stride = broadcast_stride(tensor, shape, axis);
        if (size == 1) continue;
        if (rank > 0 && stride == reader->stride[rank - 1] * reader->size[rank - 1]) {
            reader->size[rank - 1] *= size;
        } else {
            reader->size[rank] = size;
            reader->stride[rank++] = stride;
        }
    }
    reader->rank = rank ? rank : 1;
}

int64_t reader_offset(const Reader *reader, int64_t position) {
    int64_t offset = 0;
    int last = reader->rank - 1;
    for (int axis = 0; axis < last; axis++) {
        offset += position % reader->size[axis] * reader->stride[axis];
        position /= reader->size[axis];
    }
    return (offset + position * reader->stride[last]) * reader->width;
}

// Inlined with a constant width, each memcpy becomes one move.
static inline void gather(char *out, const char *in, int64_t count, int64_t stride, int64_t width) {
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * width, in + i * stride * width, (size_t)width);
}

// Doubles what has been written until the row is full.
static void fill_row(char *out, const char *in, int64_t count, int64_t width) {
    memcpy(out, in, (size_t)width);
    for (int64_t done = 1; done < count; done *= 2)
        memcpy(out + done * width, out,
               (size_t)((done < count - done ? done : count - done) * width));
}

static void copy_row(char *out, const char *in, int64_t count, int64_t stride, int64_t width) {
    if (stride == 1) {
        memcpy(out, in, (size_t)(count * width));
        return;
    }
    if (stride == 0 && count > SHORT_ROW) {
        fill_row(out, in, count, width);
        return;
    }
    switch (width) {
    case 1: gather(out, in, count, stride, 1); break;
    case 2: gather(out, in, count, stride, 2); break;
    case 4: gather(out, in, count, stride, 4); break;
    default: gather(out, in, count, stride, 8); break;
    }
}

void reader_copy(const Reader *reader, int64_t first, size_t count, void *out) {
    char *to = out;
    for (int64_t end = first + (int64_t)count; first < end;) {
        int64_t length =
            reader->rank == 1 ? end - first : reader->size[0] - first % reader->size[0];
        if (length > end - first) length = end - first;
        copy_row(to, reader->data + reader_offset(reader, first), length, reader->stride[0],
                 reader->width);
        to += length * reader->width;
        first += length;
    }
}

const void *reader_run(const Reader *reader, int64_t first, size_t count, void *spare) {
    bool in_one_row =
        reader->rank == 1 || first % reader->size[0] + (int64_t)count <= reader->size[0];
    if (in_one_row && reader->stride[0] == 1) return reader->data + reader_offset(reader, first);
    reader_copy(reader, first, count, spare);
    return spare;
}

void reader_convert(const Reader *reader, int64_t first, size_t count, DType to, void *out) {
    Block spare;
    dtype_convert(to, out, reader->dtype, reader_run(reader, first, count, &spare), count);
}
