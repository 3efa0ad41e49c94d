// store_test.c: what a model file holds, as a load and as SQL see it.
#include "tests/unit/store_fixture.h"

#include <xxhash.h>

START_TEST(loads_what_was_saved) {
    assert_ok(create(MODEL, false, NULL));
    Manifest m;
    assert_ok(load(MODEL, STORE_NEWEST, &m));
    ck_assert(m.checkpoint.id == 1 && m.checkpoint.parent == 0 && !m.checkpoint.has_step);
    ck_assert_str_eq(m.checkpoint.label, "init");
    ck_assert_uint_eq(strlen(m.checkpoint.created), strlen("2025-01-31T12:00:00Z"));
    ck_assert_str_eq(manifest_entry(&m)->text, "model = Net()\n");
    ck_assert_str_eq(manifest_source(&m, "empty.nnl")->text, "");
    ck_assert_str_eq(manifest_module(&m, "down")->parent, "");
    ck_assert_int_eq(manifest_hyperparam(&m, "", "width")->value.integer, 384);
    ck_assert(isnan(manifest_hyperparam(&m, "up", "fill")->value.real));
    ck_assert_str_eq(manifest_hyperparam(&m, "down", "mode")->value.text, "it's");
    ck_assert_int_eq(manifest_hyperparam(&m, "down", "limit")->value.kind, SETTING_NULL);
    ck_assert_ptr_null(manifest_hyperparam(&m, "up", "mode"));

    const TensorRow *up = manifest_tensor(&m, "up.weight"),
                    *calls = manifest_tensor(&m, "down.calls");
    ck_assert(up->frozen && manifest_tensor(&m, "down.weight")->origin == up->origin);
    ck_assert(calls->role == TENSOR_BUFFER && calls->dtype == DTYPE_I64);
    ck_assert(calls->origin->dtype == DTYPE_I8 && calls->origin->shape.rank == 0);
    ck_assert(shape_equal(&manifest_tensor(&m, "down.none")->origin->shape, &(Shape){2, {3, 0}}));
    assert_ramp(up->origin, 0, BIG, 0);
    assert_ramp(up->origin, CHUNK / 4 - 1, 2, 0);
    assert_ramp(up->origin, 5, BIG - 6, 0);

    char labels[6] = {0};
    Origin *data = manifest_asset(&m, "labels")->data;
    assert_ok(data->read(data, 0, 5, labels, &err));
    ck_assert_str_eq(labels, "[1,2]");
    assert_fails(data->read(data, 1, 5, labels, &err), "past the end of asset 'labels'");
    manifest_free(&m);
    ck_assert_str_eq(listing(), MODEL);
}
END_TEST

static const struct {
    const char *query, *rows;
} views[] = {
    {"SELECT * FROM modules", "|NULL|0|Net|700000 up||1|Linear|700000 down||2|Linear|0"},
    {"SELECT * FROM hyperparams", "|width|int|384|0 up|rate|float|0.5|0 up|fill|float|nan|0 "
                                  "up|bias|bool|1|0 down|mode|str|it's|0 down|limit|none|NULL|0"},
    {"SELECT path, role, frozen, tied_to, dtype, encoding, shape, size, max FROM tensors",
     "up.weight|param|1|NULL|f32|f32|[700000]|700000|699999.0 "
     "down.weight|param|0|up.weight|f32|f32|[700000]|700000|699999.0 "
     "down.calls|buffer|0|NULL|i64|i8|[]|1|7.0 down.none|buffer|0|NULL|f32|f32|[3,0]|0|NULL"},
    {"SELECT seq, length(data) FROM tensor_chunks WHERE path = 'down.weight'",
     "0|1048576 1|1048576 2|702848"},
    {"SELECT checkpoint, name FROM tensor_history WHERE module = 'down'",
     "1|weight 1|calls 1|none"},
    {"SELECT id, parent, label, step FROM checkpoints", "1|NULL|init|NULL"},
    {"SELECT checkpoint, step, epoch, name, value FROM metrics", ""},
    {"SELECT * FROM sources", "net.nnl|model = Net()\n|1 empty.nnl||0"},
    {"SELECT *, typeof(data) FROM assets", "labels|[1,2]|json|blob"},
    {"DELETE FROM nnl_chunk; SELECT count(std) FROM tensors", "3"},
    {"PRAGMA integrity_check; PRAGMA foreign_key_check", "ok"},
    {"PRAGMA journal_mode; PRAGMA auto_vacuum; PRAGMA user_version", "delete 2 1"},
    {"DELETE FROM tensors", "cannot modify tensors: it describes the weights, which nnl writes"},
    {"UPDATE hyperparams SET name = 'x'",
     "cannot modify hyperparams: only its value and pinned can be updated"},
    {"UPDATE hyperparams SET value = x'00'",
     "a hyperparameter is NULL, a number or text, never a blob"},
    {"UPDATE hyperparams SET pinned = NULL", "pinned is 0 or 1"},
    {"UPDATE hyperparams SET value = 2, pinned = 0",
     "a new value pins its row, so it cannot go with pinned = 0"},
};

