// store_faults_test.c: each write of each change to a model file fails in turn, or is the last
// before a kill or a power cut. The file must then be as it was before the change, or as after.
#include "tests/unit/store_disk.h"

#include "interp/sql/connection.h"
#include "interp/store/history.h"
#include "interp/store/verify.h"

enum { FLOATS = 9000 }; // a few pages

// ---- The changes

// An import writes nothing but through this.
static bool import(void) { return create(MODEL, true, ramp(FLOATS, 7)); }

static bool save_into(Store *store, int64_t count, int64_t first) {
    Manifest manifest = {0};
    bool ok = store_load(store, STORE_NEWEST, &manifest, &err);
    if (ok) set_weight(&manifest, ramp(count, first));
    ok = ok && state_add(&manifest.state, "moment", ramp(FLOATS, -first), &err) &&
         store_save(store, &manifest, NULL, &err);
    manifest_free(&manifest);
    return ok;
}

static bool save_ramp(int64_t count, int64_t first) {
    Store *store = store_open(MODEL, &err);
    bool ok = store && save_into(store, count, first);
    store_close(store);
    return ok;
}

static bool checkpoint(void) { return save_ramp(FLOATS, 7); }
static bool checkpoint_in_batches(void) { return save_ramp(35 * CHUNK / 4, 7); }

static bool edit(void) {
    Connection connection;
    bool ok = connection_open_file(&connection, MODEL, &(ModelOptions){0}, &err) &&
              connection_run(&connection,
                             "UPDATE weights SET value = 5 WHERE path = 'up.weight' AND i = 1;"
                             "UPDATE weights SET value = 6 WHERE path = 'down.calls';"
                             "UPDATE hyperparams SET value = 0.1 WHERE name = 'rate'",
                             NULL, 0, &(RowSink){0});
    connection_close(&connection);
    return ok;
}

static bool restore(void) {
    int64_t added;
    Store *store = store_open(MODEL, &err);
    bool ok = store && store_restore(store, 2, &added, &err);
    store_close(store);
    return ok;
}

static bool gc(void) {
    Store *store = store_open(MODEL, &err);
    bool ok = store && store_drop(store, (int64_t[]){1, 2}, 2, &err) && store_shrink(store, &err);
    store_close(store);
    return ok;
}

static const struct Change {
    bool (*make)(void);
    int checkpoints; // that the file has at first
    int stride;      // between the events that are tried; syncs always are
} changes[] = {
    {import, 0, 1},
    {import, 1, 1},
    {checkpoint, 2, 1},
    {edit, 2, 1},
    {restore, 3, 1},
    {gc, 3, 1},
    {checkpoint_in_batches, 1, 2500},
};

static const struct Change *change;

// ---- States

static char crash_folder[sizeof folder + 8];
static Text original;
static char *before, *after;

// All that the views show of MODEL, once nnl has found it sound and cleared up around it.
static char *state(void) {
    if (access(MODEL, F_OK) != 0) return strdup("no file");
    Verdict verdict = {0};
    Store *store = store_open(MODEL, &err);
    ck_assert_msg(store && store_verify(store, &verdict, &err), "event %d: %s", disk.events,
                  err.text);
    store_close(store);
    ck_assert_msg(!verdict.problem_count, "event %d: %s", disk.events, verdict.problems.bytes);
    ck_assert_str_eq(listing(), MODEL);
    return strdup(sql("SELECT id, parent, label FROM checkpoints;"
                      "SELECT checkpoint, path, hash, mean FROM tensor_history;"
                      "SELECT * FROM hyperparams; SELECT checkpoint, path FROM nnl_state"));
}

// Returns whether the change has been made.
static bool assert_whole(void) {
    char *now = state();
    bool is_made = strcmp(now, after) == 0;
    ck_assert_msg(is_made || strcmp(now, before) == 0, "event %d left: %s", disk.events, now);
    free(now);
    return is_made;
}

// Most failures leave the very bytes that the one before left, and those need no second look.
static bool is_as_last_time(void) {
    static Text last;
    Text now = content_of(MODEL);
    bool is_same = strcmp(listing(), MODEL) == 0 && now.length == last.length &&
                   memcmp(now.bytes, last.bytes, now.length) == 0;
    text_free(&last);
    last = now;
    return is_same;
}

static void start_again(void) {
    empty_folder();
    if (change->checkpoints) write_bytes(MODEL, &original);
}

