// repl_commands.c: the REPL's table of commands, and those that have no file of their own.
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "interp/cli/repl.h"
#include "interp/inspect/sql_print.h"
#include "interp/model/save.h"
#include "lang/base/clock.h"
#include "lang/base/suggest.h"

enum { MOST_ROWS = 200 }; // of a query, on a terminal

static bool run_sql(Repl *repl, const char *query) {
    if (!*query) return fail(repl->err, ":sql needs a query, such as SELECT path FROM tensors");
    SqlShow show = {.width = terminal_width(STDOUT_FILENO),
                    .colour = uses_colour(STDOUT_FILENO),
                    .most_rows = repl->is_on_terminal ? MOST_ROWS : 0};
    Text text = {0};
    bool ok =
        model_sql_show(repl->model, query, &show, &text) && print_output(repl->invocation, &text);
    text_free(&text);
    user_interrupt.is_raised = false;
    return (!show.changed || editor_commit(&repl->editor, NULL)) && ok;
}

static bool run_timed(Repl *repl, const char *statement) {
    if (!*statement) return fail(repl->err, ":time needs something to run");
    Graph *graph = vm_graph(repl->vm);
    double flops = graph->flops, start = seconds_now();
    if (!repl_evaluate(repl, statement, true)) return false;
    double seconds = repl->finished_at - start;
    Text text = {0};
    text_format(&text, seconds < 1 ? "%.3g ms" : "%.2f s", seconds < 1 ? seconds * 1e3 : seconds);
    if (graph->flops - flops >= 1e7)
        text_format(&text, ", %.1f GFLOP/s", (graph->flops - flops) / seconds / 1e9);
    text_add(&text, "\n");
    return repl_print(repl, &text);
}

static bool run_save(Repl *repl, const char *file) {
    Model *model = repl->model;
    if (!*file && !model->store)
        return fail(repl->err, "this model has no file yet; `:save FILE` writes one");
    if (!editor_save(&repl->editor, *file ? file : NULL)) return false;
    Text text = {0};
    if (*file)
        text_format(&text, "saved %s\n", file);
    else
        text_format(&text, "saved checkpoint %" PRId64 "\n", model->stored.checkpoint.id);
    return repl_print(repl, &text);
}

static bool run_undo(Repl *repl, const char *nothing) {
    (void)nothing;
    return editor_undo(&repl->editor);
}

// Tells whether to go on with what would lose changes. On a terminal, that takes asking twice.
static bool may_lose_changes(Repl *repl, const char *action) {
    if (editor_present(&repl->editor)->is_saved || model_is_as_stored(repl->model)) return true;
    if (repl->warned_at + 1 == repl->inputs && repl->warned_of == action) return true;
    repl->warned_at = repl->inputs;
    repl->warned_of = action;
    if (repl->is_on_terminal)
        model_warn(repl->model, "there are unsaved changes; :save keeps them, or %s again", action);
    else
        model_warn(repl->model, "the unsaved changes are lost");
    return !repl->is_on_terminal;
}

static bool run_reload(Repl *repl, const char *nothing) {
    (void)nothing;
    const Invocation *invocation = repl->invocation;
    if (invocation->words.count == 0) return fail(repl->err, "there is no file to load again");
    return !may_lose_changes(repl, "reload") ||
           editor_reload(&repl->editor, invocation->words.items[0]);
}

static bool run_quit(Repl *repl, const char *nothing) {
    (void)nothing;
    repl->is_done = may_lose_changes(repl, "leave");
    return true;
}

const ReplCommand repl_commands[] = {
    {"cd", "[PATH]", "goes to a module; `..` is its parent, and `/` or nothing the root", repl_cd},
    {"ls", "[PATH]", "lists a module's children, tensors and hyperparameters", repl_ls},
    {"tree", "[PATH]", "prints a module's tree", repl_tree_at},
    {"find", "PATTERN", "lists what lies below by path or kind: `attn`, `*.bias`, `Linear`",
     repl_find},
    {"source", "[NAME]", "prints a definition; at the root, with no name, the script", repl_source},
    {"help", "[NAME]", "describes a function, a module or a member, or all like `*pool*`",
     repl_help},
    {"sql", "QUERY", "runs SQL on the model as it is now", run_sql},
    {"time", "CODE", "runs something to the end, and tells how long it took", run_timed},
    {"undo", "", "takes back the last change to the model", run_undo},
    {"save", "[FILE]", "adds a checkpoint to the model's file, or writes a new file", run_save},
    {"reload", "", "reads the script or the file again, and keeps your variables", run_reload},
    {"quit", "", "leaves", run_quit},
    {0},
};

// A command may be cut short, as long as it stays the only one that starts so.
static const ReplCommand *find_command(const char *name, Error *err) {
    const ReplCommand *found = NULL;
    size_t count = 0;
    Suggestion guess = suggest_for(name);
    for (const ReplCommand *command = repl_commands; command->name; command++) {
        suggest_consider(&guess, command->name);
        if (!starts_with(command->name, name)) continue;
        found = command;
        count++;
    }
    if (count == 1) return found;
    fail(err, "unknown command ':%s'", name);
    if (guess.best)
        error_append(err, "; did you mean ':%s'?", guess.best);
    else
        error_append(err, "; :help lists them");
    return NULL;
}

bool repl_run_command(Repl *repl, const char *line) {
    static const char spaces[] = " \t\r\n";
    char *name = strdup(line + 1);
    if (!name) return fail_memory(repl->err);
    for (char *end = name + strlen(name); end > name && strchr(spaces, end[-1]);) *--end = '\0';
    char *argument = name + strcspn(name, spaces);
    if (*argument) *argument++ = '\0';
    argument += strspn(argument, spaces);

    const ReplCommand *command = find_command(name, repl->err);
    bool ok = command && (*argument && !*command->argument
                              ? fail(repl->err, ":%s takes no argument", command->name)
                              : command->run(repl, argument));
    free(name);
    return ok;
}
