// match.c: matches a checkpoint's tensors with a model's by path, and lists all that do not fit.
#include <string.h>

#include "interp/builtins/files.h"
#include "interp/model/import.h"
#include "lang/base/suggest.h"

// Finding a suggestion reads every unused name, so only this many tensors get one.
enum { MAX_SUGGESTIONS = 500 };

typedef struct {
    Model *model;
    const Tree *tree;
    const Map *given;
    size_t *supplier; // for the first entry of each weight, the entry whose path is given, or 0
    Text *problems;
    size_t missing, unused, wrong;
} Match;

static Node *given_node(const Match *match, size_t index) {
    const Value *value = map_find_text(match->given, match->tree->entries.items[index].path);
    return value ? value->node : NULL;
}

static bool is_used(const Match *match, const char *name) {
    ptrdiff_t index = table_index(&match->tree->by_path, name);
    return index >= 0 && entry_is_tensor(&match->tree->entries.items[index]);
}

static bool check_given(const Map *given, Error *err) {
    size_t at = 0;
    for (const MapEntry *entry; (entry = map_next(given, &at));) {
        if (entry->key.type != VALUE_STR)
            return fail(err, "convert must name each tensor with a str, got %s",
                        value_described(entry->key));
        if (entry->value.type != VALUE_TENSOR)
            return fail(err, "convert must give a tensor for '%s', got %s",
                        entry->key.string->bytes, value_described(entry->value));
    }
    return true;
}

static bool have_same_values(const Match *match, size_t first, size_t second, bool *same) {
    const TreeEntry *entries = match->tree->entries.items;
    enum { BATCH = 1 << 20 };
    Error *err = match->model->err;
    Origin *origins[2] = {0};
    char *bytes = malloc(2 * (size_t)BATCH);
    bool ok = bytes || fail_memory(err);
    for (size_t i = 0; ok && i < 2; i++) {
        Origin *plain = origin_of_node(match->model->vm, given_node(match, i ? second : first));
        ok = plain && (origins[i] = origin_convert(plain, entries[first].value.weight->dtype, err));
        origin_release(plain);
    }
    *same = true;
    for (size_t done = 0; ok && *same && done < origin_bytes(origins[0]); done += BATCH) {
        size_t rest = origin_bytes(origins[0]) - done, size = rest < BATCH ? rest : BATCH;
        ok = origins[0]->read(origins[0], done, size, bytes, err) &&
             origins[1]->read(origins[1], done, size, bytes + BATCH, err);
        *same = ok && memcmp(bytes, bytes + BATCH, size) == 0;
    }
    origin_release(origins[0]);
    origin_release(origins[1]);
    free(bytes);
    return ok;
}

static bool is_transposed(const Shape *a, const Shape *b) {
    return a->rank == 2 && b->rank == 2 && a->size[0] == b->size[1] && a->size[1] == b->size[0];
}

static bool match_entry(Match *match, size_t index) {
    const TreeEntry *entry = &match->tree->entries.items[index];
    const Node *given = entry_is_tensor(entry) ? given_node(match, index) : NULL;
    if (!given) return true;
    const Shape *wanted = &entry->value.weight->shape;
    size_t *supplier = &match->supplier[entry->first];
    bool same = true;
    if (!shape_equal(wanted, &given->shape)) {
        text_format(match->problems,
                    "wrong shape: %s is %s in the checkpoint, but %s in the model%s\n", entry->path,
                    shape_show(&given->shape).text, shape_show(wanted).text,
                    is_transposed(wanted, &given->shape) ? "; transpose it in `convert`" : "");
        match->wrong++;
    } else if (*supplier && shape_equal(wanted, &given_node(match, *supplier)->shape) &&
               !have_same_values(match, *supplier, index, &same)) {
        return false;
    } else if (!same) {
        text_format(
            match->problems,
            "wrong tie: %s and %s are one tensor in the model, but differ in the checkpoint\n",
            match->tree->entries.items[*supplier].path, entry->path);
        match->wrong++;
    }
    if (!*supplier) *supplier = index;
    return true;
}

static bool differ_by_prefix(const char *a, const char *b) {
    const char *longer = strlen(a) > strlen(b) ? a : b, *shorter = longer == a ? b : a;
    return ends_with(longer, shorter) && strlen(longer) > strlen(shorter) &&
           longer[strlen(longer) - strlen(shorter) - 1] == '.';
}

// The unused tensor of the same shape whose name is nearest, or NULL.
static const char *suggest_unused(const Match *match, const TreeEntry *missing) {
    Suggestion guess = suggest_for(missing->path);
    guess.distance = strlen(missing->path) / 2 + 1;
    size_t at = 0;
    for (const MapEntry *entry; (entry = map_next(match->given, &at));) {
        const char *name = entry->key.string->bytes;
        if (!shape_equal(&entry->value.node->shape, &missing->value.weight->shape) ||
            is_used(match, name))
            continue;
        if (differ_by_prefix(name, missing->path)) return name;
        suggest_consider(&guess, name);
    }
    return guess.best;
}

static void list_missing_and_unused(Match *match) {
    for (size_t i = 0; i < match->tree->entries.count; i++) {
        const TreeEntry *entry = &match->tree->entries.items[i];
        if (!entry_is_tensor(entry) || entry->first != i || match->supplier[i]) continue;
        text_format(match->problems, "missing: %s %s", entry->path,
                    shape_show(&entry->value.weight->shape).text);
        const char *nearest =
            match->missing++ < MAX_SUGGESTIONS ? suggest_unused(match, entry) : NULL;
        if (nearest) text_format(match->problems, "; did you mean '%s'?", nearest);
        text_add(match->problems, "\n");
    }
    size_t at = 0;
    for (const MapEntry *entry; (entry = map_next(match->given, &at));) {
        if (is_used(match, entry->key.string->bytes)) continue;
        text_format(match->problems, "unused: %s %s\n", entry->key.string->bytes,
                    shape_show(&entry->value.node->shape).text);
        match->unused++;
    }
}

static bool judge(const Match *match, bool partial) {
    Error *err = match->model->err;
    if (match->problems->failed) return fail_memory(err);
    if (!match->wrong && (partial || !(match->missing || match->unused))) return true;
    fail(err,
         "the checkpoint's tensors do not fit the model: %zu missing, %zu unused and %zu wrong",
         match->missing, match->unused, match->wrong);
    return !match->wrong &&
           error_append(err, "; map their names with --rename, or allow this with --partial");
}

static bool load_weights(const Match *match) {
    Vm *vm = match->model->vm;
    for (size_t i = 0; i < match->tree->entries.count; i++) {
        if (!match->supplier[i]) continue;
        Origin *origin = origin_of_node(vm, given_node(match, match->supplier[i]));
        bool ok = origin && weight_load(vm, match->tree->entries.items[i].value.weight, origin);
        origin_release(origin);
        if (!ok) return false;
    }
    return true;
}

bool match_tensors(Model *model, const Map *tensors, bool partial, Text *problems) {
    Tree tree = {0};
    Match match = {.model = model, .tree = &tree, .given = tensors, .problems = problems};
    bool ok = check_given(tensors, model->err) && model_tree(model, false, &tree) &&
              ((match.supplier = calloc(tree.entries.count, sizeof *match.supplier)) ||
               fail_memory(model->err));
    for (size_t i = 0; ok && i < tree.entries.count; i++) ok = match_entry(&match, i);
    if (ok) list_missing_and_unused(&match);
    ok = ok && judge(&match, partial) && load_weights(&match);
    free(match.supplier);
    tree_free(&tree);
    return ok;
}