START_TEST(answers_sql) {
    assert_ok(create(MODEL, false, NULL));
    assert_sql(views[_i].query, views[_i].rows);
}
END_TEST

static const struct {
    const char *name, *set, *row;
} pins[] = {
    {"width", "value = 512", "int|512|1"},
    {"width", "value = 384", "int|384|1"},
    {"width", "pinned = 1", "int|384|1"},
    {"width", "value = 7, pinned = 1", "int|7|1"},
    {"width", "value = '[1, 2]'", "list|[1, 2]|1"},
    {"width", "value = NULL", "none|NULL|1"},
    {"rate", "value = 1", "float|1.0|1"},
    {"rate", "value = 'nan'", "float|nan|1"},
    {"bias", "value = 0", "bool|0|1"},
    {"bias", "value = 2", "int|2|1"},
    {"mode", "value = '[x'", "str|[x|1"},
    {"limit", "value = 1e999", "float|Inf|1"},
    {"limit", "value = 'same'", "str|same|1"},
};

START_TEST(pins_and_unpins) {
    assert_ok(create(MODEL, false, NULL));
    char query[256], update[256], before[256];
    snprintf(query, sizeof query, "SELECT type, value, pinned FROM hyperparams WHERE name = '%s'",
             pins[_i].name);
    snprintf(update, sizeof update, "UPDATE hyperparams SET %s WHERE name = '%s'", pins[_i].set,
             pins[_i].name);
    snprintf(before, sizeof before, "%.200s", sql(query));
    assert_sql(update, "");
    assert_sql(query, pins[_i].row);

    // The pin and the source's value both survive a trip into another file.
    Manifest m;
    assert_ok(load(MODEL, STORE_NEWEST, &m));
    assert_ok(store_create(MODEL, true, &m, NULL, &err));
    manifest_free(&m);
    assert_sql(query, pins[_i].row);
    assert_sql("UPDATE hyperparams SET pinned = 0", "");
    assert_sql(query, before);
}
END_TEST

START_TEST(keeps_pins_that_were_edited_during_a_run) {
    assert_ok(create(MODEL, false, NULL));
    sql("UPDATE hyperparams SET value = 1 WHERE name = 'width'");
    Manifest m, old;
    Store *store = open_model(&m);
    assert_ok(store_save(store, &m, NULL, &err));
    sql("UPDATE hyperparams SET pinned = 0; UPDATE hyperparams SET value = 0.25 WHERE name = "
        "'rate'");
    assert_ok(store_save(store, &m, NULL, &err) && store_save(store, &m, NULL, &err));
    store_close(store);
    manifest_free(&m);
    assert_sql("SELECT name, value FROM hyperparams WHERE pinned", "rate|0.25");

    assert_ok(load(MODEL, 1, &old));
    const HyperparamRow *width = manifest_hyperparam(&old, "", "width");
    ck_assert(width->pinned && width->value.integer == 1 && width->unpinned.integer == 384);
    ck_assert(!manifest_hyperparam(&old, "up", "rate")->pinned);
    manifest_free(&old);
}
END_TEST

START_TEST(stores_only_what_changed) {
    assert_ok(create(MODEL, false, NULL));
    int64_t size = file_size(MODEL);
    Manifest m;
    Store *store = open_model(&m);
    Origin *weight = ramp(BIG, 0);
    float *values = malloc(BIG * sizeof *values);
    assert_ok(weight->read(weight, 0, BIG * sizeof *values, values, &err));
    values[12] = -1;
    set_weight(&m, origin_of_memory(DTYPE_F32, &weight->shape, values, &err));
    origin_release(weight);
    m.checkpoint = (CheckpointRow){.parent = 1, .has_step = true, .step = 0};
    assert_ok(store_save(store, &m, NULL, &err));
    ck_assert_int_eq(m.checkpoint.id, 2);
    store_close(store);
    manifest_free(&m);

    ck_assert_str_eq(listing(), MODEL);
    ck_assert_int_lt(file_size(MODEL) - size, CHUNK * 11 / 10);
    assert_sql("SELECT count(*) FROM nnl_tree; PRAGMA journal_mode", "1 delete");
    assert_sql("SELECT id, parent, step FROM checkpoints", "1|NULL|NULL 2|1|0");
    assert_sql("SELECT checkpoint, min FROM tensor_history WHERE path = 'up.weight'",
               "1|0.0 2|-1.0");
    assert_weight(MODEL, 1, 0);
    assert_fails(load(MODEL, 3, &m), "model.db has no checkpoint 3; the newest is 2");
}
END_TEST

