// misfits.c: tensors that only the source, or only the model file, has.
//
// A misspelt path would otherwise go unnoticed, with random numbers in place of trained ones.
#include "interp/model/model.h"

// The first of some paths, and how many there are.
typedef struct {
    const char *first;
    size_t count;
} Sample;

static void sample_add(Sample *sample, const char *path) {
    if (sample->count++ == 0) sample->first = path;
}

static void describe(Sample sample, const char *before, const char *after, Text *out) {
    if (sample.count == 0) return;
    text_format(out, "%s the tensor '%s'", before, sample.first);
    if (sample.count > 1) text_format(out, " and %zu more", sample.count - 1);
    text_add(out, after);
}

// Any one path of a tie will do, and a weight may have been read before the file was made.
static bool is_stored(const Model *model, const TreeEntry *entry) {
    return entry->value.weight->stored_at || manifest_tensor(&model->stored, entry->path);
}

// Leaves a text empty when there is nothing to say.
static bool find_misfits(Model *model, Text *missing_text, Text *unused_text) {
    Tree tree = {0};
    Sample missing = {0}, unused = {0};
    bool ok = model_tree(model, false, &tree);
    for (size_t i = 0; ok && i < tree.entries.count; i++) {
        const TreeEntry *entry = &tree.entries.items[i];
        if (entry_is_tensor(entry) && entry->first == i && !is_stored(model, entry))
            sample_add(&missing, entry->path);
    }
    for (size_t i = 0; ok && i < model->stored.tensors.count; i++)
        if (table_index(&tree.by_path, model->stored.tensors.items[i].path) < 0)
            sample_add(&unused, model->stored.tensors.items[i].path);
    describe(missing, "the model file lacks", "", missing_text);
    describe(unused, "the source has no place for", " in the model file", unused_text);
    tree_free(&tree);
    return ok && (!(missing_text->failed || unused_text->failed) || fail_memory(model->err));
}

bool model_warn_of_misfits(Model *model) {
    Text missing = {0}, unused = {0};
    bool ok =
        find_misfits(model, &missing, &unused) &&
        (!missing.length || model_warn(model, "%s, so the initialiser is used", missing.bytes)) &&
        (!unused.length || model_warn(model, "%s", unused.bytes));
    text_free(&missing);
    text_free(&unused);
    return ok;
}

bool model_check_fits(Model *model) {
    Text missing = {0}, unused = {0};
    bool ok = find_misfits(model, &missing, &unused);
    if (ok && (missing.length || unused.length))
        ok = fail(model->err, "the script no longer fits its model file: %s",
                  missing.length ? missing.bytes : unused.bytes);
    text_free(&missing);
    text_free(&unused);
    return ok;
}
