// export_landmarks.c: gathers ints from modules and from the tokens of sources.
#include "interp/onnx/export_landmarks.h"

#include "lang/syntax/lexer.h"
#include "lang/syntax/number.h"

typedef struct {
    Landmarks *marks;
    ARRAY(const Source *) read;
    Error *err;
} Finder;

static bool add_size(Finder *finder, int64_t size) {
    Landmarks *marks = finder->marks;
    for (size_t i = 0; i < marks->sizes.count; i++)
        if (marks->sizes.items[i] == size) return true;
    return array_push(&marks->sizes, size) || fail_memory(finder->err);
}

static bool add_around(Finder *finder, int64_t number) {
    return number < finder->marks->least || number > finder->marks->most ||
           (add_size(finder, number) && add_size(finder, number - 1) &&
            add_size(finder, number + 1));
}

static bool add_module(Finder *finder, const Module *module) {
    for (size_t i = 0; i < module_slot_count(module); i++)
        if (module->slots[i].type == VALUE_INT && !add_around(finder, module->slots[i].integer))
            return false;
    return true;
}

static bool add_source(Finder *finder, const Source *source) {
    if (!source) return true;
    for (size_t i = 0; i < finder->read.count; i++)
        if (finder->read.items[i] == source) return true;
    Lexer lexer;
    Token token;
    bool ok = (array_push(&finder->read, source) || fail_memory(finder->err)) &&
              lexer_start(&lexer, source, finder->err);
    while (ok && (ok = lexer_next(&lexer, &token)) && token.kind != TOKEN_END) {
        Span span = token.span;
        int64_t number = 0;
        if (token.kind == TOKEN_INT &&
            read_integer(source->text + span.begin, span.end - span.begin, 0, &number) == NUMBER_OK)
            ok = add_around(finder, number);
    }
    return ok;
}

bool landmarks_find(const Pass *pass, const Code *code, const Recording *recording,
                    Landmarks *marks) {
    Finder finder = {.marks = marks, .err = vm_error(pass->vm)};
    bool ok = add_source(&finder, code->span.source);
    for (size_t i = 0; ok && i < pass->tree->entries.count; i++) {
        Value value = pass->tree->entries.items[i].value;
        ok = value.type != VALUE_MODULE || add_module(&finder, value.module);
    }
    for (size_t i = 0; ok && i < recording->steps.count; i++)
        ok = add_source(&finder, recording->steps.items[i].site.span.source);
    array_free(&finder.read);
    return ok;
}
