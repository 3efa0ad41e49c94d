// terminal.c: all that the program prints. Results go to standard output, and the rest to standard
// error, with bars and colour only on a terminal.
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "interp/cli/cli.h"
#include "interp/formats/environment.h"
#include "lang/base/clock.h"
#include "lang/base/utf8.h"
#include "lang/syntax/number.h"

bool uses_colour(int descriptor) {
    const char *term = environment("TERM");
    return isatty(descriptor) && !environment("NO_COLOR") && !(term && strcmp(term, "dumb") == 0);
}

int terminal_width(int descriptor) {
    struct winsize size;
    int64_t columns = 0;
    const char *asked = environment("COLUMNS");
    if (asked && read_integer(asked, strlen(asked), 10, &columns) == NUMBER_OK && columns > 0 &&
        columns <= UINT16_MAX)
        return (int)columns;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

SheetStyle output_style(void) {
    return (SheetStyle){terminal_width(STDOUT_FILENO), uses_colour(STDOUT_FILENO)};
}

static void clear_bar(Terminal *terminal) {
    if (terminal->shows_bar) fputs("\r\033[K", stderr);
    terminal->shows_bar = false;
}

// Flushes each time, so that a pipe sees a line as it comes and a full disk is noticed.
static bool write_stream(void *context, Stream stream, const char *bytes, size_t length,
                         Error *err) {
    FILE *file = stream == STREAM_OUTPUT ? stdout : stderr;
    clear_bar(context);
    if (length == 0 || (fwrite(bytes, 1, length, file) == length && fflush(file) == 0)) return true;
    return stream == STREAM_ERROR || fail_errno(err, "cannot write to standard output");
}

bool print_output(const Invocation *invocation, Text *text) {
    bool ok = text->failed ? fail_memory(invocation->err)
                           : write_stream(invocation->terminal, STREAM_OUTPUT, text->bytes,
                                          text->length, invocation->err);
    text_free(text);
    return ok;
}

void report(Terminal *terminal, const Error *err, const char *label, const char *details) {
    Text coloured = {0}, text = {0};
    if (uses_colour(STDERR_FILENO))
        text_format(&coloured, "\033[1;%dm%s\033[0m", strcmp(label, "error") == 0 ? 31 : 33, label);
    error_describe(err, coloured.bytes ? coloured.bytes : label, &text);
    for (const char *line = details; line && *line;) {
        size_t length = strcspn(line, "\n");
        char *copy = strndup(line, length);
        text_add(&text, "  ");
        text_add_printable(&text, copy ? copy : "");
        text_add(&text, "\n");
        free(copy);
        line += length + (line[length] == '\n');
    }
    clear_bar(terminal);
    if (text.failed)
        fprintf(stderr, "nnl: %s: %s\n", label, err->text);
    else
        fputs(text.bytes, stderr);
    text_free(&coloured);
    text_free(&text);
}

void report_notes(Terminal *terminal, const Text *notes) {
    for (const char *line = text_string(notes); *line;) {
        size_t length = strcspn(line, "\n");
        Error note;
        fail(&note, "%.*s", (int)length, line);
        report(terminal, &note, "note", NULL);
        line += length + (line[length] != '\0');
    }
}

static void warn(void *context, const char *message) {
    Error warning;
    fail(&warning, "%s", message);
    report(context, &warning, "warning", NULL);
}

static void draw_bar(const char *what, uint64_t done, uint64_t total, Text *out) {
    enum { BAR_WIDTH = 20 };
    size_t filled = total && done <= total ? (size_t)((double)done / (double)total * BAR_WIDTH) : 0;
    text_add(out, what);
    text_add(out, "  ");
    text_repeat(out, "█", filled);
    text_repeat(out, "░", BAR_WIDTH - filled);
    text_add(out, "  ");
    text_add_size(out, (double)done);
    if (total) text_add(out, " of ");
    if (total) text_add_size(out, (double)total);
}

static bool show_status(void *context, const char *line) {
    Terminal *terminal = context;
    const char *term = environment("TERM");
    if (!isatty(STDERR_FILENO) || (term && strcmp(term, "dumb") == 0)) return false;
    Text text = {0};
    int width = terminal_width(STDERR_FILENO);
    text_add_one_line(&text, line);
    if (width > 1) text_truncate(&text, utf8_offset(text.bytes, text.length, (size_t)width - 1));
    if (text.length || terminal->shows_bar) fprintf(stderr, "\r%s\033[K", text_string(&text));
    terminal->shows_bar = text.length > 0;
    text_free(&text);
    return true;
}

static void progress(void *context, const char *what, uint64_t done, uint64_t total) {
    Terminal *terminal = context;
    if (total && done == total) {
        clear_bar(terminal);
    } else if (seconds_now() - terminal->drawn_at >= 0.1) {
        Text line = {0};
        draw_bar(what, done, total, &line);
        show_status(terminal, text_string(&line));
        text_free(&line);
        terminal->drawn_at = seconds_now();
    }
}

static int output_width(void *context) {
    (void)context;
    return terminal_width(STDOUT_FILENO);
}

static bool read_line(void *context, const char *prompt, Text *line, Error *err) {
    if (isatty(STDIN_FILENO)) write_stream(context, STREAM_ERROR, prompt, strlen(prompt), err);
    return text_read_line(&((Terminal *)context)->input, stdin, line) ||
           fail_errno(err, "cannot read standard input");
}

Console terminal_console(Terminal *terminal) {
    return (Console){.context = terminal,
                     .write = write_stream,
                     .warn = warn,
                     .progress = progress,
                     .status = show_status,
                     .read_line = read_line,
                     .width = output_width,
                     .colour = uses_colour(STDOUT_FILENO)};
}
