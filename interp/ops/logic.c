// logic.c: comparisons, and choosing elements by a condition.
#include <math.h>
#include <string.h>

#include "interp/ops/args.h"

typedef struct {
    unsigned outcomes;
    Reader inputs[2];
} Comparison;

// A loop of this fixed length, with no branch in it, is one that compilers turn into vector code.
enum { GROUP = 16 };

static inline void compare_group(uint8_t *restrict out, const float *x, const float *y, size_t n,
                                 int outcomes) {
    int unordered = outcomes & 1, less = outcomes >> 1 & 1, greater = outcomes >> 2 & 1,
        equal = outcomes >> 3;
    for (size_t i = 0; i < n; i++) {
        int below = x[i] <= y[i], above = x[i] >= y[i];
        out[i] = (uint8_t)((below & ((above & equal) | (~above & less))) |
                           (~below & ((above & greater) | (~above & unordered))));
    }
}

static void compare_floats(void *context, int64_t first, size_t n, void *out) {
    const Comparison *comparison = context;
    float x_spare[BLOCK_SIZE], y_spare[BLOCK_SIZE];
    const float *x = reader_run(&comparison->inputs[0], first, n, x_spare);
    const float *y = reader_run(&comparison->inputs[1], first, n, y_spare);
    int outcomes = (int)comparison->outcomes;
    size_t i = 0;
    for (; i + GROUP <= n; i += GROUP)
        compare_group((uint8_t *)out + i, x + i, y + i, GROUP, outcomes);
    compare_group((uint8_t *)out + i, x + i, y + i, n - i, outcomes);
}

static void compare_any(void *context, int64_t first, size_t n, void *out) {
    const Comparison *comparison = context;
    DType wide = dtype_widest(comparison->inputs[0].dtype);
    Block x, y;
    reader_convert(&comparison->inputs[0], first, n, wide, &x);
    reader_convert(&comparison->inputs[1], first, n, wide, &y);
    int64_t flip = wide == DTYPE_U64 ? INT64_MIN : 0; // gives unsigned numbers the order of signed
    for (size_t i = 0; i < n; i++) {
        int64_t a = x.integer[i] ^ flip, b = y.integer[i] ^ flip;
        int outcome = wide == DTYPE_F64 ? (x.real[i] <= y.real[i]) + 2 * (x.real[i] >= y.real[i])
                                        : (a <= b) + 2 * (a >= b);
        ((uint8_t *)out)[i] = comparison->outcomes >> outcome & 1;
    }
}

static bool compare_run(Job *job) {
    Comparison comparison = {.outcomes = *(const unsigned *)job->params};
    if (!job_elementwise(job, comparison.inputs)) return false;
    job_blocks(job, 8, comparison.inputs[0].dtype == DTYPE_F32 ? compare_floats : compare_any,
               &comparison);
    return true;
}

static const Op op_compare = {.name = "compare",
                              .params_size = sizeof(unsigned),
                              .run = compare_run,
                              .flops = flops_per_output};

Node *build_compare(Builder *b, unsigned outcomes, Node *x, Node *y) {
    Shape shape;
    if (b->failed || !build_broadcast(b, &x->shape, &y->shape, &shape)) return NULL;
    Node *inputs[] = {x, y};
    DType dtype = dtype_promoted(inputs, 2);
    // Integers are compared at full width, so that 300 does not wrap to fit beside a u8.
    for (int i = 0; i < 2; i++) {
        if (dtype_is_float(dtype) || dtype == DTYPE_U64)
            inputs[i] = build_exact_cast(b, inputs[i], dtype);
        else if (inputs[i]->is_literal || inputs[i]->dtype == DTYPE_U64)
            inputs[i] = build_cast(b, inputs[i], DTYPE_I64);
    }
    return build_node(b, &op_compare, DTYPE_BOOL, &shape, inputs, 2, &outcomes);
}

static inline void choose_group(uint32_t *restrict out, const uint8_t *condition, const uint32_t *x,
                                const uint32_t *y, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = y[i] ^ ((x[i] ^ y[i]) & (0U - (condition[i] != 0)));
}

static void choose_words(uint32_t *out, const uint8_t *condition, const uint32_t *x,
                         const uint32_t *y, size_t n) {
    size_t i = 0;
    for (; i + GROUP <= n; i += GROUP) choose_group(out + i, condition + i, x + i, y + i, GROUP);
    choose_group(out + i, condition + i, x + i, y + i, n - i);
}

static void where_block(void *context, int64_t first, size_t n, void *out) {
    const Reader *readers = context;
    Block spare[3];
    const uint8_t *condition = reader_run(&readers[0], first, n, &spare[0]);
    const void *x = reader_run(&readers[1], first, n, &spare[1]);
    const void *y = reader_run(&readers[2], first, n, &spare[2]);
    size_t width = (size_t)readers[1].width;
    if (width == sizeof(uint32_t)) {
        choose_words(out, condition, x, y, n);
        return;
    }
    for (size_t i = 0; i < n; i++)
        memcpy((char *)out + i * width, (const char *)(condition[i] ? x : y) + i * width, width);
}

static bool where_run(Job *job) {
    Reader readers[3];
    if (!job_elementwise(job, readers)) return false;
    job_blocks(job, 8, where_block, readers);
    return true;
}

static void where_grad(Builder *b, const Backward *back) {
    Node *condition = back->inputs[0], *zero = build_integer(b, 0);
    if (back->wanted[1]) back->dx[1] = build_where(b, condition, back->dy, zero);
    if (back->wanted[2]) back->dx[2] = build_where(b, condition, zero, back->dy);
}

static const Op op_where = {
    .name = "where", .run = where_run, .flops = flops_per_output, .grad = where_grad};

