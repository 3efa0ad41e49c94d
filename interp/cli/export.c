// export.c: `nnl export`.
#include "interp/model/export.h"

#include <string.h>

#include "interp/cli/cli.h"
#include "interp/formats/kind.h"
#include "lang/syntax/number.h"
#include "lang/syntax/parse.h"

static const Option option_shape = {
    "input", 0, "SHAPE",
    "the shape of an input, such as 1x80x3000 or batch,3,224,224; once for each"};

// Sizes with x or commas between them. `_` or a name is a free size, and names need the commas.
static bool parse_pattern(const char *text, InputPattern *pattern, Arena *arena, Error *err) {
    const char *separator = text[strspn(text, "0123456789_x")] ? "," : "x";
    for (const char *at = text;; at++) {
        size_t length = strcspn(at, separator);
        int axis = pattern->shape.rank++;
        char *word = arena_copy(arena, at, length);
        if (!word) return fail_memory(err);
        if (axis == MAX_RANK) return fail_usage(err, "--input takes at most %d sizes", MAX_RANK);
        int64_t *size = &pattern->shape.size[axis];
        if (is_plain_name(word)) {
            *size = FREE_SIZE;
            if (strcmp(word, "_") != 0) pattern->names[axis] = word;
        } else if (read_integer(word, length, 10, size) != NUMBER_OK || *size < 0) {
            return fail_usage(
                err, "--input takes sizes such as 1x80x3000 or batch,3,224,224, got '%s'", text);
        }
        at += length;
        if (!*at) return true;
    }
}

static bool read_patterns(const Invocation *invocation, ExportedPass *pass, Arena *arena) {
    size_t at = 0;
    for (const char *text; (text = option_next(invocation, &option_shape, &at));) {
        InputPattern pattern = {0};
        if (!parse_pattern(text, &pattern, arena, invocation->err)) return false;
        if (!array_push(&pass->inputs, pattern)) return fail_memory(invocation->err);
    }
    return true;
}

static bool open_target(const Invocation *invocation, Target *target) {
    if (invocation->words.count > 1) return target_open(invocation, target);
    target->model = open_model(invocation, MODE_QUIET);
    return target->model != NULL;
}

static bool export(Invocation *invocation) {
    const char *output = option_value(invocation, &option_output);
    if (!output) return fail_usage(invocation->err, "nnl export needs -o OUT, the file to write");
    if (!export_check(output, invocation->err)) return false;
    if (!has_extension(output, ".onnx") &&
        (invocation->words.count > 1 || option_value(invocation, &option_shape)))
        return fail_usage(invocation->err, "PATH and --input are only for an export to .onnx");
    Text notes = {0};
    Arena arena = {0};
    Target target = {0};
    ExportedPass pass = {0};
    bool ok = read_patterns(invocation, &pass, &arena) && open_target(invocation, &target);
    pass.callee = target.callee;
    ok = ok && export_model(target.model, &pass, output, &notes);
    if (ok) report_notes(invocation->terminal, &notes);
    text_free(&notes);
    array_free(&pass.inputs);
    arena_free(&arena);
    target_close(&target);
    return ok;
}

const Command export_command = {
    .name = "export",
    .usage = "MODEL [PATH] -o OUT",
    .summary = "Writes a model's weights, its source or its graph for other programs.\nOUT ends in "
               ".safetensors or .npz for the weights, in .nnl for the source, or in .onnx\nfor the "
               "forward pass, or the module, method or function at PATH.",
    .least_words = 1,
    .most_words = 2,
    .options = (const Option *const[]){&option_output, &option_shape, &option_db, &option_allow,
                                       &option_force, NULL},
    .run = export,
};
