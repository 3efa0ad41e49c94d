// quantize.c: `nnl quantize`.
#include <string.h>

#include "interp/cli/cli.h"
#include "interp/store/store.h"
#include "lang/base/output.h"
#include "lang/graph/encoding.h"

static const Option option_to = {"to", 0, "ENCODING", "f16, bf16, q8 or q4"};

// Biases, norms, depthwise filters and a classifier's few rows save little and suffer most.
enum { LEAST_SIDE = 32 };

static bool is_large_matrix(const Shape *shape) {
    return shape->rank >= 2 && shape->size[0] >= LEAST_SIDE &&
           shape_elements(shape) / shape->size[0] >= LEAST_SIDE;
}

// Makes a set of the paths of embeddings and ties. Such a table is often the output layer too,
// where 4 bits can ruin a model.
static bool find_tables(const Manifest *manifest, Table *tables, Error *err) {
    for (size_t i = 0; i < manifest->tensors.count; i++) {
        const TensorRow *row = &manifest->tensors.items[i];
        bool is_embedding = strcmp(manifest_module(manifest, row->module)->kind, "Embedding") == 0;
        if ((row->tied_to || is_embedding) &&
            !table_set(tables, row->tied_to ? row->tied_to : row->path, NULL))
            return fail_memory(err);
    }
    return true;
}

typedef enum { ENCODED, TABLE, SMALL, BUFFER, NOT_F32, NO_GAIN, FATE_COUNT } Fate;

static const char *const reasons[FATE_COUNT] = {
    [SMALL] = "vectors and small matrices",
    [BUFFER] = "buffers",
    [NOT_F32] = "not declared as f32",
    [NO_GAIN] = "no larger already",
};

typedef struct {
    size_t tensors;
    double before, after; // bytes
} Tally;

static size_t stored_bytes(const TensorRow *row) {
    return origin_bytes(origin_stored(row->origin));
}

static Fate fate_of(const TensorRow *row, TensorEncoding encoding) {
    if (row->role != TENSOR_PARAM) return BUFFER;
    if (!is_large_matrix(&row->origin->shape)) return SMALL;
    if (row->dtype != DTYPE_F32 || row->origin->dtype != DTYPE_F32) return NOT_F32;
    return encoding_bytes(encoding, &row->origin->shape) < stored_bytes(row) ? ENCODED : NO_GAIN;
}

static bool encode_tensors(Manifest *manifest, TensorEncoding wanted, const Table *spared,
                           Tally *tallies, Error *err) {
    for (size_t i = 0; i < manifest->tensors.count; i++) {
        TensorRow *row = &manifest->tensors.items[i];
        if (row->tied_to) continue;
        bool is_spared = table_index(spared, row->path) >= 0;
        TensorEncoding encoding = is_spared ? ENCODING_Q8 : wanted;
        Fate fate = fate_of(row, encoding);
        if (fate == ENCODED && is_spared) fate = TABLE;
        tallies[fate].tensors++;
        tallies[fate].before += (double)stored_bytes(row);
        if (fate <= TABLE) {
            Origin *encoded = origin_encode(row->origin, encoding, row->path, err);
            if (!encoded) return false;
            origin_release(row->origin);
            row->origin = encoded;
        }
        tallies[fate].after += (double)stored_bytes(row);
    }
    manifest_share_ties(manifest);
    return true;
}

static void describe(const Tally *tallies, const char *encoding, Text *out) {
    for (Fate fate = ENCODED; fate < FATE_COUNT; fate++) {
        const Tally *tally = &tallies[fate];
        if (fate != ENCODED && tally->tensors == 0) continue;
        text_format(out, "%s %zu tensor%s", fate <= TABLE ? "stored" : "kept", tally->tensors,
                    tally->tensors == 1 ? "" : "s");
        if (fate <= TABLE) {
            text_format(out, " as %s: from ",
                        fate == TABLE ? "q8 (embeddings and ties)" : encoding);
            text_add_size(out, tally->before);
            text_add(out, " to ");
        } else {
            text_format(out, " (%s): ", reasons[fate]);
        }
        text_add_size(out, tally->after);
        text_add(out, "\n");
    }
}

static void show_progress(void *context, uint64_t done, uint64_t total) {
    const Console *console = context;
    console->progress(console->context, "quantizing", done, total);
}

static bool write_copy(const Invocation *invocation, Model *model, TensorEncoding encoding,
                       Text *out) {
    Error *err = invocation->err;
    Manifest manifest = {0};
    Tally tallies[FATE_COUNT] = {0};
    Table spared = {0};
    bool ok = store_load(model->store, model->stored.checkpoint.id, &manifest, err) &&
              (encoding != ENCODING_Q4 || find_tables(&manifest, &spared, err)) &&
              encode_tensors(&manifest, encoding, &spared, tallies, err);
    table_free(&spared);
    describe(tallies, option_value(invocation, &option_to), out);
    if (manifest.state.json) text_add(out, "left out the training state\n");
    state_free(&manifest.state);
    manifest.checkpoint.label = "quantize";
    ok = ok &&
         store_create(option_value(invocation, &option_output), model->options.force, &manifest,
                      &(StoreProgress){show_progress, &model->options.console}, err);
    manifest_free(&manifest);
    return ok;
}

static bool quantize(Invocation *invocation) {
    Error *err = invocation->err;
    const char *input = invocation->words.items[0], *to = option_value(invocation, &option_to);
    const char *output = option_value(invocation, &option_output);
    TensorEncoding encoding;
    if (!output) return fail_usage(err, "nnl quantize needs -o FILE, the model file to make");
    if (!to) return fail_usage(err, "nnl quantize needs --to, with %s", option_to.help);
    if (!encoding_from_name(to, &encoding))
        return fail_usage(err, "--to takes %s, got '%s'", option_to.help, to);
    if (!output_check(output, option_value(invocation, &option_force) != NULL, err)) return false;

    Text text = {0};
    Model *model = open_model(invocation, MODE_RUN);
    bool ok = model &&
              (model->store ||
               fail(err, "%s is not a model file: make one with nnl import or nnl init", input)) &&
              write_copy(invocation, model, encoding, &text);
    model_free(model);
    if (ok) return print_output(invocation, &text);
    text_free(&text);
    return false;
}

const Command quantize_command = {
    .name = "quantize",
    .usage = "FILE -o FILE --to ENCODING",
    .summary = "Makes a copy of a model file with smaller weights.\nVectors, small matrices and "
               "buffers stay as they are.",
    .least_words = 1,
    .most_words = 1,
    .options =
        (const Option *const[]){&option_output, &option_to, &option_allow, &option_force, NULL},
    .run = quantize,
};
