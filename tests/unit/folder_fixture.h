// folder_fixture.h: for tests that each have an empty folder of their own, and an Error.
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/suite.h"

#include "lang/base/error.h"

static Error err;
static char folder[512];

#define assert_ok(call) ck_assert_msg(call, "%s: %s", #call, err.text)
#define assert_fails(call, message)                                                                \
    do {                                                                                           \
        ck_assert_msg(!(call), "%s succeeded", #call);                                             \
        ck_assert_msg(strstr(err.text, message), "the error was: %s", err.text);                   \
    } while (0)

static inline void enter_folder(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/nnl-test-XXXXXX", parent ? parent : "/tmp");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *walk) {
    (void)status, (void)type;
    return walk->level > 0 ? remove(path) : 0;
}

static inline void empty_folder(void) { // the current one
    ck_assert_int_eq(nftw(".", remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

static inline void leave_folder(void) {
    ck_assert_int_eq(chdir(folder), 0);
    empty_folder();
    ck_assert(chdir("/") == 0 && rmdir(folder) == 0);
}

static inline TCase *new_case(const char *name) {
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    return tests;
}
