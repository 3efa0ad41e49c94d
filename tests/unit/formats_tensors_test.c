// formats_tensors_test.c: safetensors, .npy and folders of weights, on files made byte by byte.
#include "tests/unit/formats_fixture.h"

#include "interp/formats/npy.h"
#include "interp/formats/repository.h"
#include "interp/formats/safetensors.h"

#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static TensorSet set;

static void free_set(void) { tensor_set_free(&set); }

static void write_with_header(const char *path, Text *start, const char *header, const char *data,
                              size_t size) {
    text_add(start, header);
    text_add_bytes(start, data, size);
    write_bytes(path, start->bytes, start->length);
    text_free(start);
}

static void make_safetensors(const char *path, const char *header, const char *data, size_t size) {
    Text start = {0};
    text_add_bytes(&start, &(uint64_t){strlen(header)}, 8);
    write_with_header(path, &start, header, data, size);
}

static void make_npy(int version, const char *header, const char *data, size_t size) {
    Text start = {0};
    text_format(&start, "\x93NUMPY%c%c", version, 0);
    text_add_bytes(&start, &(uint32_t){strlen(header)}, version == 1 ? 2 : 4);
    write_with_header("a.npy", &start, header, data, size);
}

static bool read_source(const char *source) {
    tensor_set_free(&set);
    Repository *repository = repository_open(source, NULL, &err);
    bool ok = repository && repository_tensors(repository, &set, &err);
    repository_close(repository);
    return ok;
}

static bool read_npy(void) {
    Input *input = input_open("a.npy", &err);
    bool ok = tensor_set_add(&set, "npy", npy_read(input, &err), &err);
    input_release(input);
    return ok;
}

static void assert_tensor(size_t index, const char *description, const char *bytes, size_t size) {
    ck_assert_uint_lt(index, set.count);
    Origin *tensor = set.items[index].origin;
    char found[256];
    snprintf(found, sizeof found, "%s %s%s", set.items[index].name, dtype_name(tensor->dtype),
             shape_show(&tensor->shape).text);
    ck_assert_str_eq(found, description);
    ck_assert_uint_eq(origin_bytes(tensor), size);
    assert_ok(tensor->read(tensor, 0, size, found, &err));
    ck_assert_mem_eq(found, bytes, size);
}

static void add_tensor(const char *name, DType dtype, Shape shape, const char *bytes, size_t size) {
    Origin *tensor = origin_of_memory(dtype, &shape, memcpy(malloc(size + 1), bytes, size), &err);
    assert_ok(tensor_set_add(&set, name, tensor, &err));
}

START_TEST(reads_safetensors) {
    // clang-format off
    make_safetensors("a", "{" ENTRY("late", "I16", "[1,2]", "[3,7]") ","
                          "\"__metadata__\":{\"k\":\"v\"},"
                          ENTRY("flags", "BOOL", "[2]", "[0,2]") ","
                          ENTRY("none", "F32", "[0,3]", "[2,2]") ","
                          ENTRY("one", "U8", "[]", "[2,3]") "} ", BYTES("\0\5uwxyz"));
    // clang-format on
    assert_ok(read_source("a"));
    ck_assert_uint_eq(set.count, 4);
    assert_tensor(0, "late i16[1, 2]", BYTES("wxyz"));
    assert_tensor(1, "flags bool[2]", BYTES("\0\1"));
    assert_tensor(2, "none f32[0, 3]", BYTES(""));
    assert_tensor(3, "one u8[]", BYTES("u"));

    char bytes[4];
    ck_assert_int_eq(truncate("a", 10), 0);
    assert_fails(set.items[0].origin->read(set.items[0].origin, 0, 4, bytes, &err), "cut short");
}
END_TEST

