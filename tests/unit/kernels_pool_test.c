// kernels_pool_test.c: the thread pool, the count of cores, and the choice of a kernel set.
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernels/cores.h"
#include "tests/unit/kernels_support.h"

enum { MOST_ITEMS = 300, MOST_THREADS = 9, HEAVY = 1 << 20 };

typedef struct {
    int visits[MOST_ITEMS];
    atomic_int busy[MOST_THREADS];
    atomic_int clashes;
} Tally;

static void visit(void *context, size_t begin, size_t end, int thread) {
    Tally *tally = context;
    if (tally->busy[thread]++) tally->clashes++;
    for (size_t i = begin; i < end; i++) tally->visits[i]++;
    tally->busy[thread]--;
}

// Returns its argument, a pool, if every loop visited every item once.
static void *run_loops(void *pool) {
    for (size_t round = 0; round < 3000; round++) {
        Tally tally = {0};
        size_t count = round % MOST_ITEMS;
        if (round % 500 == 0) usleep(3000); // lets the workers fall asleep
        pool_for(pool, count, round % 3 ? HEAVY : 200, visit, &tally);
        for (size_t i = 0; i < MOST_ITEMS; i++)
            if (tally.visits[i] != (i < count) || tally.clashes) return NULL;
    }
    return pool;
}

START_TEST(two_pools_visit_every_item_once) {
    int threads = (1 << _i) + (_i == 3);
    Pool *first = pool_create(threads), *second = pool_create(2);
    pthread_t other;
    void *result;
    ck_assert_int_eq(pool_threads(first), threads);
    ck_assert_int_eq(pthread_create(&other, NULL, run_loops, second), 0);
    ck_assert_ptr_eq(run_loops(first), first);
    ck_assert_int_eq(pthread_join(other, &result), 0);
    ck_assert_ptr_eq(result, second);
    pool_free(first);
    pool_free(second);
}
END_TEST

// Ends only if three tasks run at once. The workers then linger, so that the caller falls asleep.
static void meet(void *context, size_t begin, size_t end, int thread) {
    atomic_size_t *arrived = context;
    *arrived += end - begin;
    while (*arrived < 3) usleep(100);
    if (thread > 0) usleep(5000);
    ++*arrived;
}

START_TEST(sleepers_are_woken) {
    Pool *pool = pool_create(3);
    atomic_size_t arrived = 0;
    usleep(20000);
    pool_for(pool, 3, HEAVY, meet, &arrived);
    ck_assert_uint_eq(arrived, 6);
    pool_free(pool);
}
END_TEST

typedef struct {
    atomic_size_t arrived;
    size_t first[3];
    pid_t id[3];
} Roll;

// Each thread signs at its first task, and waits there for the others.
static void sign(void *context, size_t begin, size_t end, int thread) {
    Roll *roll = context;
    (void)end;
    if (roll->id[thread]) return;
    roll->id[thread] = gettid();
    roll->first[thread] = begin;
    for (roll->arrived++; roll->arrived < 3;) usleep(100);
}

START_TEST(each_thread_starts_on_its_own_stretch) {
    Pool *pool = pool_create(3);
    Roll roll = {0};
    pool_for(pool, 30, HEAVY, sign, &roll);
    for (size_t i = 0; i < 3; i++) ck_assert_uint_eq(roll.first[i], 10 * i);
    pool_free(pool);
}
END_TEST

static bool is_asleep(pid_t thread) {
    char path[64], line[512];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)thread);
    FILE *file = fopen(path, "r");
    ck_assert(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strrchr(line, ')')[2] == 'S';
}

// A worker that spun for ever would never be seen asleep, and the test would run out of time.
START_TEST(an_idle_pool_sleeps) {
    Pool *pool = pool_create(3);
    Roll roll = {0};
    pool_for(pool, 3, HEAVY, sign, &roll);
    while (!is_asleep(roll.id[1]) || !is_asleep(roll.id[2])) usleep(1000);
    usleep(5000);
    ck_assert(is_asleep(roll.id[1]) && is_asleep(roll.id[2]));
    pool_free(pool);
}
END_TEST

START_TEST(scratch_is_apart_and_outlives_a_refusal) {
    Pool *pool = pool_create(3);
    ck_assert(pool_reserve(pool, 100));
    for (int i = 0; i < 3; i++) memset(pool_scratch(pool, i), i, 100);
    ck_assert(!pool_reserve(pool, SIZE_MAX));
    ck_assert(!pool_reserve(pool, SIZE_MAX / 3));
    for (int i = 0; i < 3; i++) {
        const char *scratch = pool_scratch(pool, i);
        ck_assert((uintptr_t)scratch % 64 == 0 && scratch[0] == i && scratch[99] == i);
    }
    pool_free(pool);
    pool_free(NULL);
}
END_TEST