static void note_progress(void *context, uint64_t done, uint64_t total) {
    uint64_t *last = context;
    ck_assert(done >= *last && total == BIG * 4 + 1 + 5 + 14);
    *last = done;
}

// With the chunks gone, a save that read one would fail.
START_TEST(saves_its_own_origins_unread_under_a_new_id) {
    assert_ok(create(MODEL, false, NULL));
    Manifest m;
    Store *store = open_model(&m);
    sql("DELETE FROM nnl_chunk WHERE length(data) > 100");
    m.modules.items[1].kind = "Renamed";
    uint64_t done = 0;
    assert_ok(store_save(store, &m, &(StoreProgress){note_progress, &done}, &err));
    ck_assert_uint_eq(done, BIG * 4 + 1 + 5 + 14);
    assert_sql("SELECT kind FROM modules; SELECT count(*) FROM nnl_chunk", "Net Renamed Linear 3");
    sql("DELETE FROM nnl_checkpoint WHERE id = 2");
    assert_ok(store_save(store, &m, NULL, &err));
    ck_assert_int_eq(m.checkpoint.id, 3);
    store_close(store);
    manifest_free(&m);
}
END_TEST

static double statistic(const char *name) {
    char query[128];
    snprintf(query, sizeof query, "SELECT %s FROM tensors LIMIT 1", name);
    return strtod(sql(query), NULL);
}

START_TEST(describes_a_ramp) {
    assert_ok(create(MODEL, false, NULL));
    double n = BIG;
    ck_assert_double_eq_tol(statistic("mean"), (n - 1) / 2, 1e-7);
    ck_assert_double_eq_tol(statistic("std"), sqrt((n * n - 1) / 12), 1e-7);
    ck_assert_double_eq_tol(statistic("l2"), sqrt((n - 1) * n * (2 * n - 1) / 6), 1e-4);

    static float values[BIG];
    for (int i = 0; i < BIG; i++) values[i] = (float)i;
    XXH128_hash_t hash = XXH3_128bits(values, sizeof values);
    char digits[33];
    snprintf(digits, sizeof digits, "%016llx%016llx", (unsigned long long)hash.high64,
             (unsigned long long)hash.low64);
    assert_sql("SELECT hash FROM tensors LIMIT 1", digits);
}
END_TEST

static const struct {
    double values[5];
    const char *row; // min, max, mean, std, l2, zeros, nans, infs
} summaries[] = {
    {{3, NAN, -INFINITY, -0.0, NAN}, "0.0|3.0|1.5|1.5|3.0|1|2|1"},
    {{NAN, NAN, INFINITY, NAN, NAN}, "NULL|NULL|NULL|NULL|0.0|0|4|1"},
    {{3e300, -4e300, NAN, NAN, NAN}, "-4.0e+300|3.0e+300|-5.0e+299|3.5e+300|5.0e+300|0|3|0"},
    {{3e-300, 4e-300, NAN, NAN, NAN}, "3.0e-300|4.0e-300|3.5e-300|5.0e-301|5.0e-300|0|3|0"},
    {{1e9 - 1, 1e9 + 1, 1e9 - 1, 1e9 + 1, NAN},
     "999999999.0|1000000001.0|1000000000.0|1.0|2000000000.0|0|1|0"},
};

START_TEST(describes_awkward_values) {
    assert_ok(create(MODEL, false, origin_of(DTYPE_F64, (Shape){1, {5}}, summaries[_i].values)));
    assert_sql("SELECT min, max, mean, std, l2, zeros, nans, infs FROM tensors LIMIT 1",
               summaries[_i].row);
}
END_TEST

