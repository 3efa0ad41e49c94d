// repl.c: `nnl repl`: reads statements, runs them and shows their values.
#include "interp/cli/repl.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "interp/inspect/sheet.h"
#include "interp/inspect/tree_view.h"
#include "interp/store/statistics.h"
#include "lang/base/clock.h"
#include "lang/eval/print.h"
#include "lang/eval/prompt.h"
#include "lang/syntax/parse.h"

// ---- Showing values

bool repl_print(const Repl *repl, Text *text) {
    Text safe = {.failed = text->failed};
    text_add_printable(&safe, text_string(text));
    text_free(text);
    return print_output(repl->invocation, &safe);
}

bool repl_show_tree(const Repl *repl, const Tree *tree, size_t top, int depth) {
    TreeView view = {.vm = repl->vm,
                     .tree = tree,
                     .top = top,
                     .depth = depth,
                     .width = terminal_width(STDOUT_FILENO),
                     .colour = uses_colour(STDOUT_FILENO)};
    Text text = {0};
    bool ok = tree_view_table(&view, &text) && print_output(repl->invocation, &text);
    text_free(&text);
    return ok;
}

static bool show_module(const Repl *repl, Value module) {
    Tree tree = {0};
    bool ok =
        tree_collect(repl->vm, module, false, &tree) && repl_show_tree(repl, &tree, 0, INT32_MAX);
    tree_free(&tree);
    return ok;
}

static void add_count(Text *out, const char *what, int64_t count) {
    if (count) text_format(out, "  %s %" PRId64, what, count);
}

static bool describe_tensor(Vm *vm, Node *node, Text *out) {
    const void *elements = NULL;
    size_t count = (size_t)shape_elements(&node->shape);
    text_format(out, "%s%s", dtype_name(node->dtype), shape_show(&node->shape).text);
    if (count > 1) {
        if (!vm_elements(vm, node, &elements)) return false;
        Statistics statistics = {0};
        statistics_add(&statistics, node->dtype, elements, count);
        Summary summary = statistics_summary(&statistics);
        if (statistics.finite)
            text_format(out, "  min %.4g  max %.4g  mean %.4g  std %.4g", summary.min, summary.max,
                        summary.mean, summary.std);
        add_count(out, "zeros", statistics.zeros);
        add_count(out, "nans", statistics.nans);
        add_count(out, "infs", statistics.infs);
    }
    text_add(out, count > 1 ? "\n" : "  ");
    size_t start = out->length;
    if (!print_value(vm, value_tensor(node), out)) return false;

    // A tensor that is printed in part ends with its shape, which has been said.
    const char *suffix = out->failed ? NULL : strrchr(out->bytes + start, '[');
    const char *name = dtype_name(node->dtype);
    if (suffix && suffix > out->bytes + start + strlen(name) &&
        starts_with(suffix - strlen(name), name))
        text_truncate(out, (size_t)(suffix - out->bytes) - strlen(name) - 1);
    return true;
}

static bool show(const Repl *repl, Value value) {
    if (is_module(value)) return show_module(repl, value);
    Text text = {0};
    bool ok = value.type == VALUE_TENSOR ? describe_tensor(repl->vm, value.node, &text)
                                         : print_source(repl->vm, value, &text);
    text_add(&text, "\n");
    ok = ok && repl_print(repl, &text);
    text_free(&text);
    return ok;
}

// ---- Running

// Computes all that has been made since the graph had made `before` nodes, and is still held.
static bool compute_since(Repl *repl, uint64_t before) {
    // The newest go first, so that what only they need is fused as in any other run.
    const NodeList *waiting = &vm_graph(repl->vm)->waiting;
    bool ok = true;
    while (ok && waiting->newest && waiting->newest->serial > before) {
        Node *node = node_retain(waiting->newest);
        ok = executor_run(repl->model->executor, &node, 1, repl->err);
        node_set_aside(node);
        node_release(node);
    }
    return ok;
}

// What a statement did before it failed or was stopped is kept, and can be undone.
static bool run_statement(Repl *repl, Ast *statement, bool is_eager) {
    Value result = value_none();
    uint64_t before = vm_graph(repl->vm)->nodes_made;
    if (!prompt_run(repl->vm, statement, repl_here(repl), &result) ||
        (is_eager && !compute_since(repl, before))) {
        value_release(result);
        Error cause = *repl->err;
        user_interrupt.is_raised = false;
        editor_commit(&repl->editor, NULL);
        *repl->err = cause;
        return false;
    }
    repl->finished_at = seconds_now();
    bool ok = editor_commit(&repl->editor, statement) &&
              (result.type == VALUE_NONE ||
               (show(repl, result) && prompt_set(repl->vm, "_", value_retain(result))));
    value_release(result);
    return ok;
}

