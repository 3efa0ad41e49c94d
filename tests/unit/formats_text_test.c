// formats_text_test.c: telling kinds of files, reading text and JSON, and what a script may touch.
#include "tests/unit/formats_fixture.h"

#include <math.h>

#include "interp/formats/access.h"
#include "interp/formats/json.h"
#include "interp/formats/kind.h"
#include "interp/formats/text_file.h"

static const struct {
    const char *bytes;
    size_t length;
    FileKind kind;
} kinds[] = {
    {BYTES(""), FILE_EMPTY},
    {BYTES("x"), FILE_TEXT},
    {BYTES("caf\xE9"), FILE_TEXT},
    {BYTES("ID3 tags are not read"), FILE_TEXT},
    {BYTES("[Music]\n"), FILE_TEXT},
    {BYTES("[00:01] Hello"), FILE_TEXT},
    {BYTES("[1] A footnote"), FILE_TEXT},
    {BYTES("{name} is here"), FILE_TEXT},
    {BYTES("\xFF\xFEh\0i\0"), FILE_TEXT},
    {BYTES(" \n{ \"a\": 1}"), FILE_JSON},
    {BYTES("\xEF\xBB\xBF[1, 2]"), FILE_JSON},
    {BYTES("\xFE\xFF\0[\0]"), FILE_JSON},
    {BYTES("[true]\n"), FILE_JSON},
    {BYTES("SQLite format 3\0"), FILE_SQLITE},
    {BYTES("\x02\0\0\0\0\0\0\0{}"), FILE_SAFETENSORS},
    {BYTES("\x80\x02\0\0\0\0\0\0{"), FILE_SAFETENSORS}, // a length that starts like a pickle
    {BYTES("\x93NUMPY\x01\0"), FILE_NPY},
    {BYTES("RIFF\0\0\0\0WAVE"), FILE_AUDIO},
    {BYTES("fLaC\0"), FILE_AUDIO},
    {BYTES("\xFF\xFB\x90\0"), FILE_AUDIO},
    {BYTES("version https://git-lfs.github.com/spec/v1\n"), FILE_LFS_POINTER},
    {BYTES("\n<!DOCTYPE html>"), FILE_HTML},
    {BYTES("PK\x03\x04\0\0model/data.pkl"), FILE_PYTORCH},
    {BYTES("\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9"), FILE_PYTORCH},
    {BYTES("PK\x03\x04\0\0a.txt"), FILE_ZIP},
    {BYTES("\x80\x04\x95"), FILE_PICKLE},
    {BYTES("\x1F\x8B\x08"), FILE_GZIP},
    {BYTES("GGUF\x03\0"), FILE_GGUF},
    {BYTES("\x08\x09\x12\x07pytorch"), FILE_ONNX},
    {BYTES("RIFF\0\0\0\0WEBP"), FILE_WEBP},
    {BYTES("\0\0\0 ftypM4A "), FILE_MP4},
    {BYTES("\x1A\x45\xDF\xA3\x01"), FILE_WEBM},
    {BYTES("\x01\x02\x03"), FILE_UNKNOWN},
};

START_TEST(tells_kinds) {
    write_bytes("file", kinds[_i].bytes, kinds[_i].length);
    FileKind kind = FILE_FOLDER;
    assert_ok(file_kind("file", &kind, &err));
    ck_assert_int_eq(kind, kinds[_i].kind);
}
END_TEST

START_TEST(names_what_is_wrong) {
    FileKind kind = FILE_TEXT;
    assert_ok(file_kind(".", &kind, &err));
    ck_assert_int_eq(kind, FILE_FOLDER);
    assert_fails(file_kind("absent", &kind, &err), "cannot open absent: No such file");
    assert_fails(input_open(".", &err), ". is a folder, not a file");
    assert_fails(fail_kind(&err, "it's.m4a", FILE_MP4, "audio"),
                 "it's.m4a is an MP4 or M4A file, not audio; convert its sound with "
                 "`ffmpeg -i 'it'\\''s.m4a' sound.wav`");
}
END_TEST

static const struct {
    const char *bytes;
    size_t length;
    const char *text, *error;
} texts[] = {
    {BYTES(""), .text = ""},
    {BYTES("\xEF\xBB\xBFx\r\ny\rz\r"), .text = "x\ny\nz\n"},
    {BYTES("\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\0\xDE"), .text = "é\n😀"},
    {BYTES("\xFE\xFF\0\xE9\xD8\x3D\xDE\0"), .text = "é😀"},
    {BYTES("h\0i\0"), .text = "hi"},
    {BYTES("\0h\0i"), .text = "hi"},
    {BYTES("one\r\ncaf\xE9\r\n"), .error = "file: line 2 is not UTF-8 text (byte 0xE9)"},
    {BYTES("one\n\n\0"), .error = "line 3 is not UTF-8 text (byte 0x00)"},
    {BYTES("\xFF\xFE\n\0\x3D\xD8x\0"), .error = "line 2 is not UTF-16 text"},
    {BYTES("\xFF\xFEx\0y"), .error = "line 1 is not UTF-16 text"},
};

