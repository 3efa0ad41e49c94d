// store_file_test.c: the model file as a file: what is refused, who may write, and what is left
// after a failure. Outputs in general are tested here too.
#include "tests/unit/store_fixture.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lang/base/output.h"

START_TEST(refuses_other_files) {
    assert_fails(store_open(MODEL, &err), "cannot open model.db: No such file");
    assert_fails(store_open(".", &err), ". is a directory, not a model file");
    assert_fails(store_open("/dev/null", &err), "is a pipe or a device");
    write_file("a.nnl", "model = Linear(1, 1)\n");
    write_file("empty", "");
    assert_fails(store_open("a.nnl", &err), "a.nnl is not a model file");
    assert_fails(store_open("empty", &err), "empty is not a model file");
    ck_assert(!store_recognizes("a.nnl") && !store_recognizes(".") && !store_recognizes(MODEL));

    sql("PRAGMA journal_mode = WAL; CREATE TABLE t(x)");
    ck_assert(store_recognizes(MODEL));
    assert_fails(store_open(MODEL, &err), "model.db is an SQLite database, but not a model file");
    ck_assert_str_eq(listing(), "a.nnl empty model.db");
}
END_TEST

START_TEST(refuses_a_newer_format) {
    assert_ok(create(MODEL, false, NULL));
    sql("PRAGMA user_version = 7");
    assert_fails(store_open(MODEL, &err),
                 "model.db has format version 7, newer than the version 1");
}
END_TEST

START_TEST(refuses_a_cut_file_and_replaces_it) {
    assert_ok(create(MODEL, false, NULL));
    int64_t sizes[] = {file_size(MODEL) - 1, CHUNK, 4096, 50};
    ck_assert_int_eq(truncate(MODEL, sizes[_i]), 0);
    assert_fails(store_open(MODEL, &err), "model.db is cut short");
    ck_assert_int_eq(file_size(MODEL), sizes[_i]);
    assert_ok(create(MODEL, true, NULL));
    assert_weight(MODEL, STORE_NEWEST, 0);
}
END_TEST

static const char *const odd_names[] = {"a?mode=ro", "50%41.db", "#1",
                                        "file:x.db", ":memory:", "é @2"};

START_TEST(takes_any_name_for_a_path) {
    assert_ok(create(odd_names[_i], false, NULL));
    ck_assert(store_recognizes(odd_names[_i]));
    assert_weight(odd_names[_i], STORE_NEWEST, 0);
    ck_assert_str_eq(listing(), odd_names[_i]);
}
END_TEST

START_TEST(replaces_only_by_force) {
    assert_ok(create(MODEL, false, NULL));
    assert_fails(create(MODEL, false, ramp(9, 1)), "model.db already exists");
    assert_fails(create(".", true, NULL), "it is a directory");
    assert_fails(create("no/such.db", true, NULL), "cannot write no/such.db: No such file");
    assert_fails(create("/dev/null", true, NULL), "cannot go to a pipe or a device");

    Manifest old;
    Store *store = open_model(&old);
    assert_ok(create(MODEL, true, ramp(9, 1)));
    assert_weight(MODEL, STORE_NEWEST, 1);
    assert_ramp(old.tensors.items[0].origin, 0, BIG, 0);
    assert_fails(store_save(store, &old, NULL, &err), "it was replaced or removed meanwhile");
    store_close(store);
    manifest_free(&old);
    ck_assert_str_eq(listing(), MODEL);
}
END_TEST

START_TEST(has_one_writer_and_many_readers) {
    assert_ok(create(MODEL, false, NULL));
    Manifest written, read;
    Store *writer = open_model(&written), *reader = open_model(&read);
    set_weight(&written, ramp(BIG, 1));
    assert_ok(store_save(writer, &written, NULL, &err));
    assert_sql("PRAGMA journal_mode; SELECT min FROM tensors LIMIT 1", "wal 1.0");
    assert_ramp(read.tensors.items[0].origin, 0, BIG, 0);
    assert_fails(store_save(reader, &read, NULL, &err), "another process, which is writing it");
    assert_fails(create(MODEL, true, NULL), "another process, which is writing it");

    store_close(writer); // first, so the reader has to clear up
    manifest_free(&written);
    store_close(reader);
    manifest_free(&read);
    ck_assert_str_eq(listing(), MODEL);
    assert_weight(MODEL, STORE_NEWEST, 1);
    ck_assert_str_eq(listing(), MODEL);
}
END_TEST

// Makes permissions hold for root too. As another user it could not reach its own temporary folder.
static void drop_capabilities(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    ck_assert_int_eq(syscall(SYS_capset, &header, none), 0);
}

START_TEST(reads_in_a_read_only_folder) {
    assert_ok(create(MODEL, false, NULL));
    if (_i) assert_sql("PRAGMA journal_mode = WAL", "wal");
    ck_assert(chmod(MODEL, 0444) == 0 && chmod(".", 0555) == 0);
    drop_capabilities();
    assert_weight(MODEL, STORE_NEWEST, 0);
    Manifest m;
    Store *store = open_model(&m);
    assert_fails(store_save(store, &m, NULL, &err), "cannot write model.db: Permission denied");
    store_close(store);
    manifest_free(&m);
    ck_assert_int_eq(chmod(".", 0700), 0);
    ck_assert_str_eq(listing(), MODEL);
}
END_TEST

// Fails or dies once a save has committed its first batch of chunks.
static bool read_until_fault(Origin *origin, size_t offset, size_t size, void *out, Error *error) {
    if (offset >= (size_t)34 * CHUNK && origin->dtype == DTYPE_F64) raise(SIGKILL);
    if (offset >= (size_t)34 * CHUNK) return fail(error, "the source gave out");
    memset(out, (int)(offset / CHUNK), size);
    return true;
}

