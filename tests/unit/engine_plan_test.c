// engine_plan_test.c: what a run costs, counted in steps, plans and bytes.
#include <string.h>

#include "tests/unit/engine_fixture.h"

enum { MEGABYTE = 1 << 20 };

// What `run(count)` adds to the totals, after `run(warm_up)`. The peak is that of both.
static ExecutorStats cost_of(const char *script, int warm_up, int count) {
    Error err;
    Model *model = engine_load(script, 1, true, &err);
    engine_call(model, "run", warm_up);
    ExecutorStats before = executor_stats(model->executor);
    engine_call(model, "run", count);
    ExecutorStats cost = executor_stats(model->executor);
    model_free(model);
    cost.steps -= before.steps;
    cost.plans_built -= before.plans_built;
    cost.plans_reused -= before.plans_reused;
    cost.concat_bytes -= before.concat_bytes;
    return cost;
}

static const struct {
    const char *expression;
    unsigned steps;
} fusions[] = {
    {"exp(x * 2 + b) / (1 + abs(x))", 1},
    {"gelu(linear(x, w, b)) + x", 1},
    {"relu(x @ w + b + x)", 1},
    {"clamp(x @ w.T, 0, 6)", 1},
    {"x.T.reshape([4, 4, 16])[1:]", 0},
    {"exp(gelu(x @ w))", 2},
    {"x - sum(exp(x))", 3},
    {"conv2d(x.reshape([1, 4, 8, 8]).pad([0, 1, 2, 1]), w.reshape([16, 4, 2, 2]))", 1},
    {"value_and_grad(fn() { return sum(tanh(silu(x) * b)) }, x)[1]", 1},
};

START_TEST(fuses) {
    Text script = {0};
    text_format(&script,
                "x, w, b = randn([16, 16]), randn([16, 16]), randn([16])\n"
                "fn run(n) { return (%s).tolist() }\n",
                fusions[_i].expression);
    ck_assert_uint_eq(cost_of(script.bytes, 1, 1).steps, fusions[_i].steps);
    text_free(&script);
}
END_TEST

START_TEST(reuses_a_plan_for_other_sizes_and_numbers) {
    const char *script = "fn run(n) { for i in 2..n { assert(sum(exp(rand([i, 3]) / i)) > 0) } }";
    ExecutorStats cost = cost_of(script, 3, 102);
    ck_assert_uint_eq(cost.plans_built, 0);
    ck_assert_uint_eq(cost.plans_reused, 100);
}
END_TEST

START_TEST(gives_right_answers_with_more_plans_than_it_keeps) {
    const char *script = "fn run(n) { for length in 1..n {\n"
                         "  x = zeros(3)\n"
                         "  for _ in 0..length { x += 1 }\n"
                         "  assert(x[0] == length)\n"
                         "} }";
    ck_assert_uint_gt(cost_of(script, 100, 100).plans_built, 0);
}
END_TEST

START_TEST(does_not_copy_a_cache_for_each_token) {
    const char *script = "fn run(n) {\n"
                         "  keys = zeros([2, 4, 0, 8])\n"
                         "  for t in 0..n {\n"
                         "    keys = concat([keys, full([2, 4, 1, 8], t, f32)], 2)\n"
                         "    assert(keys[1, 3, :, 7].sum() == t * (t + 1) // 2)\n"
                         "  }\n"
                         "}";
    // Growing by half at a time copies each element at most three times more.
    const size_t token_bytes = sizeof(float[2][4][8]);
    ck_assert_uint_le(cost_of(script, 0, 1000).concat_bytes, 4000 * token_bytes);
}
END_TEST

// Each works on a tensor of 4 MB, which none of them should hold twice.
static const char *const in_place[] = {
    "x = tanh(x * 2 + 1)", "x[i] = i",     "x[i] = x[i + 1]", "x[[i, 7]] = 1",
    "x = softmax(x)",      "x[i, 0] += 1", "x = exp(x.T).T",
};

START_TEST(writes_in_place) {
    Text script = {0};
    text_format(&script,
                "fn run(n) {\n"
                "  x = rand([1024, 1024])\n"
                "  for i in 0..n {\n"
                "    %s\n"
                "    assert(x[0, 0] > -1)\n"
                "  }\n"
                "}",
                in_place[_i]);
    ck_assert_uint_lt(cost_of(script.bytes, 0, 3).peak_bytes, (size_t)5 * MEGABYTE);
    text_free(&script);
}
END_TEST

START_TEST(updates_averages_and_a_weight_in_one_pass) {
    const char *script = "state = [rand([512, 512]) for _ in 0..4]\n"
                         "fn step(w, m, v, g) {\n"
                         "  m = 0.9 * m + 0.1 * g\n"
                         "  v = 0.999 * v + 0.001 * g * g\n"
                         "  return w * 0.99 - 0.01 * m / (sqrt(v) + 1e-8), m, v, g\n"
                         "}\n"
                         "fn run(n) { for _ in 0..n {\n"
                         "  for i, x in enumerate(step(state[0], state[1], state[2], state[3])) {\n"
                         "    state[i] = x\n"
                         "  }\n"
                         "  state[0][0, 0].item()\n"
                         "} }";
    ExecutorStats cost = cost_of(script, 1, 5);
    ck_assert_uint_eq(cost.steps, 5);
    ck_assert_uint_lt(cost.peak_bytes, (size_t)5 * MEGABYTE);
}
END_TEST

