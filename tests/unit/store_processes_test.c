// store_processes_test.c: the real program on one model file: killed at random moments, and side by
// side with readers.
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

#include "interp/store/history.h"
#include "interp/store/verify.h"
#include "tests/unit/store_fixture.h"

// Each step of training adds 1 to every weight, so a whole model has one value throughout.
static const char script[] = "module Counter() {\n"
                             "  param a: [6000] = 0\n"
                             "  param b: [5000] = 0\n"
                             "  fn forward(x) { return self.a.sum() + self.b.sum() }\n"
                             "}\n"
                             "model = Counter()\n"
                             "fn main(epochs: int, keep: int = 1) {\n"
                             "  fit(model, [ones([1]), ones([1])], fn(y, target) { return -y },\n"
                             "      Sgd(1.0), epochs, keep = keep, checkpoint_every = 1)\n"
                             "}\n";

// ---- Processes

#define NNL(...)                                                                                   \
    (const char *const[]) { "nnl", __VA_ARGS__, "--threads", "1", NULL }

static pid_t start(const char *const *words) {
    posix_spawn_file_actions_t actions;
    pid_t child;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    ck_assert_int_eq(posix_spawnp(&child, *words, &actions, NULL, (char **)words, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

static bool is_running(pid_t child) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid;
}

// The exit status, or minus the signal.
static int finish(pid_t child) {
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void run(const char *const *words) { ck_assert_int_eq(finish(start(words)), 0); }

static void pause_for(double seconds) {
    nanosleep(&(struct timespec){(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)}, NULL);
}

static void await_file(pid_t child, const char *path) {
    while (access(path, F_OK) != 0 && is_running(child)) pause_for(1e-4);
}

// ---- The file

static void make_trained_model(void) {
    write_file("m.nnl", script);
    run(NNL("run", "m.nnl", "--db", MODEL, "3", "--keep", "3"));
    assert_sql("SELECT group_concat(step) FROM checkpoints", "1,2,3");
}

static void assert_sound(void) {
    Verdict verdict = {0};
    Store *store = store_open(MODEL, &err);
    assert_ok(store && store_verify(store, &verdict, &err));
    store_close(store);
    ck_assert_msg(verdict.problem_count == 0, "%s", verdict.problems.bytes);
    text_free(&verdict.problems);
}

static const char *state(void) {
    return sql("SELECT id, label FROM checkpoints; SELECT checkpoint, hash FROM tensor_history");
}

static void assert_whole_steps(void) {
    assert_sql("SELECT min(tensors = 2 AND low = step AND high = step) FROM (SELECT step, "
               "count(*) AS tensors, min(min) AS low, max(max) AS high "
               "FROM checkpoints LEFT JOIN tensor_history ON checkpoint = id GROUP BY id)",
               "1");
}

// ---- Kills

static const char *const *const writers[] = {
    NNL("run", MODEL, "8"),
    NNL("import", "w.safetensors", "--model", "m.nnl", "-o", MODEL, "--force"),
    NNL("sql", MODEL, "UPDATE weights SET value = -1 WHERE i < 500"),
    NNL("restore", MODEL, "2"),
    NNL("gc", MODEL, "--keep", "1"),
};

enum { KILLS = 200 / COUNT_OF(writers) };

// The moment of a kill is counted from when the writer took its lock. The span that it is drawn
// from grows with each hit and shrinks with each miss, so it comes to cover the writer's whole
// life.
START_TEST(survives_kills_at_random_moments) {
    make_trained_model();
    run(NNL("export", MODEL, "-o", "w.safetensors"));
    Text original = content_of(MODEL);
    char *before = strdup(state());
    run(writers[_i]);
    char *after = strdup(state());
    ck_assert_str_ne(before, after);

    double span = 0.004;
    for (int kills = 0; kills < KILLS;) {
        write_bytes(MODEL, &original);
        pid_t child = start(writers[_i]);
        await_file(child, MODEL "-lock");
        pause_for(span * drand48());
        kill(child, SIGKILL);
        int status = finish(child);
        ck_assert(status == 0 || status == -SIGKILL);
        kills += status != 0;
        span *= status ? 1.1 : 0.6;

        assert_sound();
        ck_assert_str_eq(listing(), "m.nnl " MODEL " w.safetensors");
        if (_i == 0)
            assert_whole_steps();
        else if (status == 0 || strcmp(state(), before) != 0)
            ck_assert_str_eq(state(), after);
    }
    text_free(&original);
    free(before);
    free(after);
}
END_TEST

// It writes more than SQLite's cache holds, so the file itself changes, and then runs on.
static pid_t start_endless_edit(void) {
    static char edit[] = "UPDATE weights SET value = 9 WHERE path = 'up.weight' AND i = 0;"
                         "PRAGMA cache_size = 1; CREATE TABLE big AS SELECT zeroblob(1000000);"
                         "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) "
                         "SELECT count(*) FROM n";
    pid_t child = start(NNL("sql", MODEL, edit));
    for (int64_t size = file_size(MODEL); file_size(MODEL) == size;) {
        ck_assert(is_running(child));
        pause_for(1e-3);
    }
    return child;
}

START_TEST(a_reader_outlives_a_killed_edit) {
    assert_ok(create(MODEL, false, NULL));
    Manifest manifest;
    Store *store = open_model(&manifest);
    pid_t child = start_endless_edit();
    kill(child, _i ? SIGTERM : SIGKILL);
    ck_assert_int_lt(finish(child), 0);
    ck_assert_str_eq(listing(),
                     _i ? MODEL " " MODEL "-journal" : MODEL " " MODEL "-journal " MODEL "-lock");
    assert_ramp(manifest.tensors.items[0].origin, 0, BIG, 0);
    store_close(store);
    manifest_free(&manifest);
    ck_assert_str_eq(listing(), MODEL);
}
END_TEST

// ---- Side by side

// Returns the one value of all the newest weights, or -1 if their checkpoint was dropped meanwhile.
static float read_value(void) {
    static float values[11000];
    Manifest manifest;
    assert_ok(load(MODEL, STORE_NEWEST, &manifest));
    Origin *a = manifest.tensors.items[0].origin, *b = manifest.tensors.items[1].origin;
    bool ok = a->read(a, 0, origin_bytes(a), values, &err) &&
              b->read(b, 0, origin_bytes(b), values + 6000, &err);
    float step = (float)manifest.checkpoint.step;
    manifest_free(&manifest);
    ck_assert_msg(ok || strstr(err.text, "its checkpoint was dropped meanwhile"), "%s", err.text);
    size_t same = 0;
    while (same < COUNT_OF(values) && values[same] == step) same++;
    ck_assert(!ok || same == COUNT_OF(values));
    return ok ? step : -1;
}

static float watch(pid_t child, float latest) {
    do {
        float value = read_value();
        ck_assert(value < 0 || value >= latest);
        latest = fmaxf(latest, value);
        assert_sound();
    } while (is_running(child));
    return latest;
}

START_TEST(readers_a_trainer_and_gc_see_whole_models) {
    make_trained_model();
    pid_t trainer = start(NNL("run", MODEL, "1000000", "--keep", "2"));
    float latest = 3;
    while (latest < 40) {
        ck_assert(is_running(trainer));
        if (latest == 3) {
            latest = fmaxf(latest, read_value());
            continue;
        }
        pid_t collector = start(NNL("gc", MODEL));
        latest = watch(collector, latest);
        ck_assert_int_eq(finish(collector), 1); // a second writer
        run(NNL("sql", MODEL, "SELECT sum(value) FROM weights"));
    }
    kill(trainer, SIGTERM);
    finish(trainer);

    pid_t collector = start(NNL("gc", MODEL, "--keep", "1"));
    watch(collector, latest);
    ck_assert_int_eq(finish(collector), 0);
    assert_sql("SELECT count(*) FROM checkpoints", "1");
    assert_whole_steps();
}
END_TEST

START_TEST(a_reader_of_a_replaced_file_gets_nothing_of_the_new_one) {
    assert_ok(create(MODEL, false, NULL));
    Manifest old, new;
    Store *reader = open_model(&old);
    Origin *weight = old.tensors.items[0].origin;
    assert_ok(create(MODEL, true, ramp(BIG, 5)));
    assert_ramp(weight, 0, 1, 0);

    Store *writer = open_model(&new);
    set_weight(&new, ramp(9, 6));
    assert_ok(store_save(writer, &new, NULL, &err));
    float last;
    assert_fails(weight->read(weight, origin_bytes(weight) - sizeof last, sizeof last, &last, &err),
                 "cannot read model.db: it was replaced meanwhile");
    store_close(reader);
    store_close(writer);
    manifest_free(&old);
    manifest_free(&new);
    assert_weight(MODEL, STORE_NEWEST, 6);
}
END_TEST

int main(void) {
    TCase *tests = new_case("processes");
    tcase_add_loop_test(tests, survives_kills_at_random_moments, 0, COUNT_OF(writers));
    tcase_add_loop_test(tests, a_reader_outlives_a_killed_edit, 0, 2);
    tcase_add_test(tests, readers_a_trainer_and_gc_see_whole_models);
    tcase_add_test(tests, a_reader_of_a_replaced_file_gets_nothing_of_the_new_one);
    return run_tests(tests);
}
