// options.c: sorts a command line into options and other words.
#include <inttypes.h>
#include <string.h>

#include "interp/cli/cli.h"
#include "lang/base/suggest.h"
#include "lang/syntax/number.h"

const Option option_threads = {"threads", 0, "N",
                               "how many threads to use (default: one for each core)"};
const Option option_seed = {"seed", 0, "N",
                            "the seed of initialisers and random functions (default: 0)"};
const Option option_no_fuse = {"no-fuse", 0, NULL, "run the plain graph, op by op"};
const Option option_help = {"help", 'h', NULL, "print this help"};

const Option option_output = {"output", 'o', "FILE", "the file to write"};
const Option option_force = {"force", 0, NULL, "replace a file that exists"};
const Option option_db = {"db", 0, "FILE", "bind a script's tree to the weights in a model file"};
const Option option_allow = {"allow", 0, "DIR",
                             "let the source in a model file use the files under DIR"};
const Option option_input = {"input", 0, "SHAPE",
                             "the shape of an input, such as 1x80x3000; once for each"};
const Option option_json = {"json", 0, NULL, "print JSON"};

// The command's options and then the common ones, by index. NULL after the last.
static const Option *option_at(const Command *command, size_t index) {
    static const Option *const common[] = {&option_threads, &option_seed, &option_no_fuse,
                                           &option_help, NULL};
    size_t own = 0;
    while (command->options[own]) own++;
    return index < own ? command->options[index] : common[index - own];
}

bool fail_usage(Error *err, const char *format, ...) {
    Text text = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&text, format, args);
    va_end(args);
    bool is_whole = !text.failed;
    if (is_whole) fail(err, "%s", text_string(&text));
    text_free(&text);
    return is_whole ? error_mark(err, ERROR_USAGE) : fail_memory(err);
}

bool looks_like_option(const char *word) {
    double number = 0;
    return word[0] == '-' && word[1] && read_real(word, strlen(word), &number) != NUMBER_OK;
}

const Option *option_named(const Command *command, const char *word) {
    const Option *option = NULL;
    if (word[0] != '-' || !word[1]) return NULL;
    size_t length = strcspn(word + 2, "=");
    for (size_t i = 0; (option = option_at(command, i)); i++) {
        if (word[1] == '-'
                ? strlen(option->name) == length && strncmp(word + 2, option->name, length) == 0
                : word[1] == option->letter && !word[2])
            break;
    }
    return option;
}

static bool fail_unknown(const Invocation *invocation, const char *word) {
    char *name = strndup(word, strcspn(word, "="));
    if (!name) return fail_memory(invocation->err);
    Suggestion guess = suggest_for(name + strspn(name, "-"));
    const Option *option = NULL;
    for (size_t i = 0; (option = option_at(invocation->command, i)); i++)
        suggest_consider(&guess, option->name);
    free(name);
    fail_usage(invocation->err, "nnl %s has no option '%s'", invocation->command->name, word);
    return guess.best && error_append(invocation->err, "; did you mean '--%s'?", guess.best);
}

bool option_take(Invocation *invocation, const char *const *words, size_t count, size_t *at) {
    const char *word = words[*at], *equals = strchr(word, '=');
    GivenOption given = {option_named(invocation->command, word), ""};
    if (!given.option) return fail_unknown(invocation, word);
    if (equals && !given.option->value)
        return fail_usage(invocation->err, "--%s takes no value", given.option->name);
    if (given.option->value) {
        bool has_next = *at + 1 < count && !option_named(invocation->command, words[*at + 1]);
        given.value = equals ? equals + 1 : has_next ? words[++*at] : "";
        if (!*given.value)
            return fail_usage(invocation->err, "--%s needs a value: %s", given.option->name,
                              given.option->value);
    }
    return array_push(&invocation->options, given) || fail_memory(invocation->err);
}

bool options_parse(Invocation *invocation, const char *const *words, size_t count) {
    bool takes_options = true;
    for (size_t at = 0; at < count; at++) {
        if (takes_options && strcmp(words[at], "--") == 0) {
            takes_options = false;
        } else if (takes_options && looks_like_option(words[at])) {
            if (!option_take(invocation, words, count, &at)) return false;
        } else {
            if (!array_push(&invocation->words, words[at])) return fail_memory(invocation->err);
            if (invocation->command->stops_at_model) takes_options = false;
        }
    }
    return true;
}

void options_describe(const Command *command, Text *out) {
    enum { HELP_COLUMN = 24 };
    const Option *option = NULL;
    for (size_t i = 0; (option = option_at(command, i)); i++) {
        size_t start = out->length;
        text_add(out, "  ");
        if (option->letter) text_format(out, "-%c, ", option->letter);
        text_format(out, "--%s %s", option->name, option->value ? option->value : "");
        text_format(out, "%*s%s\n", HELP_COLUMN - (int)(out->length - start), "", option->help);
    }
}

const char *option_next(const Invocation *invocation, const Option *option, size_t *at) {
    while (*at < invocation->options.count) {
        const GivenOption *given = &invocation->options.items[(*at)++];
        if (given->option == option) return given->value;
    }
    return NULL;
}

const char *option_value(const Invocation *invocation, const Option *option) {
    const char *last = NULL;
    size_t at = 0;
    for (const char *value; (value = option_next(invocation, option, &at));) last = value;
    return last;
}

bool option_values(const Invocation *invocation, const Option *option, Words *values) {
    size_t at = 0;
    for (const char *value; (value = option_next(invocation, option, &at));)
        if (!array_push(values, value)) return fail_memory(invocation->err);
    return true;
}

bool option_integer(const Invocation *invocation, const Option *option, int64_t least, int64_t most,
                    int64_t *number) {
    const char *text = option_value(invocation, option);
    if (!text || (read_integer(text, strlen(text), 10, number) == NUMBER_OK && *number >= least &&
                  *number <= most))
        return true;
    return fail_usage(invocation->err,
                      "--%s takes a whole number from %" PRId64 " to %" PRId64 ", got '%s'",
                      option->name, least, most, text);
}
