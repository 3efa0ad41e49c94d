// fft.c: the Fourier transform of real signals. The kernel takes f32; f64 is summed directly.
#include "kernels/fft.h"

#include <inttypes.h>
#include <math.h>

#include "interp/ops/args.h"

typedef struct {
    size_t n;
    const double *x;     // [frames, n]
    const double *turns; // [n, 2]: exp(-2 pi i j / n)
    double *y;           // [frames, n / 2 + 1, 2]
} Transform;

static void sum_bins(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    const Transform *t = context;
    size_t bins = t->n / 2 + 1;
    for (size_t at = begin; at < end; at++) {
        const double *x = t->x + at / bins * t->n;
        double real = 0, imaginary = 0;
        for (size_t i = 0, turn = 0; i < t->n; i++, turn = (turn + at % bins) % t->n) {
            real += x[i] * t->turns[2 * turn];
            imaginary += x[i] * t->turns[2 * turn + 1];
        }
        t->y[2 * at] = real;
        t->y[2 * at + 1] = imaginary;
    }
}

static bool rfft_f64(Job *job, size_t n) {
    const double *x = job_elements(job, job_input(job, 0));
    double *turns = job_scratch(job, 2 * n * sizeof *turns);
    if (!x || !turns) return false;
    for (size_t j = 0; j < n; j++) {
        turns[2 * j] = cos(2 * M_PI * (double)j / (double)n);
        turns[2 * j + 1] = -sin(2 * M_PI * (double)j / (double)n);
    }
    Transform transform = {n, x, turns, (double *)job->out->data};
    job_parallel(job, shape_elements(&job->out->shape) / 2, 8 * (int64_t)n, sum_bins, &transform);
    return true;
}

static bool rfft_run(Job *job) {
    const Tensor *x = job_input(job, 0);
    int64_t n = size_at(&x->shape, -1), count = shape_elements(&x->shape) / n;
    if (!job_allocate(job)) return false;
    if (x->dtype == DTYPE_F64) return rfft_f64(job, (size_t)n);

    // Overlapping frames, as unfold makes them, are read where they lie.
    Tensor frames;
    if (!job_reshape(job, x, &(Shape){2, {count, n}}, &frames)) return false;
    if (frames.stride[1] != 1) {
        frames.data = (char *)job_elements(job, &frames);
        tensor_set_row_major(&frames);
    }
    return frames.data && (cpu_rfft(job->cpu, (size_t)count, (size_t)n, (float *)job->out->data,
                                    (const float *)frames.data, frames.stride[0]) ||
                           fail_memory(job->err));
}

// The customary count for a real transform.
static double rfft_flops(const Node *node) {
    return 2.5 * flops_per_input(node) * log2((double)size_at(&node->inputs[0]->shape, -1));
}

static Node *build_rfft(Builder *b, Node *x);

// One part of each bin, 0 for real and 1 for imaginary, is padded to n and transformed. This
// gives the same part of the result.
static Node *transform_part(Builder *b, Node *bins, int64_t part, int64_t n) {
    if (b->failed) return NULL;
    int pairs = bins->shape.rank - 1;
    Node *x = build_squeeze(b, build_slice(b, bins, pairs, part, 1, 1), pairs);
    x = build_pad(b, x, pairs - 1, 0, n - size_at(&bins->shape, -2), build_integer(b, 0));
    return build_squeeze(b, build_slice(b, build_rfft(b, x), pairs, part, 1, 1), pairs);
}

// The real part of the sum of the bins' waves, at n points. The cosines are even about n / 2 and
// the sines odd, so the transform's half of each gives the whole.
static Node *sum_waves(Builder *b, Node *bins, int64_t n) {
    Node *even = transform_part(b, bins, 0, n), *odd = transform_part(b, bins, 1, n);
    if (b->failed) return NULL;
    int axis = even->shape.rank - 1;
    int64_t rest = (n - 1) / 2;
    Node *halves[] = {build_add(b, even, odd),
                      build_slice(b, build_sub(b, even, odd), axis, rest, rest, -1)};
    return build_concat(b, halves, 2, axis);
}

static void rfft_grad(Builder *b, const Backward *back) {
    back->dx[0] = sum_waves(b, back->dy, size_at(&back->inputs[0]->shape, -1));
}

static const Op op_rfft = {.name = "rfft", .run = rfft_run, .flops = rfft_flops, .grad = rfft_grad};

static Node *build_rfft(Builder *b, Node *x) {
    if (b->failed) return NULL;
    Shape shape = x->shape;
    if (shape.rank == 0 || size_at(&shape, -1) == 0)
        return build_fail(b, "rfft needs a last axis that is not empty, got %s",
                          shape_show(&shape).text);
    shape.size[shape.rank - 1] = size_at(&shape, -1) / 2 + 1;
    if (!build_check(b, shape_append(&shape, 2, b->err))) return NULL;
    DType dtype = dtype_floating(x->dtype);
    x = build_cast(b, x, dtype_working(dtype));
    return build_cast(b, build_node(b, &op_rfft, dtype_working(dtype), &shape, &x, 1, NULL), dtype);
}

static Node *rfft(Builder *b, Node *x, const Value *args) {
    (void)args;
    return build_rfft(b, x);
}

// Each bin but those at 0 and n / 2 stands for its mirror image too.
static Node *irfft(Builder *b, Node *x, const Value *args) {
    int rank = x->shape.rank;
    if (rank < 2 || size_at(&x->shape, -1) != 2)
        return build_fail(b, "irfft needs the shape [..., bins, 2], got %s",
                          shape_show(&x->shape).text);
    int64_t bins = size_at(&x->shape, -2);
    int64_t n = args[1].type == VALUE_NONE ? 2 * (bins - 1) : args[1].integer;
    if (n < 1 || n / 2 + 1 != bins)
        return build_fail(b, "irfft cannot make %" PRId64 " points from the shape %s", n,
                          shape_show(&x->shape).text);
    DType dtype = dtype_floating(x->dtype);
    x = build_cast(b, x, dtype_working(dtype));
    View paired = view_whole(&(Shape){2, {bins, 1}});
    paired.map.start[0] = 1;
    paired.shape.size[0] = (n - 1) / 2;
    Node *counts = build_full(b, build_integer(b, 1), dtype_working(dtype), &(Shape){2, {bins, 1}});
    counts = build_assign(b, counts, &paired, build_integer(b, 2));
    Node *sum = sum_waves(b, build_mul(b, x, counts), n);
    return build_cast(b, build_div(b, sum, build_integer(b, n)), dtype);
}

const Builtin fft_builtins[] = {
    {"rfft(x: " TENSOR ") -> tensor",
     "The Fourier transform of the last axis, of any length n, as [..., n // 2 + 1, 2]: real and "
     "imaginary parts.",
     ON_TENSOR(rfft)},
    {"irfft(x: " TENSOR ", n: int = none) -> tensor",
     "The signal of n points, by default an even number, whose rfft is x.", ON_TENSOR(irfft)},
    {0},
};
