// repl_help.c: `:help` and `:source`.
#include <fnmatch.h>
#include <string.h>

#include "interp/cli/repl.h"
#include "lang/base/suggest.h"
#include "lang/eval/prompt.h"

static void consider(void *guess, const char *name) { suggest_consider(guess, name); }

static bool fail_unknown(Repl *repl, const char *name) {
    Suggestion guess = suggest_for(name);
    prompt_each_name(repl->vm, consider, &guess);
    fail(repl->err, "unknown name '%s'", name);
    return suggest_append(&guess, repl->err);
}

bool repl_look_up(Repl *repl, const char *name, Value *value) {
    Value here = repl_here(repl);
    size_t index = 0, length = strcspn(name, ".");
    if (here.type != VALUE_UNSET && module_follow(repl->vm, here, name, value)) return true;
    if (here.type != VALUE_UNSET && *name == '/')
        return module_follow(repl->vm, vm_root(repl->vm), name + 1, value);
    if (repl_find_path(repl, name, &index))
        return module_follow(repl->vm, vm_root(repl->vm),
                             repl_tree(repl)->entries.items[index].path, value);

    char *first = strndup(name, length);
    if (!first) return fail_memory(repl->err);
    Value start = strcmp(first, "self") == 0 ? here : prompt_find(repl->vm, first);
    bool ok = start.type != VALUE_UNSET
                  ? module_follow(repl->vm, start, name + length + (name[length] == '.'), value)
                  : (!name[length] || here.type == VALUE_UNSET) && fail_unknown(repl, first);
    free(first);
    return ok;
}

// The method that a name such as `Adam.step` stands for, or NULL.
static const Code *find_method(Repl *repl, const char *name) {
    const char *dot = strchr(name, '.');
    char *first = dot ? strndup(name, (size_t)(dot - name)) : NULL;
    Value kind = first ? prompt_find(repl->vm, first) : value_none();
    free(first);
    const Code *module = kind.type == VALUE_FUNCTION ? kind.function->code : NULL;
    if (!module || !code_is_module(module)) return NULL;
    for (const Ast *ast = module->body; ast; ast = ast->next)
        if (ast->kind == AST_FUNCTION && ast->definition.name &&
            strcmp(ast->definition.name, dot + 1) == 0)
            return ast->definition.code;
    return NULL;
}

// The function, or the module's constructor, that a name stands for. Release `held` afterwards.
static Function *find_function(Repl *repl, const char *name, Value *held) {
    if (!repl_look_up(repl, name, held)) return NULL;
    if (held->type == VALUE_MODULE) return held->module->kind;
    if (held->type == VALUE_FUNCTION) return held->function;
    fail(repl->err, "'%s' is %s, not a function or a module with a definition", *name ? name : ".",
         value_described(*held));
    return NULL;
}

static void add_lines(Text *out, const char *margin, const char *text, size_t length, size_t drop) {
    for (const char *end = text + length, *line = text; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        const char *stop = newline ? newline : end;
        size_t spaces = line == text ? 0 : strspn(line, " \t");
        line += spaces < drop ? spaces : drop;
        if (stop > line) text_add(out, margin);
        if (stop > line) text_add_bytes(out, line, (size_t)(stop - line) - (stop[-1] == '\r'));
        text_add(out, "\n");
        line = stop + 1;
    }
}

// Adds a definition up to `end`, moved to the left edge.
static void add_definition(Text *out, const char *margin, Span span, uint32_t end) {
    const char *text = span.source->text;
    size_t indent = 0;
    while (indent < span.begin && strchr(" \t", text[span.begin - indent - 1])) indent++;
    add_lines(out, margin, text + span.begin, end - span.begin, indent);
}

// Where the signature stops: before the first brace after its parameters and its result.
static uint32_t signature_end(const Code *code) {
    const char *text = code->span.source->text;
    uint32_t end = code->span.begin;
    if (code->parameter_count) end = code->parameters[code->parameter_count - 1].span.end;
    if (code->result) end = code->result->span.end;
    end += (uint32_t)strcspn(text + end, "{");
    return text[end - 1] == ' ' ? end - 1 : end;
}

