// repl_complete.c: what Tab offers: commands, names, members, paths, and the names in SQL.
#include <ctype.h>
#include <string.h>

#include "interp/cli/repl.h"
#include "interp/sql/live.h"
#include "lang/eval/prompt.h"

void completions_free(Completions *completions) {
    table_free(&completions->found);
    arena_free(&completions->arena);
}

// Private names are offered only once their underscore is typed.
static void offer(void *context, const char *name) {
    Completions *completions = context;
    if (!starts_with(name, completions->word) || (*name == '_' && !*completions->word)) return;
    for (const char *c = name; *c; c++)
        if (iscntrl((unsigned char)*c)) return;
    const char *copy = arena_string(&completions->arena, name);
    if (copy) table_set(&completions->found, copy, NULL);
}

static const char *word_start(const char *line, const char *end, const char *also) {
    while (end > line &&
           (isalnum((unsigned char)end[-1]) || end[-1] == '_' || strchr(also, end[-1])))
        end--;
    return end;
}

static void offer_children(const Tree *tree, size_t index, Completions *completions) {
    const TreeEntry *entries = tree->entries.items;
    for (size_t i = index + 1; i < entries[index].end; i = entries[i].end)
        offer(completions, entries[i].name);
}

static void offer_members(Vm *vm, Value value, Completions *completions) {
    Tree tree = {0};
    if (value.type != VALUE_MODULE) {
        if (is_module(value) && tree_collect(vm, value, false, &tree))
            offer_children(&tree, 0, completions);
    } else if (module_build(vm, value.module)) {
        const Code *code = module_code(value.module);
        for (size_t i = 0; i < code->members.count; i++)
            if (module_members(value.module)[i].type != VALUE_UNSET)
                offer(completions, code->members.entries[i].key);
        for (int i = 0; i < code->parameter_count; i++)
            offer(completions, code->parameters[i].name);
    }
    tree_free(&tree);
}

// What comes before the word in `a.b.wo`, without its last separator; NULL if memory runs out.
static char *qualifier(const char *line, const char *word, const char *separators) {
    const char *start = word_start(line, word, separators);
    size_t length = (size_t)(word - start);
    return strndup(start, length && word[-1] == '.' ? length - 1 : length);
}

static void complete_path(Repl *repl, const char *line, const char *from,
                          Completions *completions) {
    char *before = qualifier(line, completions->word, "./");
    char *path = before ? format_string("%s%s", from, before) : NULL;
    size_t index = 0;
    if (path && repl_find_path(repl, path, &index))
        offer_children(repl_tree(repl), index, completions);
    free(before);
    free(path);
}

static void complete_code(Repl *repl, const char *line, Completions *completions) {
    static const char *const tensor_members[] = {"shape", "dtype", "ndim", "T", "mT"};
    const char *word = completions->word;
    bool is_member = word > line && word[-1] == '.';
    char *name = is_member ? qualifier(line, word, ".") : NULL;
    Value object = value_none();
    if (!is_member) offer_members(repl->vm, repl_here(repl), completions);
    if (name && *name && repl_look_up(repl, name, &object))
        offer_members(repl->vm, object, completions);
    for (size_t i = 0; object.type == VALUE_TENSOR && i < COUNT_OF(tensor_members); i++)
        offer(completions, tensor_members[i]);

    // `x.f(a)` may call any function, but all of them would drown a module's members.
    if (!is_member || (*word && (!is_module(object) || completions->found.count == 0)))
        prompt_each_name(repl->vm, offer, completions);
    value_release(object);
    free(name);
}

static void complete_sql(Repl *repl, const char *line, Completions *completions) {
    bool is_quoted = false;
    for (const char *c = line; *c; c++) is_quoted ^= *c == '\'';
    if (is_quoted) {
        complete_path(repl, line, "/", completions);
        return;
    }
    Table names = {0};
    if (model_sql_names(repl->model, &completions->arena, &names))
        for (size_t i = 0; i < names.count; i++) offer(completions, names.entries[i].key);
    table_free(&names);
}

void repl_complete(Repl *repl, const char *line, Completions *completions) {
    line += strspn(line, " \t");
    completions->word = word_start(line, line + strlen(line), "");
    if (*line == ':' && completions->word == line + 1) {
        for (const ReplCommand *command = repl_commands; command->name; command++)
            offer(completions, command->name);
    } else if (starts_with(line, ":sql ")) {
        complete_sql(repl, line, completions);
    } else if (starts_with(line, ":cd ") || starts_with(line, ":ls ") ||
               starts_with(line, ":tree ") || starts_with(line, ":find ")) {
        complete_path(repl, line, "", completions);
    } else if (!starts_with(line, ":save ")) {
        complete_code(repl, line, completions);
    }
}
