// engine_fusion_test.c: random graphs and their gradients give the same numbers fused or plain,
// computed at the end or along the way, on every kernel set; and the very same bits on any number
// of threads.
#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "tests/unit/engine_fixture.h"

// Each turn replaces one of a few values, so that values are shared, die and are written over. All
// stay small, and all steps are continuous, so that rounding cannot grow into a large difference.
static const char script[] =
    "steps = [\n"
    "  fn(a, b, w) { return (a + b) / 2 }, fn(a, b, w) { return tanh(a * b) },\n"
    "  fn(a, b, w) { return a / (1 + b * b) }, fn(a, b, w) { return sigmoid(a) - b[0] / 2 },\n"
    "  fn(a, b, w) { return a.T }, fn(a, b, w) { return sin(a.T + b) },\n"
    "  fn(a, b, w) { return a - b.mean(axis = 1, keepdims = true) },\n"
    "  fn(a, b, w) { return cos(a[:1, :1].expand(a.shape) * 2) },\n"
    "  fn(a, b, w) { return gelu(linear(a, w, b[1])) }, fn(a, b, w) { return a @ w + b },\n"
    "  fn(a, b, w) { return tanh(a @ w.T + b[0] + a) }, fn(a, b, w) { return silu(a @ w) + b.T },\n"
    "  fn(a, b, w) { return clamp(a @ w, -9, 9) }, fn(a, b, w) { return a @ (w * 0.5) },\n"
    "  fn(a, b, w) { return concat([a[1:], b[:1]]) }, fn(a, b, w) { return softmax(a) + b },\n"
    "  fn(a, b, w) { return layer_norm(a, epsilon = 1) }, fn(a, b, w) { return flip(a) },\n"
    "  fn(a, b, w) {\n"
    "    a[1:3] = b[:2] * a[2:4]\n"
    "    return a\n"
    "  },\n"
    "]\n"
    "fn grow(inputs, choices, peeks) {\n"
    "  values = inputs[1:]\n"
    "  for step, a, b, to in choices {\n"
    "    values[to % 4] = steps[step](values[a % 4], values[b % 4], inputs[0])\n"
    "    if peeks and to < 4 { assert(isfinite(values[a % 4]).all()) }\n"
    "  }\n"
    "  return sum(stack(values) * inputs[1]), values\n"
    "}\n"
    "fn outcome(seed: int, peeks: bool) {\n"
    "  manual_seed(seed)\n"
    "  n = [5, 17, 33, 130][seed % 4]\n"
    "  inputs = [randn([n, n]) / n] + [rand([n, n]) - 0.5 for _ in 0..4]\n"
    "  choices = randint(len(steps) if seed % 3 else 8, [40, 4]).tolist()\n"
    "  plain = grow(inputs, choices, peeks)[1]\n"
    "  traced, grads = value_and_grad(fn() { return grow(inputs, choices, peeks) }, inputs)\n"
    "  return stack(plain + traced[1] + grads + inputs)\n"
    "}\n";

typedef struct {
    float *elements;
    size_t count;
    uint64_t steps;
} Outcome;

static Outcome outcome_of(int seed, ExecutorOptions executor, bool peeks) {
    Error err;
    Model *model = model_new(&(ModelOptions){.executor = executor}, &err);
    ck_assert_msg(model && model_load_text(model, "test.nnl", script), "%s", err.text);
    Value args[] = {value_int(seed), value_bool(peeks)}, result = value_none();
    const void *elements = NULL;
    ck_assert_msg(vm_call(model->vm, vm_find(model->vm, "outcome"), args, 2, &result) &&
                      vm_elements(model->vm, result.node, &elements),
                  "%s", err.text);
    size_t size = tensor_bytes(&result.node->value);
    Outcome outcome = {malloc(size), size / sizeof(float), executor_stats(model->executor).steps};
    ck_assert_ptr_nonnull(outcome.elements);
    memcpy(outcome.elements, elements, size);
    value_release(result);
    model_free(model);
    return outcome;
}

// Each of the stacked tensors is judged beside its own largest element.
static void check_near(Outcome actual, Outcome expected) {
    enum { TENSORS = 18 };
    size_t each = expected.count / TENSORS;
    for (size_t first = 0; first < expected.count; first += each) {
        float largest = 0;
        for (size_t i = first; i < first + each; i++)
            largest = fmaxf(largest, fabsf(expected.elements[i]));
        for (size_t i = first; i < first + each; i++)
            if (!(fabsf(actual.elements[i] - expected.elements[i]) <= 1e-4F * largest + 1e-6F))
                ck_abort_msg("tensor %zu has %g, not %g", i / each, actual.elements[i],
                             expected.elements[i]);
    }
}

static void check_set(int seed, const char *isa, Outcome expected) {
    Outcome fused = outcome_of(seed, (ExecutorOptions){1, isa, true}, false);
    Outcome threaded = outcome_of(seed, (ExecutorOptions){2 + seed % 7, isa, true}, false);
    ck_assert_uint_lt(fused.steps, expected.steps);
    check_near(fused, expected);
    ck_assert(memcmp(threaded.elements, fused.elements, fused.count * sizeof(float)) == 0);
    free(fused.elements);
    free(threaded.elements);
}

START_TEST(agrees_however_it_runs) {
    Outcome plain = outcome_of(_i, (ExecutorOptions){1, NULL, false}, false);
    Outcome peeked = outcome_of(_i, (ExecutorOptions){1, NULL, true}, true);
    check_near(peeked, plain);
    for (size_t i = 0; kernels_at(i); i++) check_set(_i, kernels_at(i)->name, plain);
    free(plain.elements);
    free(peeked.elements);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("fusion");
    tcase_add_loop_test(tests, agrees_however_it_runs, 0, 24);
    return run_tests(tests);
}
