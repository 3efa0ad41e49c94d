// arguments.c: a script's `main` as a command line.
//
// A parameter with no default is a positional argument, and one with a default is a --flag. A word
// is read as the parameter's type, or without one as the type of its default, or else as a str. A
// list takes all the positional words that are left, or each use of its flag.
#include <string.h>

#include "interp/builtins/files.h"
#include "interp/cli/cli.h"
#include "lang/base/suggest.h"
#include "lang/base/utf8.h"
#include "lang/syntax/number.h"

bool arguments_add(Arguments *arguments, const char *name, Value value, Error *err) {
    if (array_push(&arguments->list, (Argument){name, value})) return true;
    value_release(value);
    return fail_memory(err);
}

void arguments_free(Arguments *arguments) {
    for (size_t i = 0; i < arguments->list.count; i++)
        value_release(arguments->list.items[i].value);
    array_free(&arguments->list);
    arena_free(&arguments->arena);
}

// ---- What a parameter takes

static bool takes(uint32_t types, ValueType type) { return types & TYPE_BIT(type); }

static uint32_t types_of_literal(const Ast *ast) {
    while (ast && ast->kind == AST_UNARY) ast = ast->operation.right;
    switch (ast ? ast->kind : AST_NONE) {
    case AST_BOOL: return TYPE_BIT(VALUE_BOOL);
    case AST_INT: return TYPE_BIT(VALUE_INT) | TYPE_BIT(VALUE_FLOAT);
    case AST_FLOAT: return TYPE_BIT(VALUE_FLOAT);
    case AST_LIST: return types_of_literal(ast->items);
    default: return TYPE_BIT(VALUE_STR);
    }
}

// The types that one word may have. Sets `*is_list` if several words make a list of them.
static uint32_t types_of_word(const Ast *type, bool *is_list) {
    uint32_t types = 0;
    if (type->kind != AST_TYPE) {
        *is_list = *is_list || type->kind == AST_TYPE_TUPLE;
        for (const Ast *item = type->items; item; item = item->next)
            types |= types_of_word(item, is_list);
        return types;
    }
    const Type *checked = type->type.checked;
    if (checked->accepts != TYPE_BIT(VALUE_LIST))
        return checked->accepts == ANY_TYPE ? TYPE_BIT(VALUE_STR) : checked->accepts;
    *is_list = true;
    return checked->item ? types_of_word(checked->item, is_list) : TYPE_BIT(VALUE_STR);
}

typedef struct {
    const Parameter *parameter;
    uint32_t types;
    bool is_flag, is_list, is_rest;
    Value words; // a list of what it has been given
} Slot;

static Slot slot_of(const Code *main, int index) {
    const Parameter *parameter = &main->parameters[index];
    Slot slot = {
        .parameter = parameter, .is_flag = parameter->fallback, .is_rest = index == main->rest};
    slot.is_list =
        slot.is_rest || (!parameter->type && slot.is_flag && parameter->fallback->kind == AST_LIST);
    slot.types = parameter->type ? types_of_word(parameter->type, &slot.is_list)
                                 : types_of_literal(parameter->fallback);
    return slot;
}

static bool is_switch(const Slot *slot) {
    return !slot->is_list && (slot->types & ~TYPE_BIT(VALUE_NONE)) == TYPE_BIT(VALUE_BOOL);
}

// "--batch-size" for a flag, and "FOLDER" for a positional argument.
typedef struct {
    char text[128];
} Spelling;

static Spelling spelling(const Slot *slot) {
    Spelling spelt = {"--"};
    size_t length = slot->is_flag ? 2 : 0;
    for (const char *c = slot->parameter->name; *c && length + 1 < sizeof spelt.text; c++) {
        if (slot->is_flag)
            spelt.text[length++] = *c == '_' ? '-' : *c;
        else
            spelt.text[length++] = *c >= 'a' && *c <= 'z' ? (char)(*c - 'a' + 'A') : *c;
    }
    spelt.text[length] = '\0';
    return spelt;
}

static const char *wanted(uint32_t types) {
    if (takes(types, VALUE_PATH) || takes(types, VALUE_TENSOR)) return "FILE";
    if (takes(types, VALUE_STR)) return "TEXT";
    if (takes(types, VALUE_FLOAT)) return "NUMBER";
    return takes(types, VALUE_INT)     ? "INTEGER"
           : takes(types, VALUE_BOOL)  ? "true|false"
           : takes(types, VALUE_DTYPE) ? "DTYPE"
                                       : "FILE";
}

// ---- Reading words

