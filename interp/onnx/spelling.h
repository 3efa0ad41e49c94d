// spelling.h: how numbers, names and lines are written in generated source.
#pragma once

#include "interp/onnx/graph.h"

enum { LINE_WIDTH = 100 };

void spell_integer(Text *out, int64_t integer);
void spell_real(Text *out, double real, DType dtype); // in as few digits as tell it apart there
void spell_integers(Text *out, const int64_t *integers, size_t count); // as a list
void spell_string(Text *out, const char *string); // in quotes, and with no "$" left in it

// These are for a tensor that has `reals`.
void spell_element(Text *out, const OnnxTensor *tensor, size_t index);
void spell_elements(Text *out, const OnnxTensor *tensor); // as nested lists
void spell_tensor(Text *out, const OnnxTensor *tensor);

bool is_identifier(const char *name); // a keyword is none
bool is_index(const char *name);      // a small number with no zero in front

// An identifier that is as like `name` as may be, or else `otherwise`.
const char *onnx_identifier(OnnxModel *model, const char *name, const char *otherwise);

// Adds `name` to the table, or if it is there the first of name_2, name_3... that is not.
const char *onnx_unique(OnnxModel *model, Table *taken, const char *name);

// Adds a statement and a newline. One that is too long is broken after commas and operators.
void spell_line(Text *out, int indent, const char *line);

// ---- Brackets. A higher precedence binds more tightly.

enum { PRECEDENCE_ATOM = 15 };

int precedence_of(const char *expression);
int precedence_between(const char *before, const char *after); // that an operand there must have

// ---- The holes for inputs in a node's source. "$0:plain" takes a value in whatever form it has.

typedef enum { AS_TENSOR, AS_NUMBER, AS_LIST, AS_OPERAND, AS_IT_IS } Wanted;

typedef struct {
    const char *start, *end;
    size_t input;
    Wanted wanted;
} Hole;

bool next_hole(const char *source, Hole *hole);
