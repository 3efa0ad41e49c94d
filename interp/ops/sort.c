// sort.c: the positions of the largest and smallest elements, and sorting.
//
// Each element becomes an unsigned key with the same order, so one sort serves every dtype. NaN is
// the largest, and of equal elements the first comes first.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "interp/ops/args.h"
#include "kernels/rows.h"

typedef struct {
    Lanes lanes;
    size_t count; // of positions wanted from each row
    bool descending;
    bool nan_first; // whatever the direction, as argmin has it
} Order;

// Moves the axes next to each other, or with `last` to the end, and measures them.
static Node *build_lanes(Builder *b, Node *x, unsigned mask, bool last, Lanes *lanes) {
    *lanes = (Lanes){1, 1, 1};
    if (b->failed) return NULL;
    unsigned below = mask ? (mask & (0 - mask)) - 1 : 0; // the axes before the first in the mask
    bool side_by_side = ((mask | below) & ((mask | below) + 1)) == 0;
    unsigned outer = side_by_side && !last ? below : ~mask;
    const unsigned groups[] = {outer, mask, ~(outer | mask)};
    size_t *counts[] = {&lanes->outer, &lanes->n, &lanes->inner};
    View view = {0};
    for (int group = 0; group < 3; group++) {
        for (int axis = 0; axis < x->shape.rank; axis++) {
            if (!(groups[group] >> axis & 1)) continue;
            view_add_axis(b, &view, axis, x->shape.size[axis], 1);
            *counts[group] *= (size_t)x->shape.size[axis];
        }
    }
    return build_view(b, x, &view);
}

typedef struct {
    uint64_t key;
    int64_t index;
} Entry;

typedef struct {
    const Order *order;
    Reader x;
    Entry *entries; // `count` for each thread
    int64_t *out;
} Sorting;

static uint64_t key_of(const Order *order, const Block *x, size_t i, DType wide) {
    const uint64_t sign = (uint64_t)1 << 63;
    uint64_t key = (uint64_t)x->integer[i];
    if (wide == DTYPE_I64) key ^= sign;
    if (wide == DTYPE_F64) {
        if (isnan(x->real[i])) return order->descending || order->nan_first ? 0 : UINT64_MAX;
        key = x->real[i] < 0 ? ~key : key | sign; // which makes -0 equal to 0
    }
    return order->descending ? ~key : key;
}

static bool comes_after(Entry a, Entry b) {
    return a.key != b.key ? a.key > b.key : a.index > b.index;
}

static int compare_entries(const void *a, const void *b) {
    return comes_after(*(const Entry *)a, *(const Entry *)b) -
           comes_after(*(const Entry *)b, *(const Entry *)a);
}

// Puts `entry` at `hole` or below it, in a heap whose root comes last in the order.
static void sift_down(Entry *heap, size_t count, size_t hole, Entry entry) {
    for (size_t child = 2 * hole + 1; child < count; hole = child, child = 2 * hole + 1) {
        if (child + 1 < count && comes_after(heap[child + 1], heap[child])) child++;
        if (!comes_after(heap[child], entry)) break;
        heap[hole] = heap[child];
    }
    heap[hole] = entry;
}

// Keeps the `count` entries that come first, of those offered so far.
static void offer(Entry *kept, size_t count, Entry entry) {
    size_t seen = (size_t)entry.index;
    if (seen < count) {
        kept[seen] = entry;
        return;
    }
    if (seen == count)
        for (size_t i = count / 2; i-- > 0;) sift_down(kept, count, i, kept[i]);
    if (comes_after(kept[0], entry)) sift_down(kept, count, 0, entry);
}

static void sort_rows(void *context, size_t begin, size_t end, int thread) {
    const Sorting *sorting = context;
    const Order *order = sorting->order;
    DType wide = dtype_widest(sorting->x.dtype);
    Entry *kept = sorting->entries + (size_t)thread * order->count;
    int64_t n = (int64_t)order->lanes.n;
    for (size_t row = begin; row < end; row++) {
        for (int64_t done = 0; done < n; done += BLOCK_SIZE) {
            size_t length = block_length(done, n);
            Block x;
            reader_convert(&sorting->x, (int64_t)row * n + done, length, wide, &x);
            for (size_t i = 0; i < length; i++)
                offer(kept, order->count, (Entry){key_of(order, &x, i, wide), done + (int64_t)i});
        }
        qsort(kept, order->count, sizeof *kept, compare_entries);
        for (size_t i = 0; i < order->count; i++)
            sorting->out[row * order->count + i] = kept[i].index;
    }
}

