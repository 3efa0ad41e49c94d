// writer.h: what the parts of the writer of functions share. Others need only function.h.
#pragma once

#include "interp/onnx/function.h"
#include "interp/onnx/spelling.h"

typedef struct {
    const char *name;
    bool is_held, is_plain; // plain: it says nothing of what it holds
} Variable;

// A value, while one function is written.
typedef struct OnnxLocal {
    size_t function; // that the rest is about
    size_t reads;    // that are still to be written
    bool is_inlined;
    const OnnxNode *node; // that gives it here
    size_t width, depth;  // of its expression
    Variable *variable;
} Local;

typedef struct {
    const OnnxMethod *method;
    OnnxModel *model;
    size_t function;
    Table variables;
    size_t numbered; // variables that took the next number for want of a free name
    Variable *freed; // the first that the present statement has let go
    Text *out;
    int indent;
    bool failed; // for want of memory; the rest is then written to no purpose
    Local spare_local;
    Variable spare_variable;
} Writer;

// ---- variables.c

Local *writer_local(Writer *writer, OnnxValue *value);
Variable *writer_free_variable(Writer *writer, const char *stem);

// Gives the value a variable until its last read, and returns the name. The hint may be NULL.
const char *writer_assign(Writer *writer, OnnxValue *value, const char *hint);
void writer_finish_read(Writer *writer, OnnxValue *value);

// ---- expression.c

void writer_count_reads(Writer *writer, const OnnxGraph *graph); // those in subgraphs too
void writer_plan(Writer *writer, const OnnxGraph *graph);        // decides what is inlined

// Each of these counts as a read of the values that it writes.
void writer_value(Writer *writer, OnnxValue *value, Wanted wanted, Text *out);
void writer_expression(Writer *writer, const OnnxNode *node, Text *out);

// Adds the operand, in brackets if it binds less tightly than that, and frees it.
void spell_operand(Text *out, Text *operand, int precedence);