// Learns the two states, and returns the number of events between them.
static int rehearse(int index) {
    change = &changes[index];
    snprintf(crash_folder, sizeof crash_folder, "%s-crash", folder);
    ck_assert_int_eq(mkdir(crash_folder, 0700), 0);
    for (int i = 0; i < change->checkpoints; i++)
        assert_ok(i ? save_ramp(FLOATS, i) : create(MODEL, false, ramp(FLOATS, 0)));
    original = content_of(MODEL);
    before = state();
    disk_watch(FAULT_NONE, 0, NULL);
    assert_ok(change->make());
    disk_rest();
    after = state();
    ck_assert_str_ne(before, after);
    ck_assert_int_gt(disk.events, 20);
    return disk.events;
}

static void finish(void) { ck_assert(rmdir(crash_folder) == 0); }

// ---- Tests

static void fail_each_event(int index, Fault fault) {
    int events = rehearse(index), failures = 0;
    bool is_made = false;
    int stride = fault == FAULT_GONE ? 3 : change->stride; // that one is much like a kill
    for (int at = stride / 2; at < events; at += stride) {
        start_again();
        disk_watch(fault, at, NULL);
        bool ok = change->make();
        disk_rest();
        Error cause = err;
        bool is_new = !is_as_last_time();
        if (is_new) is_made = assert_whole();
        ck_assert_msg(is_made || !ok, "event %d lost a change that was reported as made", at);
        if (ok) continue;
        failures++;
        ck_assert_msg(strstr(cause.text, MODEL ": ") && !strstr(cause.text, "damaged"),
                      "event %d: %s", at, cause.text);
        if (fault == FAULT_FULL)
            ck_assert_msg(strstr(cause.text, "o space left") && (!is_made || change->make == gc),
                          "event %d: %s", at, cause.text);
        if (is_made || !is_new) continue;
        assert_ok(change->make());
        ck_assert(assert_whole());
    }
    ck_assert_int_gt(failures, 0);
    finish();
}

START_TEST(survives_one_failure) { fail_each_event(_i, FAULT_ONCE); }
END_TEST

START_TEST(survives_a_full_disk) { fail_each_event(_i, FAULT_FULL); }
END_TEST

START_TEST(survives_a_disk_that_goes_away) { fail_each_event(_i, FAULT_GONE); }
END_TEST

static bool is_made_after(Crash crash) {
    disk_copy(crash_folder, crash);
    ck_assert_int_eq(chdir(crash_folder), 0);
    bool is_made = assert_whole();
    empty_folder();
    ck_assert_int_eq(chdir(folder), 0);
    return is_made;
}

static void crash_here(bool is_sync) {
    if (change->stride > 1) {
        if (is_sync) is_made_after(CRASH_SOME_LOST);
        return;
    }
    is_made_after(CRASH_KILL);
    if (is_sync || disk.events % 4 == 0) is_made_after(CRASH_SOME_LOST);
    if (is_sync) is_made_after(CRASH_ALL_LOST); // which only a sync changes
}

START_TEST(survives_kills_and_power_cuts) {
    rehearse(_i);
    start_again();
    disk_watch(FAULT_NONE, 0, crash_here);
    assert_ok(change->make());
    disk_rest();
    ck_assert(is_made_after(CRASH_ALL_LOST));
    finish();
}
END_TEST

static void only_remember(bool is_sync) { (void)is_sync; }

START_TEST(keeps_a_trainers_checkpoint_with_one_sync) {
    rehearse(2);
    start_again();
    disk_watch(FAULT_NONE, 0, only_remember);
    Store *store = store_open(MODEL, &err);
    assert_ok(store && save_into(store, FLOATS, 7));
    disk_rest();
    ck_assert(is_made_after(CRASH_ALL_LOST));

    disk_watch(FAULT_NONE, 0, NULL);
    for (int64_t epoch = 1; epoch <= 5; epoch++)
        assert_ok(store_log_metric(store, &(MetricRow){.name = "loss"}, &err) &&
                  save_into(store, FLOATS, 7 + epoch) && store_drop(store, &epoch, 1, &err));
    ck_assert_int_eq(disk.syncs, 5);
    disk_rest();
    store_close(store);
    finish();
}
END_TEST

int main(void) {
    disk_install();
    TCase *tests = new_case("faults");
    tcase_add_loop_test(tests, survives_one_failure, 0, COUNT_OF(changes) - 1);
    tcase_add_loop_test(tests, survives_a_full_disk, 0, COUNT_OF(changes));
    tcase_add_loop_test(tests, survives_a_disk_that_goes_away, 0, COUNT_OF(changes) - 1);
    tcase_add_loop_test(tests, survives_kills_and_power_cuts, 0, COUNT_OF(changes));
    tcase_add_test(tests, keeps_a_trainers_checkpoint_with_one_sync);
    return run_tests(tests);
}
