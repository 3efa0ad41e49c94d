// make_onnx.c: turns lines on standard input into an ONNX file on standard output. It checks
// nothing, so it can make wrong files too. Words have spaces between them:
//
//     opset 17                       or `opset 1 DOMAIN`
//     input x f32 batch,4            "-" is the shape of a scalar
//     tensor w f32 2,2 1 2 3 4       the elements repeat until they fill the shape
//     external w f32 2,2 FILE OFFSET
//     y,z = Op x _ w @NAME n=1 a=0.5 sizes=[1,2] mode=word body={ ...lines... }
//     output y
//     function DOMAIN.Name a,b r { ...lines... }       in which n=$k is the caller's k
//
// An op may be DOMAIN.Op, and ^SCOPES gives the note of PyTorch's dynamo exporter.
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lang/base/text.h"

static char word[512];

// The end of a line is the word "\n", and that of the input is "".
static const char *next_word(void) {
    size_t length = 0;
    int c = ' ';
    while (c == ' ') c = getchar();
    for (; c != EOF && c != ' ' && length < sizeof word - 1; c = getchar()) {
        if (c == '\n' && length && ungetc(c, stdin)) break;
        word[length++] = (char)c;
        if (c == '\n') break;
    }
    word[length] = '\0';
    return word;
}

static bool is(const char *text) { return strcmp(word, text) == 0; }
static bool next_in_line(void) { return *next_word() && !is("\n"); }

// ---- The wire format

