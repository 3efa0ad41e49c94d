// bench.c: `nnl bench`.
#include "interp/cli/cli.h"

static const Option option_runs = {"runs", 0, "N", "how many runs to time (default: 20)"};

// The first run loads and packs the weights, and the second finds its buffers in place.
enum { WARM_UP_RUNS = 2, DEFAULT_RUNS = 20, MAX_RUNS = 10000000 };

static bool time_call(const Target *target, double *seconds) {
    Value result = value_none();
    double start = seconds_now();
    bool ok = target_call(target, &result);
    value_release(result);
    *seconds = seconds_now() - start;
    return ok;
}

static int by_size(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static bool print_times(const Invocation *invocation, const Executor *executor, double *times,
                        size_t runs, double in_kernels) {
    double total = 0;
    for (size_t i = 0; i < runs; i++) total += times[i];
    qsort(times, runs, sizeof *times, by_size);
    double median = (times[(runs - 1) / 2] + times[runs / 2]) / 2 * 1e3, least = times[0] * 1e3;
    double share = total > 0 ? in_kernels / total : 0;
    Text text = {0};
    if (option_value(invocation, &option_json))
        text_format(
            &text,
            "{\"median_ms\": %.6f, \"min_ms\": %.6f, \"runs\": %zu, \"kernel_share\": %.4f, "
            "\"threads\": %d, \"kernels\": \"%s\"}\n",
            median, least, runs, share, executor_threads(executor), executor_isa(executor));
    else
        text_format(
            &text, "median %.3f ms, min %.3f ms, %zu runs, %.1f%% in kernels (%s, threads: %d)\n",
            median, least, runs, 100 * share, executor_isa(executor), executor_threads(executor));
    return print_output(invocation, &text);
}

static bool measure(const Invocation *invocation, const Target *target, double *times,
                    size_t runs) {
    const Executor *executor = target->model->executor;
    for (int i = 0; i < WARM_UP_RUNS; i++)
        if (!time_call(target, &times[0])) return false;
    double before = executor_stats(executor).kernel_seconds;
    for (size_t i = 0; i < runs; i++)
        if (!time_call(target, &times[i])) return false;
    return print_times(invocation, executor, times, runs,
                       executor_stats(executor).kernel_seconds - before);
}

static bool bench(Invocation *invocation) {
    int64_t runs = DEFAULT_RUNS;
    if (!option_integer(invocation, &option_runs, 1, MAX_RUNS, &runs)) return false;
    double *times = calloc((size_t)runs, sizeof *times);
    if (!times) return fail_memory(invocation->err);
    Target target;
    bool ok = target_open(invocation, &target) && measure(invocation, &target, times, (size_t)runs);
    target_close(&target);
    free(times);
    return ok;
}

const Command bench_command = {
    .name = "bench",
    .usage = "MODEL PATH [[NAME=]FILE...]",
    .summary = "Times a module, method or function once it is warm.\nIt takes the arguments of "
               "`nnl call`.",
    .least_words = 2,
    .most_words = ANY_NUMBER,
    .options = (const Option *const[]){&option_runs, &option_json, &option_db, &option_allow, NULL},
    .run = bench,
};
