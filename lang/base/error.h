// error.h: how nnl reports failure.
//
// A function that can fail returns false or NULL and fills the caller's Error. Callers pass it up
// unchanged, or add what only they know. Only the command line prints. assert() is for our bugs,
// never for bad input. A message starts in lower case and has no full stop.
#pragma once

#include "lang/base/source.h"
#include "lang/base/text.h"

typedef enum {
    ERROR_FAILURE,
    ERROR_USAGE,       // the command was called wrongly
    ERROR_NEEDS_VALUE, // a walk that only checks shapes came to need a tensor's value
    ERROR_INTERRUPTED, // by Ctrl-C
} ErrorKind;

// Holds copies, so it outlives whatever it speaks of. It needs no setting up and no freeing.
typedef struct {
    ErrorKind kind;
    char text[1024];
    int line, column; // from 1, in characters; line is 0 when the error has no place
    char file[512];
    char excerpt[256]; // the source line, or the part of a long one around the place
    int caret, width;  // the characters of the excerpt to underline
    char module[256];  // a path, or empty
} Error;

// These record a message and return false, so that a caller can write `return fail(err, ...);`.
// They cut long text short and never allocate.
bool fail(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
bool fail_at(Error *err, Span span, const char *format, ...) PRINTF_LIKE(3, 4);
bool fail_errno(Error *err, const char *format, ...) PRINTF_LIKE(2, 3); // adds ": " and the cause
bool fail_memory(Error *err);

// These add to an error that is already recorded, and return false too.
bool error_prefix(Error *err, const char *format, ...) PRINTF_LIKE(2, 3); // "prefix: text"
bool error_append(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_locate(Error *err, Site site); // keeps a place or a module that it already has
bool error_mark(Error *err, ErrorKind kind);

// Writes "file:line:column: LABEL: text", the source line, a caret and the module's path, or
// "nnl: LABEL: text" when there is no place. Ends with a newline.
void error_describe(const Error *err, const char *label, Text *out);
