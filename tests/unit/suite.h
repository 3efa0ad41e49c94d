// suite.h: Check, and the end of every test's main.
#pragma once

#include <check.h>
#include <stdlib.h>

#undef fail // ours has the same name

// Runs one case of tests, and gives main's exit status.
static inline int run_tests(TCase *tests) {
    Suite *suite = suite_create("nnl");
    tcase_set_timeout(tests, 120);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
