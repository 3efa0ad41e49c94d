// store_history_test.c: training state, metrics, and dropping checkpoints.
#include "tests/unit/store_fixture.h"

#include "interp/store/history.h"

static void log_loss(Store *store, int64_t step) {
    MetricRow row = {.name = "loss", .value = 0.5, .has_step = true, .step = step};
    assert_ok(store_log_metric(store, &row, &err));
}

START_TEST(keeps_state_apart_from_tensors) {
    assert_ok(create(MODEL, false, NULL));
    Manifest m;
    Store *store = open_model(&m);
    ck_assert_ptr_null(m.state.json);
    m.state.json = "{\"step\": 3}";
    assert_ok(state_add(&m.state, "moment", ramp(5, 40), &err));
    int64_t added;
    assert_ok(store_save(store, &m, NULL, &err) && store_restore(store, 2, &added, &err));
    assert_ok(store_drop(store, (int64_t[]){1, 2}, 2, &err));
    store_close(store);
    manifest_free(&m);

    assert_sql("SELECT count(*) FROM tensors; SELECT id FROM checkpoints", "4 3");
    assert_ok(load(MODEL, added, &m));
    ck_assert_str_eq(m.state.json, "{\"step\": 3}");
    ck_assert_str_eq(m.state.tensors.items[0].name, "moment");
    assert_ramp(m.state.tensors.items[0].origin, 0, 5, 40);
    manifest_free(&m);
}
END_TEST

START_TEST(gives_metrics_to_the_checkpoint_that_follows) {
    static const char rows[] = "SELECT checkpoint, step FROM metrics";
    assert_ok(create(MODEL, false, NULL));
    Manifest m;
    Store *store = open_model(&m);
    log_loss(store, 1);
    assert_sql(rows, "NULL|1");
    assert_ok(store_save(store, &m, NULL, &err));
    log_loss(store, 2);
    store_close(store);
    manifest_free(&m);

    store = open_model(&m); // another run, whose checkpoints have nothing to do with step 2
    assert_ok(store_save(store, &m, NULL, &err) && store_drop(store, (int64_t[]){2}, 1, &err));
    assert_sql(rows, "2|1 NULL|2");
    assert_ok(store_forget_loose_metrics(store, &err));
    log_loss(store, 2);
    assert_ok(store_save(store, &m, NULL, &err));
    assert_sql(rows, "2|1 4|2");
    store_close(store);
    manifest_free(&m);
}
END_TEST

START_TEST(reuses_space_but_spares_what_is_being_read) {
    assert_ok(create(MODEL, false, NULL));
    int64_t one = file_size(MODEL);
    Manifest m;
    Store *store = open_model(&m);
    Origin *first = origin_retain(m.tensors.items[0].origin);
    for (int64_t id = 1; id <= 8; id++) {
        set_weight(&m, ramp(BIG, id));
        assert_ok(store_save(store, &m, NULL, &err) && store_drop(store, &id, 1, &err));
    }
    assert_fails(store_drop(store, (int64_t[]){9}, 1, &err), "the newest");
    assert_ramp(first, 0, BIG, 0);
    ck_assert_int_lt(file_size(MODEL), 3 * one);

    origin_release(first);
    manifest_free(&m); // its tied row reads the first weight too
    assert_ok(store_drop(store, NULL, 0, &err) && store_shrink(store, &err));
    store_close(store);
    ck_assert_int_lt(file_size(MODEL), one + CHUNK / 8);
    assert_weight(MODEL, STORE_NEWEST, 8);
}
END_TEST

int main(void) {
    TCase *tests = new_case("history");
    tcase_add_test(tests, keeps_state_apart_from_tensors);
    tcase_add_test(tests, gives_metrics_to_the_checkpoint_that_follows);
    tcase_add_test(tests, reuses_space_but_spares_what_is_being_read);
    return run_tests(tests);
}
