// formats_pytorch_test.c: a checkpoint in PyTorch's legacy format, whole and with each byte
// damaged.
#include "tests/unit/formats_fixture.h"

#include "interp/formats/tensor_file.h"

// {"model": {"w": w}}, where w has the shape (2, 2) and the strides (1, 2), and starts at the
// second of five int16s.
static const char checkpoint[] =
    "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19."
    "\x80\x02M\xE9\x03."
    "\x80\x02}."
    "\x80\x02}q\0U\5modelccollections\nOrderedDict\n)R(U\1wctorch._utils\n_rebuild_tensor_v2\n("
    "(U\7storagectorch\nShortStorage\nU\1kU\3cpuK\5NtQK\1K\2K\2\x86K\1K\2\x86\x89h\0tRus."
    "\x80\x02]U\1ka."
    "\5\0\0\0\0\0\0\0"
    "\0\0\1\0\2\0\3\0\4\0";

START_TEST(reads_a_strided_tensor) {
    write_bytes("file", BYTES(checkpoint));
    TensorSet set = {0};
    Text notes = {0};
    assert_ok(tensor_file_read("file", &set, &err));
    assert_ok(tensor_file_weights("file", &set, &notes, &err));
    ck_assert_uint_eq(set.count, 2);
    ck_assert_str_eq(set.items[0].name, "model.w");
    ck_assert_str_eq(set.items[1].name, "w");
    ck_assert(strstr(text_string(&notes), "['model']"));

    Origin *w = set.items[1].origin;
    int16_t elements[4] = {0}, expected[] = {1, 3, 2, 4};
    ck_assert(w->dtype == DTYPE_I16 && shape_equal(&w->shape, &(Shape){2, {2, 2}}));
    assert_ok(w->read(w, 0, sizeof elements, elements, &err));
    for (size_t i = 0; i < COUNT_OF(expected); i++) ck_assert_int_eq(elements[i], expected[i]);
    tensor_set_free(&set);
    text_free(&notes);
}
END_TEST

// Either the file is refused with a message that names it, or all its tensors can be read.
static void assert_read_or_refused(const char *bytes, size_t length) {
    unlink("file");
    write_bytes("file", bytes, length);
    TensorSet set = {0};
    Text notes = {0};
    bool ok = tensor_file_weights("file", &set, &notes, &err);
    ck_assert_msg(ok || starts_with(err.text, "file"), "the error was: %s", err.text);
    for (size_t i = 0; ok && i < set.count; i++) {
        Origin *tensor = set.items[i].origin;
        void *elements = malloc(origin_bytes(tensor) + 1);
        assert_ok(tensor->read(tensor, 0, origin_bytes(tensor), elements, &err));
        free(elements);
    }
    tensor_set_free(&set);
    text_free(&notes);
}

START_TEST(survives_damage) {
    static const char replacements[] = "\0\1\xFF().01NQRabehqstu}\x85\x93";
    char damaged[sizeof checkpoint];
    for (size_t at = 0; at < sizeof checkpoint - 1; at++) {
        assert_read_or_refused(checkpoint, at);
        for (size_t i = 0; i < sizeof replacements - 1; i++) {
            memcpy(damaged, checkpoint, sizeof damaged);
            damaged[at] = replacements[i];
            assert_read_or_refused(damaged, sizeof damaged - 1);
        }
    }
}
END_TEST

int main(void) {
    TCase *tests = new_case("pytorch");
    tcase_add_test(tests, reads_a_strided_tensor);
    tcase_add_test(tests, survives_damage);
    return run_tests(tests);
}
