// diff.c: walks the rows of each manifest, and looks each up in the other.
//
// A part is described in words on both sides, and has changed if the words have.
#include "interp/inspect/diff.h"

#include <inttypes.h>
#include <string.h>

#include "interp/formats/json.h"
#include "interp/store/store.h"
#include "kernels/pool.h"
#include "lang/eval/print.h"
#include "lang/graph/encoding.h"
#include "lang/graph/tensor.h"

// The size of a stored chunk, which is then read with no copy.
enum { PIECE_BYTES = 1 << 20 };

typedef struct {
    const Manifest *before, *after;
    DiffOptions options;
    Diff *diff;
    Error *err;
    Text words[2];   // for the part at hand, before and after; empty where there is none
    char *pieces[2]; // of the two tensors at hand
    Pool *pool;
} Comparison;

static bool keep_words(Comparison *c, Text *words, const char **kept) {
    bool ok = !words->failed &&
              (words->length == 0 || (*kept = arena_string(&c->diff->arena, words->bytes)));
    text_truncate(words, 0);
    return ok || fail_memory(c->err);
}

static bool add_change(Comparison *c, Change change) {
    return keep_words(c, &c->words[0], &change.before) &&
           keep_words(c, &c->words[1], &change.after) &&
           (array_push(&c->diff->changes, change) || fail_memory(c->err));
}

static bool add_if_changed(Comparison *c, Change change) {
    if (c->words[0].failed || strcmp(text_string(&c->words[0]), text_string(&c->words[1])) != 0)
        return add_change(c, change);
    text_truncate(&c->words[0], 0);
    text_truncate(&c->words[1], 0);
    return true;
}

// Whether there is such a module on one side alone. Accepts NULL.
static bool comes_or_goes(const Comparison *c, const char *module) {
    return module && !c->options.tensors_only &&
           !(manifest_module(c->before, module) && manifest_module(c->after, module));
}

// ---- Values

static bool have_one_hash(const Origin *a, const Origin *b) {
    const char *x = store_hash(a), *y = store_hash(b);
    return x && y && a->dtype == b->dtype && origin_encoding(a) == origin_encoding(b) &&
           strcmp(x, y) == 0;
}

// The same elements of both tensors. Two threads read a side each, and then compare a half each.
typedef struct {
    Origin *origins[2];
    char *bytes[2];
    size_t first, count;
    bool is_read[2];
    Error errors[2];
    Difference halves[2];
} Piece;

static void read_sides(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    Piece *piece = context;
    for (size_t side = begin; side < end; side++) {
        Origin *origin = piece->origins[side];
        size_t width = dtype_size(origin->dtype);
        piece->is_read[side] = origin->read(origin, piece->first * width, piece->count * width,
                                            piece->bytes[side], &piece->errors[side]);
    }
}

static Elements elements_of(const Piece *piece, int side, size_t first) {
    DType dtype = piece->origins[side]->dtype;
    return (Elements){dtype, piece->bytes[side] + first * dtype_size(dtype)};
}

static void compare_halves(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    Piece *piece = context;
    size_t bounds[] = {0, piece->count / 2 / BLOCK_SIZE * BLOCK_SIZE, piece->count};
    for (size_t half = begin; half < end; half++) {
        Difference part = {0};
        difference_add(&part, elements_of(piece, 0, bounds[half]),
                       elements_of(piece, 1, bounds[half]), bounds[half + 1] - bounds[half]);
        piece->halves[half] = part;
    }
}

static bool compare_piece(Comparison *c, Piece *piece, Difference *difference) {
    // What is not stored is computed by a model, which may not be left to another thread.
    bool are_stored = store_hash(piece->origins[0]) && store_hash(piece->origins[1]);
    piece->errors[0].text[0] = piece->errors[1].text[0] = '\0';
    if (are_stored)
        pool_for(c->pool, 2, piece->count, read_sides, piece);
    else
        read_sides(piece, 0, 2, 0);
    for (int side = 0; side < 2; side++) {
        if (piece->is_read[side]) continue;
        if (*piece->errors[side].text) *c->err = piece->errors[side];
        return false;
    }
    pool_for(c->pool, 2, piece->count, compare_halves, piece);
    difference_merge(difference, &piece->halves[0]);
    difference_merge(difference, &piece->halves[1]);
    return true;
}