static void add_help(Text *out, const char *margin, const Code *code) {
    add_definition(out, margin, code->span, signature_end(code));
    if (code->doc) add_lines(out, *margin ? "    " : "  ", code->doc, strlen(code->doc), 0);
}

static void add_methods(Text *out, const Code *module) {
    for (const Ast *ast = module->body; ast; ast = ast->next) {
        if (ast->kind != AST_FUNCTION || !ast->definition.name || ast->definition.name[0] == '_')
            continue;
        text_add(out, "\n");
        add_help(out, "  ", ast->definition.code);
    }
}

static bool list_commands(Repl *repl) {
    Text text = {0};
    for (const ReplCommand *command = repl_commands; command->name; command++)
        text_format(&text, ":%-6s %-9s %s\n", command->name, command->argument, command->help);
    text_add(&text,
             "\nAnything else is nnl. The current module is `self`, and its members are bare "
             "names.\n`_` is the last value. Tab completes, and Ctrl-C stops the work.\n");
    return repl_print(repl, &text);
}

static bool describe(Repl *repl, Function *function, Text *out) {
    for (; function; function = function->overload) {
        const Code *code = function_code(repl->vm, function);
        if (!code) return false;
        add_help(out, "", code);
        if (code_is_module(code)) add_methods(out, code);
    }
    return true;
}

typedef struct {
    const char *pattern;
    ARRAY(const char *) names;
    bool failed;
} Search;

static void collect(void *context, const char *name) {
    Search *search = context;
    if (fnmatch(search->pattern, name, 0) == 0) search->failed |= !array_push(&search->names, name);
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool describe_matches(Repl *repl, const char *pattern, Text *out) {
    Search search = {.pattern = pattern};
    prompt_each_name(repl->vm, collect, &search);
    const char **names = search.names.items;
    if (names) qsort((void *)names, search.names.count, sizeof *names, by_name);
    bool ok = !search.failed || fail_memory(repl->err);
    for (size_t i = 0; ok && names && i < search.names.count; i++) {
        Value value = prompt_find(repl->vm, names[i]);
        if (value.type != VALUE_FUNCTION || (i > 0 && strcmp(names[i - 1], names[i]) == 0))
            continue;
        if (out->length) text_add(out, "\n");
        ok = describe(repl, value.function, out);
    }
    array_free(&search.names);
    return ok && (out->length || fail(repl->err, "no function or module matches '%s'", pattern));
}

bool repl_help(Repl *repl, const char *name) {
    if (!*name) return list_commands(repl);
    Value held = value_none();
    Text text = {0};
    Function *function = NULL;
    const Code *method = find_method(repl, name);
    if (method) {
        add_help(&text, "", method);
        return repl_print(repl, &text);
    }
    bool ok = strpbrk(name, "*?[") ? describe_matches(repl, name, &text)
                                   : (function = find_function(repl, name, &held)) &&
                                         describe(repl, function, &text);
    ok = ok && repl_print(repl, &text);
    text_free(&text);
    value_release(held);
    return ok;
}

static bool print_source_of(const Repl *repl, const Code *code) {
    const Source *source = code->span.source;
    int line = 1;
    for (uint32_t i = 0; i < code->span.begin; i++) line += source->text[i] == '\n';
    Text text = {0};
    text_format(&text, "# %s:%d\n", source->name, line);
    if (code->doc) add_lines(&text, "# ", code->doc, strlen(code->doc), 0);
    add_definition(&text, "", code->span, code->span.end);
    return repl_print(repl, &text);
}

static bool print_script(const Repl *repl) {
    const Source *entry = repl->model->sources.entry;
    Text text = {0};
    add_lines(&text, "", entry->text, entry->length, 0);
    return repl_print(repl, &text);
}

bool repl_source(Repl *repl, const char *name) {
    if (!*name && repl->here.length == 0) return print_script(repl);
    const Code *method = find_method(repl, name);
    if (method) return print_source_of(repl, method);
    Value held = value_none();
    const Function *function = find_function(repl, name, &held);
    bool ok = function &&
              (function->builtin ? fail(repl->err, "'%s' is built in; :help describes it", name)
                                 : print_source_of(repl, function->code));
    value_release(held);
    return ok;
}