Node *build_where(Builder *b, Node *condition, Node *x, Node *y) {
    Shape shape;
    if (b->failed || !build_broadcast(b, &x->shape, &y->shape, &shape) ||
        !build_broadcast(b, &condition->shape, &shape, &shape))
        return NULL;
    if (condition->dtype != DTYPE_BOOL)
        return build_fail(b, "%s needs a condition of bool, got %s", b->name,
                          dtype_name(condition->dtype));
    DType dtype = dtype_promoted((Node *[]){x, y}, 2);
    Node *inputs[] = {condition, build_exact_cast(b, x, dtype), build_exact_cast(b, y, dtype)};
    return build_node(b, &op_where, dtype, &shape, inputs, 3, NULL);
}

static unsigned outcomes_of(const Builder *b) { return *(const unsigned *)b->variant; }

static Node *compare(Builder *b, const Value *args) {
    Node *x = arg_operand(b, args[0]), *y = arg_operand(b, args[1]);
    return build_compare(b, outcomes_of(b), x, y);
}

static Node *compare_to_infinity(Builder *b, Node *x, const Value *args) {
    (void)args;
    return build_compare(b, outcomes_of(b), build_unary(b, &op_abs, x), build_real(b, INFINITY));
}

static Node *logical_not(Builder *b, Node *x, const Value *args) {
    (void)args;
    return build_compare(b, IS_EQUAL, x, build_integer(b, 0));
}

static Node *logical(Builder *b, const Value *args) {
    Node *x = build_cast(b, arg_operand(b, args[0]), DTYPE_BOOL);
    Node *y = build_cast(b, arg_operand(b, args[1]), DTYPE_BOOL);
    return b->variant ? build_binary(b, b->variant, x, y)
                      : build_compare(b, IS_LESS | IS_GREATER, x, y);
}

static Node *where(Builder *b, Node *condition, const Value *args) {
    Node *x = arg_operand(b, args[1]), *y = arg_operand(b, args[2]);
    return build_where(b, condition, x, y);
}

static Node *masked_fill(Builder *b, Node *x, const Value *args) {
    Node *mask = arg_tensor(b, args[1]);
    return build_where(b, mask, build_exact_cast(b, arg_operand(b, args[2]), x->dtype), x);
}

// Keeps the elements whose column, less their row, compares so with the diagonal.
static Node *triangle(Builder *b, Node *x, const Value *args) {
    if (x->shape.rank < 2)
        return build_fail(b, "%s needs at least 2 axes, got %s", b->name,
                          shape_show(&x->shape).text);
    Node *rows = build_unsqueeze(b, build_arange(b, size_at(&x->shape, -2)), 1);
    Node *offsets = build_binary(b, &op_sub, build_arange(b, size_at(&x->shape, -1)), rows);
    Node *kept = build_compare(b, outcomes_of(b), offsets, build_integer(b, args[1].integer));
    return build_where(b, kept, x, build_cast(b, build_integer(b, 0), x->dtype));
}

#define ONE "(x: " OPERAND ") -> tensor"
#define TWO "(a: " OPERAND ", b: " OPERAND ") -> tensor"
#define WHEN(outcomes) .variant = (&(const unsigned){outcomes})

const Builtin logic_builtins[] = {
    {"eq" TWO, "a == b", ON_VALUES(compare, WHEN(IS_EQUAL))},
    {"ne" TWO, "a != b", ON_VALUES(compare, WHEN(IS_LESS | IS_GREATER | IS_UNORDERED))},
    {"lt" TWO, "a < b", ON_VALUES(compare, WHEN(IS_LESS))},
    {"le" TWO, "a <= b", ON_VALUES(compare, WHEN(IS_LESS | IS_EQUAL))},
    {"gt" TWO, "a > b", ON_VALUES(compare, WHEN(IS_GREATER))},
    {"ge" TWO, "a >= b", ON_VALUES(compare, WHEN(IS_GREATER | IS_EQUAL))},
    {"isnan" ONE, "Where x is NaN.", ON_TENSOR(compare_to_infinity, WHEN(IS_UNORDERED))},
    {"isinf" ONE, "Where x is infinite.", ON_TENSOR(compare_to_infinity, WHEN(IS_EQUAL))},
    {"isfinite" ONE, "Where x is neither NaN nor infinite.",
     ON_TENSOR(compare_to_infinity, WHEN(IS_LESS))},
    {"logical_not" ONE, "Where x is zero.", ON_TENSOR(logical_not)},
    {"logical_and" TWO, "Where neither is zero.", ON_VALUES(logical, .variant = &op_and)},
    {"logical_or" TWO, "Where either is not zero.", ON_VALUES(logical, .variant = &op_or)},
    {"logical_xor" TWO, "Where just one is zero.", ON_VALUES(logical)},
    {"where(condition: bool | " TENSOR ", a: " OPERAND ", b: " OPERAND ") -> tensor",
     "a where the condition is true, and b elsewhere.", ON_TENSOR(where)},
    {"masked_fill(x: " TENSOR ", mask: " TENSOR ", value: " OPERAND ") -> tensor",
     "The value where the mask is true, and x elsewhere.", ON_TENSOR(masked_fill)},
    {"tril(x: " TENSOR ", diagonal: int = 0) -> tensor",
     "Zeroes what is above a diagonal of the last two axes.",
     ON_TENSOR(triangle, WHEN(IS_LESS | IS_EQUAL))},
    {"triu(x: " TENSOR ", diagonal: int = 0) -> tensor",
     "Zeroes what is below a diagonal of the last two axes.",
     ON_TENSOR(triangle, WHEN(IS_GREATER | IS_EQUAL))},
    {0},
};
