// locale_test.c: libnnl, the SQLite extension and the program, where a number has a decimal comma
// and the capital of i is not I.
#include <locale.h>

#include "interp/api/nnl.h"
#include "tests/unit/store_fixture.h"

static const char script[] =
    "module Net(slope: float = 0.25) {\n"
    "  act = LeakyRelu(slope)\n"
    "  param gain: [1] = 1.5\n"
    "  fn forward(x: u8[1]) { return self.act(-x.cast(f32)) * self.gain }\n"
    "  fn predict(text: str) {\n"
    "    x = float(text)\n"
    "    return f\"{x} {x:.1f} {round(x, 1)} {to_json([x])} {from_json(\"[0.5]\")} "
    "{\"Ii\".upper()}\"\n"
    "  }\n"
    "}\n"
    "model = Net()\n"
    "fn main(x: float) { print(model.predict(str(x)), tensor([x])) }\n";

#define PREDICTION "2.75 2.8 2.8 [2.75] [0.5] II"

// NOLINTNEXTLINE(cert-env33-c): the commands are this file's own
static void run(const char *command) { ck_assert_msg(system(command) == 0, "%s", command); }

// localedef warns of the categories that are left out, and so fails, but writes the others.
static void set_up(void) {
    enter_folder();
    write_file("odd", "LC_CTYPE\ncopy \"tr_TR\"\nEND LC_CTYPE\n"
                      "LC_NUMERIC\ncopy \"de_DE\"\nEND LC_NUMERIC\n");
    run("localedef -c -i ./odd -f ISO-8859-9 ./xx_XX 2>/dev/null; test -e xx_XX/LC_NUMERIC");
    setenv("LOCPATH", folder, true);
    write_file("m.nnl", script);
    run("nnl init m.nnl -o " MODEL " && nnl export " MODEL " -o m.onnx");
}

static void tear_down(void) {
    run("rm -r xx_XX");
    leave_folder();
}

static void assert_commas(void) {
    char text[8];
    snprintf(text, sizeof text, "%.1f", 0.5);
    ck_assert_str_eq(text, "0,5");
}

static void take_locale(void) {
    ck_assert(setlocale(LC_NUMERIC, "xx_XX") && setlocale(LC_CTYPE, "xx_XX"));
    assert_commas();
}

static void take_output(void *context, bool is_warning, const char *text, size_t length) {
    (void)is_warning;
    assert_commas();
    text_add_bytes(context, text, length);
}

START_TEST(the_library_writes_points_and_leaves_the_locale_alone) {
    Text out = {0};
    Nnl *nnl = nnl_new(), *onnx = nnl_new();
    nnl_set_output(nnl, take_output, &out);
    ck_assert_msg(nnl_open(nnl, MODEL), "%s", nnl_error(nnl));
    ck_assert(nnl_call(nnl, "main", (NnlValue *[]){nnl_float(nnl, 2.75)}, 1));
    ck_assert_str_eq(text_string(&out), PREDICTION " [2.75]\n");
    ck_assert_str_eq(nnl_to_text(nnl_get(nnl, "gain")), "[1.5]");

    ck_assert_msg(nnl_open(onnx, "m.onnx"), "%s", nnl_error(onnx));
    NnlValue *x = nnl_tensor(onnx, NNL_U8, 1, (int64_t[]){1}, (uint8_t[]){2});
    ck_assert_str_eq(nnl_to_text(nnl_call(onnx, "", &x, 1)), "[-0.75]");
    assert_commas();
    nnl_free(nnl);
    nnl_free(onnx);
    text_free(&out);
}
END_TEST

START_TEST(so_does_the_extension) {
    char *library = format_string("%s/libnnl_sqlite", getenv("BUILD"));
    sqlite3 *db;
    Text rows = {0};
    ck_assert(sqlite3_open(MODEL, &db) == SQLITE_OK &&
              sqlite3_enable_load_extension(db, true) == SQLITE_OK &&
              sqlite3_load_extension(db, library, NULL, NULL) == SQLITE_OK);
    sqlite3_exec(db,
                 "SELECT nnl_run('2.75'), nnl_eval('gain', '[w * 0.5, 0.1]');"
                 "SELECT nnl_run('m.onnx', x'02'); SELECT nnl_eval('gain', 'tensor(300.5, u8)')",
                 add_row, &rows, NULL);
    ck_assert_msg(strstr(sqlite3_errmsg(db), "300.5 does not fit"), "%s", sqlite3_errmsg(db));
    ck_assert_str_eq(text_string(&rows), PREDICTION "|[[0.75], 0.1] -0.75");
    assert_commas();
    sqlite3_close(db);
    text_free(&rows);
    free(library);
}
END_TEST

START_TEST(the_program_ignores_the_locale) {
    run("unset LC_ALL; LANG=C LC_NUMERIC=xx_XX LC_CTYPE=xx_XX nnl run " MODEL " 2.75 >out");
    Text out = content_of("out");
    ck_assert_str_eq(text_string(&out), PREDICTION " [2.75]\n");
    text_free(&out);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("locale");
    tcase_add_unchecked_fixture(tests, set_up, tear_down);
    tcase_add_checked_fixture(tests, take_locale, NULL);
    tcase_add_test(tests, the_library_writes_points_and_leaves_the_locale_alone);
    tcase_add_test(tests, so_does_the_extension);
    tcase_add_test(tests, the_program_ignores_the_locale);
    return run_tests(tests);
}