static const struct {
    const char *damage, *error;
} bad_rows[] = {
    {"DELETE FROM nnl_checkpoint", "model.db is damaged: it has no checkpoint"},
    {"DELETE FROM nnl_weight WHERE position = 2", "invalid 'content', in tensor 'down.calls'"},
    {"DELETE FROM nnl_tensor WHERE position = 3", "it has 4 weights for 3 tensors"},
    {"DELETE FROM nnl_hyperparam WHERE position = 1", "invalid 'position'"},
    {"UPDATE nnl_content SET shape = '[700001]' WHERE size > 99", "'bytes', in tensor 'up.weight'"},
    {"UPDATE nnl_content SET shape = '[-1]'", "invalid 'shape'"},
    {"UPDATE nnl_content SET shape = '[4294967296,4294967296]'", "invalid 'shape'"},
    {"UPDATE nnl_content SET shape = '[1,1,1,1,1,1,1,1,1]'", "invalid 'shape'"},
    {"UPDATE nnl_content SET shape = '['", "invalid 'shape'"},
    {"UPDATE nnl_content SET chunk_bytes = 0", "invalid 'chunk_bytes'"},
    {"UPDATE nnl_content SET encoding = 'q3' WHERE size > 99", "has the encoding 'q3'"},
    {"UPDATE nnl_tensor SET dtype = 'f31'", "invalid 'dtype'"},
    {"UPDATE nnl_tensor SET role = 'x'", "invalid 'role'"},
    {"UPDATE nnl_tensor SET frozen = 2", "invalid 'frozen'"},
    {"UPDATE nnl_tensor SET name = 'a' || char(0) || 'b'", "invalid 'name'"},
    {"UPDATE nnl_tensor SET tied_to = path", "'up.weight' is tied to 'up.weight'"},
    {"UPDATE nnl_tensor SET module = 'x'", "belongs to 'x', which is no module"},
    {"UPDATE nnl_module SET parent = path WHERE path = 'up'", "'up' has no parent"},
    {"UPDATE nnl_module SET n_params = 'many'", "invalid 'n_params'"},
    {"UPDATE nnl_hyperparam SET value = 'x'", "'width' of '' has a value that is not of its type"},
    {"UPDATE nnl_source SET entry = 0", "needs one entry script, but has 0"},
    {"UPDATE nnl_chunk SET data = upper(data) WHERE length(data) = 14",
     "chunk 0 of source 'net.nnl' does not match its hash"},
    {"DROP TABLE nnl_pin", "model.db is damaged: no such table: nnl_pin"},
    {"DROP TABLE nnl_checkpoint; CREATE VIEW nnl_checkpoint(id) AS "
     "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n",
     "model.db is damaged"},
};

START_TEST(refuses_bad_rows) {
    assert_ok(create(MODEL, false, NULL));
    assert_sql(bad_rows[_i].damage, "");
    Manifest m;
    assert_fails(load(MODEL, STORE_NEWEST, &m), bad_rows[_i].error);
    ck_assert_uint_eq(m.tensors.count, 0);
}
END_TEST

static const struct {
    const char *damage, *error;
} bad_chunks[] = {
    {"UPDATE nnl_chunk SET data = zeroblob(702848)", "does not match its hash"},
    {"UPDATE nnl_chunk SET data = x'00'", "has the wrong length"},
    {"DELETE FROM nnl_chunk", "is missing"},
};

START_TEST(reports_a_bad_chunk_and_mends_it_on_save) {
    assert_ok(create(MODEL, false, NULL));
    char text[256];
    snprintf(text, sizeof text, "%s WHERE length(data) = 702848", bad_chunks[_i].damage);
    assert_sql(text, "");
    Manifest m;
    Store *store = open_model(&m);
    Origin *weight = m.tensors.items[0].origin;
    assert_ramp(weight, 0, CHUNK / 2, 0);
    float last;
    snprintf(text, sizeof text, "model.db is damaged: chunk 2 of tensor 'up.weight' %s",
             bad_chunks[_i].error);
    assert_fails(weight->read(weight, (BIG - 1) * sizeof last, sizeof last, &last, &err), text);

    set_weight(&m, ramp(BIG, 0));
    assert_ok(store_save(store, &m, NULL, &err));
    store_close(store);
    manifest_free(&m);
    assert_weight(MODEL, STORE_NEWEST, 0);
}
END_TEST

START_TEST(runs_no_trigger_of_the_file) {
    assert_ok(create(MODEL, false, NULL));
    assert_sql("CREATE TRIGGER t AFTER INSERT ON nnl_checkpoint BEGIN DELETE FROM nnl_chunk; END",
               "");
    Manifest m;
    Store *store = open_model(&m);
    assert_ok(store_save(store, &m, NULL, &err));
    store_close(store);
    manifest_free(&m);
    assert_weight(MODEL, 2, 0);
}
END_TEST

int main(void) {
    TCase *tests = new_case("contents");
    tcase_add_test(tests, loads_what_was_saved);
    tcase_add_loop_test(tests, answers_sql, 0, COUNT_OF(views));
    tcase_add_loop_test(tests, pins_and_unpins, 0, COUNT_OF(pins));
    tcase_add_test(tests, keeps_pins_that_were_edited_during_a_run);
    tcase_add_test(tests, stores_only_what_changed);
    tcase_add_test(tests, saves_its_own_origins_unread_under_a_new_id);
    tcase_add_test(tests, describes_a_ramp);
    tcase_add_loop_test(tests, describes_awkward_values, 0, COUNT_OF(summaries));
    tcase_add_loop_test(tests, refuses_bad_rows, 0, COUNT_OF(bad_rows));
    tcase_add_loop_test(tests, reports_a_bad_chunk_and_mends_it_on_save, 0, COUNT_OF(bad_chunks));
    tcase_add_test(tests, runs_no_trigger_of_the_file);
    return run_tests(tests);
}
