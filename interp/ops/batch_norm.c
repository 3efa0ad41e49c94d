// batch_norm.c: normalizing each channel by the moments of its batch, or by given ones.
//
// For f32, two kernels make the passes over the images: one sums and one blends. What lies between
// them has only a number for each channel, and is left to other ops. f64 is spelt out.
#include "interp/ops/batch_norm.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "interp/ops/sliding.h"
#include "kernels/channels.h"

// The inputs of a blend. A sum has the first two, and then perhaps dy.
enum { X, CENTER, X_FACTOR, SHIFT, BLEND_INPUTS };

// In the forward blend those come as constants, and these follow for the sake of the gradient.
enum { GAIN = BLEND_INPUTS, BIAS, SCALE, FORWARD_INPUTS };
enum { DY = BLEND_INPUTS, DY_FACTOR, BACKWARD_INPUTS };

static int64_t count_per_channel(const Shape *x) {
    return x->size[1] ? shape_elements(x) / x->size[1] : 0;
}

static bool find_channels(Job *job, const Tensor *dy, Channels *from) {
    const Tensor *x = job_input(job, X);
    *from = (Channels){.n = (size_t)count_per_channel(&x->shape),
                       .channels = (size_t)x->shape.size[1],
                       .x = job_image(job, x),
                       .dy = dy ? job_image(job, dy) : NULL,
                       .center = job_elements(job, job_input(job, CENTER))};
    return from->x && from->center && (from->dy || !dy);
}

static bool sums_run(Job *job) {
    Channels from;
    const Tensor *dy = job->node->input_count > 2 ? job_input(job, 2) : NULL;
    if (!find_channels(job, dy, &from) || !job_allocate(job)) return false;
    return cpu_channel_sums(job->cpu, &from, (float *)job->out->data) || fail_memory(job->err);
}

static bool blend(Job *job, bool has_dy) {
    Channels from;
    ChannelFactors factors = {.x = job_elements(job, job_input(job, X_FACTOR)),
                              .one = job_elements(job, job_input(job, SHIFT)),
                              .dy = has_dy ? job_elements(job, job_input(job, DY_FACTOR)) : NULL};
    if (!factors.x || !factors.one || (has_dy && !factors.dy) ||
        !find_channels(job, has_dy ? job_input(job, DY) : NULL, &from))
        return false;
    if (!job_reuse_image(job, job->node->inputs[has_dy ? (int)DY : X], 1) &&
        !job_allocate_image(job))
        return false;
    cpu_channel_blend(job->cpu, &from, &factors, (float *)job->out->data);
    return true;
}

static bool forward_run(Job *job) { return blend(job, false); }
static bool backward_run(Job *job) { return blend(job, true); }

static double channel_flops(const Node *node) { return 4 * flops_per_input(node); }

static const Op op_sums = {.name = "channel_sums", .run = sums_run, .flops = channel_flops};
static const Op op_backward = {
    .name = "batch_norm_backward", .run = backward_run, .flops = channel_flops};

// Row 0 or 1 of what cpu_channel_sums() gives.
static Node *row_of(Builder *b, Node *sums, int row) {
    return build_squeeze(b, build_slice(b, sums, 0, row, 1, 1), 0);
}

static Node *build_sums(Builder *b, Node *x, Node *center, Node *dy) {
    if (b->failed) return NULL;
    return build_node(b, &op_sums, DTYPE_F32, &(Shape){2, {2, x->shape.size[1]}},
                      (Node *[]){x, center, dy}, dy ? 3 : 2, NULL);
}

static void forward_grad(Builder *b, const Backward *back) {
    Node *const *in = back->inputs;
    Node *sums = build_sums(b, in[X], in[CENTER], back->dy);
    Node *by_bias = row_of(b, sums, 0), *by_gain = build_mul(b, row_of(b, sums, 1), in[SCALE]);
    if (back->wanted[GAIN]) back->dx[GAIN] = by_gain;
    if (back->wanted[BIAS]) back->dx[BIAS] = by_bias;
    if (!back->wanted[X]) return;
    // Moving x moves the moments too, which takes back the parts of dy along 1 and along x.
    Node *share = build_scale(b, in[X_FACTOR], -1 / (double)count_per_channel(&in[X]->shape));
    Node *inputs[] = {[X] = in[X],
                      [CENTER] = in[CENTER],
                      [X_FACTOR] = build_mul(b, build_mul(b, by_gain, in[SCALE]), share),
                      [SHIFT] = build_mul(b, by_bias, share),
                      [DY] = back->dy,
                      [DY_FACTOR] = in[X_FACTOR]};
    back->dx[X] =
        build_node(b, &op_backward, DTYPE_F32, &in[X]->shape, inputs, BACKWARD_INPUTS, NULL);
}

static const Op op_forward = {
    .name = "batch_norm", .run = forward_run, .flops = channel_flops, .grad = forward_grad};

static Shape channel_shape(const Node *x) {
    return (Shape){x->shape.rank - 1, {x->shape.size[1], 1, 1, 1, 1, 1, 1}};
}

Node *over_channels(Builder *b, Node *values, const Node *x) {
    if (b->failed || !values) return NULL;
    Shape shape = channel_shape(x);
    return build_reshape(b, values, &shape);
}

static Moments moments_of(Builder *b, Node *x) {
    if (b->failed) return (Moments){0};
    Axes others = {.mask = (1U << x->shape.rank) - 1 - (1U << 1)};
    Node *mean = build_reduce(b, &reduce_mean, x, others);
    if (x->dtype == DTYPE_F32) {
        Node *squares = row_of(b, build_sums(b, x, mean, NULL), 1);
        return (Moments){mean, build_scale(b, squares, 1 / (double)count_per_channel(&x->shape))};
    }
    Node *squares = build_unary(b, &op_square, build_sub(b, x, over_channels(b, mean, x)));
    return (Moments){mean, build_reduce(b, &reduce_mean, squares, others)};
}

