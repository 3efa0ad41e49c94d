// kernels_copy_test.c: strided copies against a copy of one element at a time.
#include "kernels/copy.h"
#include "tests/unit/kernels_support.h"

static const struct {
    int rank;
    size_t shape[4];
    ptrdiff_t to[4], from[4];
} views[] = {
    {0, {0}, {0}, {0}},
    {1, {20001}, {1}, {1}},
    {1, {37}, {1}, {-1}},
    {1, {41}, {1}, {2}},
    {1, {41}, {3}, {0}},
    {2, {19, 21}, {21, 1}, {1, 0}},
    {2, {19, 21}, {21, 1}, {0, 1}},
    {2, {131, 150}, {150, 1}, {1, 131}},
    {2, {9, 11}, {1, 9}, {11, 1}},
    {2, {3, 2000}, {2000, 1}, {1, 3}},
    {2, {17, 10}, {-12, 1}, {1, -17}},
    {3, {4, 0, 5}, {5, 5, 1}, {1, 4, 4}},
    {3, {6, 70, 16}, {1120, 16, 1}, {16, 96, 1}},
    {4, {2, 9, 1, 12}, {108, 12, 7, 1}, {108, 12, 99, 1}},
    {4, {10, 3, 2, 13}, {78, 26, 13, 1}, {1, 20, 10, 60}},
};

// How many elements a view spans, and where among them its first one is.
static size_t span_of(const Copy *copy, const ptrdiff_t *strides, size_t *first) {
    size_t span = 1;
    *first = 0;
    for (int i = 0; i < copy->rank; i++) {
        size_t reach = copy->shape[i] ? (copy->shape[i] - 1) * (size_t)labs(strides[i]) : 0;
        span += reach;
        if (strides[i] < 0) *first += reach;
    }
    return span;
}

static void copy_plainly(const Copy *copy, int axis, char *to, const char *from) {
    ptrdiff_t size = (ptrdiff_t)copy->element_size;
    if (axis == copy->rank) {
        memcpy(to, from, copy->element_size);
        return;
    }
    for (ptrdiff_t i = 0; i < (ptrdiff_t)copy->shape[axis]; i++)
        copy_plainly(copy, axis + 1, to + i * size * copy->to_strides[axis],
                     from + i * size * copy->from_strides[axis]);
}

static void check_copy(Copy copy) {
    size_t size = copy.element_size, to_first, from_first;
    size_t to_bytes = span_of(&copy, copy.to_strides, &to_first) * size;
    size_t from_bytes = span_of(&copy, copy.from_strides, &from_first) * size;
    char *from = allocate(from_bytes, 1), *want = allocate(to_bytes, 1),
         *to = allocate(to_bytes, 1);
    for (size_t i = 0; i < from_bytes; i++) from[i] = (char)(i * i * 2654435761U >> 13);
    copy.from = from + from_first * size;
    copy.to = to + to_first * size;
    copy_plainly(&copy, 0, want + to_first * size, copy.from);
    Cpu cpu = {NULL, pool_create(3)};
    for (size_t set = 0; (cpu.kernels = tested_set(set)); set++) {
        memset(to, 0, to_bytes);
        cpu_copy(&cpu, &copy);
        ck_assert_msg(same_bits(to, want, to_bytes), "%s, %zu bytes", cpu.kernels->name, size);
    }
    pool_free(cpu.pool);
    free(from);
    free(want);
    free(to);
}

START_TEST(copies) {
    static const size_t sizes[] = {1, 2, 3, 4, 8};
    Copy copy = {.rank = views[_i].rank};
    memcpy(copy.shape, views[_i].shape, sizeof views[_i].shape);
    memcpy(copy.to_strides, views[_i].to, sizeof views[_i].to);
    memcpy(copy.from_strides, views[_i].from, sizeof views[_i].from);
    for (int i = 0; i < LENGTH(sizes); i++) {
        copy.element_size = sizes[i];
        check_copy(copy);
    }
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("copy");
    tcase_add_loop_test(tests, copies, 0, LENGTH(views));
    return run_tests(tests);
}
