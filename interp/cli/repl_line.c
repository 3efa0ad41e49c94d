// repl_line.c: reads lines: on a terminal through libedit, with history and Tab; else plainly.
#include <errno.h>
#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "interp/cli/repl.h"
#include "interp/formats/environment.h"
#include "lang/base/output.h"

enum { HISTORY_SIZE = 1000, MOST_LISTED = 200 };

typedef struct LineReader {
    EditLine *editor;
    History *history;
    char *history_file; // or NULL
    const char *prompt;
} LineReader;

static Repl *repl_of(EditLine *editor) {
    Repl *repl = NULL;
    el_get(editor, EL_CLIENTDATA, &repl);
    return repl;
}

static const char *give_prompt(EditLine *editor) { return repl_of(editor)->reader->prompt; }

// ---- Tab

static int by_key(const void *a, const void *b) {
    return strverscmp(((const TableEntry *)a)->key, ((const TableEntry *)b)->key);
}

static size_t common_length(const Table *found) {
    const char *first = found->entries[0].key;
    size_t length = strlen(first);
    for (size_t i = 1; i < found->count; i++)
        while (strncmp(first, found->entries[i].key, length) != 0) length--;
    return length;
}

// Sorts the entries, after which the table is good for nothing but freeing.
static void list_in_columns(Table *found) {
    size_t widest = 0, count = found->count < MOST_LISTED ? found->count : MOST_LISTED;
    qsort(found->entries, found->count, sizeof *found->entries, by_key);
    for (size_t i = 0; i < count; i++)
        if (strlen(found->entries[i].key) > widest) widest = strlen(found->entries[i].key);
    size_t across = (size_t)terminal_width(STDOUT_FILENO) / (widest + 2);
    for (size_t i = 0; i < count; i++)
        printf("%s%-*s", across && i % across ? "  " : "\n", (int)widest, found->entries[i].key);
    if (count < found->count) printf("\nand %zu more", found->count - count);
    printf("\n");
}

static unsigned char apply(EditLine *editor, Completions *completions) {
    if (completions->found.count == 0) return CC_ERROR;
    size_t typed = strlen(completions->word), common = common_length(&completions->found);
    if (common == typed && completions->found.count > 1) {
        list_in_columns(&completions->found);
        return CC_REDISPLAY;
    }
    const char *rest =
        arena_copy(&completions->arena, completions->found.entries[0].key + typed, common - typed);
    return rest && el_insertstr(editor, rest) == 0 ? CC_REFRESH : CC_ERROR;
}

static unsigned char complete(EditLine *editor, int key) {
    (void)key;
    const LineInfo *info = el_line(editor);
    char *line = strndup(info->buffer, (size_t)(info->cursor - info->buffer));
    if (!line) return CC_ERROR;
    Completions completions = {0};
    unsigned char result = CC_REFRESH;
    if (line[strspn(line, " ")]) {
        repl_complete(repl_of(editor), line, &completions);
        result = apply(editor, &completions);
    } else {
        el_insertstr(editor, "  "); // so that indented source can be pasted
    }
    completions_free(&completions);
    free(line);
    return result;
}

// ---- History

static char *find_history_file(void) {
    const char *state = environment("XDG_STATE_HOME"), *home = environment("HOME");
    if (state) return format_string("%s/nnl/history", state);
    return home ? format_string("%s/.local/state/nnl/history", home) : NULL;
}

// Failing to keep the history is no reason to stop.
void line_remember(Repl *repl, const char *input) {
    LineReader *reader = repl->reader;
    char *entry =
        reader && input[strspn(input, " \t\n")] ? strndup(input, strlen(input) - 1) : NULL;
    HistEvent event;
    Error ignored;
    if (entry) history(reader->history, &event, H_ENTER, entry);
    if (entry && reader->history_file && make_parents(reader->history_file, &ignored))
        history(reader->history, &event, H_SAVE, reader->history_file);
    free(entry);
}

// ---- Reading

// Source is UTF-8 whatever the locale, and libedit drops what its own locale cannot spell.
static void use_utf8(void) {
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C.UTF-8");
}

bool line_reader_open(Repl *repl) {
    if (!repl->is_on_terminal) return true;
    use_utf8();
    LineReader *reader = repl->reader = calloc(1, sizeof *reader);
    if (!reader || !(reader->editor = el_init("nnl", stdin, stdout, stderr)) ||
        !(reader->history = history_init()))
        return fail_memory(repl->err);
    HistEvent event;
    history(reader->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(reader->history, &event, H_SETUNIQUE, 1);
    if ((reader->history_file = find_history_file()))
        history(reader->history, &event, H_LOAD, reader->history_file);

    EditLine *editor = reader->editor;
    el_set(editor, EL_CLIENTDATA, repl);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);
    el_set(editor, EL_PROMPT, give_prompt);
    el_set(editor, EL_HIST, history, reader->history);
    el_wset(editor, EL_ADDFN, L"nnl-complete", L"Completes a name", complete); // el_set would leak
    el_set(editor, EL_BIND, "^I", "nnl-complete", NULL);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(editor, NULL);
    return true;
}

void line_reader_close(Repl *repl) {
    LineReader *reader = repl->reader;
    if (!reader) return;
    if (reader->editor) el_end(reader->editor);
    if (reader->history) history_end(reader->history);
    free(reader->history_file);
    free(reader);
}

static LineStatus read_plainly(Terminal *terminal, Text *input) {
    size_t before = input->length;
    if (!text_read_line(&terminal->input, stdin, input) || input->length == before) return LINE_END;
    if (input->bytes[input->length - 1] != '\n') text_add(input, "\n");
    return LINE_READ;
}

LineStatus line_read(Repl *repl, const char *prompt, Text *input) {
    if (!repl->reader) return read_plainly(repl->invocation->terminal, input);
    int count = 0;
    repl->reader->prompt = prompt;
    user_interrupt.is_raised = false;
    const char *line = el_gets(repl->reader->editor, &count);
    if (line && count > 0) {
        text_add(input, line);
        if (!ends_with(line, "\n")) text_add(input, "\n");
        return LINE_READ;
    }
    bool is_cancelled = count < 0 && errno == EINTR;
    printf("\n");
    fflush(stdout);
    return is_cancelled ? LINE_CANCELLED : LINE_END;
}