static void put_varint(Text *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) text_add_bytes(out, &(uint8_t){(uint8_t)value | 0x80}, 1);
    text_add_bytes(out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_integer(Text *out, uint64_t field, int64_t value) {
    put_varint(out, field << 3);
    put_varint(out, (uint64_t)value);
}

static void put_float(Text *out, uint64_t field, float value) {
    put_varint(out, field << 3 | 5);
    text_add_bytes(out, &value, sizeof value);
}

static void put_bytes(Text *out, uint64_t field, const char *bytes, size_t length) {
    put_varint(out, field << 3 | 2);
    put_varint(out, length);
    text_add_bytes(out, bytes, length);
}

static void put_string(Text *out, uint64_t field, const char *string) {
    put_bytes(out, field, string, strlen(string));
}

static void put_message(Text *out, uint64_t field, Text *message) {
    put_bytes(out, field, text_string(message), message->length);
    text_free(message);
}

static void put_entry(Text *out, uint64_t field, const char *key, const char *value) {
    Text entry = {0};
    put_string(&entry, 1, key);
    put_string(&entry, 2, value);
    put_message(out, field, &entry);
}

static void put_names(Text *out, uint64_t field) {
    for (char *rest = word, *name = NULL; (name = strsep(&rest, ","));)
        put_string(out, field, name);
}

// Writes the word DOMAIN.Name, or Name, as two fields.
static void put_op(Text *out, uint64_t name_field, uint64_t domain_field) {
    const char *dot = strrchr(word, '.');
    put_string(out, name_field, dot ? dot + 1 : word);
    if (dot) put_bytes(out, domain_field, word, (size_t)(dot - word));
}

// ---- The messages

static void read_lines(Text *model, Text *graph, uint64_t node_field);

static int read_element(void) {
    next_word();
    return is("f32") ? 1 : is("i64") ? 7 : is("bool") ? 9 : (int)strtol(word, NULL, 10);
}

static void read_value(Text *graph, uint64_t field) {
    Text value = {0}, type = {0}, tensor = {0}, shape = {0};
    put_string(&value, 1, next_word());
    if (field == 11) {
        put_integer(&tensor, 1, read_element());
        next_word();
        for (char *rest = is("-") ? NULL : word, *size = NULL; (size = strsep(&rest, ","));) {
            Text dimension = {0};
            if (isdigit((unsigned char)*size))
                put_integer(&dimension, 1, strtoll(size, NULL, 10));
            else
                put_string(&dimension, 2, size);
            put_message(&shape, 1, &dimension);
        }
        put_message(&tensor, 2, &shape);
        put_message(&type, 1, &tensor);
        put_message(&value, 2, &type);
    }
    put_message(graph, field, &value);
}

// Floats go as raw bytes, and integers as a list of numbers.
static void read_elements(Text *tensor, int element, int64_t count) {
    double given[64];
    int64_t given_count = 0;
    Text raw = {0};
    while (given_count < 64 && next_in_line()) given[given_count++] = strtod(word, NULL);
    for (int64_t i = 0; given_count && i < count; i++) {
        if (element == 1)
            text_add_bytes(&raw, &(float){(float)given[i % given_count]}, sizeof(float));
        else
            put_integer(tensor, element == 7 ? 7 : 5, (int64_t)given[i % given_count]);
    }
    if (element == 1) put_message(tensor, 9, &raw);
}

static void read_tensor(Text *graph, bool is_external) {
    Text tensor = {0};
    int64_t count = 1;
    put_string(&tensor, 8, next_word());
    int element = read_element();
    put_integer(&tensor, 2, element);
    next_word();
    for (char *rest = is("-") ? NULL : word, *size = NULL; (size = strsep(&rest, ","));) {
        put_integer(&tensor, 1, strtoll(size, NULL, 10));
        count *= strtoll(size, NULL, 10);
    }
    if (is_external) {
        put_entry(&tensor, 13, "location", next_word());
        put_entry(&tensor, 13, "offset", next_word());
        put_integer(&tensor, 14, 1);
    } else {
        read_elements(&tensor, element, count);
    }
    put_message(graph, 5, &tensor);
}

static void read_attribute(Text *node, char *value) {
    Text attribute = {0}, graph = {0};
    int type = 0;
    put_bytes(&attribute, 1, word, (size_t)(value++ - word));
    if (*value == '{') {
        read_lines(NULL, &graph, 1);
        put_message(&attribute, 6, &graph);
        type = 5;
    } else if (*value == '[') {
        while (*value && *value != ']') put_integer(&attribute, 8, strtoll(value + 1, &value, 10));
        type = 7;
    } else if (*value == '$' || isalpha((unsigned char)*value)) {
        put_string(&attribute, *value == '$' ? 21 : 4, value + (*value == '$'));
        type = 3;
    } else if (strchr(value, '.')) {
        put_float(&attribute, 2, strtof(value, NULL));
        type = 1;
    } else {
        put_integer(&attribute, 3, strtoll(value, NULL, 10));
        type = 2;
    }
    put_integer(&attribute, 20, type);
    put_message(node, 5, &attribute);
}

static void read_node(Text *graph, uint64_t field) {
    Text node = {0};
    put_names(&node, 2);
    next_word();
    next_word();
    put_op(&node, 4, 7);
    while (next_in_line()) {
        if (*word == '@')
            put_string(&node, 3, word + 1);
        else if (*word == '^')
            put_entry(&node, 9, "pkg.torch.onnx.name_scopes", word + 1);
        else if (strchr(word, '='))
            read_attribute(&node, strchr(word, '='));
        else
            put_string(&node, 1, is("_") ? "" : word);
    }
    put_message(graph, field, &node);
}

static void read_function(Text *model) {
    Text function = {0};
    next_word();
    put_op(&function, 1, 10);
    next_word();
    put_names(&function, 4);
    next_word();
    put_names(&function, 5);
    next_word();
    read_lines(NULL, &function, 7);
    put_message(model, 25, &function);
}

static void read_opset(Text *model) {
    Text opset = {0};
    put_integer(&opset, 2, strtoll(next_word(), NULL, 10));
    if (next_in_line()) put_string(&opset, 1, word);
    put_message(model, 8, &opset);
}

static void read_lines(Text *model, Text *graph, uint64_t node_field) {
    while (*next_word() && !is("}")) {
        if (is("input") || is("output"))
            read_value(graph, is("input") ? 11 : 12);
        else if (is("tensor") || is("external"))
            read_tensor(graph, is("external"));
        else if (model && is("opset"))
            read_opset(model);
        else if (model && is("function"))
            read_function(model);
        else if (!is("\n"))
            read_node(graph, node_field);
    }
}

int main(void) {
    Text file = {0}, rest = {0}, graph = {0};
    read_lines(&rest, &graph, 1);
    put_integer(&file, 1, 10);
    put_message(&file, 7, &graph);
    text_add_bytes(&file, text_string(&rest), rest.length);
    bool ok = !file.failed && fwrite(file.bytes, 1, file.length, stdout) == file.length;
    text_free(&file);
    text_free(&rest);
    return !ok;
}
