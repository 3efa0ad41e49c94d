// layout.c: gathers and swaps a tensor's elements as they are read.
#include "interp/formats/layout.h"

#include <stdlib.h>
#include <string.h>

#include "lang/graph/tensor.h"

Layout layout_row_major(uint64_t offset, DType dtype, const Shape *shape) {
    Tensor tensor = {.dtype = dtype, .shape = *shape};
    tensor_set_row_major(&tensor);
    Layout layout = {.offset = offset, .dtype = dtype, .shape = *shape};
    memcpy(layout.stride, tensor.stride, sizeof layout.stride);
    return layout;
}

uint64_t layout_extent(const Layout *layout) {
    if (shape_elements(&layout->shape) == 0) return 0;
    int64_t count = 1;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t reach = 0;
        if (__builtin_mul_overflow(layout->shape.size[axis] - 1, layout->stride[axis], &reach) ||
            reach > MAX_ELEMENTS - count)
            return UINT64_MAX;
        count += reach;
    }
    return (uint64_t)count * dtype_size(layout->dtype);
}

typedef struct {
    Origin base;
    Origin *extent; // all the elements from the first to the last, as they lie in the file
    Tensor view;    // of the extent; it has data only while that is in memory
    bool big_endian;
} Arranged;

static void swap_bytes(char *elements, size_t size, size_t width) {
    for (char *element = elements; element < elements + size; element += width) {
        for (size_t i = 0; i < width / 2; i++) {
            char byte = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = byte;
        }
    }
}

static bool gather(Arranged *arranged, size_t offset, size_t size, void *out, Error *err) {
    Tensor *view = &arranged->view;
    Origin *extent = arranged->extent;
    bool ok = view->data || (((view->data = malloc(origin_bytes(extent))) || fail_memory(err)) &&
                             extent->read(extent, 0, origin_bytes(extent), view->data, err));
    if (ok) {
        Reader reader;
        size_t width = dtype_size(view->dtype);
        reader_start(&reader, view, &view->shape);
        reader_copy(&reader, (int64_t)(offset / width), size / width, out);
    }
    if (!ok || offset + size == tensor_bytes(view)) {
        free(view->data);
        view->data = NULL;
    }
    return ok;
}

static bool arranged_read(Origin *origin, size_t offset, size_t size, void *out, Error *err) {
    Arranged *arranged = (Arranged *)origin;
    if (size == 0) return true;
    bool ok = tensor_is_contiguous(&arranged->view)
                  ? arranged->extent->read(arranged->extent, offset, size, out, err)
                  : gather(arranged, offset, size, out, err);
    if (ok && arranged->big_endian) swap_bytes(out, size, dtype_size(origin->dtype));
    return ok;
}

static void arranged_destroy(Origin *origin) {
    Arranged *arranged = (Arranged *)origin;
    origin_release(arranged->extent);
    free(arranged->view.data);
    free(arranged);
}

Origin *layout_origin(Input *input, const Layout *layout, Error *err) {
    uint64_t size = layout_extent(layout);
    if (!input_check_size(input, size == UINT64_MAX ? size : layout->offset + size, err))
        return NULL;
    Shape row = {1, {(int64_t)(size / dtype_size(layout->dtype))}};
    Origin *extent = input_origin(input, layout->offset, layout->dtype, &row, err);
    if (!extent) return NULL;
    Arranged *arranged = malloc(sizeof *arranged);
    if (!arranged) {
        origin_release(extent);
        fail_memory(err);
        return NULL;
    }
    *arranged = (Arranged){.base = {.refs = 1,
                                    .dtype = layout->dtype,
                                    .shape = layout->shape,
                                    .read = arranged_read,
                                    .destroy = arranged_destroy},
                           .extent = extent,
                           .view = {.dtype = layout->dtype, .shape = layout->shape},
                           .big_endian = layout->big_endian};
    memcpy(arranged->view.stride, layout->stride, sizeof layout->stride);
    return &arranged->base;
}