// The two are of one shape.
static bool compare_values(Comparison *c, Origin *a, Origin *b, Difference *difference) {
    if (have_one_hash(a, b)) return true;
    if (!c->pool && !(c->pool = pool_create(c->options.threads == 1 ? 1 : 2)))
        return fail_memory(c->err);
    for (int side = 0; side < 2; side++)
        if (!c->pieces[side] && !(c->pieces[side] = malloc(PIECE_BYTES)))
            return fail_memory(c->err);

    DType wider = dtype_size(a->dtype) > dtype_size(b->dtype) ? a->dtype : b->dtype;
    size_t count = (size_t)shape_elements(&a->shape), step = PIECE_BYTES / dtype_size(wider);
    Piece piece = {.origins = {a, b}, .bytes = {c->pieces[0], c->pieces[1]}};
    for (; piece.first < count; piece.first += step) {
        piece.count = count - piece.first < step ? count - piece.first : step;
        if (!interrupt_check(c->options.interrupt, c->err) || !compare_piece(c, &piece, difference))
            return false;
    }
    return true;
}

// ---- Modules and their hyperparameters

static void describe_module(const ModuleRow *row, bool with_size, Text *out) {
    if (!row) return;
    text_add(out, row->kind);
    if (!with_size || row->n_params == 0) return;
    text_add(out, ", ");
    text_add_counted(out, (double)row->n_params, "param");
}

static bool compare_module(Comparison *c, const ModuleRow *row) {
    bool is_alone = comes_or_goes(c, row->path);
    describe_module(manifest_module(c->before, row->path), is_alone, &c->words[0]);
    describe_module(manifest_module(c->after, row->path), is_alone, &c->words[1]);
    return add_if_changed(c, (Change){.part = PART_MODULE,
                                      .path = row->path,
                                      .is_implied = comes_or_goes(c, row->parent)});
}

static void describe_setting(const HyperparamRow *row, Text *out) {
    if (!row) return;
    const Setting *value = &row->value;
    if (value->kind == SETTING_NULL)
        text_add(out, "none");
    else if (value->kind == SETTING_REAL)
        print_float(value->real, out);
    else if (value->kind == SETTING_INTEGER && strcmp(value->type, "bool") == 0)
        text_add(out, value->integer ? "true" : "false");
    else if (value->kind == SETTING_INTEGER)
        text_format(out, "%" PRId64, value->integer);
    else if (strcmp(value->type, "str") == 0 || strcmp(value->type, "path") == 0)
        json_add_string(out, value->text, strlen(value->text));
    else
        text_add(out, value->text);
}

// Lists and maps are JSON, which SQL may have spaced in another way.
static bool are_equal_json(const HyperparamRow *a, const HyperparamRow *b) {
    if (!a || !b || strcmp(a->value.type, b->value.type) != 0 || a->value.kind != SETTING_TEXT ||
        b->value.kind != SETTING_TEXT ||
        (strcmp(a->value.type, "list") != 0 && strcmp(a->value.type, "map") != 0))
        return false;
    json_t *x = json_loads(a->value.text, 0, NULL), *y = json_loads(b->value.text, 0, NULL);
    bool equal = json_equal(x, y);
    json_decref(x);
    json_decref(y);
    return equal;
}

static bool compare_hyperparam(Comparison *c, const HyperparamRow *row) {
    const HyperparamRow *a = manifest_hyperparam(c->before, row->path, row->name);
    const HyperparamRow *b = manifest_hyperparam(c->after, row->path, row->name);
    if (are_equal_json(a, b)) return true;
    describe_setting(a, &c->words[0]);
    describe_setting(b, &c->words[1]);
    return add_if_changed(c, (Change){PART_HYPERPARAM, row->path, row->name,
                                      .is_implied = comes_or_goes(c, row->path)});
}

