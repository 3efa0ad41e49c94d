// sliding.c: windows from a script's arguments, and images with their channels last.
#include "interp/ops/sliding.h"

#include <inttypes.h>
#include <string.h>

static Window window_along(const Sliding *sliding, int axis, int64_t in, int64_t out) {
    return (Window){.in = (size_t)in,
                    .out = (size_t)out,
                    .kernel = (size_t)sliding->kernel[axis],
                    .stride = (size_t)sliding->stride[axis],
                    .dilation = (size_t)sliding->dilation[axis],
                    .pad_begin = (size_t)sliding->pad_begin[axis],
                    .pad_end = (size_t)sliding->pad_end[axis]};
}

void sliding_windows(const Sliding *sliding, const Shape *in, const Shape *out, Window *axes) {
    for (int i = 0, axis = in->rank - 2 - WINDOW_AXES; i < WINDOW_AXES; i++, axis++)
        axes[i] = axis < 0 ? WINDOW_UNIT
                           : window_along(sliding, axis, in->size[2 + axis], out->size[2 + axis]);
}

int64_t position_under(const Window *axes, size_t pixel, size_t tap) {
    size_t position = 0, step = 1;
    for (int i = WINDOW_AXES; i-- > 0;) {
        const Window *w = &axes[i];
        size_t at = pixel % w->out * w->stride + tap % w->kernel * w->dilation;
        if (at < w->pad_begin || at - w->pad_begin >= w->in) return -1;
        position += (at - w->pad_begin) * step;
        step *= w->in;
        pixel /= w->out;
        tap /= w->kernel;
    }
    return (int64_t)position;
}

Node *build_batched(Builder *b, Node *x, int dimensions) {
    static const char *const axes[] = {"length", "height, width", "depth, height, width"};
    if (x->shape.rank == dimensions + 2) return x;
    if (x->shape.rank == dimensions + 1) return build_unsqueeze(b, x, 0);
    return build_fail(b, "%s needs an input [batch, channels, %s], or one with no batch, got %s",
                      b->name, axes[dimensions - 1], shape_show(&x->shape).text);
}

Node *build_unbatched(Builder *b, Node *y, const Node *x) {
    return b->failed || y->shape.rank == x->shape.rank ? y : build_squeeze(b, y, 0);
}

// Reads `wanted` sizes from one int, or from a list of one, of `dimensions` or of `wanted`.
static void read_sizes(Builder *b, Value value, const char *name, int least, int dimensions,
                       int wanted, int32_t *out) {
    int64_t given[2 * WINDOW_AXES];
    int count = arg_ints(b, value, given, wanted);
    if (count == 0)
        build_fail(b, "%s got an empty %s", b->name, name);
    else if (count != 1 && count != dimensions && count != wanted)
        build_fail(b, "%s needs a %s for each of %d axes, got %d", b->name, name, dimensions,
                   count);
    for (int i = 0; i < wanted; i++) {
        int64_t size = b->failed || count == 0 ? least : given[i % count];
        if (size < least || size > INT32_MAX)
            build_fail(b, "%s needs a %s from %d to 2^31 - 1, got %" PRId64, b->name, name, least,
                       size);
        out[i] = b->failed ? least : (int32_t)size;
    }
}

void arg_per_axis(Builder *b, Value value, const char *name, int least, int dimensions,
                  int32_t *out) {
    read_sizes(b, value, name, least, dimensions, dimensions, out);
}

void arg_padding(Builder *b, Value value, int dimensions, Sliding *sliding) {
    const char *name = value.type == VALUE_STR ? value.string->bytes : NULL;
    bool same = name && strcmp(name, "same") == 0;
    if (name && !same && strcmp(name, "valid") != 0)
        build_fail(b, "%s needs a padding of ints, \"same\" or \"valid\", got '%s'", b->name, name);
    int32_t sides[2 * WINDOW_AXES] = {0};
    read_sizes(b, name ? value_int(0) : value, "padding", 0, dimensions, 2 * dimensions, sides);
    for (int i = 0; i < dimensions; i++) {
        sliding->pad_begin[i] = sides[i];
        sliding->pad_end[i] = sides[dimensions + i];
        if (!same) continue;
        int64_t total = (int64_t)(sliding->kernel[i] - 1) * sliding->dilation[i];
        if (sliding->stride[i] != 1) build_fail(b, "the padding \"same\" needs a stride of 1");
        if (total > INT32_MAX) build_fail(b, "a padding of %" PRId64 " is too large", total);
        if (b->failed) return;
        sliding->pad_begin[i] = (int32_t)(total / 2);
        sliding->pad_end[i] = (int32_t)(total - total / 2);
    }
}

Shape sliding_shape(Builder *b, const Node *x, const Sliding *sliding, bool ceil_mode) {
    Shape shape = x->shape;
    for (int axis = 2; axis < shape.rank && !b->failed; axis++) {
        Window window = window_along(sliding, axis - 2, shape.size[axis], 0);
        shape.size[axis] = window.in ? (int64_t)window_count(&window, ceil_mode) : 0;
        if (shape.size[axis] == 0)
            build_fail(b, "%s has a window of %zu, which does not fit in axis %d of %s", b->name,
                       window_reach(&window, 1), axis, shape_show(&x->shape).text);
    }
    return shape;
}

static void tensor_set_channels_last(Tensor *tensor) {
    int64_t step = tensor->shape.size[1];
    tensor->stride[1] = 1;
    for (int axis = tensor->shape.rank; axis-- > 2; step *= tensor->shape.size[axis])
        tensor->stride[axis] = step;
    tensor->stride[0] = step;
}

bool tensor_is_channels_last(const Tensor *tensor) {
    Tensor wanted = *tensor;
    tensor_set_channels_last(&wanted);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.size[axis] > 1 && tensor->stride[axis] != wanted.stride[axis])
            return false;
    return true;
}

const float *job_image(Job *job, const Tensor *tensor) {
    if (tensor_is_channels_last(tensor)) return (const float *)tensor->data;
    Tensor copy = *tensor;
    copy.data = job_scratch(job, tensor_bytes(tensor));
    if (!copy.data) return NULL;
    tensor_set_channels_last(&copy);
    job_copy(job, &copy, tensor);
    return (const float *)copy.data;
}

float *job_allocate_image(Job *job) {
    if (!job_allocate(job)) return NULL;
    tensor_set_channels_last(job->out);
    return (float *)job->out->data;
}

bool job_reuse_image(Job *job, const Node *input, int uses) {
    if (!tensor_is_channels_last(&input->value)) return false;
    job->order = tensor_order(&input->value);
    if (!job_reuse_in_order(job, input, uses)) return false;
    tensor_set_channels_last(job->out);
    return true;
}
