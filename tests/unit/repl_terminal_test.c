// The REPL on a pseudo-terminal: prompts, editing, Tab, history, Ctrl-C and leaving.
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/suite.h"

#define CTRL_C "\x03"
#define CTRL_D "\x04"
#define UP "\033[A"

enum { PATIENCE_MS = 30000 };

static int terminal;
static pid_t child;
static char screen[1 << 16]; // what has been printed and not yet expected
static size_t filled;

static void type(const char *keys) {
    ck_assert_int_eq(write(terminal, keys, strlen(keys)), (ssize_t)strlen(keys));
}

// Waits for the text, and forgets all up to its end.
static void expect(const char *text) {
    const char *found = NULL;
    while (!(found = memmem(screen, filled, text, strlen(text)))) {
        bool is_ready = poll(&(struct pollfd){terminal, POLLIN, 0}, 1, PATIENCE_MS) == 1;
        ssize_t count = is_ready ? read(terminal, screen + filled, sizeof screen - filled) : 0;
        ck_assert_msg(count > 0, "no '%s' in: %.*s", text, (int)filled, screen);
        filled += (size_t)count;
    }
    found += strlen(text);
    filled -= (size_t)(found - screen);
    memmove(screen, found, filled);
}

// Waits until libedit has taken the terminal, as the driver would act on keys before that.
static void expect_prompt(const char *prompt) {
    struct termios modes = {.c_lflag = ICANON};
    expect(prompt);
    for (int waited = 0; waited < PATIENCE_MS && (modes.c_lflag & ICANON); waited++) {
        ck_assert_int_eq(tcgetattr(terminal, &modes), 0);
        usleep(1000);
    }
}

static void enter(const char *keys, const char *shown, const char *prompt) {
    type(keys);
    expect(shown);
    expect_prompt(prompt);
}

static void start(void) {
    char program[4096];
    char *folder = getcwd(NULL, 0);
    ck_assert_ptr_nonnull(getenv("BUILD"));
    snprintf(program, sizeof program, "%s/nnl", getenv("BUILD"));
    FILE *script = fopen("net.nnl", "w");
    ck_assert_ptr_nonnull(script);
    fputs("model = {\"encoder\": [Linear(2, 3)], \"ending\": Relu()}\n", script);
    ck_assert_int_eq(fclose(script), 0);

    filled = 0;
    child = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = 100});
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        signal(SIGINT, SIG_DFL);
        setenv("TERM", "xterm", 1);
        setenv("LC_ALL", "C", 1);
        setenv("NO_COLOR", "1", 1);
        setenv("XDG_STATE_HOME", folder, 1);
        execl(program, "nnl", "repl", "net.nnl", NULL);
        _exit(127);
    }
    free(folder);
    expect("`model` is a Map with 9 params");
    expect_prompt("nnl> ");
}

static void leave(void) {
    int status = -1;
    type(CTRL_D);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    close(terminal);
}

START_TEST(the_prompt_has_the_path) {
    enter(":cd encoder.0\n", "\n", "nnl encoder.0> ");
    enter("d_output * 111\n", "333", "nnl encoder.0> ");
    enter(":cd ..\n", "\n", "nnl encoder> ");
}
END_TEST

START_TEST(a_statement_may_take_several_lines) {
    enter("fn f() {\n", "\n", "...  ");
    enter("\treturn len(\"né\") * 111\n", "\n", "...  ");
    enter("}\n", "\n", "nnl> ");
    enter("f()\n", "222", "nnl> ");
}
END_TEST

START_TEST(tab_completes) {
    enter("model.enc\t.0.wei\t.shap\t\n", "[3, 2]", "nnl> ");
    enter(":he\t log_sof\t\n", "fn log_softmax(", "nnl> ");
    enter(":sql SELECT count(*) * 111 FROM hyperp\t WHERE path = 'enc\t.0'\n", "333", "nnl> ");
    type(":cd en\t");
    expect("encoder  ending");
    enter("d\t\n", "\n", "nnl ending> ");
}
END_TEST

START_TEST(history_outlasts_the_program) {
    enter("123 * 1001\n", "123123", "nnl> ");
    enter(UP " + 1\n", "123124", "nnl> ");
    leave();
    start();
    enter(UP UP "\n", "123123", "nnl> ");
}
END_TEST

static const char *const endless[] = {
    "print(6 * 111); while true { }\n",
    "x = eye(500); print(6 * 111); for _ in 0..1000000000 { x = x @ x; x[0, 0].item() }\n",
    "print(6 * 111); sql(\"WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x FROM c) "
    "SELECT count(*) FROM c\")\n",
};

START_TEST(ctrl_c_stops_the_work_alone) {
    enter("kept = 111\n", "\n", "nnl> ");
    type(endless[_i]);
    expect("666");
    enter(CTRL_C, "interrupted", "nnl> ");
    enter("kept * 7\n", "777", "nnl> ");
}
END_TEST

START_TEST(ctrl_c_drops_a_line) {
    enter("[1,\n", "\n", "...  ");
    type("oops");
    expect("oops");
    enter(CTRL_C, "\n", "nnl> ");
    enter("8 * 111\n", "888", "nnl> ");
}
END_TEST

START_TEST(leaving_with_changes_takes_asking_twice) {
    enter("encoder.0.bias = 0\n", "\n", "nnl> ");
    enter(CTRL_D, "unsaved changes", "nnl> ");
    enter("9 * 111\n", "999", "nnl> ");
    enter(CTRL_D, "unsaved changes", "nnl> ");
}
END_TEST

int main(void) {
    TCase *cases = tcase_create("keys");
    tcase_add_checked_fixture(cases, start, leave);
    tcase_add_test(cases, the_prompt_has_the_path);
    tcase_add_test(cases, a_statement_may_take_several_lines);
    tcase_add_test(cases, tab_completes);
    tcase_add_test(cases, history_outlasts_the_program);
    tcase_add_loop_test(cases, ctrl_c_stops_the_work_alone, 0, sizeof endless / sizeof *endless);
    tcase_add_test(cases, ctrl_c_drops_a_line);
    tcase_add_test(cases, leaving_with_changes_takes_asking_twice);
    return run_tests(cases);
}
