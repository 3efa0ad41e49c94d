// threads_test.c: models on several threads, each with a pool of its own, share one file and train
// through every kind of kernel. All get the bits that one thread gets. `make test-threads` runs
// this under ThreadSanitizer.
#include <pthread.h>
#include <stdlib.h>

#include "interp/api/nnl.h"
#include "tests/unit/suite.h"

static const char script[] =
    "model = [Conv2d(16, 32, 3, padding = 1), BatchNorm(32), Relu(), Conv2d(32, 32, 3, groups = "
    "32),\n"
    "         Conv2d(32, 32, 1), MaxPool2d(2), Flatten(2), Linear(49, 64),\n"
    "         TransformerEncoderLayer(64, 2, 128, batch_first = true)]\n"
    "fn train() {\n"
    "  x, optimizer = randn([8, 16, 16, 16]), Adam()\n"
    "  loss, grads = value_and_grad(fn() { return log_softmax(model(x)).mean() }, model)\n"
    "  optimizer.step(model, grads)\n"
    "  stored = sql(\"SELECT sum(value) AS total FROM weights WHERE path = "
    "'4.bias'\")[0][\"total\"]\n"
    "  return loss + rfft(model(x)).abs().sum() + stored + len(regex_split(\"a b\", \" \"))\n"
    "}\n";

typedef struct {
    pthread_t thread;
    int workers;
    double result;
} Trainer;

static void *train(void *context) {
    Trainer *trainer = context;
    Nnl *nnl = nnl_new();
    nnl_set_threads(nnl, trainer->workers);
    ck_assert_msg(nnl_open(nnl, "shared.db") &&
                      nnl_to_float(nnl_call(nnl, "train", NULL, 0), &trainer->result),
                  "%s", nnl_error(nnl));
    nnl_free(nnl);
    return NULL;
}

START_TEST(models_agree_side_by_side) {
    Nnl *nnl = nnl_new();
    ck_assert_msg(nnl_open_source(nnl, script) && nnl_save(nnl, "shared.db", true), "%s",
                  nnl_error(nnl));
    nnl_free(nnl);
    enum { COUNT = 3 };
    Trainer trainers[COUNT] = {{.workers = 1}, {.workers = 2}, {.workers = 5}};
    for (int i = 0; i < COUNT; i++)
        ck_assert_int_eq(pthread_create(&trainers[i].thread, NULL, train, &trainers[i]), 0);
    for (int i = 0; i < COUNT; i++) {
        ck_assert_int_eq(pthread_join(trainers[i].thread, NULL), 0);
        ck_assert_double_eq(trainers[i].result, trainers[0].result);
    }
}
END_TEST

int main(void) {
    TCase *cases = tcase_create("threads");
    tcase_add_test(cases, models_agree_side_by_side);
    return run_tests(cases);
}
