// export_sketch.c: names, constants, and the reading of formulas. Field numbers are onnx.proto's.
#include "interp/onnx/export_sketch.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "interp/onnx/graph.h"
#include "interp/onnx/wire_write.h"

enum { MOST_INTEGERS = 2 * MAX_RANK, MOST_OPERANDS = 6, LONGEST_FORMULA = 1024 };

bool sketch_check(Sketch *sketch, bool ok) {
    sketch->failed |= !ok;
    return !sketch->failed;
}

static bool check_memory(Sketch *sketch, bool ok) {
    return sketch_check(sketch, ok || sketch->failed || fail_memory(sketch->err));
}

void *sketch_allocate(Sketch *sketch, size_t size) {
    void *memory = arena_alloc(&sketch->arena, size);
    return check_memory(sketch, memory != NULL) ? memory : NULL;
}

const char *sketch_name(Sketch *sketch, const char *wanted) {
    size_t *last = table_get(&sketch->names, wanted);
    Text text = {0};
    text_add(&text, wanted);
    while (last && !text.failed && table_get(&sketch->names, text_string(&text))) {
        text_truncate(&text, 0);
        text_format(&text, "%s_%zu", wanted, ++*last);
    }
    char *name = text.failed ? NULL : arena_string(&sketch->arena, text_string(&text));
    size_t *count = arena_alloc(&sketch->arena, sizeof *count);
    text_free(&text);
    return check_memory(sketch, name && count && table_set(&sketch->names, name, count)) ? name
                                                                                         : NULL;
}

// ---- Constants

Term sketch_initializer(Sketch *sketch, const char *name, Origin *origin) {
    if (sketch_check(sketch, origin != NULL) && (name = sketch_name(sketch, name)) &&
        check_memory(sketch, array_push(&sketch->initializers, (Initializer){name, origin})))
        return (Term){name, origin->dtype};
    origin_release(origin);
    return (Term){0};
}

// `values` are 8 bytes each. Equal literals are one initializer.
static Term literal(Sketch *sketch, DType dtype, const Shape *shape, DType from,
                    const void *values) {
    if (sketch->failed) return (Term){0};
    size_t count = (size_t)shape_elements(shape);
    uint64_t bits[MOST_INTEGERS] = {0};
    dtype_convert(dtype, bits, from, values, count);
    char key[17 * MOST_INTEGERS + 16];
    int length = snprintf(key, sizeof key, "%d %d", dtype, shape->rank);
    for (size_t i = 0; i < count; i++)
        length += snprintf(key + length, sizeof key - (size_t)length, " %" PRIx64, bits[i]);
    const char *known = table_get(&sketch->literals, key);
    if (known) return (Term){known, dtype};

    void *data = malloc(sizeof bits);
    if (data) memcpy(data, bits, sizeof bits);
    Origin *origin = data ? origin_of_memory(dtype, shape, data, sketch->err) : NULL;
    check_memory(sketch, origin != NULL);
    Term term = sketch_initializer(sketch, "constant", origin);
    const char *kept = arena_string(&sketch->arena, key);
    check_memory(sketch, kept && table_set(&sketch->literals, kept, (void *)term.name));
    return term;
}

Term sketch_real(Sketch *sketch, double value, DType dtype) {
    return literal(sketch, dtype, &(Shape){0}, DTYPE_F64, &value);
}

Term sketch_integer(Sketch *sketch, int64_t value, DType dtype) {
    return literal(sketch, dtype, &(Shape){0}, DTYPE_I64, &value);
}

Term sketch_integers(Sketch *sketch, const int64_t *values, int count) {
    assert(count <= MOST_INTEGERS);
    return literal(sketch, DTYPE_I64, &(Shape){1, {count}}, DTYPE_I64, values);
}

Term sketch_cast(Sketch *sketch, Term x, DType dtype) {
    if (!x.name || x.dtype == dtype) return x;
    return formula(sketch, &x, "Cast{to=%d}(a)", onnx_element(dtype));
}

// ---- Nodes

static const char *past_commas(const char *at) { return at + strspn(at, ", "); }

// `at` is at a `[`.
static const char *read_integers(const char *at, int64_t *values, int *count) {
    char *end = NULL;
    for (at++; *at != ']'; at = past_commas(end)) {
        assert(*count < MOST_INTEGERS);
        values[(*count)++] = strtoll(at, &end, 10);
    }
    return at + 1;
}

static void add_bytes(Text *message, int field, const char *bytes, size_t length) {
    wire_add_header(message, field, length);
    text_add_bytes(message, bytes, length);
}

// Returns the end of `name=value`.
static const char *add_attribute(Text *node, const char *at) {
    enum { FLOAT = 1, INT = 2, STRING = 3, INTS = 7 };
    Text attribute = {0};
    size_t length = strcspn(at, "=");
    add_bytes(&attribute, 1, at, length);
    at += length + 1;
    length = strcspn(at, ",}");
    int type = *at == '[' ? INTS : *at == '\'' ? STRING : memchr(at, '.', length) ? FLOAT : INT;
    int64_t values[MOST_INTEGERS];
    int count = 0;
    if (type == INTS) length = (size_t)(read_integers(at, values, &count) - at);
    for (int i = 0; i < count; i++) wire_add_integer(&attribute, 8, values[i]);
    if (type == STRING) add_bytes(&attribute, 4, at + 1, length - 2);
    if (type == FLOAT) wire_add_float(&attribute, 2, strtof(at, NULL));
    if (type == INT) wire_add_integer(&attribute, 3, strtoll(at, NULL, 10));
    wire_add_integer(&attribute, 20, type);
    wire_add_message(node, 5, &attribute);
    return at + length;
}