START_TEST(reads_text) {
    write_bytes("file", texts[_i].bytes, texts[_i].length);
    Text text = {0};
    if (texts[_i].error) {
        assert_fails(read_text_file("file", &text, &err), texts[_i].error);
    } else {
        assert_ok(read_text_file("file", &text, &err));
        ck_assert_str_eq(text.bytes, texts[_i].text);
        text_free(&text);
    }
}
END_TEST

START_TEST(reads_a_pipe) {
    int ends[2];
    ck_assert(pipe(ends) == 0 && write(ends[1], BYTES("piped")) == 5 && close(ends[1]) == 0);
    ck_assert_int_eq(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    Text text = {0};
    assert_ok(read_text_file("-", &text, &err));
    ck_assert_str_eq(text.bytes, "piped");
    text_free(&text);
}
END_TEST

START_TEST(reads_the_numbers_that_python_writes) {
    write_string("a.json", "[NaN, -Infinity, 1e999, 1000000000000000019884624838656, 0.5, 7,"
                           " \"\\\" NaN\"]");
    json_t *json = json_read_file("a.json", &err);
    assert_ok(json);
    double real = 0;
    const double wanted[] = {-INFINITY, INFINITY, 1e30, 0.5};
    ck_assert(json_float(json_array_get(json, 0), &real) && isnan(real));
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        ck_assert(json_float(json_array_get(json, i + 1), &real) && real == wanted[i]);
    ck_assert(!json_float(json_array_get(json, 5), &real));
    ck_assert_str_eq(json_string_value(json_array_get(json, 6)), "\" NaN");
    json_decref(json);

    write_string("b.json", "{\"a\": NaN,\n\"b\": nope}");
    assert_fails(json_read_file("b.json", &err), "b.json is not valid JSON: line 2:");
    write_string("c.json", "<html>Not found</html>");
    assert_fails(json_read_file("c.json", &err), "c.json is an HTML page, not JSON");
}
END_TEST

static const struct {
    const char *path;
    bool allowed;
} paths[] = {
    {"data", true},
    {"data/", true},
    {"data/old", true},
    {"./data/../data/new", true},
    {"data/absent/deeper/new", true},
    {"alias/old", true},
    {"out.npy", true},
    {"-", true},
    {"out.npy2", false},
    {"data2", false},
    {"", false},
    {".", false},
    {"secret", false},
    {"data/../secret", false},
    {"data/absent/../../secret", false},
    {"data/link", false},
    {"data/up/secret", false},
    {"data/up/new", false},
    {"data/dangling", false},
    {"data/dangling/", false},
    {"data/loop", false},
};

static Access restricted_access(void) {
    ck_assert(mkdir("data", 0777) == 0 && symlink("data", "alias") == 0);
    write_string("secret", "");
    write_string("data/old", "");
    ck_assert(symlink("../secret", "data/link") == 0 && symlink("..", "data/up") == 0);
    ck_assert(symlink("../planted", "data/dangling") == 0 && symlink("loop", "data/loop") == 0);
    Access access = {.restricted = true};
    const char *const typed[] = {"alias/", "out.npy", "-", "", "no/../such"};
    for (size_t i = 0; i < COUNT_OF(typed); i++) assert_ok(access_allow(&access, typed[i], &err));
    return access;
}

START_TEST(confines_source_from_a_model_file) {
    Access access = restricted_access();
    access.force = true;
    const char *path = paths[_i].path;
    if (paths[_i].allowed) {
        assert_ok(access_check_read(&access, path, &err));
        assert_ok(access_check_write(&access, path, &err));
    } else {
        assert_fails(access_check_read(&access, path, &err), "--allow");
        assert_fails(access_check_write(&access, path, &err), "--allow");
    }
    assert_ok(access_check_write(&(Access){0}, path, &err));
    access_free(&access);
}
END_TEST

START_TEST(replaces_only_with_force) {
    Access access = restricted_access();
    assert_ok(access_check_write(&access, "data/new", &err));
    assert_fails(access_check_write(&access, "data/old", &err), "--force");
    access_free(&access);
}
END_TEST

START_TEST(allows_a_pipe_that_was_typed) {
    int typed[2], other[2];
    ck_assert(pipe(typed) == 0 && pipe(other) == 0);
    char path[32];
    Access access = {.restricted = true};
    snprintf(path, sizeof path, "/dev/fd/%d", typed[1]);
    assert_ok(access_allow(&access, path, &err) && access_check_write(&access, path, &err));
    snprintf(path, sizeof path, "/dev/fd/%d", other[0]);
    assert_fails(access_check_read(&access, path, &err), "--allow");
    access_free(&access);
}
END_TEST

int main(void) {
    TCase *tests = new_case("text");
    tcase_add_loop_test(tests, tells_kinds, 0, COUNT_OF(kinds));
    tcase_add_test(tests, names_what_is_wrong);
    tcase_add_loop_test(tests, reads_text, 0, COUNT_OF(texts));
    tcase_add_test(tests, reads_a_pipe);
    tcase_add_test(tests, reads_the_numbers_that_python_writes);
    tcase_add_loop_test(tests, confines_source_from_a_model_file, 0, COUNT_OF(paths));
    tcase_add_test(tests, replaces_only_with_force);
    tcase_add_test(tests, allows_a_pipe_that_was_typed);
    return run_tests(tests);
}
