// target.c: the list of targets, the bounds of a run, and what the targets share.
#include "tests/fuzz/target.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "interp/inspect/families.h"
#include "interp/inspect/tree_view.h"
#include "lang/eval/print.h"
#include "tests/fuzz/ration.h"

enum { RATION_BYTES = 96 << 20, RATION_BLOCKS = 200000, RATION_MICROSECONDS = 500000 };
enum { RUNS_OF_SHARED_MODEL = 50 };

static const Target *const targets[] = {&syntax_target,      &script_target, &call_target,
                                        &model_target,       &onnx_target,   &tokenizer_target,
                                        &safetensors_target, &pickle_target, &npy_target,
                                        &idx_target,         &load_target};

static char folder[512];
static Interrupt interrupt;
static Error error;
static Model *shared;
static int free_descriptor; // while nothing is open
static struct {
    size_t bytes, blocks;
    bool is_refused;
} spent;

// ---- The working folder

static int remove_inner(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type;
    return walk->level ? remove(path) : 0;
}

static void empty_folder(void) {
    require(nftw(folder, remove_inner, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

static void free_shared_model(void) {
    model_free(shared);
    shared = NULL;
}

static void clean_up(void) {
    free_shared_model();
    empty_folder();
    rmdir(folder);
}

// ---- A run

static bool spend(size_t size) {
    if (size > RATION_BYTES - spent.bytes || spent.blocks == RATION_BLOCKS) {
        spent.is_refused = true;
        return false;
    }
    spent.bytes += size;
    spent.blocks++;
    return true;
}

// As Ctrl-C would, so work that it cannot stop shows as a timeout.
static void stop_run(int signal_number) {
    (void)signal_number;
    interrupt.is_raised = true;
    interrupt.is_held = false;
}

static void set_timer(suseconds_t microseconds) {
    struct timeval period = {0, microseconds};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL);
}

bool is_cut_off(void) { return spent.is_refused || interrupt.is_raised; }

const Target *target_start(const char *name) {
    const Target *target = NULL;
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(name, targets[i]->name) == 0) target = targets[i];
    if (!target) {
        for (size_t i = 0; i < COUNT_OF(targets); i++) puts(targets[i]->name);
        exit(2);
    }
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/nnl-fuzz-XXXXXX", parent ? parent : "/tmp");
    require(mkdtemp(folder) && chdir(folder) == 0 && atexit(clean_up) == 0);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = stop_run, .sa_flags = SA_RESTART}, NULL);
    if (target->prepare) target->prepare();
    empty_folder();
    return target;
}

const Error *target_run(const Target *target, const void *bytes, size_t size) {
    static size_t runs;
    char *input = calloc(size + 1, 1);
    require(input);
    if (size) memcpy(input, bytes, size);
    if (!shared) free_descriptor = lowest_free_descriptor();
    error = (Error){0};
    interrupt = (Interrupt){0};
    memset(&spent, 0, sizeof spent);

    set_timer(RATION_MICROSECONDS);
    ration_memory(spend);
    bool ok = target->run(input, size, &error);
    ration_memory(NULL);
    set_timer(0);

    if (++runs % RUNS_OF_SHARED_MODEL == 0) free_shared_model();
    require(shared || lowest_free_descriptor() == free_descriptor);
    require(ok || *error.text || error.line); // a script may give its error an empty text
    Text description = {0};
    if (!ok) error_describe(&error, "error", &description);
    text_free(&description);
    free(input);
    empty_folder();
    return ok ? NULL : &error;
}

// ---- Models

static bool drop_output(void *context, Stream stream, const char *bytes, size_t length,
                        Error *err) {
    (void)context, (void)stream, (void)bytes, (void)length, (void)err;
    return true;
}

static void drop_warning(void *context, const char *message) { (void)context, (void)message; }

static void drop_progress(void *context, const char *what, uint64_t done, uint64_t total) {
    (void)context, (void)what, (void)done, (void)total;
}

// The host's own search would read any file that a script names.
static bool (*find_any_source)(void *, const Ast *, const Source *, const Source **);

static bool find_stdlib_source(void *context, const Ast *use, const Source *from,
                               const Source **source) {
    Model *model = context;
    if (use->use.is_file && !from->is_stored) return fail(model->err, "there is no file to use");
    return find_any_source(context, use, from, source);
}

Model *confined_model(ModelMode mode, Error *err) {
    ModelOptions options = {
        .console = {.write = drop_output, .warn = drop_warning, .progress = drop_progress},
        .families = inspecting_families,
        .executor = {.threads = 1, .isa = getenv("NNL_ISA"), .fuse = true},
        .interrupt = &interrupt,
        .mode = mode,
        .force = true,
    };
    Model *model = model_new(&options, err);
    if (!model) return NULL;
    find_any_source = model->host.find_source;
    model->host.find_source = find_stdlib_source;
    model->access.restricted = true;
    if (access_allow(&model->access, folder, err)) return model;
    model_free(model);
    return NULL;
}

Model *shared_model(void) {
    if (!shared) shared = confined_model(MODE_RUN, &error);
    require(shared);
    return shared;
}

bool show_value(Model *model, Value value) {
    Text text = {0};
    bool ok = print_value(model->vm, value, &text);
    text_free(&text);
    return ok;
}

bool show_tree(Model *model) {
    Tree tree = {0};
    Text text = {0};
    TreeView view = {.vm = model->vm, .tree = &tree, .depth = INT32_MAX, .width = 60};
    bool ok = model_tree(model, true, &tree) && tree_view_table(&view, &text) &&
              tree_view_plain(&view, &text) && tree_view_json(&view, &text);
    text_free(&text);
    tree_free(&tree);
    return ok;
}

// Puts a tensor of ones in the place of a placeholder.
static bool fill_sample(Model *model, Value *sample) {
    static const double one = 1;
    enum { MOST_ELEMENTS = 1 << 16 };
    if (sample->type != VALUE_TENSOR) return true;
    const Node *like = sample->node;
    size_t count = (size_t)shape_elements(&like->shape), width = dtype_size(like->dtype);
    if (count > MOST_ELEMENTS) return fail(model->err, "an input is too large to try");
    char *elements = malloc(count * width + 1);
    if (!elements) return fail_memory(model->err);
    for (size_t i = 0; i < count; i++)
        dtype_convert(like->dtype, elements + i * width, DTYPE_F64, &one, 1);
    Node *node = node_of_data(vm_graph(model->vm), like->dtype, &like->shape, elements, model->err);
    free(elements);
    if (node) value_replace(sample, value_tensor(node));
    return node != NULL;
}

bool run_forward(Model *model) {
    Value forward = value_none(), inputs = value_none(), result = value_none();
    bool ok = vm_find_method(model->vm, vm_root(model->vm), "forward", &forward);
    if (ok && forward.type == VALUE_FUNCTION) {
        ok = vm_sample_arguments(model->vm, forward.function, NULL, 0, &inputs);
        for (size_t i = 0; ok && i < inputs.list->count; i++)
            ok = fill_sample(model, &inputs.list->items[i]);
        ok = ok &&
             vm_call(model->vm, vm_root(model->vm), inputs.list->items, inputs.list->count,
                     &result) &&
             show_value(model, result);
    }
    value_release(result);
    value_release(inputs);
    value_release(forward);
    return ok;
}