// Together the sizes are more than a heap keeps. A buffer that has been used before bears a mark.
START_TEST(allocates_nothing_for_many_sizes_in_turn) {
    Heap *heap = heap_new();
    for (int round = 0; round < 4; round++) {
        for (size_t size = MEGABYTE; size < (size_t)4 * MEGABYTE; size += MEGABYTE / 8) {
            Buffer *buffer = buffer_new(heap, size);
            ck_assert(buffer && buffer->size >= size && buffer->size <= size * 9 / 4);
            ck_assert(round < 3 || strncmp(buffer->bytes, "used", 4) == 0);
            memcpy(buffer->bytes, "used", sizeof "used");
            buffer_release(buffer);
        }
    }
    heap_close(heap);
}
END_TEST

// A comprehension is never flushed, so the whole chain is walked, run or freed at once.
START_TEST(takes_a_long_chain_without_recursion) {
    const char *script = "fn chain(x, n) {\n"
                         "  held = [x]\n"
                         "  _ = [held.append(held.pop() + 1) for _ in 0..n]\n"
                         "  return held[0]\n"
                         "}\n"
                         "fn run(n) {\n"
                         "  x = tensor(0.0)\n"
                         "  chain(x, n)\n"
                         "  value, slope = value_and_grad(fn() { return chain(x, n) }, x)\n"
                         "  assert(value == n and slope == 1)\n"
                         "}";
    ck_assert_uint_gt(cost_of(script, 0, 100000).steps, 0);
}
END_TEST

static const char training[] = "model = [Linear(8, 96), Gelu(), Dropout(0.1), Linear(96, 1)]\n"
                               "optimizer = Adam(0.01)\n"
                               "fn train(n, reads) { for _ in 0..n {\n"
                               "  x = randn([32, 8])\n"
                               "  f = fn() { return mse_loss(model(x), x[:, :1]) }\n"
                               "  loss, grads = value_and_grad(f, model)\n"
                               "  if reads { assert(loss >= 0) }\n"
                               "  optimizer.step(model, grads)\n"
                               "} }\n"
                               "fn reading(n) { train(n, true) }\n"
                               "fn blind(n) { train(n, false) }\n";

START_TEST(trains_in_flat_memory_on_the_same_plans) {
    const char *loop = _i ? "reading" : "blind";
    Error err;
    Model *model = engine_load(training, 1, true, &err);
    const Graph *graph = vm_graph(model->vm);
    for (int i = 0; i < 2; i++) engine_call(model, loop, 50); // between calls, less is held
    ExecutorStats early = executor_stats(model->executor);
    size_t pending = graph->pending, spare = graph->spare_count;
    engine_call(model, loop, 2000);
    ExecutorStats late = executor_stats(model->executor);
    ck_assert_uint_eq(late.peak_bytes, early.peak_bytes);
    ck_assert_uint_eq(late.plans_built, early.plans_built);
    ck_assert_uint_eq(graph->pending, pending);
    ck_assert_uint_eq(graph->spare_count, spare);
    model_free(model);
}
END_TEST

START_TEST(trains_to_the_same_weights_on_any_threads) {
    const char *script = "model = [Embedding(50, 128), Linear(128, 256), Relu(), LayerNorm(256),\n"
                         "         Dropout(0.1), Linear(256, 50)]\n"
                         "optimizer = AdamW(0.01)\n"
                         "weights = [none]\n"
                         "fn run(n) {\n"
                         "  for _ in 0..n {\n"
                         "    ids = randint(50, [512])\n"
                         "    f = fn() { return cross_entropy(model(ids), ids) }\n"
                         "    optimizer.step(model, value_and_grad(f, model)[1])\n"
                         "  }\n"
                         "  weights[0] = concat([w.flatten() for w in tensors(model).values()])\n"
                         "}";
    uint64_t hashes[2];
    for (int i = 0; i < 2; i++) {
        Error err;
        Model *model = engine_load(script, 1 + 2 * i, true, &err);
        engine_call(model, "run", 3);
        Node *weights = vm_find(model->vm, "weights").list->items[0].node;
        const void *elements = NULL;
        ck_assert(vm_elements(model->vm, weights, &elements));
        hashes[i] = hash_bytes(elements, tensor_bytes(&weights->value));
        model_free(model);
    }
    ck_assert_uint_eq(hashes[0], hashes[1]);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("plans");
    tcase_add_loop_test(tests, fuses, 0, COUNT_OF(fusions));
    tcase_add_test(tests, reuses_a_plan_for_other_sizes_and_numbers);
    tcase_add_test(tests, gives_right_answers_with_more_plans_than_it_keeps);
    tcase_add_test(tests, does_not_copy_a_cache_for_each_token);
    tcase_add_loop_test(tests, writes_in_place, 0, COUNT_OF(in_place));
    tcase_add_test(tests, updates_averages_and_a_weight_in_one_pass);
    tcase_add_test(tests, allocates_nothing_for_many_sizes_in_turn);
    tcase_add_test(tests, takes_a_long_chain_without_recursion);
    tcase_add_loop_test(tests, trains_in_flat_memory_on_the_same_plans, 0, 2);
    tcase_add_test(tests, trains_to_the_same_weights_on_any_threads);
    return run_tests(tests);
}
