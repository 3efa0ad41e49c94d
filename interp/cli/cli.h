// cli.h: what the commands share.
//
// A command is a table row and a function, in a file of its own. main.c finds the command, sorts
// the words of the command line into options and the rest, runs it and reports its error.
#pragma once

#include "interp/cli/ranks.h"
#include "interp/formats/text_file.h"
#include "interp/inspect/sheet.h"
#include "interp/model/model.h"

typedef struct {
    const char *name;  // "output" for --output
    char letter;       // 'o' for -o, or 0
    const char *value; // what it takes, as help shows it; NULL for a switch
    const char *help;
} Option;

typedef struct {
    const Option *option;
    const char *value;
} GivenOption;

typedef ARRAY(const char *) Words;

typedef struct Invocation {
    const struct Command *command;
    Words words; // all that is not an option
    ARRAY(GivenOption) options;
    struct Terminal *terminal;
    const Ranks *ranks;
    Error *err;
    Text details;          // lines to print below the error, or as a warning when there is none
    bool found_difference; // makes the exit status 1, with no error to report
} Invocation;

enum { ANY_NUMBER = 1 << 30 };

typedef struct Command {
    const char *name, *usage, *summary;
    size_t least_words, most_words;
    const Option *const *options; // beside those that every command takes; ends with NULL
    bool (*run)(Invocation *invocation);
    bool stops_at_model; // the words after the first are left for the command to sort
    bool uses_ranks;     // all ranks run it; any other command is for rank 0 alone
} Command;

extern const Command run_command, call_command, check_command, tree_command, init_command,
    import_command, cache_command, bench_command, sql_command, history_command, restore_command,
    gc_command, diff_command, trace_command, export_command, view_command, repl_command,
    fmt_command, verify_command, quantize_command;

// ---- options.c

extern const Option option_threads, option_seed, option_no_fuse, option_help; // for every command
extern const Option option_output, option_force, option_db, option_allow, option_input, option_json;

bool fail_usage(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

// Whether a word starts with a dash, and is neither a number nor a lone dash.
bool looks_like_option(const char *word);

// The command's option that a word such as `--seed`, `--seed=3` or `-o` names, or NULL.
const Option *option_named(const Command *command, const char *word);

// Records the option at words[*at], and moves past its value if that is the next word.
bool option_take(Invocation *invocation, const char *const *words, size_t count, size_t *at);

bool options_parse(Invocation *invocation, const char *const *words, size_t count);
void options_describe(const Command *command, Text *out);

// The value of an option's last use ("" for a switch), or NULL; and those of all its uses, in turn
// or as a list to free.
const char *option_value(const Invocation *invocation, const Option *option);
const char *option_next(const Invocation *invocation, const Option *option, size_t *at);
bool option_values(const Invocation *invocation, const Option *option, Words *values);

// Leaves the number alone when the option is not given.
bool option_integer(const Invocation *invocation, const Option *option, int64_t least, int64_t most,
                    int64_t *number);

// ---- open.c

bool model_options(const Invocation *invocation, ModelMode mode, ModelOptions *options);
bool allow_paths(const Invocation *invocation, Access *access);   // those of --allow
Model *start_model(const Invocation *invocation, ModelMode mode); // with nothing loaded yet
Model *open_model(const Invocation *invocation, ModelMode mode);  // loads the first word

// As model_load, but an error tells of the file's pins, which the source does not show.
bool load_model(Model *model, const char *name);

// Opens the model file that the first word names, to be written; or gives NULL.
Store *open_to_write(const Invocation *invocation);

// Finds out before the work that a result can go to this file. Only a database needs --force.
bool check_result_file(const Invocation *invocation, const char *path);

// The tree's path for one on the command line, where the root is `.`.
const char *typed_path(const char *word);

// The module that the second word names, or the root if there is no such word.
bool find_top(const Invocation *invocation, const Tree *tree, size_t *top);

typedef ARRAY(Shape) Shapes;
bool input_shapes(const Invocation *invocation, Shapes *shapes); // those of --input

// ---- arguments.c

typedef struct {
    ARRAY(Argument) list;
    Arena arena;
} Arguments;

// Takes the value, even when it fails.
bool arguments_add(Arguments *arguments, const char *name, Value value, Error *err);
void arguments_free(Arguments *arguments);

// Makes the arguments of `main` from the words that follow MODEL. It passes over NULL ones.
bool arguments_for_main(Model *model, const Code *main, const char *const *words, size_t count,
                        Arguments *arguments);
void describe_main(const char *model, const Code *main, Text *out);

// ---- target.c

// What `MODEL PATH IN...` names: something to call, and its arguments.
typedef struct {
    Model *model;
    Value callee;
    Arguments arguments;
} Target;

bool target_open(const Invocation *invocation, Target *target); // close it even after a failure
bool target_call(const Target *target, Value *result);          // and computes the result's tensors
void target_close(Target *target);

// ---- signals.c

// Ctrl-C ends the program, unless a script holds this or the REPL has asked for it to stop only
// the work in hand. A second one overrides a script. A script that holds it gets SIGTERM too.
extern Interrupt user_interrupt;
void signals_handle(void);
void signals_survive_interrupt(void);
void signals_defer_interrupt(void); // a first Ctrl-C only raises it, so that work can be undone
int signals_last(void);             // the signal that raised it, or SIGTERM if another rank's did
void signals_end_by(int number);    // so that a shell can tell what stopped the program

// ---- terminal.c

typedef struct Terminal {
    bool shows_bar; // standard error ends in a progress bar that is still being drawn
    double drawn_at;
    TextLines input; // standard input, for the REPL and `read_line` alike
} Terminal;

Console terminal_console(Terminal *terminal);
bool uses_colour(int descriptor);
int terminal_width(int descriptor); // $COLUMNS, or that of a terminal, or 0
SheetStyle output_style(void);      // those two, for standard output

bool print_output(const Invocation *invocation, Text *text); // to standard output; frees the text

// To standard error, as an "error", a "warning" or a "note". `details` may be NULL.
void report(Terminal *terminal, const Error *err, const char *label, const char *details);
void report_notes(Terminal *terminal, const Text *notes); // each line as a note of its own
