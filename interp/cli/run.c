// run.c: `nnl run`.
#include <string.h>
#include <sys/stat.h>

#include "interp/cli/cli.h"
#include "lang/eval/print.h"

static bool is_pipe(const char *name) {
    struct stat status;
    return stat(name, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
}

// Whether `main` has a parameter of an option's name. That decides how the model is opened, so it
// is asked of `*declared`, a model that has only its definitions and is opened on the first need.
// A pipe cannot be read twice, so there the option wins.
static bool main_takes(const Invocation *invocation, Model **declared, const char *word,
                       bool *takes) {
    const Option *option = option_named(invocation->command, word);
    *takes = !option;
    if (!option || word[1] != '-' || is_pipe(invocation->words.items[0])) return true;
    if (!*declared && !(*declared = open_model(invocation, MODE_DECLARE))) return false;
    char *name = strdup(option->name);
    if (!name) return fail_memory(invocation->err);
    for (char *dash = name; (dash = strchr(dash, '-'));) *dash = '_';
    *takes = vm_main_takes((*declared)->vm, name);
    free(name);
    return true;
}

// Sorts the words after MODEL into nnl's own options and what is left for `main`. An option leaves
// a NULL in its place, so that a flag before it does not take the word after it as its value.
static bool sort_words(Invocation *invocation, Words *for_main) {
    const char *const *words = invocation->words.items;
    size_t count = invocation->words.count;
    Model *declared = NULL;
    bool ok = true, is_past_dashes = false;
    for (size_t at = 1; ok && at < count; at++) {
        bool is_mains = true;
        is_past_dashes = is_past_dashes || strcmp(words[at], "--") == 0;
        ok = (is_past_dashes || main_takes(invocation, &declared, words[at], &is_mains)) &&
             (array_push(for_main, is_mains ? words[at] : NULL) || fail_memory(invocation->err)) &&
             (is_mains || option_take(invocation, words, count, &at));
    }
    model_free(declared);
    return ok;
}

// The script's `main`, or else its root module's; or an unset value.
static bool find_main(Model *model, Value *main) {
    *main = value_retain(vm_find(model->vm, "main"));
    if (main->type == VALUE_UNSET)
        return vm_find_method(model->vm, vm_root(model->vm), "main", main);
    return (main->type == VALUE_FUNCTION && !main->function->builtin) ||
           fail(model->err, "'main' must be a function of the script, got %s",
                value_described(*main));
}

static bool print_help(const Invocation *invocation, Value main) {
    if (!cluster_leads(invocation->ranks->cluster)) return true;
    Text text = {0};
    if (main.type == VALUE_FUNCTION)
        describe_main(invocation->words.items[0], main.function->code, &text);
    else
        text_format(&text, "usage: nnl run %s\n", invocation->words.items[0]);
    text_add(&text, "\nnnl's own options:\n");
    options_describe(invocation->command, &text);
    return print_output(invocation, &text);
}

static bool call_main(const Invocation *invocation, Model *model, Value main, const Words *words) {
    const char *name = invocation->words.items[0];
    if (main.type == VALUE_UNSET) {
        if (model->sources.stored)
            return fail(model->err, "%s has no 'main'; `nnl call` calls its modules", name);
        for (size_t i = 0; i < words->count; i++)
            if (words->items[i])
                return fail_usage(model->err, "%s has no 'main' to take '%s'", name,
                                  words->items[i]);
        return true;
    }
    Arguments arguments = {0};
    Value result = value_none();
    Text text = {0};
    bool ok =
        arguments_for_main(model, main.function->code, words->items, words->count, &arguments) &&
        vm_apply(model->vm, main, arguments.list.items, arguments.list.count, &result);
    if (ok && result.type != VALUE_NONE && cluster_leads(invocation->ranks->cluster)) {
        ok = print_value(model->vm, result, &text);
        text_add(&text, "\n");
        ok = ok && print_output(invocation, &text);
    }
    text_free(&text);
    value_release(result);
    arguments_free(&arguments);
    return ok;
}

static void note_idle_cores(const Invocation *invocation) {
    const Ranks *ranks = invocation->ranks;
    const char *threads = option_value(invocation, &option_threads);
    if (!cluster_leads(ranks->cluster) || ranks->used_cores >= ranks->cores ||
        (threads && strcmp(threads, "1") == 0))
        return;
    Error note;
    fail(&note,
         "mpirun has bound the ranks to %d of this machine's %d cores; `--bind-to none` lets them "
         "use all",
         ranks->used_cores, ranks->cores);
    report(invocation->terminal, &note, "note", NULL);
}

static bool run(Invocation *invocation) {
    Words for_main = {0};
    Value main = value_none();
    Model *model = NULL;
    bool ok = sort_words(invocation, &for_main);
    bool wants_help = option_value(invocation, &option_help) != NULL;
    if (ok && wants_help) {
        // A script's own `main` needs no top level, which may take long or print.
        ok = (model = open_model(invocation, MODE_DECLARE)) != NULL;
        if (ok && vm_find(model->vm, "main").type == VALUE_UNSET) {
            model_free(model);
            ok = (model = open_model(invocation, MODE_QUIET)) != NULL;
        }
    } else if (ok) {
        note_idle_cores(invocation);
        ok = (model = open_model(invocation, MODE_RUN)) != NULL;
    }
    ok =
        ok && find_main(model, &main) &&
        (wants_help ? print_help(invocation, main) : call_main(invocation, model, main, &for_main));
    value_release(main);
    if (ok)
        model_free(model);
    else
        model_abandon(model);
    array_free(&for_main);
    return ok;
}

const Command run_command = {
    .name = "run",
    .usage = "MODEL [ARGUMENT...]",
    .summary = "Runs a model's `main`.\n`nnl run MODEL --help` tells what it takes. With a script, "
               "--db makes its file if there is none.",
    .least_words = 1,
    .most_words = ANY_NUMBER,
    .options = (const Option *const[]){&option_db, &option_allow, &option_force, NULL},
    .run = run,
    .stops_at_model = true,
    .uses_ranks = true,
};