Moments build_moments(Builder *b, Node *x) { return moments_of(b, build_constant(b, x)); }

Node *build_batch_norm(Builder *b, Node *x, Node *gain, Node *bias, double epsilon) {
    if (b->failed) return NULL;
    Shape channels = {1, {x->shape.size[1]}};
    if (!gain) gain = build_full(b, build_integer(b, 1), x->dtype, &channels);
    if (!bias) bias = build_full(b, build_integer(b, 0), x->dtype, &channels);
    Moments moments = x->dtype == DTYPE_F32 ? build_moments(b, x) : moments_of(b, x);
    Node *scale = build_unary(b, &op_rsqrt, build_add(b, moments.variance, build_real(b, epsilon)));
    if (x->dtype != DTYPE_F32) {
        Node *y = build_mul(b, build_sub(b, x, over_channels(b, moments.mean, x)),
                            over_channels(b, build_mul(b, scale, gain), x));
        return build_add(b, y, over_channels(b, bias, x));
    }
    Node *inputs[] = {[X] = x,
                      [CENTER] = moments.mean,
                      [X_FACTOR] = build_mul(b, build_constant(b, gain), scale),
                      [SHIFT] = build_constant(b, bias),
                      [GAIN] = gain,
                      [BIAS] = bias,
                      [SCALE] = scale};
    return build_node(b, &op_forward, DTYPE_F32, &x->shape, inputs, FORWARD_INPUTS, NULL);
}

// ---- Given moments

enum { GIVEN_VARIANCE, GIVEN_MEAN, GIVEN_GAIN, GIVEN_BIAS, GIVEN_COUNT };

// The scale and the shift that a module's weights come to. They are kept with the variance.
typedef struct {
    Derived derived;
    uint64_t serials[GIVEN_COUNT]; // of those weights, as one that is written becomes another node
    double epsilon;
    Node *scale, *shift;
} Affine;

static void affine_destroy(Derived *derived) {
    Affine *affine = (Affine *)derived;
    node_release(affine->scale);
    node_release(affine->shift);
    free(affine);
}

static bool is_loaded_weight(const Node *node) {
    return (node->weight || node->origin) && node->value.buffer && node->dtype == DTYPE_F32 &&
           !node_is_traced(node);
}

static float element_or(const Node *node, int64_t index, float otherwise) {
    return node ? ((const float *)node->value.data)[index * node->value.stride[0]] : otherwise;
}

// It rounds just as the ops would.
static bool fill_affine(Affine *affine, Node *const given[GIVEN_COUNT], const Node *x) {
    Shape shape = channel_shape(x);
    Error ignored;
    affine->scale = node_blank(x->graph, DTYPE_F32, &shape, &ignored);
    affine->shift = node_blank(x->graph, DTYPE_F32, &shape, &ignored);
    if (!affine->scale || !affine->shift) return false;
    float *scale = (float *)affine->scale->value.data, *shift = (float *)affine->shift->value.data;
    for (int64_t i = 0; i < shape.size[0]; i++) {
        scale[i] = 1 / sqrtf(element_or(given[GIVEN_VARIANCE], i, 1) + (float)affine->epsilon);
        scale[i] *= element_or(given[GIVEN_GAIN], i, 1);
        float moved = element_or(given[GIVEN_MEAN], i, 0) * scale[i];
        shift[i] = element_or(given[GIVEN_BIAS], i, 0) - moved;
    }
    return true;
}

// NULL unless all that is given is weights which need no gradient, or if memory runs out.
static const Affine *find_affine(Node *const given[GIVEN_COUNT], const Node *x, double epsilon) {
    Affine wanted = {.derived.destroy = affine_destroy, .epsilon = epsilon};
    for (int i = 0; i < GIVEN_COUNT; i++) {
        if (given[i] && !is_loaded_weight(given[i])) return NULL;
        wanted.serials[i] = given[i] ? given[i]->serial : 0;
    }
    Node *keeper = given[GIVEN_VARIANCE];
    Affine *affine = (Affine *)node_derived(keeper, affine_destroy);
    if (affine && affine->epsilon == epsilon && affine->scale->shape.rank == x->shape.rank - 1 &&
        memcmp(affine->serials, wanted.serials, sizeof wanted.serials) == 0)
        return affine;
    node_forget(keeper, affine_destroy);
    if (!(affine = malloc(sizeof *affine))) return NULL;
    *affine = wanted;
    if (!fill_affine(affine, given, x)) {
        affine_destroy(&affine->derived);
        return NULL;
    }
    affine->derived.next = keeper->derived;
    keeper->derived = &affine->derived;
    return affine;
}

Node *build_given_batch_norm(Builder *b, Node *x, Moments moments, Node *gain, Node *bias,
                             double epsilon) {
    if (b->failed) return NULL;
    const Affine *known =
        find_affine((Node *[]){moments.variance, moments.mean, gain, bias}, x, epsilon);
    if (known) return build_add(b, build_mul(b, x, known->scale), known->shift);
    Node *scale = build_unary(b, &op_rsqrt, build_add(b, moments.variance, build_real(b, epsilon)));
    if (gain) scale = build_mul(b, scale, gain);
    Node *shift = build_sub(b, bias ? bias : build_real(b, 0), build_mul(b, moments.mean, scale));
    return build_add(b, build_mul(b, x, over_channels(b, scale, x)), over_channels(b, shift, x));
}