static bool argsort_run(Job *job) {
    const Order *order = job->params;
    size_t threads = job->cpu && order->lanes.outer > 1 ? (size_t)pool_threads(job->cpu->pool) : 1;
    Sorting sorting = {.order = order,
                       .entries = job_scratch(job, threads * order->count * sizeof(Entry))};
    if (!sorting.entries || !job_allocate(job)) return false;
    sorting.out = (int64_t *)job->out->data;
    reader_start(&sorting.x, job_input(job, 0), &job_input(job, 0)->shape);
    job_parallel(job, (int64_t)order->lanes.outer, 32 * (int64_t)order->lanes.n, sort_rows,
                 &sorting);
    return true;
}

static const Op op_argsort = {
    .name = "argsort", .params_size = sizeof(Order), .run = argsort_run, .flops = flops_per_input};

Node *build_argsort(Builder *b, Node *x, int axis, int64_t count, bool descending) {
    if (b->failed) return NULL;
    int last = x->shape.rank - 1;
    Order order = {.count = (size_t)count, .descending = descending};
    x = build_lanes(b, build_transpose(b, x, axis, last), 1U << last, true, &order.lanes);
    if (!x) return NULL;
    Shape shape = x->shape;
    shape.size[last] = count;
    return build_transpose(b, build_node(b, &op_argsort, DTYPE_I64, &shape, &x, 1, &order), axis,
                           last);
}

static bool arg_extreme_run(Job *job) {
    const Order *order = job->params;
    if (job_input(job, 0)->dtype != DTYPE_F32) return argsort_run(job);
    const float *x = job_elements(job, job_input(job, 0));
    if (!x || !job_allocate(job)) return false;
    cpu_arg_reduce(job->cpu, order->descending ? REDUCE_MAX : REDUCE_MIN, order->lanes.outer,
                   order->lanes.n, order->lanes.inner, (int64_t *)job->out->data, x);
    return true;
}

static const Op op_arg_extreme = {.name = "arg_extreme",
                                  .params_size = sizeof(Order),
                                  .run = arg_extreme_run,
                                  .flops = flops_per_input};

static Node *arg_extreme(Builder *b, Node *x, const Value *args, bool largest) {
    Axes axes = {arg_axes(b, x, args[1]), args[2].boolean};
    Order order = {.count = 1, .descending = largest, .nan_first = true};
    Node *moved = build_lanes(b, x, axes.mask, x->dtype != DTYPE_F32, &order.lanes);
    if (order.lanes.n == 0)
        return build_fail(b, "%s needs at least one element, got the shape %s", b->name,
                          shape_show(&x->shape).text);
    Shape shape = shape_reduced(&x->shape, axes);
    return build_node(b, &op_arg_extreme, DTYPE_I64, &shape, &moved, 1, &order);
}

static Node *argmax(Builder *b, Node *x, const Value *args) {
    return arg_extreme(b, x, args, true);
}
static Node *argmin(Builder *b, Node *x, const Value *args) {
    return arg_extreme(b, x, args, false);
}

static Node *argsort(Builder *b, Node *x, const Value *args) {
    int axis = arg_axis(b, x, args[1]);
    return b->failed ? NULL : build_argsort(b, x, axis, x->shape.size[axis], args[2].boolean);
}

static Node *sort(Builder *b, Node *x, const Value *args) {
    Node *positions = argsort(b, x, args);
    return build_gather(b, x, arg_axis(b, x, args[1]), positions);
}

static bool topk(Call *call) {
    Builder b = call_begin(call);
    Node *x = arg_tensor(&b, call->args[0]);
    int64_t k = call->args[1].integer;
    int axis = arg_axis(&b, x, call->args[2]);
    if (!b.failed && (k < 0 || k > x->shape.size[axis]))
        build_fail(&b, "topk cannot take %" PRId64 " from axis %d of %s", k, axis,
                   shape_show(&x->shape).text);
    Node *positions = build_argsort(&b, x, axis, k, call->args[3].boolean);
    call_yield(call, &b, build_gather(&b, x, axis, positions));
    call_yield(call, &b, positions);
    return call_end(&b);
}

const Builtin sort_builtins[] = {
    {"argmax(x: " TENSOR ", *, axis: " INTS " = none, keepdims: bool = false) -> tensor",
     "The position of the first largest element, counted over the axes as if they were one.",
     ON_TENSOR(argmax)},
    {"argmin(x: " TENSOR ", *, axis: " INTS " = none, keepdims: bool = false) -> tensor",
     "The position of the first smallest element, counted over the axes as if they were one.",
     ON_TENSOR(argmin)},
    {"sort(x: tensor, axis: int = -1, descending: bool = false) -> tensor",
     "The values in order along an axis. NaN is the largest.", ON_TENSOR(sort)},
    {"argsort(x: " TENSOR ", axis: int = -1, descending: bool = false) -> tensor",
     "The positions that sort an axis. Equal elements keep their order.", ON_TENSOR(argsort)},
    {"topk(x: " TENSOR ", k: int, axis: int = -1, largest: bool = true) -> list",
     "The k largest values along an axis, in order, and their positions.", topk, NULL},
    {0},
};
