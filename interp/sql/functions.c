// functions.c: the SQL functions under, nnl_eval, nnl_run and nnl_allow.
#include "interp/sql/functions.h"

#include <locale.h>
#include <string.h>

#include "interp/sql/builtins.h"
#include "interp/sql/values.h"
#include "lang/syntax/number.h"

enum { MOST_TENSORS = 8, MOST_EXPRESSIONS = 16 };

typedef struct Evaluator {
    // One script has a function for each expression of late, so that they share threads and memory.
    Model *script;
    ARRAY(char *) expressions;

    Model *model; // that nnl_run last called
    char *model_name;
    Access granted; // by nnl_allow

    // Numbers are written with a point, whatever locale the program that loaded us has set.
    locale_t locale;
} Evaluator;

static void forget_expressions(Evaluator *evaluator) {
    while (evaluator->expressions.count)
        free(evaluator->expressions.items[--evaluator->expressions.count]);
}

void evaluator_free(Evaluator *evaluator) {
    if (!evaluator) return;
    forget_expressions(evaluator);
    array_free(&evaluator->expressions);
    model_free(evaluator->script);
    model_free(evaluator->model);
    free(evaluator->model_name);
    access_free(&evaluator->granted);
    if (evaluator->locale) freelocale(evaluator->locale);
    free(evaluator);
}

static const char *text_of(sqlite3_value *value) { return (const char *)sqlite3_value_text(value); }

static bool has_null(int count, sqlite3_value **values) {
    for (int i = 0; i < count; i++)
        if (sqlite3_value_type(values[i]) == SQLITE_NULL) return true;
    return false;
}

// Gives a function's value for some arguments to SQL. It lets go of them before the value is
// computed, so that a tensor can be worked on in place.
static bool give_call(sqlite3_context *context, Vm *vm, Value callee, Value *args, size_t count) {
    Value result = value_none();
    Arena arena = {0};
    Cell cell;
    bool ok = vm_call(vm, callee, args, count, &result);
    for (size_t i = 0; i < count; i++) value_replace(&args[i], value_none());
    ok = ok && cell_of_value(vm, result, &arena, &cell);
    if (ok) give_cell(context, cell);
    arena_free(&arena);
    value_release(result);
    return ok;
}

// What SQL runs prints nothing and writes no file.
static Model *new_model(Catalog *catalog, const Builtin *const *families) {
    ModelOptions options = catalog->options;
    options.families = families;
    options.mode = MODE_QUIET;
    options.weights = NULL;
    options.force = false;
    options.granted = &catalog->evaluator->granted;
    return model_new(&options, &catalog->err);
}

void under_function(sqlite3_context *context, int count, sqlite3_value **values) {
    if (has_null(count, values)) return;
    const char *path = text_of(values[0]), *top = text_of(values[1]);
    if (path && top)
        sqlite3_result_int(context, is_under(path, top));
    else
        sqlite3_result_error_nomem(context);
}

// ---- nnl_eval

static bool load_script(Catalog *catalog) {
    static const Builtin *const no_families[] = {NULL};
    Evaluator *evaluator = catalog->evaluator;
    Text source = {0};
    text_add(&source, "expressions = [\n");
    for (size_t i = 0; i < evaluator->expressions.count; i++) {
        text_add(&source, "fn(w");
        for (int n = 2; n <= MOST_TENSORS; n++) text_format(&source, ", w%d = none", n);
        text_format(&source, ") { return (\n%s\n) },\n", evaluator->expressions.items[i]);
    }
    text_add(&source, "]\n");
    model_free(evaluator->script);
    evaluator->script = new_model(catalog, no_families);
    if (evaluator->script) {
        evaluator->script->access = (Access){.restricted = true, .is_closed = true};
        evaluator->script->sources.has_no_folder = true;
    }
    bool ok = evaluator->script && (!source.failed || fail_memory(&catalog->err)) &&
              model_load_text(evaluator->script, "nnl_eval", source.bytes);
    text_free(&source);
    return ok;
}