// A path that the user types as an argument is as good as one on the command line.
static bool allow_typed_paths(Repl *repl, const Ast *statement) {
    const Ast *call = statement->kind == AST_ASSIGN ? statement->assign.value : statement;
    for (const Ast *argument = call->kind == AST_CALL ? call->call.arguments : NULL; argument;
         argument = argument->next) {
        const Ast *value = argument->argument.value;
        if (value->kind == AST_STRING && access(value->string.bytes, F_OK) == 0 &&
            !access_allow(&repl->model->access, value->string.bytes, repl->err))
            return false;
    }
    return true;
}

bool repl_evaluate(Repl *repl, const char *text, bool is_eager) {
    const Source *source = sources_typed(&repl->model->sources, "input", text, repl->err);
    Ast *statement = NULL;
    bool ok = source && prompt_parse(repl->vm, source, &statement);
    for (; ok && statement; statement = statement->next)
        ok = allow_typed_paths(repl, statement) && run_statement(repl, statement, is_eager);
    return ok;
}

// ---- The loop

static const char *first_word(const Text *input) {
    return text_string(input) + strspn(text_string(input), " \t");
}

static bool needs_more(const Text *input) {
    const char *text = first_word(input);
    if (starts_with(text, ":time ")) text += strlen(":time ");
    return *text != ':' && is_incomplete(text);
}

static LineStatus read_input(Repl *repl, Text *input) {
    Text prompt = {0};
    repl_here(repl);
    text_add(&prompt, repl->here.length ? "nnl " : "nnl");
    text_add_one_line(&prompt, text_string(&repl->here));
    text_add(&prompt, "> ");
    LineStatus status = line_read(repl, text_string(&prompt), input);
    text_free(&prompt);
    while (status == LINE_READ && needs_more(input)) {
        status = line_read(repl, "...  ", input);
        if (status == LINE_END) return LINE_READ; // so that what is open gets its error
    }
    return status;
}

static bool run_input(Repl *repl, Text *input) {
    if (input->failed) return fail_memory(repl->err);
    if (strlen(text_string(input)) < input->length)
        return fail(repl->err, "the input must be text, but has a NUL byte");
    line_remember(repl, text_string(input));
    const char *start = first_word(input);
    return *start == ':' ? repl_run_command(repl, start)
                         : repl_evaluate(repl, text_string(input), false);
}

static void take_turn(Repl *repl) {
    Text input = {0};
    LineStatus status = read_input(repl, &input);
    user_interrupt.is_raised = user_interrupt.is_held = false;
    repl->inputs++;
    bool ok = status == LINE_READ  ? run_input(repl, &input)
              : status == LINE_END ? repl_run_command(repl, ":quit")
                                   : true;
    if (!ok && repl->err->kind == ERROR_INTERRUPTED && repl->is_on_terminal) fputs("\n", stderr);
    if (!ok) report(repl->invocation->terminal, repl->err, "error", NULL);
    text_free(&input);
}

static bool greet(Repl *repl) {
    const Tree *tree = repl_tree(repl);
    Text text = {0};
    if (tree->entries.count) {
        text_format(&text, "`model` is a %s with ", entry_kind(tree->entries.items));
        text_add_count(&text, tree_size(tree, 0).params);
        text_add(&text, " params. ");
    }
    text_add(&text, ":help lists the commands, and Ctrl-D leaves.\n");
    return repl_print(repl, &text);
}

static bool run(Invocation *invocation) {
    Repl repl = {.invocation = invocation,
                 .err = invocation->err,
                 .model = start_model(invocation, MODE_RUN),
                 .is_on_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)};
    if (!repl.model) return false;
    repl.vm = repl.model->vm;
    bool ok = (invocation->words.count ? load_model(repl.model, invocation->words.items[0])
                                       : model_load_text(repl.model, "repl.nnl", "")) &&
              editor_open(&repl.editor, repl.model) && line_reader_open(&repl) &&
              (!repl.is_on_terminal || greet(&repl));
    if (ok && repl.is_on_terminal) signals_survive_interrupt();
    while (ok && !repl.is_done) take_turn(&repl);
    line_reader_close(&repl);
    editor_close(&repl.editor);
    text_free(&repl.here);
    model_free(repl.model);
    return ok;
}

const Command repl_command = {
    .name = "repl",
    .usage = "[MODEL]",
    .summary = "Opens a prompt, to walk a model's tree, call it and change it.\nA bare `nnl` does "
               "so too. In a pipe it reads standard input. There, `:help` tells more.",
    .most_words = 1,
    .options = (const Option *const[]){&option_db, &option_allow, &option_force, NULL},
    .run = run,
};