// ---- Tensors

static Origin *origin_of(const Manifest *manifest, const TensorRow *row) {
    return row->origin ? row->origin : manifest_tensor(manifest, row->tied_to)->origin;
}

static void describe_tensor(const Comparison *c, const Manifest *manifest, const TensorRow *row,
                            Text *out) {
    if (!row) return;
    const Origin *origin = origin_of(manifest, row);
    text_format(out, "%s%s", dtype_name(row->dtype), shape_show(&origin->shape).text);
    if (c->options.tensors_only) return;
    if (origin->dtype != row->dtype || origin_encoding(origin))
        text_format(out, " stored as %s", origin_encoding_name(origin));
    text_add(out, row->role == TENSOR_BUFFER ? " buffer" : row->frozen ? " frozen" : "");
    if (row->tied_to) text_format(out, " tied to %s", row->tied_to);
}

static bool compare_contents(Comparison *c, const TensorRow *a, const TensorRow *b) {
    Origin *x = origin_of(c->before, a), *y = origin_of(c->after, b);
    bool is_told_elsewhere = a->tied_to && b->tied_to && strcmp(a->tied_to, b->tied_to) == 0;
    if (is_told_elsewhere || !shape_equal(&x->shape, &y->shape)) return true;
    ChangedTensor tensor = {.path = a->path, .shape = x->shape};
    if (!compare_values(c, x, y, &tensor.difference)) return false;
    c->diff->equal_tensors += tensor.difference.changed == 0;
    return tensor.difference.changed == 0 || array_push(&c->diff->tensors, tensor) ||
           fail_memory(c->err);
}

static bool compare_tensor(Comparison *c, const TensorRow *row) {
    const TensorRow *a = manifest_tensor(c->before, row->path);
    const TensorRow *b = manifest_tensor(c->after, row->path);
    // A bare file holds a tied tensor under one of its paths.
    if (c->options.tensors_only && !(a && b) && row->tied_to) return true;
    describe_tensor(c, c->before, a, &c->words[0]);
    describe_tensor(c, c->after, b, &c->words[1]);
    return add_if_changed(c, (Change){.part = PART_TENSOR,
                                      .path = row->path,
                                      .is_implied = comes_or_goes(c, row->module)}) &&
           (!a || !b || compare_contents(c, a, b));
}

static int most_changed_first(const void *first, const void *second) {
    const ChangedTensor *a = first, *b = second;
    double x = difference_relative(&a->difference), y = difference_relative(&b->difference);
    if (x != y) return x < y ? 1 : -1;
    x = difference_largest(&a->difference), y = difference_largest(&b->difference);
    return x != y ? (x < y ? 1 : -1) : strcmp(a->path, b->path);
}

// ---- Assets and sources

static void describe_asset(const AssetRow *row, Text *out) {
    if (!row) return;
    text_format(out, "%s, ", row->kind);
    text_add_size(out, (double)origin_bytes(row->data));
}

static bool compare_asset(Comparison *c, const AssetRow *row) {
    const AssetRow *a = manifest_asset(c->before, row->name);
    const AssetRow *b = manifest_asset(c->after, row->name);
    if (a && b && strcmp(a->kind, b->kind) == 0 && shape_equal(&a->data->shape, &b->data->shape)) {
        Difference difference = {0};
        if (!compare_values(c, a->data, b->data, &difference)) return false;
        if (difference.changed == 0) return true;
    }
    describe_asset(a, &c->words[0]);
    describe_asset(b, &c->words[1]);
    return add_change(c, (Change){.part = PART_ASSET, .path = row->name});
}

