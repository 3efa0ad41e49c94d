// engine_gradient_test.c: walks the table of tensor functions, and fails for any that the scripts
// in tests/scripts/gradients do not call. Those hold each to finite differences.
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "interp/ops/args.h"
#include "interp/ops/ops.h"
#include "tests/unit/engine_fixture.h"

// The scripts' lines, without their comments.
static Text read_scripts(void) {
    Text text = {0};
    glob_t found;
    const char *root = getenv("ROOT");
    ck_assert(root && chdir(root) == 0);
    ck_assert_int_eq(glob("tests/scripts/gradients/*.nnl", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        ck_assert_ptr_nonnull(file);
        for (char line[256]; fgets(line, sizeof line, file);)
            text_format(&text, " %.*s", (int)strcspn(line, "#"), line);
        ck_assert_int_eq(fclose(file), 0);
    }
    globfree(&found);
    ck_assert(!text.failed);
    return text;
}

static bool calls(const char *script, const char *signature) {
    size_t length = strcspn(signature, "(") + 1;
    for (const char *at = script; at && *at; at++)
        if (strchr(" ([.", *at) && strncmp(at + 1, signature, length) == 0) return true;
    return false;
}

START_TEST(checks_every_tensor_function) {
    Text scripts = read_scripts(), missing = {0};
    for (const Builtin *const *family = tensor_builtins; *family; family++) {
        for (const Builtin *builtin = *family; builtin->signature; builtin++) {
            const char *signature = builtin->signature;
            // Those that start with `_` are called by syntax.
            if (*signature != '_' && !calls(scripts.bytes, signature))
                text_format(&missing, " %.*s", (int)strcspn(signature, "("), signature);
        }
    }
    ck_assert_msg(missing.length == 0, "no script in tests/scripts/gradients calls:%s",
                  missing.bytes);
    text_free(&scripts);
}
END_TEST

static Node *opaque(Builder *b, Node *x, const Value *args) {
    (void)args;
    static const Op op = {.name = "opaque"};
    return build_node(b, &op, x->dtype, &x->shape, &x, 1, NULL);
}

static const Builtin extras[] = {{"opaque(x: tensor) -> tensor", "", ON_TENSOR(opaque)}, {0}};

START_TEST(names_an_op_that_has_no_gradient) {
    const char *script = "x, y = ones([]), ones([])\n"
                         "value_and_grad(fn() { return x * opaque(y) }, x)\n"
                         "value_and_grad(fn() { return x * stop_gradient(opaque(x)) }, x)\n"
                         "fn f() { return x * opaque(x) }\n"
                         "value_and_grad(f, x)\n";
    Error err;
    const Builtin *const families[] = {extras, NULL};
    Model *model =
        model_new(&(ModelOptions){.console.write = discard_output, .families = families}, &err);
    ck_assert(model && !model_load_text(model, "test.nnl", script));
    ck_assert_str_eq(err.text,
                     "opaque has no gradient; put its result in stop_gradient() to do without");
    ck_assert_int_eq(err.line, 4);
    ck_assert_uint_eq(vm_graph(model->vm)->trace, 0);
    model_free(model);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("gradients");
    tcase_add_test(tests, checks_every_tensor_function);
    tcase_add_test(tests, names_an_op_that_has_no_gradient);
    return run_tests(tests);
}