static void free_origin(Origin *origin) { free(origin); }

static Origin *faulty_origin(bool kills) {
    Origin *origin = malloc(sizeof *origin);
    ck_assert_ptr_nonnull(origin);
    *origin =
        (Origin){1, kills ? DTYPE_F64 : DTYPE_F32, {1, {1 << 30}}, read_until_fault, free_origin};
    return origin;
}

START_TEST(leaves_nothing_of_a_failed_save) {
    assert_ok(create(MODEL, false, NULL));
    int64_t size = file_size(MODEL);
    assert_fails(create(MODEL, true, faulty_origin(false)), "the source gave out");
    Manifest m;
    Store *store = open_model(&m);
    set_weight(&m, faulty_origin(false));
    assert_fails(store_save(store, &m, NULL, &err), "the source gave out");
    store_close(store);
    manifest_free(&m);
    ck_assert_str_eq(listing(), MODEL);
    ck_assert_int_eq(file_size(MODEL), size);
    assert_weight(MODEL, STORE_NEWEST, 0);
}
END_TEST

START_TEST(names_the_cause_when_there_is_no_room) {
    assert_ok(create(MODEL, false, NULL));
    signal(SIGXFSZ, SIG_IGN);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 << 20, 4 << 20}), 0);
    assert_fails(create("new.db", false, ramp(3 * BIG, 1)), "cannot write new.db: File too large");
    Manifest m;
    Store *store = open_model(&m);
    set_weight(&m, ramp(3 * BIG, 1));
    assert_fails(store_save(store, &m, NULL, &err), "cannot write model.db: File too large");
    store_close(store);
    manifest_free(&m);
    ck_assert_str_eq(listing(), MODEL);
    assert_weight(MODEL, STORE_NEWEST, 0);
}
END_TEST

// Saves checkpoint 2, whose ramp starts at 1, and is killed in the middle of the next.
static void run_killed_writer(void) {
    pid_t child = fork();
    if (child == 0) {
        Manifest m;
        Store *store = open_model(&m);
        set_weight(&m, ramp(BIG, 1));
        store_save(store, &m, NULL, &err);
        set_weight(&m, faulty_origin(true));
        store_save(store, &m, NULL, &err);
        _exit(1);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    ck_assert_str_eq(listing(), "model.db model.db-lock model.db-shm model.db-wal");
}

START_TEST(goes_on_after_a_kill) {
    assert_ok(create(MODEL, false, NULL));
    run_killed_writer();
    assert_weight(MODEL, STORE_NEWEST, 1);
    Manifest m;
    Store *store = open_model(&m);
    assert_ok(store_save(store, &m, NULL, &err));
    ck_assert_int_eq(m.checkpoint.id, 3);
    store_close(store);
    manifest_free(&m);
    ck_assert_str_eq(listing(), MODEL);
}
END_TEST

START_TEST(keeps_a_stale_wal_from_a_new_file) {
    assert_ok(create(MODEL, false, NULL));
    run_killed_writer();
    bool force = _i;
    if (!force) unlink(MODEL);
    assert_ok(create(MODEL, force, ramp(9, 5)));
    ck_assert_str_eq(listing(), MODEL);
    assert_weight(MODEL, STORE_NEWEST, 5);
}
END_TEST

START_TEST(output_appears_on_commit_alone) {
    Output *out = output_open("a", false, &err);
    assert_ok(out && output_write(out, "abc", 3, &err));
    ck_assert_int_ne(access("a", F_OK), 0);
    write_file("a", "first");
    assert_fails(output_commit(out, &err), "a already exists");
    ck_assert_int_eq(file_size("a"), 5);

    ck_assert(chmod("a", 0600) == 0 && symlink("a", "link") == 0);
    out = output_open("link", true, &err);
    assert_ok(out && output_write(out, "abc", 3, &err) && output_commit(out, &err));
    struct stat info;
    ck_assert(stat("a", &info) == 0 && info.st_size == 3 && (info.st_mode & 0777) == 0600);

    out = output_open("b", true, &err);
    output_remove_unfinished();
    ck_assert_str_eq(listing(), "a link");
    output_abandon(out);
}
END_TEST

START_TEST(output_writes_a_device_directly) {
    Output *out = output_open("/dev/full", false, &err);
    assert_ok(out && !output_temporary(out) && output_write(out, "abc", 3, &err));
    assert_fails(output_commit(out, &err), "cannot write /dev/full: No space left on device");
}
END_TEST

int main(void) {
    TCase *tests = new_case("files");
    tcase_add_test(tests, refuses_other_files);
    tcase_add_test(tests, refuses_a_newer_format);
    tcase_add_loop_test(tests, refuses_a_cut_file_and_replaces_it, 0, 4);
    tcase_add_loop_test(tests, takes_any_name_for_a_path, 0, COUNT_OF(odd_names));
    tcase_add_test(tests, replaces_only_by_force);
    tcase_add_test(tests, has_one_writer_and_many_readers);
    tcase_add_loop_test(tests, reads_in_a_read_only_folder, 0, 2);
    tcase_add_test(tests, leaves_nothing_of_a_failed_save);
    tcase_add_test(tests, names_the_cause_when_there_is_no_room);
    tcase_add_test(tests, goes_on_after_a_kill);
    tcase_add_loop_test(tests, keeps_a_stale_wal_from_a_new_file, 0, 2);
    tcase_add_test(tests, output_appears_on_commit_alone);
    tcase_add_test(tests, output_writes_a_device_directly);
    return run_tests(tests);
}
