// repl.h: what the files of the REPL share. Functions fail into `repl->err`.
#pragma once

#include "interp/cli/cli.h"
#include "interp/model/edit.h"

typedef struct {
    Invocation *invocation;
    Error *err;
    Model *model;
    Vm *vm;
    Editor editor;
    Text here; // the path of the current module
    struct LineReader *reader;
    bool is_on_terminal, is_done;
    unsigned inputs, warned_at; // how many there have been, and which was last told of a loss
    const char *warned_of;      // by what
    double finished_at;         // when the last statement was done, but for showing its value
} Repl;

// A line that starts with a colon.
typedef struct {
    const char *name, *argument, *help;
    bool (*run)(Repl *repl, const char *argument); // which is trimmed, and may be empty
} ReplCommand;

// ---- repl.c

// Shows each expression's value. A tensor is computed when it is shown, or at once if `is_eager`.
bool repl_evaluate(Repl *repl, const char *text, bool is_eager);

bool repl_show_tree(const Repl *repl, const Tree *tree, size_t top, int depth);
bool repl_print(const Repl *repl, Text *text); // with control characters spelt out; frees the text

// ---- repl_commands.c

extern const ReplCommand repl_commands[]; // ends with an empty one
bool repl_run_command(Repl *repl, const char *line);

// ---- repl_walk.c

static inline const Tree *repl_tree(const Repl *repl) {
    return &editor_present(&repl->editor)->tree;
}

// The current module, borrowed; or an unset value if there is no model. When its path has gone, the
// nearest one above takes over.
Value repl_here(Repl *repl);

// Finds a path from the current module, or failing that from the root. It may have `..` and `/`.
bool repl_find_path(const Repl *repl, const char *typed, size_t *index);

bool repl_cd(Repl *repl, const char *path);
bool repl_ls(Repl *repl, const char *path);
bool repl_tree_at(Repl *repl, const char *path);
bool repl_find(Repl *repl, const char *pattern);

// ---- repl_help.c

bool repl_help(Repl *repl, const char *name);
bool repl_source(Repl *repl, const char *name);

// The value that a dotted name or a path stands for, found without calling anything.
bool repl_look_up(Repl *repl, const char *name, Value *value);

// ---- repl_complete.c

// The ways to finish the word that a line ends with. Starts as all zeros.
typedef struct {
    const char *word; // within the line
    Table found;      // a set
    Arena arena;
} Completions;

void repl_complete(Repl *repl, const char *line, Completions *completions); // at worst finds none
void completions_free(Completions *completions);

// ---- repl_line.c

typedef enum { LINE_READ, LINE_CANCELLED, LINE_END } LineStatus;

bool line_reader_open(Repl *repl);
void line_reader_close(Repl *repl);
LineStatus line_read(Repl *repl, const char *prompt, Text *input); // adds a line and its newline
void line_remember(Repl *repl, const char *input);