// The two entry scripts are a pair, whatever their names.
static const SourceRow *source_like(const Manifest *manifest, const SourceRow *row) {
    if (row->is_entry) return manifest_entry(manifest);
    const SourceRow *found = manifest_source(manifest, row->name);
    return found && !found->is_entry ? found : NULL;
}

static bool compare_source(Comparison *c, const SourceRow *row) {
    const SourceRow *a = source_like(c->before, row), *b = source_like(c->after, row);
    if (a && b && a->length == b->length && memcmp(a->text, b->text, a->length) == 0) return true;
    if (a) text_add_size(&c->words[0], (double)a->length);
    if (b) text_add_size(&c->words[1], (double)b->length);
    return add_change(c, (Change){.part = PART_SOURCE, .path = row->name});
}

// ---- The walk

// Each of these takes all the rows of `before`, and then those that only `after` has.

static bool compare_structure(Comparison *c) {
    const Manifest *a = c->before, *b = c->after;
    bool ok = true;
    for (size_t i = 0; ok && i < a->modules.count; i++)
        ok = compare_module(c, &a->modules.items[i]);
    for (size_t i = 0; ok && i < b->modules.count; i++)
        ok =
            manifest_module(a, b->modules.items[i].path) || compare_module(c, &b->modules.items[i]);
    for (size_t i = 0; ok && i < a->hyperparams.count; i++)
        ok = compare_hyperparam(c, &a->hyperparams.items[i]);
    for (size_t i = 0; ok && i < b->hyperparams.count; i++) {
        const HyperparamRow *row = &b->hyperparams.items[i];
        ok = manifest_hyperparam(a, row->path, row->name) || compare_hyperparam(c, row);
    }
    return ok;
}

static bool compare_tensors(Comparison *c) {
    const Manifest *a = c->before, *b = c->after;
    bool ok = true;
    for (size_t i = 0; ok && i < a->tensors.count; i++)
        ok = compare_tensor(c, &a->tensors.items[i]);
    for (size_t i = 0; ok && i < b->tensors.count; i++)
        ok =
            manifest_tensor(a, b->tensors.items[i].path) || compare_tensor(c, &b->tensors.items[i]);
    return ok;
}

static bool compare_files(Comparison *c) {
    const Manifest *a = c->before, *b = c->after;
    bool ok = true;
    for (size_t i = 0; ok && i < a->assets.count; i++) ok = compare_asset(c, &a->assets.items[i]);
    for (size_t i = 0; ok && i < b->assets.count; i++)
        ok = manifest_asset(a, b->assets.items[i].name) || compare_asset(c, &b->assets.items[i]);
    for (size_t i = 0; ok && i < a->sources.count; i++)
        ok = compare_source(c, &a->sources.items[i]);
    for (size_t i = 0; ok && i < b->sources.count; i++)
        ok = source_like(a, &b->sources.items[i]) || compare_source(c, &b->sources.items[i]);
    return ok;
}

bool diff_models(const Manifest *before, const Manifest *after, DiffOptions options, Diff *diff,
                 Error *err) {
    Comparison c = {.before = before, .after = after, .options = options, .diff = diff, .err = err};
    bool ok = options.tensors_only
                  ? compare_tensors(&c)
                  : compare_structure(&c) && compare_tensors(&c) && compare_files(&c);
    if (diff->tensors.count)
        qsort(diff->tensors.items, diff->tensors.count, sizeof(ChangedTensor), most_changed_first);
    for (int side = 0; side < 2; side++) {
        text_free(&c.words[side]);
        free(c.pieces[side]);
    }
    pool_free(c.pool);
    return ok;
}

bool diff_found_any(const Diff *diff) {
    for (size_t i = 0; i < diff->changes.count; i++)
        if (diff->changes.items[i].part != PART_SOURCE) return true;
    return diff->tensors.count > 0;
}

void diff_free(Diff *diff) {
    array_free(&diff->changes);
    array_free(&diff->tensors);
    arena_free(&diff->arena);
}