static size_t word_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length])) length++;
    return length;
}

void sketch_node(Sketch *sketch, const char *head, const Term *inputs, size_t input_count,
                 Term *outputs, size_t output_count) {
    if (sketch->failed) return;
    size_t length = word_length(head);
    const char *scope = sketch->scope ? sketch->scope : "";
    char *wanted = format_string("%s%s%.*s", scope, *scope ? "/" : "", (int)length, head);
    const char *name = check_memory(sketch, wanted != NULL) ? sketch_name(sketch, wanted) : NULL;
    for (size_t i = 0; name && i < output_count; i++)
        if (!outputs[i].name) outputs[i].name = i ? sketch_name(sketch, wanted) : name;
    free(wanted);
    if (sketch->failed) return;

    Text node = {0};
    while (input_count && !inputs[input_count - 1].name) input_count--;
    for (size_t i = 0; i < input_count; i++)
        wire_add_string(&node, 1, inputs[i].name ? inputs[i].name : "");
    for (size_t i = 0; i < output_count; i++) wire_add_string(&node, 2, outputs[i].name);
    wire_add_string(&node, 3, name);
    add_bytes(&node, 4, head, length);
    if (head[length] == '{')
        for (const char *at = head + length + 1; *at != '}';)
            at = past_commas(add_attribute(&node, at));
    wire_add_message(&sketch->fields, 1, &node);
}

static DType result_dtype(const char *head, const Term *inputs) {
    static const char *const tests[] = {"Equal", "Less", "Greater", "IsNaN", "IsInf"};
    static const char *const counts[] = {"Shape", "Size", "ArgM"};
    DType dtype = inputs[starts_with(head, "Where")].dtype;
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (starts_with(head, tests[i])) dtype = DTYPE_BOOL;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (starts_with(head, counts[i])) dtype = DTYPE_I64;
    if (starts_with(head, "Cast{")) onnx_dtype(strtoll(strchr(head, '=') + 1, NULL, 10), &dtype);
    return dtype;
}

static Term read_term(Sketch *sketch, const Term *terms, const char **at);

static Term read_call(Sketch *sketch, const Term *terms, const char **at) {
    const char *head = *at;
    Term inputs[MOST_OPERANDS] = {0};
    size_t count = 0;
    for (*at = strchr(head, '(') + 1; **at != ')'; *at = past_commas(*at)) {
        assert(count < MOST_OPERANDS);
        inputs[count++] = read_term(sketch, terms, at);
    }
    ++*at;
    Term result = {.dtype = result_dtype(head, inputs)};
    sketch_node(sketch, head, inputs, count, &result, 1);
    return result;
}

static Term read_term(Sketch *sketch, const Term *terms, const char **at) {
    char first = **at, *end = NULL;
    if (isupper((unsigned char)first)) return read_call(sketch, terms, at);
    if (first == '_' || (islower((unsigned char)first) && word_length(*at) == 1)) {
        ++*at;
        return first == '_' ? (Term){0} : terms[first - 'a'];
    }
    if (first == '[') {
        int64_t values[MOST_INTEGERS];
        int count = 0;
        *at = read_integers(*at, values, &count);
        return sketch_integers(sketch, values, count);
    }
    Term number = first == '#' ? sketch_integer(sketch, strtoll(*at + 1, &end, 10), DTYPE_I64)
                               : sketch_real(sketch, strtod(*at, &end), terms[0].dtype);
    *at = end;
    return number;
}

Term formula(Sketch *sketch, const Term *terms, const char *format, ...) {
    if (sketch->failed) return (Term){0};
    char text[LONGEST_FORMULA];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const char *at = text;
    return read_term(sketch, terms, &at);
}

void sketch_port(Sketch *sketch, bool is_input, Term term, const Shape *shape,
                 const char *const *size_names) {
    if (sketch->failed) return;
    Text sizes = {0}, tensor = {0}, type = {0}, port = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        Text size = {0};
        if (shape->size[axis] >= 0)
            wire_add_integer(&size, 1, shape->size[axis]);
        else if (size_names[axis])
            wire_add_string(&size, 2, size_names[axis]);
        wire_add_message(&sizes, 1, &size);
    }
    wire_add_integer(&tensor, 1, onnx_element(term.dtype));
    wire_add_message(&tensor, 2, &sizes);
    wire_add_message(&type, 1, &tensor);
    wire_add_string(&port, 1, term.name);
    wire_add_message(&port, 2, &type);
    wire_add_message(&sketch->fields, is_input ? 11 : 12, &port);
}

void sketch_free(Sketch *sketch) {
    for (size_t i = 0; i < sketch->initializers.count; i++)
        origin_release(sketch->initializers.items[i].origin);
    array_free(&sketch->initializers);
    text_free(&sketch->fields);
    table_free(&sketch->names);
    table_free(&sketch->literals);
    arena_free(&sketch->arena);
}
