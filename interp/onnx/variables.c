// variables.c: names the variables of a function, and takes each back after its last read.
#include <stdio.h>
#include <string.h>

#include "interp/onnx/writer.h"

Local *writer_local(Writer *writer, OnnxValue *value) {
    if (!value->local) value->local = onnx_alloc(writer->model, sizeof *value->local);
    if (!value->local) {
        writer->failed = true;
        return &writer->spare_local;
    }
    if (value->local->function != writer->function)
        *value->local = (Local){.function = writer->function};
    return value->local;
}

static Variable *try_name(Writer *writer, const char *name) {
    if (table_index(writer->method->reserved, name) >= 0) return NULL;
    Variable *variable = table_get(&writer->variables, name);
    if (variable) return variable->is_held ? NULL : variable;
    variable = onnx_alloc(writer->model, sizeof *variable);
    if (variable && (variable->name = onnx_format(writer->model, "%s", name)) &&
        onnx_set(writer->model, &writer->variables, variable->name, variable))
        return variable;
    writer->failed = true;
    writer->spare_variable.name = "";
    return &writer->spare_variable;
}

Variable *writer_free_variable(Writer *writer, const char *stem) {
    enum { TRIES = 20 };
    char name[96];
    Variable *variable = try_name(writer, stem);
    const char *letters = strcmp(stem, "x") == 0 ? "yz" : strcmp(stem, "n") == 0 ? "mk" : "";
    for (; !variable && *letters; letters++) variable = try_name(writer, (char[]){*letters, '\0'});
    for (size_t i = 2; !variable; i++) {
        snprintf(name, sizeof name, "%.64s%s%zu", stem, strlen(stem) > 1 ? "_" : "",
                 i <= TRIES ? i : TRIES + ++writer->numbered);
        variable = try_name(writer, name);
    }
    return variable;
}

const char *writer_assign(Writer *writer, OnnxValue *value, const char *hint) {
    static const char *const stems[] = {
        [FORM_TENSOR] = "x", [FORM_NUMBER] = "n", [FORM_LIST] = "sizes"};
    bool is_plain = !hint && value->form == FORM_TENSOR;
    Variable *variable = is_plain && writer->freed && !writer->freed->is_held
                             ? writer->freed
                             : writer_free_variable(writer, hint ? hint : stems[value->form]);
    variable->is_held = true;
    variable->is_plain = is_plain;
    writer_local(writer, value)->variable = variable;
    return variable->name;
}

void writer_finish_read(Writer *writer, OnnxValue *value) {
    Local *local = writer_local(writer, value);
    if (--local->reads > 0 || !local->variable) return;
    local->variable->is_held = false;
    if (local->variable->is_plain && (!writer->freed || strcmp(local->variable->name, "x") == 0))
        writer->freed = local->variable;
}
