// output.h: a file that appears whole or not at all.
//
//     Output *out = output_open(path, true, err);
//     if (!out) return false;
//     if (output_write(out, bytes, count, err)) return output_commit(out, err);
//     output_abandon(out);
//     return false;
//
// The bytes go to a temporary file beside the target, which takes the target's name on commit.
// A symbolic link is followed. A device, a pipe or /dev/stdout is written directly instead.
// Every error names the path.
#pragma once

#include "lang/base/error.h"

typedef struct Output Output;

// Without `replace`, a file that exists is refused, both here and on commit.
Output *output_open(const char *path, bool replace, Error *err);

// Whether output_open would succeed, for a caller that has long work to do first.
bool output_check(const char *path, bool replace, Error *err);

// Makes the folders that a file is to lie in. It writes in `path`, and leaves it as it was.
bool make_parents(char *path, Error *err);

bool output_write(Output *out, const void *bytes, size_t count, Error *err); // buffered

// For a library that opens files itself: the temporary file, or NULL for a direct output.
const char *output_temporary(const Output *out);

// output_open in two steps, for a caller that gives the temporary file a name by which it can be
// found after a kill. Between them there is no file yet, but a target: the name that it will take,
// with links resolved. That is NULL for a direct output, which has no second step.
Output *output_plan(const char *path, bool replace, Error *err);
const char *output_target(const Output *out);
bool output_start(Output *out, const char *temporary, Error *err);

// Each of these frees the output. A commit syncs to disk, and abandons the output if it fails.
bool output_commit(Output *out, Error *err);
void output_abandon(Output *out); // accepts NULL

// All of that at once, for bytes that are at hand. It replaces a file that exists.
bool output_file(const char *path, const void *bytes, size_t count, Error *err);

// Removes every unfinished temporary file. Async-signal-safe, for a handler that ends the process.
void output_remove_unfinished(void);
