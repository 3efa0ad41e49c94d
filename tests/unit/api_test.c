// nnl.h, as a program that embeds nnl uses it.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "interp/api/nnl.h"
#include "tests/unit/suite.h"

static const char script[] = "model = [Linear(2, 1), Relu()]\n"
                             "model.0.weight, model.0.bias = [[1, 10]], 100\n"
                             "fn describe(name: str, times: int = 1, loud: bool = false) {\n"
                             "  print(name); warn(times)\n"
                             "  return {\"text\": name * times, \"parts\": [0.5, none, loud]}\n"
                             "}\n"
                             "fn total(parts: map) { return sum(parts[\"a\"]) }\n"
                             "fn square(n: int) { return (ones([n, n]) @ ones([n, n])).sum() }\n"
                             "fn spin() { print(); while true { } }\n"
                             "fn peek(file: path) { return load(file) }\n";

static Nnl *nnl;

static Nnl *open_script(void) {
    Nnl *opened = nnl_new();
    ck_assert_msg(nnl_open_source(opened, script), "%s", nnl_error(opened));
    return opened;
}

static void set_up(void) { nnl = open_script(); }
static void tear_down(void) { nnl_free(nnl); }

static void expect_error(const Nnl *of, const char *text) {
    ck_assert_msg(strstr(nnl_error(of), text), "no '%s' in: %s", text, nnl_error(of));
}

static double forward(Nnl *of, float a, float b) {
    NnlValue *x = nnl_tensor(of, NNL_F32, 1, (int64_t[]){2}, (float[]){a, b});
    double y = 0;
    ck_assert_msg(nnl_to_float(nnl_call(of, "", &x, 1), &y), "%s", nnl_error(of));
    return y;
}

START_TEST(walks_the_tree) {
    char lines[256] = "";
    for (size_t i = 0, at = 0; i < nnl_entry_count(nnl); i++)
        at +=
            (size_t)snprintf(lines + at, sizeof lines - at, "%td %s %s;", nnl_entry_parent(nnl, i),
                             nnl_entry_kind(nnl, i), nnl_entry_path(nnl, i));
    ck_assert_str_eq(lines, "-1 List ;0 Linear 0;1 param 0.weight;1 param 0.bias;0 Relu 1;");
    ck_assert_ptr_null(nnl_entry_path(nnl, 5));
}
END_TEST

START_TEST(reads_and_writes_by_path) {
    NnlValue *weight = nnl_get(nnl, "0.weight");
    int64_t elements[2] = {0}, inputs = 0;
    ck_assert(nnl_dtype(weight) == NNL_F32 && nnl_rank(weight) == 2 && nnl_shape(weight)[1] == 2);
    ck_assert(nnl_to_int(nnl_get(nnl, "0.d_input"), &inputs) && inputs == 2);
    ck_assert(forward(nnl, 2, 3) == 132);

    ck_assert(
        nnl_set(nnl, "0.weight", nnl_tensor(nnl, NNL_I8, 2, (int64_t[]){1, 2}, (int8_t[]){-1, 1})));
    ck_assert(nnl_set(nnl, "0.bias", nnl_float(nnl, 0.5)));
    ck_assert(forward(nnl, 2, 3) == 1.5);
    ck_assert(nnl_read(weight, NNL_I64, elements, 2) && elements[0] == 1 && elements[1] == 10);
}
END_TEST

static void collect(void *context, bool is_warning, const char *text, size_t length) {
    char *printed = context;
    snprintf(printed + strlen(printed), 32, "%s%.*s", is_warning ? "!" : "", (int)length, text);
}

START_TEST(passes_plain_values_both_ways) {
    char printed[128] = "";
    nnl_set_output(nnl, collect, printed);
    NnlValue *arguments[] = {nnl_text(nnl, "né"), nnl_bool(nnl, true), nnl_int(nnl, 2)};
    NnlValue *map =
        nnl_call_named(nnl, "describe", arguments, (const char *[]){NULL, "loud", "times"}, 3);
    ck_assert(nnl_type(map) == NNL_MAP && nnl_length(map) == 2);
    ck_assert_str_eq(nnl_to_text(nnl_item(map, 0)), "néné");
    ck_assert_str_eq(nnl_to_text(nnl_key(map, 1)), "parts");
    ck_assert_str_eq(nnl_to_text(nnl_item(map, 1)), "[0.5, none, true]");
    ck_assert_str_eq(printed, "né\n!2\n");

    NnlValue *list = nnl_list(nnl, (NnlValue *[]){nnl_int(nnl, 3), nnl_int(nnl, 4)}, 2);
    NnlValue *parts =
        nnl_map(nnl, (const char *[]){"a", "b"}, (NnlValue *[]){list, nnl_none(nnl)}, 2);
    ck_assert_str_eq(nnl_to_text(nnl_call(nnl, "total", &parts, 1)), "7");
}
END_TEST

