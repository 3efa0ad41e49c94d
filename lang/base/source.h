// source.h: the text of a script, and places in it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name; // as errors show it
    const char *text; // UTF-8, with a NUL after it
    size_t length;
    bool is_stdlib; // errors point at the caller's line instead
    bool is_copy;   // of a file of the stdlib, so it sees the private names that those do
    bool is_stored; // it came out of a model file
    bool is_model;  // it is the entry of a model file that another source uses
} Source;

// Bytes [begin, end) of a source that outlives the span. All zero means nowhere.
typedef struct {
    const Source *source;
    uint32_t begin, end;
} Span;

// Where something happens: the user's line, and the path of the module at work, or NULL.
typedef struct {
    Span span;
    const char *module;
} Site;

static inline Span span_join(Span first, Span last) {
    return (Span){first.source, first.begin, last.end};
}
