// bench.c: `nnl bench`.
#include "interp/cli/cli.h"
#include "interp/inspect/profile.h"
#include "lang/base/clock.h"

static const Option option_runs = {"runs", 0, "N", "how many runs to time (default: 20)"};
static const Option option_profile = {"profile", 0, NULL,
                                      "add time, GFLOP/s and GB/s by op and by module"};

// The first run loads and packs the weights, and the second finds its buffers in place.
enum { WARM_UP_RUNS = 2, DEFAULT_RUNS = 20, MAX_RUNS = 10000000 };

typedef struct {
    Target target;
    size_t runs;
    double *times; // of each run, in seconds
    double median_ms, min_ms, kernel_share;
    Profile profile;
} Bench;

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

static bool measure(Bench *bench) {
    const Executor *executor = bench->target.model->executor;
    double *times = bench->times, total = 0;
    for (int i = 0; i < WARM_UP_RUNS; i++)
        if (!time_call(&bench->target, &times[0])) return false;
    double before = executor_stats(executor).kernel_seconds;
    for (size_t i = 0; i < bench->runs; i++) {
        if (!time_call(&bench->target, &times[i])) return false;
        total += times[i];
    }
    qsort(times, bench->runs, sizeof *times, by_size);
    bench->median_ms = (times[(bench->runs - 1) / 2] + times[bench->runs / 2]) / 2 * 1e3;
    bench->min_ms = times[0] * 1e3;
    if (total > 0) bench->kernel_share = (executor_stats(executor).kernel_seconds - before) / total;
    return true;
}

// In runs of its own, so that its bookkeeping is no part of the latency.
static bool take_profile(Bench *bench) {
    Executor *executor = bench->target.model->executor;
    StepObserver observer = {&bench->profile, profile_step};
    bool ok = true;
    executor_observe(executor, &observer);
    for (size_t i = 0; ok && i < bench->runs; i++) ok = time_call(&bench->target, &bench->times[i]);
    executor_observe(executor, NULL);
    return ok;
}

static bool describe_as_json(const Bench *bench, bool has_profile, Text *out, Error *err) {
    const Executor *executor = bench->target.model->executor;
    json_t *json =
        json_pack("{sf sf sI sf si ss}", "median_ms", bench->median_ms, "min_ms", bench->min_ms,
                  "runs", (json_int_t)bench->runs, "kernel_share", bench->kernel_share, "threads",
                  executor_threads(executor), "kernels", executor_isa(executor));
    if (has_profile &&
        json_object_set_new(json, "profile", profile_json(&bench->profile, bench->runs)) != 0) {
        json_decref(json);
        return fail_memory(err);
    }
    return report_print_json(json, out, err);
}

static bool describe(const Bench *bench, Text *out, Error *err) {
    const Executor *executor = bench->target.model->executor;
    text_format(out, "median %.3f ms, min %.3f ms, ", bench->median_ms, bench->min_ms);
    text_add_counted(out, (double)bench->runs, "run");
    text_format(out, ", %.1f%% in kernels (%s, ", 100 * bench->kernel_share,
                executor_isa(executor));
    text_add_counted(out, executor_threads(executor), "thread");
    text_add(out, ")\n");
    return profile_print(&bench->profile, bench->runs, output_style(), out, err);
}

static bool run(Invocation *invocation) {
    Error *err = invocation->err;
    int64_t runs = DEFAULT_RUNS;
    if (!option_integer(invocation, &option_runs, 1, MAX_RUNS, &runs)) return false;
    Bench bench = {.runs = (size_t)runs, .times = calloc((size_t)runs, sizeof(double))};
    if (!bench.times) return fail_memory(err);
    bool has_profile = option_value(invocation, &option_profile) != NULL;
    Text text = {0};
    bool ok =
        target_open(invocation, &bench.target) && measure(&bench) &&
        (!has_profile || take_profile(&bench)) &&
        (option_value(invocation, &option_json) ? describe_as_json(&bench, has_profile, &text, err)
                                                : describe(&bench, &text, err)) &&
        print_output(invocation, &text);
    text_free(&text);
    profile_free(&bench.profile);
    target_close(&bench.target);
    free(bench.times);
    return ok;
}

const Command bench_command = {
    .name = "bench",
    .usage = "MODEL PATH [[NAME=]FILE...]",
    .summary = "Times a module, method or function once it is warm.\nIt takes the arguments of "
               "`nnl call`.",
    .least_words = 2,
    .most_words = ANY_NUMBER,
    .options = (const Option *const[]){&option_runs, &option_profile, &option_json, &option_db,
                                       &option_allow, NULL},
    .run = run,
};