static bool read_plain(uint32_t types, const char *word, Value *value) {
    size_t length = strlen(word);
    *value = value_int(0);
    if (takes(types, VALUE_INT) && read_integer(word, length, 10, &value->integer) == NUMBER_OK)
        return true;
    *value = value_float(0);
    if (takes(types, VALUE_FLOAT) && read_real(word, length, &value->real) == NUMBER_OK)
        return true;
    *value = value_dtype(DTYPE_F32);
    if (takes(types, VALUE_DTYPE) && dtype_from_name(word, &value->dtype)) return true;
    *value = value_bool(strcmp(word, "true") == 0);
    return takes(types, VALUE_BOOL) && (value->boolean || strcmp(word, "false") == 0);
}

static bool read_word(Model *model, const Slot *slot, const char *word, Value *value) {
    Error *err = model->err, ignored;
    size_t length = strlen(word);
    uint32_t loaded = TYPE_BIT(VALUE_TENSOR) | TYPE_BIT(VALUE_MAP) | TYPE_BIT(VALUE_FOREIGN);
    if (read_plain(slot->types, word, value)) return true;
    if (takes(slot->types, VALUE_PATH)) {
        if (!*word) return fail_usage(err, "%s is an empty path", spelling(slot).text);
        return access_allow(&model->access, word, err) &&
               string_new(VALUE_PATH, word, length, value, err);
    }
    if (takes(slot->types, VALUE_STR)) {
        if (utf8_valid_length(word, length) < length)
            return fail_usage(err, "%s is not UTF-8 text", spelling(slot).text);
        if (*word) access_allow(&model->access, word, &ignored); // it need not be a path
        return str_new(word, value, err);
    }
    if (slot->types & loaded)
        return value_load(vm_graph(model->vm), word, DEFAULT_SAMPLE_RATE, value, err);
    const char *what = takes(slot->types, VALUE_FLOAT)   ? "a number"
                       : takes(slot->types, VALUE_INT)   ? "a whole number"
                       : takes(slot->types, VALUE_DTYPE) ? "a dtype"
                                                         : "true or false";
    return fail_usage(err, "%s must be %s, got '%s'", spelling(slot).text, what, word);
}

static bool give_word(Model *model, Slot *slot, const char *word) {
    Value value = value_none();
    return read_word(model, slot, word, &value) && list_push(slot->words.list, value, model->err);
}

typedef struct {
    Model *model;
    ARRAY(Slot) slots;
    Words positional;
} CommandLine;

static bool spells(const char *text, size_t length, const char *name) {
    for (size_t i = 0; i < length; i++)
        if ((text[i] == '-' ? '_' : text[i]) != name[i]) return false;
    return !name[length];
}

static bool fail_no_flag(const CommandLine *line, const char *word) {
    char *name = strndup(word, strcspn(word, "="));
    if (!name) return fail_memory(line->model->err);
    for (char *dash = name; (dash = strchr(dash, '-'));) *dash = '_';
    Suggestion guess = suggest_for(name + strspn(name, "_"));
    const Slot *nearest = NULL;
    for (const Slot *slot = line->slots.items; slot < line->slots.items + line->slots.count;
         slot++) {
        if (slot->is_flag) suggest_consider(&guess, slot->parameter->name);
        if (guess.best == slot->parameter->name) nearest = slot;
    }
    static const Option *const own[] = {&option_db,      &option_allow, &option_force,
                                        &option_threads, &option_seed,  &option_help};
    for (size_t i = 0; !nearest && i < COUNT_OF(own); i++) suggest_consider(&guess, own[i]->name);
    free(name);
    fail_usage(line->model->err, "main has no option '%s'", word);
    if (!nearest && guess.best)
        return error_append(line->model->err, "; did you mean '--%s'?", guess.best);
    if (nearest)
        return error_append(line->model->err, "; did you mean '%s'?", spelling(nearest).text);
    return error_append(line->model->err, "; --help lists them");
}

static bool read_flag(CommandLine *line, const char *const *words, size_t count, size_t *at) {
    const char *word = words[*at], *name = word + 2, *equals = strchr(word, '=');
    const char *next = *at + 1 < count ? words[*at + 1] : NULL;
    size_t length = strcspn(name, "=");
    for (size_t i = 0; word[1] == '-' && i < line->slots.count; i++) {
        Slot *slot = &line->slots.items[i];
        if (slot->is_flag && is_switch(slot) && !equals && starts_with(name, "no-") &&
            spells(name + 3, length - 3, slot->parameter->name))
            return give_word(line->model, slot, "false");
        if (!slot->is_flag || !spells(name, length, slot->parameter->name)) continue;
        if (equals) return give_word(line->model, slot, equals + 1);
        if (is_switch(slot)) {
            bool has_value = next && (strcmp(next, "true") == 0 || strcmp(next, "false") == 0);
            return give_word(line->model, slot, has_value ? words[++*at] : "true");
        }
        if (next && !starts_with(next, "--")) return give_word(line->model, slot, words[++*at]);
        return fail_usage(line->model->err, "%s needs a value: %s", word, wanted(slot->types));
    }
    return fail_no_flag(line, word);
}

