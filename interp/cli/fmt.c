// fmt.c: `nnl fmt`.
#include <string.h>

#include "interp/cli/cli.h"
#include "interp/formats/text_file.h"
#include "lang/base/output.h"
#include "lang/syntax/layout.h"

static const Option option_check = {"check", 0, NULL,
                                    "change nothing, but list the files that would change"};

static bool deliver(Invocation *invocation, const char *path, bool differs, Text *formatted) {
    if (option_value(invocation, &option_check)) {
        Text line = {0};
        invocation->found_difference |= differs;
        if (differs) text_add_one_line(&line, path);
        if (differs) text_add(&line, "\n");
        return print_output(invocation, &line);
    }
    if (strcmp(path, "-") == 0) return print_output(invocation, formatted);
    return !differs ||
           output_file(path, text_string(formatted), formatted->length, invocation->err);
}

// With the file's own bytes, since reading it as text has mended its line ends and its encoding.
static bool compare(Input *input, const Text *formatted, bool *differs, Error *err) {
    *differs = input->size != formatted->length;
    if (*differs) return true;
    char *bytes = malloc(input->size + 1);
    if (!bytes) return fail_memory(err);
    bool ok = input_read(input, 0, input->size, bytes, err);
    *differs = ok && memcmp(bytes, text_string(formatted), formatted->length) != 0;
    free(bytes);
    return ok;
}

static bool format_file(Invocation *invocation, const char *path) {
    Text text = {0}, formatted = {0};
    Input *input = input_open(path, invocation->err);
    bool ok = input && input_text(input, &text, invocation->err);
    Source source = {.name = path, .text = text_string(&text), .length = text.length};
    ok = ok && layout_source(&source, &formatted, invocation->err);
    bool differs = false;
    ok = ok && compare(input, &formatted, &differs, invocation->err) &&
         deliver(invocation, path, differs, &formatted);
    input_release(input);
    text_free(&text);
    text_free(&formatted);
    return ok;
}

static bool fmt(Invocation *invocation) {
    for (size_t i = 0; i < invocation->words.count; i++)
        if (!format_file(invocation, invocation->words.items[i])) return false;
    return true;
}

const Command fmt_command = {
    .name = "fmt",
    .usage = "FILE...",
    .summary =
        "Gives scripts the one layout.\nIt keeps comments and line breaks. With `-` it reads "
        "standard input and prints.",
    .least_words = 1,
    .most_words = ANY_NUMBER,
    .options = (const Option *const[]){&option_check, NULL},
    .run = fmt,
};