static bool find_expression(Catalog *catalog, const char *expression, Value *function) {
    Evaluator *evaluator = catalog->evaluator;
    size_t index = 0;
    while (index < evaluator->expressions.count &&
           strcmp(evaluator->expressions.items[index], expression) != 0)
        index++;
    if (index == MOST_EXPRESSIONS) forget_expressions(evaluator), index = 0;
    if (index == evaluator->expressions.count) {
        char *copy = strdup(expression);
        if (!copy || !array_push(&evaluator->expressions, copy)) {
            free(copy);
            return fail_memory(&catalog->err);
        }
        if (!load_script(catalog)) {
            forget_expressions(evaluator);
            return false;
        }
    }
    Value list = vm_find(evaluator->script->vm, "expressions");
    if (list.type != VALUE_LIST || list.list->count != evaluator->expressions.count) {
        forget_expressions(evaluator);
        return fail(&catalog->err, "its brackets do not match");
    }
    *function = list.list->items[index];
    return true;
}

// "PATH" or "PATH@N". A tensor's own name may hold an @ too.
static const TensorRow *find_tensor(Catalog *catalog, const char *name) {
    const Snapshot *snapshot = catalog_snapshot(catalog, STORE_NEWEST);
    if (!snapshot) return NULL;
    const char *at = strrchr(name, '@');
    int64_t checkpoint = 0;
    if (!at || manifest_tensor(&snapshot->manifest, name) ||
        read_integer(at + 1, strlen(at + 1), 10, &checkpoint) != NUMBER_OK || checkpoint < 1)
        return catalog_tensor(catalog, snapshot, name);
    char *path = strndup(name, (size_t)(at - name));
    if (!path) fail_memory(&catalog->err);
    snapshot = path ? catalog_snapshot(catalog, checkpoint) : NULL;
    const TensorRow *row = snapshot ? catalog_tensor(catalog, snapshot, path) : NULL;
    free(path);
    return row;
}

static bool tensor_argument(Catalog *catalog, sqlite3_value *name, Value *tensor) {
    if (!text_of(name)) return fail_memory(&catalog->err);
    const TensorRow *row = find_tensor(catalog, text_of(name));
    Origin *origin = row ? origin_convert(row->origin, row->dtype, &catalog->err) : NULL;
    Graph *graph = vm_graph(catalog->evaluator->script->vm);
    Node *node = origin ? node_of_origin(graph, origin, &catalog->err) : NULL;
    origin_release(origin);
    if (node) *tensor = value_tensor(node);
    return node != NULL;
}

// The place of an error would be in a script that the user never saw.
static bool blame(Catalog *catalog, const char *path, const char *expression) {
    catalog->err.line = 0;
    return error_prefix(&catalog->err, "nnl_eval('%s', '%.200s')", path, expression);
}

static bool evaluate(Catalog *catalog, sqlite3_context *context, int count,
                     sqlite3_value **values) {
    if (count < 2 || count > MOST_TENSORS + 1)
        return fail(&catalog->err, "nnl_eval takes a path, an expression and up to %d more paths",
                    MOST_TENSORS - 1);
    if (has_null(count, values)) return true;
    const char *path = text_of(values[0]), *expression = text_of(values[1]);
    if (!path || !expression) return fail_memory(&catalog->err);
    Value function, tensors[MOST_TENSORS] = {0};
    bool ok = catalog_refresh(catalog) &&
              (find_expression(catalog, expression, &function) || blame(catalog, path, expression));
    for (int i = 0; ok && i < count - 1; i++)
        ok = tensor_argument(catalog, values[i ? i + 1 : 0], &tensors[i]);
    ok = ok && (give_call(context, catalog->evaluator->script->vm, function, tensors,
                          (size_t)count - 1) ||
                blame(catalog, path, expression));
    for (int i = 0; i < count - 1; i++) value_release(tensors[i]);
    return ok;
}

static void eval_function(sqlite3_context *context, int count, sqlite3_value **values) {
    Catalog *catalog = sqlite3_user_data(context);
    locale_t hosts = uselocale(catalog->evaluator->locale);
    if (!evaluate(catalog, context, count, values)) catalog_report_result(catalog, context);
    uselocale(hosts);
}

// ---- nnl_run

static Model *load_model(Catalog *catalog, const char *name) {
    static const Builtin *const families[] = {sql_builtins, NULL};
    Evaluator *evaluator = catalog->evaluator;
    if (evaluator->model_name && strcmp(evaluator->model_name, name) == 0) return evaluator->model;
    model_free(evaluator->model);
    free(evaluator->model_name);
    evaluator->model_name = NULL;
    evaluator->model = new_model(catalog, families);
    if (!evaluator->model || !model_load(evaluator->model, name)) return NULL;
    if ((evaluator->model_name = strdup(name))) return evaluator->model;
    fail_memory(&catalog->err);
    return NULL;
}