// Each positional parameter takes a word, and the first list among them takes the spare ones.
static bool share_positional(CommandLine *line) {
    size_t needed = 0, next = 0, count = line->positional.count;
    for (size_t i = 0; i < line->slots.count; i++)
        needed += !line->slots.items[i].is_flag && !line->slots.items[i].is_rest;
    size_t spare = count > needed ? count - needed : 0;
    for (size_t i = 0; i < line->slots.count; i++) {
        Slot *slot = &line->slots.items[i];
        if (slot->is_flag) continue;
        size_t share = !slot->is_rest + (slot->is_list ? spare : 0);
        if (slot->is_list) spare = 0;
        if (next + share > count)
            return fail_usage(line->model->err, "main needs the argument %s; --help tells more",
                              spelling(slot).text);
        while (share--)
            if (!give_word(line->model, slot, line->positional.items[next++])) return false;
    }
    return next == count ||
           fail_usage(line->model->err, "main has no use for the argument '%s'; --help tells more",
                      line->positional.items[next]);
}

static bool add_arguments(const CommandLine *line, const Code *main, Arguments *arguments) {
    Error *err = line->model->err;
    for (size_t i = 0; i < line->slots.count; i++) {
        const Slot *slot = &line->slots.items[i];
        const List *given = slot->words.list;
        for (size_t j = 0; slot->is_rest && j < given->count; j++)
            if (!arguments_add(arguments, NULL, value_retain(given->items[j]), err)) return false;
        if (slot->is_rest) continue;

        // What stands before `*rest` must go by position. An unset value asks for the default.
        Value value = given->count == 0 ? (Value){.type = VALUE_UNSET}
                      : slot->is_list   ? slot->words
                                        : given->items[given->count - 1];
        const char *name = (int)i < main->positional_count ? NULL : slot->parameter->name;
        if (!arguments_add(arguments, name, value_retain(value), err)) return false;
    }
    return true;
}

bool arguments_for_main(Model *model, const Code *main, const char *const *words, size_t count,
                        Arguments *arguments) {
    CommandLine line = {.model = model};
    bool ok = true, takes_flags = true;
    for (int i = 0; ok && i < main->parameter_count; i++)
        ok = (array_push(&line.slots, slot_of(main, i)) || fail_memory(model->err)) &&
             list_new(0, &line.slots.items[i].words, model->err);
    for (size_t at = 0; ok && at < count; at++) {
        if (!words[at]) continue; // one of nnl's own options stood here
        if (takes_flags && strcmp(words[at], "--") == 0)
            takes_flags = false;
        else if (takes_flags && looks_like_option(words[at]))
            ok = read_flag(&line, words, count, &at);
        else
            ok = array_push(&line.positional, words[at]) || fail_memory(model->err);
    }
    ok = ok && share_positional(&line) && add_arguments(&line, main, arguments);
    for (size_t i = 0; i < line.slots.count; i++) value_release(line.slots.items[i].words);
    array_free(&line.slots);
    array_free(&line.positional);
    return ok;
}

// ---- Help

static void describe_flag(const Slot *slot, Text *out) {
    enum { DEFAULT_COLUMN = 32 };
    Span fallback = slot->parameter->fallback->span;
    size_t start = out->length;
    Spelling flag = spelling(slot);
    if (is_switch(slot))
        text_format(out, "  %s, --no-%s ", flag.text, flag.text + 2);
    else
        text_format(out, "  %s %s%s ", flag.text, wanted(slot->types), slot->is_list ? "..." : "");
    if (out->length - start < DEFAULT_COLUMN)
        text_repeat(out, " ", DEFAULT_COLUMN - (out->length - start));
    text_format(out, "default: %.*s\n", (int)(fallback.end - fallback.begin),
                fallback.source->text + fallback.begin);
}

void describe_main(const char *model, const Code *main, Text *out) {
    Text flags = {0}, help = {0};
    text_format(&help, "usage: nnl run %s", model);
    for (int i = 0; i < main->parameter_count; i++) {
        Slot slot = slot_of(main, i);
        if (slot.is_flag)
            describe_flag(&slot, &flags);
        else
            text_format(&help,
                        slot.is_rest   ? " [%s...]"
                        : slot.is_list ? " %s..."
                                       : " %s",
                        spelling(&slot).text);
    }
    text_add(&help, flags.length ? " [OPTION...]\n" : "\n");
    if (main->doc) text_format(&help, "\n%s%s", main->doc, ends_with(main->doc, "\n") ? "" : "\n");
    if (flags.length) text_format(&help, "\n%s", flags.bytes);
    text_add_printable(out, text_string(&help));
    out->failed |= flags.failed || help.failed;
    text_free(&flags);
    text_free(&help);
}