// Each is followed by four bytes.
static const struct {
    const char *header, *error;
} bad_safetensors[] = {
    {"{" ENTRY("w", "F32", "[2]", "[0,8]") "}", "a is cut short: it has 66 bytes"},
    {"{" ENTRY("w", "U8", "[3]", "[0,3]") "}", "1 bytes after its last tensor"},
    {"{" ENTRY("w", "U8", "[3]", "[1,4]") "}", "tensor 'w' comes after a gap"},
    {"{" ENTRY("w", "U8", "[4]", "[0,4]") "," ENTRY("v", "U8", "[1]", "[3,4]") "}", "'v' overlaps"},
    {"{" ENTRY("w", "U8", "[2]", "[0,2]") "," ENTRY("w", "U8", "[2]", "[2,4]") "}", "duplicate"},
    {"{" ENTRY("w", "F32", "[2]", "[0,4]") "}", "tensor 'w': it has 4 bytes, but f32[2] needs 8"},
    {"{" ENTRY("w", "F8_E4M3", "[4]", "[0,4]") "}", "its dtype 'F8_E4M3' is not supported"},
    {"{" ENTRY("w", "U8", "[-4]", "[0,4]") "}", "a: tensor 'w': "},
    {"{" ENTRY("w", "U8", "[4294967296,4294967296]", "[0,0]") "}", "a: tensor 'w': "},
    {"{" ENTRY("w", "U8", "[4.0]", "[0,4]") "}", "its shape is not a list of sizes"},
    {"{" ENTRY("w", "U8", "[4]", "[4,0]") "}", "its data_offsets are not a range"},
    {"{" ENTRY("w", "U8", "[4]", "[0,4,8]") "}", "its data_offsets are not a range"},
    {"{\"w\":", "a has a damaged header"},
    {"{" ENTRY("w", "U8", "[2]", "[0,2]") ENTRY("v", "U8", "[2]", "[2,4]") "}", "damaged header"},
    {"{" ENTRY("w", "U8", "[4]", "[0,4]") ",}", "damaged header"},
    {"{" ENTRY("w", "U8", "[4]", "[0,4]") "}}", "damaged header"},
    {"{" ENTRY("w", "U8", "[4]", "[0,4]"), "damaged header"},
};

START_TEST(refuses_bad_safetensors) {
    make_safetensors("a", bad_safetensors[_i].header, BYTES("1234"));
    assert_fails(read_source("a"), bad_safetensors[_i].error);
}
END_TEST

START_TEST(writes_safetensors_aligned) {
    add_tensor("a\"b", DTYPE_U8, (Shape){1, {1}}, BYTES("u"));
    add_tensor("w", DTYPE_F32, (Shape){0}, BYTES("wxyz"));
    assert_ok(safetensors_write("a", &set, &err));
    char bytes[512];
    size_t size = read_bytes("a", bytes, sizeof bytes);
    ck_assert_str_eq(bytes + size - 5, "wxyzu");
    ck_assert_uint_eq((size - 5) % 8, 0);

    assert_ok(read_source("a"));
    assert_tensor(0, "a\"b u8[1]", BYTES("u"));
    assert_tensor(1, "w f32[]", BYTES("wxyz"));
    ck_assert_int_eq(truncate("a", 10), 0);
    assert_fails(safetensors_write("b", &set, &err), "a is cut short");
    ck_assert(!file_exists("b"));
}
END_TEST

