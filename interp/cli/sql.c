// sql.c: `nnl sql`.
#include "interp/cli/sql.h"

#include <string.h>
#include <unistd.h>

#include "interp/formats/text_file.h"
#include "interp/inspect/sql_print.h"

const Option option_csv = {"csv", 0, NULL, "print comma-separated values"};
const Option option_header = {"header", 0, NULL, "start with the names of the columns"};

static bool choose_format(const Invocation *invocation, RowFormat *format) {
    bool csv = option_value(invocation, &option_csv), json = option_value(invocation, &option_json);
    if (csv && json) return fail_usage(invocation->err, "--csv does not go with --json");
    *format = csv ? ROWS_CSV : json ? ROWS_JSON : isatty(STDOUT_FILENO) ? ROWS_TABLE : ROWS_TSV;
    return true;
}

static bool drain(void *invocation, Text *out) { return print_output(invocation, out); }

// CSV keeps control characters, which a terminal would obey.
static bool drain_printable(void *invocation, Text *out) {
    Text printable = {0};
    for (size_t at = 0; at < out->length; at += strlen(out->bytes + at) + 1)
        text_add_printable(&printable, out->bytes + at);
    text_free(out);
    return print_output(invocation, &printable);
}

// What is no model file, such as a script, has to be loaded to be asked about.
static bool connect(Invocation *invocation, Access *granted, Connection *connection,
                    Model **model) {
    const char *name = invocation->words.items[0];
    ModelOptions options;
    if (is_hub_name(name) || is_model_file(name)) {
        bool ok =
            model_options(invocation, MODE_QUIET, &options) && allow_paths(invocation, granted);
        options.granted = granted;
        return ok && connection_open_file(connection, name, &options, invocation->err);
    }
    if (!(*model = open_model(invocation, MODE_QUIET)) || !connection_open_live(connection, *model))
        return false;
    connection->refusal = "only a model file can be edited; `nnl init` or `nnl import` makes one";
    return true;
}

bool print_sql(Invocation *invocation, const char *sql) {
    Text out = {0};
    RowPrinter printer = {.style = output_style(),
                          .header = option_value(invocation, &option_header) != NULL,
                          .out = &out,
                          .err = invocation->err,
                          .drain = drain,
                          .context = invocation};
    if (!choose_format(invocation, &printer.format)) return false;
    if (printer.format != ROWS_TABLE && isatty(STDOUT_FILENO)) printer.drain = drain_printable;
    Connection connection = {0};
    Model *model = NULL;
    Access granted = {0};
    RowSink sink = row_printer_sink(&printer);
    bool ok = connect(invocation, &granted, &connection, &model);
    signals_defer_interrupt();
    ok = ok && connection_run(&connection, sql, NULL, 0, &sink);
    connection_close(&connection);
    model_free(model);
    access_free(&granted);
    row_printer_free(&printer);
    text_free(&out);
    return ok;
}

static bool sql(Invocation *invocation) {
    if (invocation->words.count == 2) return print_sql(invocation, invocation->words.items[1]);
    if (isatty(STDIN_FILENO))
        return fail_usage(invocation->err,
                          "nnl sql needs the SQL, as an argument or on standard input");
    Text text = {0};
    bool ok = read_text_file("/dev/stdin", &text, invocation->err) &&
              (strlen(text.bytes) == text.length || fail(invocation->err, "the SQL holds a NUL")) &&
              print_sql(invocation, text.bytes);
    text_free(&text);
    return ok;
}

const Command sql_command = {
    .name = "sql",
    .usage = "MODEL [SQL]",
    .summary =
        "Queries or edits a model with SQL, from the argument or standard input.\n"
        "The tables are modules, hyperparams, tensors, weights, vocabulary, checkpoints,\n"
        "tensor_history, metrics, sources, assets and tensor_chunks. A terminal gets a table,\n"
        "and a pipe gets tab-separated rows. After an error nothing has changed.",
    .least_words = 1,
    .most_words = 2,
    .options =
        (const Option *const[]){&option_csv, &option_json, &option_header, &option_allow, NULL},
    .run = sql,
};
