// store_fixture.h: what the tests of the model file share: a small model, and a plain
// SQLite connection that sees the file as a user does.
#pragma once

#include <dirent.h>
#include <math.h>
#include <sqlite3.h>

#include "tests/unit/folder_fixture.h"

#include "interp/store/store.h"

#define MODEL "model.db"

enum { CHUNK = 1 << 20, BIG = 700000 }; // BIG floats fill two chunks and part of a third

static inline int is_visible(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

// The names in the folder, in order, with spaces between them.
static inline const char *listing(void) {
    static char names[1024];
    struct dirent **entries;
    int count = scandir(".", &entries, is_visible, alphasort);
    ck_assert_int_ge(count, 0);
    names[0] = '\0';
    for (int i = 0; i < count; i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? " " : "", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

static inline int64_t file_size(const char *path) {
    struct stat info;
    ck_assert_int_eq(stat(path, &info), 0);
    return info.st_size;
}

static inline Text content_of(const char *path) {
    Text text = {0};
    char block[1 << 16];
    FILE *file = fopen(path, "rb");
    for (size_t got; file && (got = fread(block, 1, sizeof block, file));)
        text_add_bytes(&text, block, got);
    if (file) fclose(file);
    return text;
}

static inline void write_bytes(const char *path, const Text *text) {
    FILE *file = fopen(path, "wb");
    ck_assert(file && fwrite(text_string(text), 1, text->length, file) == text->length);
    ck_assert_int_eq(fclose(file), 0);
}

static inline void write_file(const char *path, const char *text) {
    write_bytes(path, &(Text){.bytes = (char *)text, .length = strlen(text)});
}

static inline int add_row(void *out, int count, char **values, char **names) {
    (void)names;
    if (((Text *)out)->length) text_add(out, " ");
    for (int i = 0; i < count; i++)
        text_format(out, "%s%s", i ? "|" : "", values[i] ? values[i] : "NULL");
    return 0;
}

// Runs SQL on MODEL, and gives its rows as "a|b c|d", or else its error.
static inline const char *sql(const char *statements) {
    static char result[2048];
    sqlite3 *db;
    Text rows = {0};
    ck_assert_int_eq(sqlite3_open(MODEL, &db), SQLITE_OK);
    bool ok = sqlite3_exec(db, statements, add_row, &rows, NULL) == SQLITE_OK;
    snprintf(result, sizeof result, "%s", ok ? text_string(&rows) : sqlite3_errmsg(db));
    text_free(&rows);
    sqlite3_close(db);
    return result;
}

#define assert_sql(statements, expected) ck_assert_str_eq(sql(statements), expected)

static inline Origin *origin_of(DType dtype, Shape shape, const void *elements) {
    size_t bytes = (size_t)shape_elements(&shape) * dtype_size(dtype);
    void *copy = malloc(bytes + 1);
    ck_assert_ptr_nonnull(copy);
    memcpy(copy, elements, bytes);
    return origin_of_memory(dtype, &shape, copy, &err);
}

// The floats first, first + 1, first + 2 and so on.
static inline Origin *ramp(int64_t count, int64_t first) {
    float *values = malloc((size_t)count * sizeof *values);
    ck_assert_ptr_nonnull(values);
    for (int64_t i = 0; i < count; i++) values[i] = (float)(first + i);
    return origin_of_memory(DTYPE_F32, &(Shape){1, {count}}, values, &err);
}

static inline void assert_ramp(Origin *origin, size_t from, size_t count, size_t first) {
    float *values = malloc(count * sizeof *values);
    assert_ok(origin->read(origin, from * sizeof *values, count * sizeof *values, values, &err));
    size_t right = 0;
    while (right < count && values[right] == (float)(first + from + right)) right++;
    free(values);
    ck_assert_uint_eq(right, count);
}

static inline Setting integer(int64_t value) {
    return (Setting){.type = "int", .kind = SETTING_INTEGER, .integer = value};
}

static inline Setting real(double value) {
    return (Setting){.type = "float", .kind = SETTING_REAL, .real = value};
}

// Tree order is not the order of the names. The first tensor is a ramp of BIG floats from 0.
static inline Manifest sample(void) {
    const SourceRow sources[] = {{"net.nnl", "model = Net()\n", 14, true},
                                 {"empty.nnl", "", 0, false}};
    const ModuleRow modules[] = {
        {"", NULL, "Net", BIG}, {"up", "", "Linear", BIG}, {"down", "", "Linear", 0}};
    const HyperparamRow hyperparams[] = {
        {.path = "", .name = "width", .value = integer(384)},
        {.path = "up", .name = "rate", .value = real(0.5)},
        {.path = "up", .name = "fill", .value = real(NAN)},
        {.path = "up", .name = "bias", .value = {"bool", SETTING_INTEGER, .integer = 1}},
        {.path = "down", .name = "mode", .value = {"str", SETTING_TEXT, .text = "it's"}},
        {.path = "down", .name = "limit", .value = {.type = "none"}},
    };
    const TensorRow tensors[] = {
        {"up.weight", "up", "weight", TENSOR_PARAM, true, NULL, DTYPE_F32, ramp(BIG, 0)},
        {"down.weight", "down", "weight", TENSOR_PARAM, false, "up.weight", DTYPE_F32, NULL},
        {"down.calls", "down", "calls", TENSOR_BUFFER, false, NULL, DTYPE_I64,
         origin_of(DTYPE_I8, (Shape){0}, "\7")},
        {"down.none", "down", "none", TENSOR_BUFFER, false, NULL, DTYPE_F32,
         origin_of(DTYPE_F32, (Shape){2, {3, 0}}, "")},
    };
    AssetRow labels = {"labels", "json", origin_of(DTYPE_U8, (Shape){1, {5}}, "[1,2]")};

    Manifest m = {.checkpoint = {.label = "init"}};
    for (size_t i = 0; i < COUNT_OF(sources); i++) ck_assert(array_push(&m.sources, sources[i]));
    for (size_t i = 0; i < COUNT_OF(modules); i++) ck_assert(array_push(&m.modules, modules[i]));
    for (size_t i = 0; i < COUNT_OF(hyperparams); i++)
        ck_assert(array_push(&m.hyperparams, hyperparams[i]));
    for (size_t i = 0; i < COUNT_OF(tensors); i++) ck_assert(array_push(&m.tensors, tensors[i]));
    ck_assert(array_push(&m.assets, labels));
    return m;
}

static inline void set_weight(Manifest *manifest, Origin *origin) {
    origin_release(manifest->tensors.items[0].origin);
    manifest->tensors.items[0].origin = origin;
}

// Creates the sample, with another first tensor unless `weight` is NULL.
static inline bool create(const char *path, bool force, Origin *weight) {
    Manifest manifest = sample();
    if (weight) set_weight(&manifest, weight);
    bool ok = store_create(path, force, &manifest, NULL, &err);
    manifest_free(&manifest);
    return ok;
}

static inline bool load(const char *path, int64_t checkpoint, Manifest *manifest) {
    *manifest = (Manifest){0};
    Store *store = store_open(path, &err);
    bool ok = store && store_load(store, checkpoint, manifest, &err);
    store_close(store);
    return ok;
}

// Opens MODEL and loads its newest checkpoint.
static inline Store *open_model(Manifest *manifest) {
    *manifest = (Manifest){0};
    Store *store = store_open(MODEL, &err);
    assert_ok(store && store_load(store, STORE_NEWEST, manifest, &err));
    return store;
}

static inline void assert_weight(const char *path, int64_t checkpoint, size_t first) {
    Manifest manifest;
    assert_ok(load(path, checkpoint, &manifest));
    Origin *weight = manifest_tensor(&manifest, "up.weight")->origin;
    assert_ramp(weight, 0, (size_t)weight->shape.size[0], first);
    manifest_free(&manifest);
}