// A path and its text, which is NULL for a folder.
typedef const char *const Entry[2];

static const struct {
    int cores;
    Entry entries[5];
} cgroups[] = {
    {2, {{"self", "0::/\n"}, {"cpu.max", "150000 100000\n"}}},
    {INT_MAX, {{"self", "0::/\n"}, {"cpu.max", "max 100000\n"}}},
    {3, {{"self", "0::/a/b\n"}, {"a"}, {"a/cpu.max", "300 100\n"}, {"cpu.max", "800 100\n"}}},
    {1,
     {{"self", "5:memory:/\n4:cpu,cpuacct:/unseen\n"},
      {"cpu,cpuacct"},
      {"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
      {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}},
    {INT_MAX,
     {{"self", "1:cpu:/\n"},
      {"cpu"},
      {"cpu/cpu.cfs_quota_us", "-1\n"},
      {"cpu/cpu.cfs_period_us", "100000\n"}}},
    {INT_MAX, {{"self", "nonsense\n0::/\n"}, {"cpu.max", "5 0\n"}}},
    {INT_MAX, {{NULL}}},
};

START_TEST(reads_the_quota) {
    char root[] = "/tmp/nnl-cgroup-XXXXXX";
    ck_assert(mkdtemp(root) && chdir(root) == 0);
    const Entry *entry = cgroups[_i].entries;
    for (; (*entry)[0]; entry++) {
        FILE *file = (*entry)[1] ? fopen((*entry)[0], "w") : NULL;
        ck_assert(file ? fputs((*entry)[1], file) >= 0 && fclose(file) == 0
                       : mkdir((*entry)[0], 0700) == 0);
    }
    int cores = cgroup_cores("self", root);
    while (entry != cgroups[_i].entries) ck_assert_int_eq(remove((*--entry)[0]), 0);
    ck_assert_int_eq(rmdir(root), 0);
    ck_assert_int_eq(cores, cgroups[_i].cores);
}
END_TEST

START_TEST(has_defaults_and_finds_sets_by_name) {
    Pool *pool = pool_create(0);
    ck_assert_int_eq(pool_threads(pool), pool_default_threads());
    pool_free(pool);
    ck_assert_ptr_eq(kernels_find(NULL), kernels_at(0));
    ck_assert_ptr_eq(kernels_find(""), kernels_at(0));
    ck_assert_ptr_nonnull(kernels_find("portable"));
    ck_assert_ptr_null(kernels_find("avx"));
    for (size_t i = 0; kernels_at(i); i++)
        ck_assert_ptr_eq(kernels_find(kernels_at(i)->name), kernels_at(i));
}
END_TEST

static void halve_smallest(void *context, size_t begin, size_t end, int thread) {
    volatile float smallest = 0x1p-126F;
    (void)thread;
    for (size_t i = begin; i < end; i++) ((float *)context)[i] = smallest / 2;
}

START_TEST(tasks_treat_denormals_as_the_caller_does) {
    Pool *pool = pool_create(3);
    for (int round = 0; round < 200; round++) {
        float halves[96];
        ck_assert(!pool_flush_denormals(round % 2));
        pool_for(pool, LENGTH(halves), 1 << 20, halve_smallest, halves);
        bool flushed = pool_flush_denormals(false);
        for (int i = 0; i < LENGTH(halves); i++)
            EXPECT(halves[i] == (flushed ? 0 : 0x1p-127F), "a task ran in the other mode");
    }
    pool_free(pool);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("pool");
    tcase_add_loop_test(tests, two_pools_visit_every_item_once, 0, 4);
    tcase_add_test(tests, sleepers_are_woken);
    tcase_add_test(tests, each_thread_starts_on_its_own_stretch);
    tcase_add_test(tests, an_idle_pool_sleeps);
    tcase_add_test(tests, scratch_is_apart_and_outlives_a_refusal);
    tcase_add_loop_test(tests, reads_the_quota, 0, LENGTH(cgroups));
    tcase_add_test(tests, has_defaults_and_finds_sets_by_name);
    tcase_add_test(tests, tasks_treat_denormals_as_the_caller_does);
    return run_tests(tests);
}
