// round_trip_test.c: random bits of any dtype and shape, NaNs of every kind among them, come back
// the same from each format that nnl writes.
#include "tests/unit/formats_fixture.h"

#include "interp/formats/tensor_file.h"
#include "interp/model/import.h"

static uint64_t state;
static uint64_t next_random(void) { return hash_mix(++state); }

// One tensor of a set is long enough to take several chunks of a model file.
static Origin *random_tensor(DType dtype, bool is_long) {
    Shape shape = {.rank = (int)(next_random() % (MAX_RANK + 1))};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.size[axis] = next_random() % 20 ? 1 + (int64_t)(next_random() % 3) : 0;
    if (is_long)
        shape = (Shape){1, {(int64_t)((1 << 20) / dtype_size(dtype) + next_random() % 99)}};
    size_t size = (size_t)shape_elements(&shape) * dtype_size(dtype);
    uint8_t *bytes = malloc(size + 1);
    ck_assert_ptr_nonnull(bytes);
    for (size_t i = 0; i < size; i++) {
        uint64_t bits = next_random();
        bytes[i] = dtype == DTYPE_BOOL ? bits & 1 : bits % 3 ? (uint8_t)(bits >> 8) : 0xFF;
    }
    return origin_of_memory(dtype, &shape, bytes, &err);
}

static void assert_same(Origin *actual, Origin *expected) {
    ck_assert(actual->dtype == expected->dtype && shape_equal(&actual->shape, &expected->shape));
    size_t size = origin_bytes(expected);
    char *bytes = malloc(2 * size + 1);
    assert_ok(actual->read(actual, 0, size, bytes, &err));
    assert_ok(expected->read(expected, 0, size, bytes + size, &err));
    ck_assert(memcmp(bytes, bytes + size, size) == 0);
    free(bytes);
}

static void ignore_progress(void *context, const char *what, uint64_t done, uint64_t total) {
    (void)context, (void)what, (void)done, (void)total;
}

static void check_model_file(const char *source, const TensorSet *set) {
    ModelOptions options = {.console.progress = ignore_progress};
    Text problems = {0};
    Manifest manifest = {0};
    assert_ok(
        import_model(&(Import){.source = source, .output = "a.db"}, &options, &problems, &err));
    Store *store = model_file_open("a.db", &manifest, &err);
    assert_ok(store);
    for (size_t i = 0; i < set->count; i++)
        assert_same(manifest_tensor(&manifest, set->items[i].name)->origin, set->items[i].origin);
    manifest_free(&manifest);
    store_close(store);
}

START_TEST(keeps_every_bit) {
    const char *file = _i % 2 ? "a.npz" : "a.safetensors";
    TensorSet saved = {0}, loaded = {0};
    state = (uint64_t)_i << 32;
    for (int i = 0; i < 3 * DTYPE_COUNT; i++) {
        char name[32];
        DType dtype = (DType)(i % DTYPE_COUNT);
        snprintf(name, sizeof name, "é \"%d.t%d", i % 4, i);
        if (dtype == DTYPE_BF16 && ends_with(file, ".npz")) continue; // which NumPy lacks
        assert_ok(tensor_set_add(&saved, name, random_tensor(dtype, i == _i), &err));
    }
    assert_ok(tensor_file_write(file, &saved, &err) && tensor_file_read(file, &loaded, &err));
    ck_assert_uint_eq(loaded.count, saved.count);
    for (size_t i = 0; i < saved.count; i++) {
        ck_assert_str_eq(loaded.items[i].name, saved.items[i].name);
        assert_same(loaded.items[i].origin, saved.items[i].origin);
    }
    check_model_file(file, &saved);
    tensor_set_free(&saved);
    tensor_set_free(&loaded);
}
END_TEST

int main(void) {
    TCase *tests = new_case("round trip");
    tcase_add_loop_test(tests, keeps_every_bit, 0, DTYPE_COUNT);
    return run_tests(tests);
}
