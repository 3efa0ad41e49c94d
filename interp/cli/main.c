// main.c: the `nnl` program. Exits with 0, 1 for a failure or a difference, 2 for a wrong call.
#include <string.h>

#include "interp/api/nnl.h"
#include "interp/cli/cli.h"
#include "lang/base/suggest.h"

static const Command *const commands[] = {
    &run_command,    &call_command,   &check_command,   &tree_command,    &repl_command,
    &init_command,   &import_command, &export_command,  &sql_command,     &diff_command,
    &trace_command,  &view_command,   &history_command, &restore_command, &gc_command,
    &verify_command, &bench_command,  &cache_command,   &fmt_command,     &quantize_command,
};

static void describe_program(Text *out) {
    text_add(out, "usage: nnl COMMAND [ARGUMENT...]\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *summary = commands[i]->summary;
        text_format(out, "  %-8s %.*s\n", commands[i]->name, (int)strcspn(summary, "\n"), summary);
    }
    text_add(out, "\nMODEL is a .nnl script, a model file, FILE@N for its checkpoint N, ONNX or "
                  "hf:org/name.\n"
                  "`nnl COMMAND --help` tells more, and `nnl --version` gives the version.\n");
}

static bool leads(const Invocation *invocation) {
    return cluster_leads(invocation->ranks->cluster);
}

static bool print_help(const Invocation *invocation) {
    if (!leads(invocation)) return true;
    const Command *command = invocation->command;
    Text text = {0};
    if (command) {
        text_format(&text, "usage: nnl %s %s\n\n%s\n\n", command->name, command->usage,
                    command->summary);
        options_describe(command, &text);
    } else {
        describe_program(&text);
    }
    return print_output(invocation, &text);
}

static bool print_version(const Invocation *invocation) {
    Executor *executor = executor_new((ExecutorOptions){.isa = getenv("NNL_ISA")}, invocation->err);
    if (!executor) return false;
    Text text = {0};
    text_format(&text, "nnl %s (model file format %d, %s kernels)\n", NNL_VERSION,
                STORE_FORMAT_VERSION, executor_isa(executor));
    executor_free(executor);
    return print_output(invocation, &text);
}

static bool find_command(Invocation *invocation, const char *name) {
    Suggestion guess = suggest_for(name);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0) invocation->command = commands[i];
        suggest_consider(&guess, commands[i]->name);
    }
    if (invocation->command) return true;
    fail_usage(invocation->err, "unknown command '%s'", name);
    if (guess.best) return suggest_append(&guess, invocation->err);
    if (strchr(name, '.') || is_hub_name(name))
        return error_append(invocation->err, "; to run it, write `nnl run %s`", name);
    return error_append(invocation->err, "; `nnl --help` lists them");
}

static bool dispatch(Invocation *invocation, const char *const *words, size_t count) {
    if (count == 0) return dispatch(invocation, (const char *const[]){"repl"}, 1);
    if (strcmp(words[0], "--version") == 0) return !leads(invocation) || print_version(invocation);
    if (strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 ||
        strcmp(words[0], "help") == 0)
        return (count == 1 || find_command(invocation, words[1])) && print_help(invocation);
    if (!find_command(invocation, words[0]) || !options_parse(invocation, words + 1, count - 1))
        return false;

    const Command *command = invocation->command;
    size_t given = invocation->words.count;
    if (option_value(invocation, &option_help)) return print_help(invocation);
    if (given > command->most_words)
        return fail_usage(invocation->err, "unexpected argument '%s'; usage: nnl %s %s",
                          invocation->words.items[command->most_words], command->name,
                          command->usage);
    if (given < command->least_words)
        return fail_usage(invocation->err, "too few arguments; usage: nnl %s %s", command->name,
                          command->usage);
    return (!command->uses_ranks && !leads(invocation)) || command->run(invocation);
}

int main(int argc, char **argv) {
    signals_handle();
    Error err;
    Terminal terminal = {0};
    Ranks ranks = {0};
    Invocation invocation = {.terminal = &terminal, .ranks = &ranks, .err = &err};
    bool ok = ranks_join(&ranks, &err) &&
              dispatch(&invocation, (const char *const *)argv + 1, argc > 0 ? (size_t)argc - 1 : 0);
    Ending ending = cluster_end(ranks.cluster, ok, &err);
    ok = ending == ENDING_WELL;
    bool is_interrupted = !ok && err.kind == ERROR_INTERRUPTED;
    if (!ok && !is_interrupted && ending != ENDING_QUIET)
        report(&terminal, &err, "error", invocation.details.bytes);
    int status = ok ? invocation.found_difference : err.kind == ERROR_USAGE ? 2 : 1;
    ranks_leave(&ranks, ending, status);
    if (is_interrupted) signals_end_by(signals_last());
    array_free(&invocation.words);
    array_free(&invocation.options);
    text_free(&invocation.details);
    return status;
}
