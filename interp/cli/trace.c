// trace.c: `nnl trace`.
#include <math.h>
#include <string.h>

#include "interp/builtins/files.h"
#include "interp/cli/cli.h"
#include "interp/formats/tensor_file.h"
#include "interp/inspect/trace_record.h"
#include "interp/model/import.h"
#include "lang/syntax/number.h"

static const Option option_against = {"against", 0, "REF.npz",
                                      "compare each output with the one of its key there"};
static const Option option_rename = {"rename", 0, "REGEX=TO",
                                     "rename the reference's keys first; \\1 is a group"};
static const Option option_rtol = {"rtol", 0, "X",
                                   "allow X times each reference value (default: 1e-3)"};
static const Option option_atol = {"atol", 0, "X",
                                   "and X more (default: 2e-4 of the largest value)"};

static bool read_tolerance(const Invocation *invocation, const Option *option, double *number) {
    const char *text = option_value(invocation, option);
    return !text ||
           (read_real(text, strlen(text), number) == NUMBER_OK && isfinite(*number) &&
            *number >= 0) ||
           fail_usage(invocation->err, "--%s takes a number from 0 up, got '%s'", option->name,
                      text);
}

static bool read_reference(const Invocation *invocation, TensorSet *set, TraceOptions *options) {
    static const Option *const dependent[] = {&option_rename, &option_rtol, &option_atol};
    const char *path = option_value(invocation, &option_against);
    for (size_t i = 0; !path && i < COUNT_OF(dependent); i++)
        if (option_value(invocation, dependent[i]))
            return fail_usage(invocation->err, "--%s goes with --against", dependent[i]->name);
    if (!path) return true;

    Words rules = {0};
    bool ok = read_tolerance(invocation, &option_rtol, &options->tolerance.relative) &&
              read_tolerance(invocation, &option_atol, &options->tolerance.absolute) &&
              option_values(invocation, &option_rename, &rules) &&
              tensor_file_read(path, set, invocation->err) &&
              tensor_set_rename(set, rules.items, rules.count, invocation->err);
    options->reference = set;
    array_free(&rules);
    return ok;
}

static bool check_output(const Invocation *invocation, const char *path) {
    if (!is_tensor_file_name(path))
        return fail_usage(invocation->err, "-o takes a .npz or .safetensors file, got '%s'", path);
    return check_result_file(invocation, path);
}

static bool print_trace(const Invocation *invocation, const Trace *trace) {
    Text text = {0};
    bool ok = (option_value(invocation, &option_json)
                   ? trace_print_json(trace, &text, invocation->err)
                   : trace_print(trace, output_style(), &text, invocation->err)) &&
              print_output(invocation, &text);
    text_free(&text);
    return ok;
}

// What came before a failure often tells its cause.
static bool print_unfinished(const Invocation *invocation, Trace *trace) {
    if (trace->rows.count == 0 || option_value(invocation, &option_json)) return false;
    Error failure = *invocation->err;
    if (!trace_first_difference(trace)) trace->compared = 0;
    print_trace(invocation, trace);
    *invocation->err = failure;
    return false;
}

static bool fail_no_match(const Invocation *invocation, const Trace *trace) {
    fail(invocation->err, "%s has no key in common with the trace",
         option_value(invocation, &option_against));
    if (trace->unmatched.count == 0) return error_append(invocation->err, ": it is empty");
    return error_append(invocation->err,
                        ": it has keys like '%s', and the trace like '%s'; --rename changes them",
                        trace->unmatched.items[0], trace->rows.items[0].key);
}

static bool trace_target(Invocation *invocation, const Target *target, TraceOptions options,
                         Trace *trace) {
    const char *output = option_value(invocation, &option_output);
    if (!trace_record(target->model, target->callee, target->arguments.list.items,
                      target->arguments.list.count, options, trace))
        return print_unfinished(invocation, trace);
    if (trace->rows.count == 0)
        return fail(invocation->err, "no module of the tree returned a tensor while '%s' ran",
                    invocation->words.items[1]);
    if (options.reference && trace->compared == 0) return fail_no_match(invocation, trace);
    invocation->found_difference = trace_first_difference(trace) != NULL;
    return (!output || value_save(target->model->vm, trace->outputs, output)) &&
           print_trace(invocation, trace);
}

static bool run(Invocation *invocation) {
    const char *output = option_value(invocation, &option_output);
    TraceOptions options = {.tolerance = {DEFAULT_RTOL, NAN}, .keeps_outputs = output != NULL};
    TensorSet reference = {0};
    Target target = {0};
    Trace trace = {0};
    bool ok = (!output || check_output(invocation, output)) &&
              read_reference(invocation, &reference, &options) &&
              target_open(invocation, &target) &&
              trace_target(invocation, &target, options, &trace);
    trace_free(&trace);
    target_close(&target);
    tensor_set_free(&reference);
    return ok;
}

const Command trace_command = {
    .name = "trace",
    .usage = "MODEL PATH [[NAME=]FILE...]",
    .summary = "Shows every module's output: shape, statistics, time, NaNs and dead units.\n"
               "It takes the arguments of `nnl call`, and -o saves the outputs as a .npz file.",
    .least_words = 2,
    .most_words = ANY_NUMBER,
    .options = (const Option *const[]){&option_output, &option_against, &option_rename,
                                       &option_rtol, &option_atol, &option_json, &option_db,
                                       &option_allow, &option_force, NULL},
    .run = run,
};