// It is loaded by its checkpoint's name, and so again when the file has gained another.
static Model *own_model(Catalog *catalog) {
    if (catalog->live) return catalog->live;
    Snapshot *snapshot = catalog_refresh(catalog) ? catalog_snapshot(catalog, STORE_NEWEST) : NULL;
    if (!snapshot) return NULL;
    if (catalog->store->draft) {
        fail(&catalog->err, "nnl_run cannot see edits of the weights until they are committed");
        return NULL;
    }
    char *name =
        format_string("%s@%lld", catalog->store->path, (long long)snapshot->manifest.checkpoint.id);
    if (!name) fail_memory(&catalog->err);
    Model *model = name ? load_model(catalog, name) : NULL;
    free(name);
    return model;
}

static bool call_model(Model *model, sqlite3_context *context, sqlite3_value *argument) {
    static const char *const methods[] = {"embed", "predict", "forward"};
    Vm *vm = model->vm;
    Value root = vm_root(vm), method = {.type = VALUE_UNSET}, input = value_none();
    bool ok = root.type != VALUE_UNSET || fail(model->err, "there is no top-level 'model'");
    for (size_t i = 0; ok && method.type == VALUE_UNSET && i < COUNT_OF(methods); i++)
        ok = vm_find_method(vm, root, methods[i], &method);
    if (ok && root.type == VALUE_LIST) value_replace(&method, value_retain(root));
    ok = ok &&
         (method.type != VALUE_UNSET ||
          fail(model->err, "the model has no method 'embed', 'predict' or 'forward'")) &&
         value_of_cell(vm, cell_of_argument(argument), &input) &&
         give_call(context, vm, method, &input, 1);
    value_release(input);
    value_release(method);
    return ok;
}

static bool run(Catalog *catalog, sqlite3_context *context, int count, sqlite3_value **values) {
    if (has_null(count, values)) return true;
    const char *name = count == 2 ? text_of(values[0]) : NULL;
    if (count == 2 && !name) return fail_memory(&catalog->err);
    Model *model = name ? load_model(catalog, name) : own_model(catalog);
    if (model && call_model(model, context, values[count - 1])) return true;
    if (model && model == catalog->live) catalog->err = *model->err;
    return error_prefix(&catalog->err, "nnl_run");
}

static void run_function(sqlite3_context *context, int count, sqlite3_value **values) {
    Catalog *catalog = sqlite3_user_data(context);
    locale_t hosts = uselocale(catalog->evaluator->locale);
    if (!run(catalog, context, count, values)) catalog_report_result(catalog, context);
    uselocale(hosts);
}

static void allow_function(sqlite3_context *context, int count, sqlite3_value **values) {
    Catalog *catalog = sqlite3_user_data(context);
    if (has_null(count, values)) return;
    const char *path = text_of(values[0]);
    if (!path || !access_allow(&catalog->evaluator->granted, path, &catalog->err))
        sqlite3_result_error_nomem(context);
}

// ---- Registering

static bool add(Catalog *catalog, const char *name, int count, int flags,
                void (*function)(sqlite3_context *, int, sqlite3_value **)) {
    return sqlite3_create_function(catalog->sqlite, name, count, SQLITE_UTF8 | flags, catalog,
                                   function, NULL, NULL) == SQLITE_OK;
}

// Those that run code are kept from a file's views and triggers. A script's SQL may neither name a
// model nor allow a path, since it may not be free to read that file.
bool functions_register(Catalog *catalog) {
    Evaluator *evaluator = catalog->evaluator = calloc(1, sizeof *evaluator);
    if (!evaluator) return false;
    evaluator->granted.parent = catalog->options.granted;
    return (evaluator->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0)) &&
           add(catalog, "under", 2, SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, under_function) &&
           add(catalog, "nnl_eval", -1, SQLITE_DIRECTONLY, eval_function) &&
           add(catalog, "nnl_run", 1, SQLITE_DIRECTONLY, run_function) &&
           (catalog->live || (add(catalog, "nnl_run", 2, SQLITE_DIRECTONLY, run_function) &&
                              add(catalog, "nnl_allow", 1, SQLITE_DIRECTONLY, allow_function)));
}
