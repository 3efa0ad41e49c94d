// formats_asset_test.c: values as the kind and bytes of an asset, and back.
#include "tests/unit/formats_fixture.h"

#include "interp/builtins/asset.h"
#include "interp/builtins/json.h"
#include "lang/eval/vm.h"

static Vm *vm;
static Value value;
static Text bytes;

static bool leaf_elements(void *context, Node *node, const void **elements) {
    (void)context;
    *elements = node->value.data;
    return true;
}

static void start_vm(void) {
    static const char *const no_types[] = {NULL};
    static const Host host = {.foreign_types = no_types, .elements = leaf_elements};
    vm = vm_new(&host, 0, &err);
    assert_ok(vm);
}

static void stop_vm(void) {
    value_replace(&value, value_none());
    text_free(&bytes);
    vm_free(vm);
}

static const struct {
    const char *kind, *bytes;
    size_t size;
    const char *type, *error;
} assets[] = {
    {"text", BYTES("[1]\r\n\0é"), .type = "str"},
    {"text", BYTES(""), .type = "str"},
    {"json", BYTES("{\"b\": [1, 1.0, NaN, -1e999], \"a\": null}"), .type = "map"},
    {"tensor", BYTES("{\"dtype\": \"i16\", \"shape\": [2, 1]}\nab\n\0"), .type = "tensor"},
    {"tokenizer", BYTES("is not parsed until it is used"), .type = "tokenizer"},
    {"text", BYTES("\xFF"), .error = "the stored text is not UTF-8"},
    {"json", BYTES("[1,"), .error = "is not valid JSON"},
    {"tensor", BYTES(""), .error = "the stored tensor is damaged"},
    {"tensor", BYTES("{\"dtype\": \"i16\", \"shape\": [2]}\nabc"), .error = "damaged"},
    {"tensor", BYTES("{\"dtype\": \"bool\", \"shape\": []}\n\2"), .error = "damaged"},
    {"image", BYTES(""), .error = "the kind of asset 'image' is unknown"},
};

START_TEST(encodes_what_it_decoded) {
    bool ok = asset_decode(vm_graph(vm), assets[_i].kind, assets[_i].bytes, assets[_i].size, &value,
                           &err);
    if (assets[_i].error) {
        assert_fails(ok, assets[_i].error);
        return;
    }
    const char *kind = NULL;
    assert_ok(ok && asset_encode(vm, value, &kind, &bytes));
    ck_assert_str_eq(value_type_name(value), assets[_i].type);
    ck_assert_str_eq(kind, assets[_i].kind);
    ck_assert_uint_eq(bytes.length, assets[_i].size);
    ck_assert_mem_eq(bytes.bytes, assets[_i].bytes, bytes.length);
}
END_TEST

START_TEST(refuses_what_would_come_back_changed) {
    const char *kind = NULL;
    assert_ok(map_new(&value, &err) && map_set_text(value.map, "k", value_dtype(DTYPE_F32), &err));
    assert_fails(asset_encode(vm, value, &kind, &bytes), "cannot hold a dtype inside");
    map_clear(value.map);
    assert_ok(map_set(value.map, value_int(1), value_none(), &err));
    assert_fails(asset_encode(vm, value, &kind, &bytes), "needs a str as each key, not an int");
}
END_TEST

START_TEST(stops_at_a_value_that_contains_itself) {
    const char *kind = NULL;
    assert_ok(map_new(&value, &err) && map_set_text(value.map, "k", value_retain(value), &err));
    assert_fails(asset_encode(vm, value, &kind, &bytes), "nested too deeply");
    assert_fails(value_to_json(vm, value, (JsonStyle){0}, &bytes), "contains itself");
    map_clear(value.map);
}
END_TEST

int main(void) {
    TCase *tests = new_case("assets");
    tcase_add_checked_fixture(tests, start_vm, stop_vm);
    tcase_add_loop_test(tests, encodes_what_it_decoded, 0, COUNT_OF(assets));
    tcase_add_test(tests, refuses_what_would_come_back_changed);
    tcase_add_test(tests, stops_at_a_value_that_contains_itself);
    return run_tests(tests);
}