START_TEST(reads_folders_and_shards) {
    const char *index = "m/model.safetensors.index.json";
    ck_assert_int_eq(mkdir("m", 0777), 0);
    assert_fails(read_source("m"), "m has neither model.safetensors nor");
    make_safetensors("m/1", "{" ENTRY("a", "U8", "[]", "[0,1]") "}", BYTES("A"));
    make_safetensors("m/2", "{" ENTRY("b", "U8", "[]", "[0,1]") "}", BYTES("B"));
    write_string(index, "{\"weight_map\": {\"b\": \"2\", \"a\": \"1\"}}");
    for (int i = 0; i < 2; i++) {
        assert_ok(read_source(i ? index : "m/"));
        assert_tensor(0, "b u8[]", BYTES("B"));
        assert_tensor(1, "a u8[]", BYTES("A"));
    }

    write_string(index, "{\"weight_map\": {\"a\": \"2\"}}");
    assert_fails(read_source("m"), "the shard 2 lacks 'a'");
    write_string(index, "{\"weight_map\": {\"a\": \"3\"}}");
    assert_fails(read_source("m"), "m lacks the shard 3");
    write_string(index, "{\"weight_map\": {\"a\": \"../m/1\"}}");
    assert_fails(read_source("m"), "'../m/1' is not a path inside");
    write_string("m/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    assert_fails(read_source("m"), "m/model.safetensors is a Git LFS pointer");
}
END_TEST

START_TEST(finds_files_beside_bare_weights) {
    make_safetensors("weights", "{}", BYTES(""));
    write_string("config.json", "{}");
    Repository *repository = repository_open("weights", NULL, &err);
    char *path = NULL;
    assert_ok(repository && repository_file(repository, "config.json", &path, &err));
    ck_assert_str_eq(path, "config.json");
    free(path);
    assert_ok(repository_file(repository, "tokenizer.json", &path, &err));
    ck_assert(!path && !repository_commit(repository));
    repository_close(repository);
}
END_TEST

#define NPY(descr, order, shape)                                                                   \
    "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

// Each is followed by "abcdefghijkl".
static const struct {
    const char *header, *tensor, *bytes;
} arrays[] = {
    {NPY("'<f4'", "False", "(3,)"), "npy f32[3]", "abcdefghijkl"},
    {NPY("'>i4'", "False", "(3L, 1L)"), "npy i32[3, 1]", "dcbahgfelkji"},
    {NPY("'|u1'", "True", "(2, 3, 2)"), "npy u8[2, 3, 2]", "agciekbhdjfl"},
    {NPY("'>f2'", "True", "(2, 3)"), "npy f16[2, 3]", "bafejidchglk"},
    {NPY("'<f8'", "False", "()"), "npy f64[]", "abcdefgh"},
    {NPY("'<u8'", "True", "(0, 5)"), "npy u64[0, 5]", ""},
    {"{\"shape\":(1,),\"fortran_order\":False,\"descr\":\"|b1\"}", "npy bool[1]", "\1"},
    {NPY("'<f8'", "False", "(2,)"), NULL, "a.npy is cut short"},
    {NPY("'|O'", "False", "(1,)"), NULL, "it holds pickled Python objects ('|O')"},
    {NPY("'<U3'", "False", "(1,)"), NULL, "it holds strings"},
    {NPY("'<f16'", "False", "()"), NULL, "a dtype that is not supported ('<f16')"},
    {NPY("[('x', '<f4')]", "False", "(1,)"), NULL, "it holds records"},
    {NPY("'<f4'", "False", "(-1,)"), NULL, "its shape is not a tuple of sizes"},
    {NPY("'<f4'", "False", "(99999999999999999999,)"), NULL, "cannot read a.npy: "},
    {"{'descr': '<f4', 'fortran_order': False, 'shape': (1", NULL, "not a tuple of sizes"},
    {"{'descr", NULL, "its header has no dtype"},
};

START_TEST(reads_npy) {
    make_npy(1 + _i % 3, arrays[_i].header, BYTES("abcdefghijkl"));
    if (!arrays[_i].tensor) {
        assert_fails(read_npy(), arrays[_i].bytes);
    } else {
        assert_ok(read_npy());
        assert_tensor(0, arrays[_i].tensor, arrays[_i].bytes, strlen(arrays[_i].bytes));
    }
}
END_TEST

START_TEST(writes_npy_with_bf16_widened) {
    add_tensor("x", DTYPE_BF16, (Shape){1, {1}}, BYTES("\xC0\x3F"));
    assert_ok(npy_write("a.npy", set.items[0].origin, &err));
    char bytes[256];
    ck_assert_uint_eq(read_bytes("a.npy", bytes, sizeof bytes), 128 + 4);
    ck_assert(!memcmp(bytes, BYTES("\x93NUMPY\1\0\x76\0{'descr': '<f4', 'fortran_order': False, "
                                   "'shape': (1,), }  ")));
    ck_assert(!memcmp(bytes + 126, BYTES(" \n\0\0\xC0\x3F")));
}
END_TEST

int main(void) {
    TCase *tests = new_case("tensors");
    tcase_add_checked_fixture(tests, NULL, free_set);
    tcase_add_test(tests, reads_safetensors);
    tcase_add_loop_test(tests, refuses_bad_safetensors, 0, COUNT_OF(bad_safetensors));
    tcase_add_test(tests, writes_safetensors_aligned);
    tcase_add_test(tests, reads_folders_and_shards);
    tcase_add_test(tests, finds_files_beside_bare_weights);
    tcase_add_loop_test(tests, reads_npy, 0, COUNT_OF(arrays));
    tcase_add_test(tests, writes_npy_with_bf16_widened);
    return run_tests(tests);
}