START_TEST(names_each_mistake) {
    float room[3];
    int64_t whole = 0;
    NnlValue *wide = nnl_tensor(nnl, NNL_F32, 1, (int64_t[]){3}, (float[]){1, 2, 3});
    ck_assert_str_eq(nnl_error(nnl), "");
    ck_assert(!nnl_read(nnl_call(nnl, "", &wide, 1), NNL_F32, room, 1));
    expect_error(nnl, "must be [..., 2], got f32[3]");
    ck_assert(!nnl_get(nnl, "0.wieght"));
    expect_error(nnl, "did you mean 'weight'?");
    ck_assert(!nnl_set(nnl, "0.bias", wide));
    expect_error(nnl, "'0.bias' has the shape [1], got [3]");
    ck_assert(!nnl_set(nnl, "1", wide));
    expect_error(nnl, "'1' is not a tensor");
    ck_assert(!nnl_read(wide, NNL_F32, room, 2));
    expect_error(nnl, "does not have 2 elements");
    ck_assert(!nnl_tensor(nnl, NNL_F32, 1, (int64_t[]){-1}, room));
    expect_error(nnl, "-1");
    ck_assert(!nnl_tensor(nnl, (NnlDtype)99, 0, NULL, room));
    expect_error(nnl, "99 is not a dtype");
    ck_assert(!nnl_text(nnl, "a\xff"));
    expect_error(nnl, "UTF-8");
    ck_assert(!nnl_to_int(nnl_float(nnl, 0.5), &whole));
    expect_error(nnl, "expected an int, got a float");
    ck_assert(!nnl_item(wide, 0));
    expect_error(nnl, "a tensor has no item 0");
    ck_assert(!nnl_open(nnl, "other.db"));
    expect_error(nnl, "open already");
    ck_assert(forward(nnl, 0, 0) == 100);

    Nnl *other = open_script();
    ck_assert(!nnl_call(other, "", &wide, 1));
    expect_error(other, "belongs to another model");
    nnl_free(other);
}
END_TEST

START_TEST(keeps_the_error_of_a_failed_open) {
    Nnl *failed = nnl_new();
    ck_assert(!nnl_open(failed, "absent.db"));
    NnlValue *number = nnl_int(failed, 1);
    ck_assert(!nnl_call(failed, "", &number, 1));
    expect_error(failed, "absent.db");
    ck_assert(nnl_open_source(failed, script) && forward(failed, 1, 0) == 101);
    nnl_free(failed);
}
END_TEST

START_TEST(saves_and_confines_what_it_reopens) {
    ck_assert(nnl_save(nnl, "saved.db", true));
    ck_assert(!nnl_save(nnl, "saved.db", false));
    ck_assert(!nnl_checkpoint(nnl, NULL));
    Nnl *file = nnl_new(), *first = nnl_new(), *second = nnl_new();
    ck_assert(nnl_open(file, "saved.db") && nnl_set(file, "0.bias", nnl_int(file, 0)));
    ck_assert_msg(nnl_checkpoint(file, "no bias"), "%s", nnl_error(file));
    ck_assert(nnl_open(first, "saved.db@1") && forward(first, 1, 1) == 111);
    ck_assert(nnl_open(second, "saved.db") && forward(second, 1, 1) == 11);

    FILE *note = fopen("note.txt", "w");
    ck_assert(note && fputs("secret", note) >= 0 && fclose(note) == 0);
    NnlValue *path = nnl_text(file, "note.txt");
    ck_assert(!nnl_call(file, "peek", &path, 1));
    ck_assert(nnl_allow(file, "note.txt"));
    ck_assert_str_eq(nnl_to_text(nnl_call(file, "peek", &path, 1)), "secret");
    nnl_free(file);
    nnl_free(first);
    nnl_free(second);
}
END_TEST

// Check's assertions are for one thread, so this only counts.
static void *run_own_model(void *right) {
    Nnl *own = nnl_new();
    nnl_set_threads(own, 2);
    nnl_open_source(own, script);
    for (int64_t n = 100; n < 110; n++) {
        NnlValue *size = nnl_int(own, n);
        double sum = 0;
        *(int *)right +=
            nnl_to_float(nnl_call(own, "square", &size, 1), &sum) && sum == (double)(n * n * n);
    }
    nnl_free(own);
    return NULL;
}

START_TEST(runs_models_on_several_threads) {
    pthread_t threads[4];
    int right[4] = {0};
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_own_model, &right[i]), 0);
    for (int i = 0; i < 4; i++) {
        ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
        ck_assert_int_eq(right[i], 10);
    }
}
END_TEST

static void note_start(void *has_started, bool is_warning, const char *text, size_t length) {
    (void)is_warning, (void)text, (void)length;
    atomic_store((atomic_bool *)has_started, true);
}

static void *interrupt_once_started(void *has_started) {
    while (!atomic_load((atomic_bool *)has_started)) usleep(1000);
    nnl_interrupt(nnl);
    return NULL;
}

START_TEST(stops_when_interrupted) {
    atomic_bool has_started = false;
    pthread_t thread;
    nnl_set_output(nnl, note_start, &has_started);
    ck_assert_int_eq(pthread_create(&thread, NULL, interrupt_once_started, &has_started), 0);
    ck_assert(!nnl_call(nnl, "spin", NULL, 0));
    expect_error(nnl, "interrupted");
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    ck_assert(forward(nnl, 0, 1) == 110);
}
END_TEST

int main(void) {
    TCase *cases = tcase_create("api");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, walks_the_tree);
    tcase_add_test(cases, reads_and_writes_by_path);
    tcase_add_test(cases, passes_plain_values_both_ways);
    tcase_add_test(cases, names_each_mistake);
    tcase_add_test(cases, keeps_the_error_of_a_failed_open);
    tcase_add_test(cases, saves_and_confines_what_it_reopens);
    tcase_add_test(cases, runs_models_on_several_threads);
    tcase_add_test(cases, stops_when_interrupted);
    return run_tests(cases);
}
