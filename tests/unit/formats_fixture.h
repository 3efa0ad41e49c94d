// formats_fixture.h: what the tests of file formats share. Each test has an empty folder of its
// own.
#pragma once

#include <check.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#undef fail // Check has a macro of this name

#include "lang/base/array.h"
#include "lang/base/error.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static Error err;
static char folder[512];

#define assert_ok(call) ck_assert_msg(call, "%s: %s", #call, err.text)
#define assert_fails(call, message)                                                                \
    do {                                                                                           \
        ck_assert_msg(!(call), "%s succeeded", #call);                                             \
        ck_assert_msg(strstr(err.text, message), "the error was: %s", err.text);                   \
    } while (0)

static inline void write_bytes(const char *path, const void *bytes, size_t count) {
    FILE *file = fopen(path, "wb");
    ck_assert(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
}

static inline void write_string(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

// Returns the count of bytes, and puts a NUL after them.
static inline size_t read_bytes(const char *path, char *bytes, size_t capacity) {
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "there is no %s", path);
    size_t count = fread(bytes, 1, capacity - 1, file);
    bytes[count] = '\0';
    fclose(file);
    return count;
}

static inline bool file_exists(const char *path) { return access(path, F_OK) == 0; }

static inline void enter_folder(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/nnl-formats-XXXXXX", parent ? parent : "/tmp");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static inline void leave_folder(void) {
    ck_assert(chdir("/") == 0 && nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

static inline TCase *new_case(const char *name) {
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_set_timeout(tests, 60);
    return tests;
}

static inline int run_case(TCase *tests) {
    Suite *suite = suite_create("formats");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
