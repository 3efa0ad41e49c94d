// training.c: what stdlib/train needs from outside the language: the model file's checkpoints and
// metrics, the random state, Ctrl-C and the terminal.
#include "interp/model/training.h"

#include <string.h>

#include "interp/builtins/files.h"
#include "interp/builtins/json.h"
#include "interp/model/save.h"
#include "interp/store/history.h"
#include "lang/eval/prompt.h"

// ---- The model file

// If not, the model's Error says why.
static bool has_own_file(Model *model) {
    return model->options.mode == MODE_RUN && model_check_writable(model);
}

// Makes this process the one trainer of a file that the script still fits.
static bool claim(Model *model) {
    if (store_is_claimed(model->store)) return true;
    if (model_check_fits(model)) return model_claim(model);
    return prompt_statements(model->vm) > 0 &&
           error_append(model->err, "; to train the tree as it is now, :save it first");
}

// Gives none when there is no file to write, as on all ranks but 0. The builtins below it are for
// when there is.
static bool claim_file(Call *call) {
    Model *model = call->host;
    bool is_bound = model->store || model->options.weights;
    if (is_bound && vm_root(call->vm).type == VALUE_UNSET)
        return fail(call->err, "a model file holds the top-level 'model' once the top level has "
                               "run, so train it from `main`");
    if (has_own_file(model))
        return claim(model) && str_new(store_name(model->store), &call->result, call->err);
    if (!call->args[0].boolean || model->options.mode != MODE_RUN ||
        !cluster_leads(model->options.cluster))
        return true;
    return model_warn(model, "nothing will be kept: %s",
                      model->store ? call->err->text : "--db FILE would keep weights and metrics");
}

static bool check_unsealed(Call *call) {
    Model *model = call->host;
    return !model->store || model->options.mode != MODE_RUN || model_check_writable(model);
}

static bool write_checkpoint(Call *call) {
    Model *model = call->host;
    const Value *args = call->args;
    CheckpointRow head = {.label = args[0].string->bytes, .has_step = args[1].type == VALUE_INT};
    if (head.has_step) head.step = args[1].integer;

    Text json = {0};
    bool ok = value_to_json(call->vm, args[2], (JsonStyle){.keep_nan = true}, &json) &&
              (!json.failed || fail_memory(call->err));
    TrainingState state = {.json = text_string(&json)};
    size_t at = 0;
    for (const MapEntry *entry; ok && (entry = map_next(args[3].map, &at));)
        ok = state_add(&state, entry->key.string->bytes,
                       origin_of_node(call->vm, entry->value.node), call->err);
    ok = ok && model_checkpoint_with(model, head, &state);
    if (ok) call->result = value_int(model->stored.checkpoint.id);
    state_free(&state);
    text_free(&json);
    return ok;
}

static bool stored_state(Call *call) {
    Model *model = call->host;
    if (!model_share_state(model)) return false;
    const char *json = model->stored.state.json;
    return !json || value_from_json(json, strlen(json), &call->result, call->err) ||
           error_prefix(call->err, "the checkpoint's training state");
}

static bool state_tensor(Call *call) {
    const TrainingState *state = &((Model *)call->host)->stored.state;
    const char *name = call->args[0].string->bytes;
    for (size_t i = 0; i < state->tensors.count; i++) {
        if (strcmp(state->tensors.items[i].name, name) != 0) continue;
        Node *node = node_of_origin(call->graph, state->tensors.items[i].origin, call->err);
        if (node) call->result = value_tensor(node);
        return node != NULL;
    }
    return fail(call->err, "the checkpoint's training state lacks the tensor '%s'", name);
}

static bool restore_weights(Call *call) {
    Model *model = call->host;
    Tree tree = {0};
    bool ok = model_tree(model, false, &tree);
    for (size_t i = 0; ok && i < tree.entries.count; i++) {
        const TreeEntry *entry = &tree.entries.items[i];
        const TensorRow *row = manifest_tensor(&model->stored, entry->path);
        if (row && entry_is_tensor(entry) && entry->first == i &&
            shape_equal(&row->origin->shape, &entry->value.weight->shape))
            ok = weight_load(call->vm, entry->value.weight, row->origin);
    }
    tree_free(&tree);
    return ok;
}

// A file's own source has had its effect on the weights already, when the file was made.
static bool warn_if_stored(Call *call) {
    Model *model = call->host;
    bool is_ignored = model->store && vm_root(call->vm).type == VALUE_UNSET;
    return !is_ignored || model->sources.stored || model->edits.values ||
           model_warn(model, "%s", call->args[0].string->bytes);
}

static bool checkpoint_labels(Call *call) {
    History history = {0};
    bool ok = store_history(((Model *)call->host)->store, &history, call->err) &&
              map_new(&call->result, call->err);
    for (size_t i = 0; ok && i < history.checkpoints.count; i++) {
        const CheckpointRow *row = &history.checkpoints.items[i];
        Value label = value_none();
        ok = (!row->label || str_new(row->label, &label, call->err)) &&
             map_set(call->result.map, value_int(row->id), label, call->err);
    }
    history_free(&history);
    return ok;
}

static bool drop_checkpoint(Call *call) {
    return store_drop(((Model *)call->host)->store, &call->args[0].integer, 1, call->err);
}

static bool forget_loose_metrics(Call *call) {
    Store *store = ((Model *)call->host)->store;
    return !store || store_forget_loose_metrics(store, call->err);
}

static bool log_metric(Call *call) {
    Model *model = call->host;
    const Value *args = call->args;
    MetricRow row = {.name = args[0].string->bytes,
                     .value = args[1].real,
                     .has_step = args[2].type == VALUE_INT,
                     .has_epoch = args[3].type == VALUE_INT};
    if (row.has_step) row.step = args[2].integer;
    if (row.has_epoch) row.epoch = args[3].integer;
    return !has_own_file(model) ||
           (claim(model) && store_log_metric(model->store, &row, call->err));
}

// ---- The evaluator

static bool random_state(Call *call) {
    Random random = call->graph->random;
    return list_new(2, &call->result, call->err) &&
           list_push(call->result.list, value_int((int64_t)random.key), call->err) &&
           list_push(call->result.list, value_int((int64_t)random.counter), call->err);
}

static bool set_random_state(Call *call) {
    call->graph->random =
        (Random){(uint64_t)call->args[0].integer, (uint64_t)call->args[1].integer};
    return true;
}

static bool member(Call *call) {
    Value owner = call->args[0];
    const char *name = call->args[1].string->bytes;
    if (owner.type != VALUE_MODULE) return true;
    if (!module_build(call->vm, owner.module)) return false;
    ptrdiff_t index = table_index(&module_code(owner.module)->members, name);
    if (index >= 0 && module_members(owner.module)[index].type != VALUE_UNSET)
        return module_follow(call->vm, owner, name, &call->result);
    return true;
}

static bool is_same(Call *call) {
    call->result = value_bool(call->args[0].node == call->args[1].node);
    return true;
}

static bool is_placed(Call *call) {
    call->result = value_bool(call->args[0].type == VALUE_MODULE && call->args[0].module->path);
    return true;
}

// The module that holds the layer that holds a tensor.
static const Object *wrapper_of(const Tree *tree, size_t index) {
    const TreeEntry *entries = tree->entries.items;
    return entries[entries[entries[index].parent].parent].value.object;
}

static bool tied_outside(Call *call) {
    Tree tree = {0};
    size_t own = 0;
    bool ok = tree_collect(call->vm, call->args[0], false, &tree) &&
              tree_find(&tree, call->args[1].string->bytes, &own, call->err);
    for (size_t i = 0; ok && call->result.type == VALUE_NONE && i < tree.entries.count; i++)
        if (tree.entries.items[i].first == tree.entries.items[own].first &&
            wrapper_of(&tree, i) != wrapper_of(&tree, own))
            ok = str_new(tree.entries.items[i].path, &call->result, call->err);
    tree_free(&tree);
    return ok;
}

static bool statements_typed(Call *call) {
    call->result = value_int(prompt_statements(call->vm));
    return true;
}

static bool about(Call *call) {
    return vm_call(call->vm, call->args[1], NULL, 0, &call->result) ||
           (call->err->kind == ERROR_FAILURE &&
            error_prefix(call->err, "%s", call->args[0].string->bytes));
}

// ---- The user

static bool holding_interrupt(Call *call) {
    Interrupt unused = {0}, *interrupt = call->graph->interrupt ? call->graph->interrupt : &unused;
    bool was_held = interrupt->is_held;
    interrupt->is_held = true;
    bool ok = vm_call(call->vm, call->args[0], NULL, 0, &call->result);
    interrupt->is_held = was_held;
    if (cluster_is_interrupted(((Model *)call->host)->options.cluster)) interrupt->is_raised = true;
    ok = ok && interrupt_check(interrupt, call->err);
    if (!was_held) interrupt->is_raised = false;
    return ok;
}

static bool is_interrupted(Call *call) {
    const Interrupt *interrupt = call->graph->interrupt;
    const Cluster *cluster = ((Model *)call->host)->options.cluster;
    call->result =
        value_bool(cluster ? cluster_is_interrupted(cluster) : interrupt && interrupt->is_raised);
    return true;
}

static bool status(Call *call) {
    const ModelOptions *options = &((Model *)call->host)->options;
    const Console *console = &options->console;
    call->result = value_bool(options->mode == MODE_RUN && console->status &&
                              console->status(console->context, call->args[0].string->bytes));
    return true;
}

const Builtin training_builtins[] = {
    {"log_metric(name: str, value: float, step: int = none, epoch: int = none)",
     "Adds a row to the model file's `metrics`, which other programs see at once. Without a model "
     "file it does nothing.",
     log_metric, NULL},
    {"_claim_file(warns: bool) -> str | none",
     "Becomes the one trainer of the model's file, and gives its name; or none if it has none.",
     claim_file, NULL},
    {"_check_unsealed()", "Fails if the model has a file that is only for reading.", check_unsealed,
     NULL},
    {"_write_checkpoint(label: str, step: int | none, state: map, tensors: map) -> int",
     "Adds a checkpoint with plain data and named tensors as its training state, and gives its id.",
     write_checkpoint, NULL},
    {"_stored_state()", "The plain data of the newest checkpoint, or none. All ranks must call it.",
     stored_state, NULL},
    {"_stored_tensor(name: str) -> tensor", "One of its tensors.", state_tensor, NULL},
    {"_restore_weights()", "Gives the model that checkpoint's weights.", restore_weights, NULL},
    {"_warn_if_stored(message: str)",
     "Warns if assigning a weight now would do nothing, as the top level yields to the model file.",
     warn_if_stored, NULL},
    {"_checkpoint_labels() -> map", "The label of each checkpoint by its id, the oldest first.",
     checkpoint_labels, NULL},
    {"_drop_checkpoint(id: int)", "Drops one, but not its metrics.", drop_checkpoint, NULL},
    {"_forget_loose_metrics()", "Deletes the metrics that no checkpoint followed.",
     forget_loose_metrics, NULL},
    {"_random_state() -> list[int]", "Where the random functions are in their stream.",
     random_state, NULL},
    {"_set_random_state(key: int, counter: int)", "Takes them back there.", set_random_state, NULL},
    {"_member(m: module, name: str)", "A member, or none if the module has no such member.", member,
     NULL},
    {"_is_same(a: tensor, b: tensor) -> bool", "Whether they are one tensor, and not merely equal.",
     is_same, NULL},
    {"_is_placed(m: module) -> bool", "Whether a module, and no list of them, is under the root.",
     is_placed, NULL},
    {"_tied_outside(m: module, path: str) -> str | none",
     "A path that the tensor of a wrapped layer also has outside its wrapper, or none.",
     tied_outside, NULL},
    {"_statements_typed() -> int", "How many statements the REPL has begun, or 0.",
     statements_typed, NULL},
    {"_about(what: str, f: function)", "Returns `f()`, and puts `what` before any error of it.",
     about, NULL},
    {"_holding_interrupt(f: function)",
     "Returns `f()`. A first Ctrl-C or a SIGTERM meanwhile stops the script only once `f` has "
     "returned.",
     holding_interrupt, NULL},
    {"_is_interrupted() -> bool",
     "Whether such a Ctrl-C is waiting; with several ranks, whether one was on any when they last "
     "met.",
     is_interrupted, NULL},
    {"show_status(line: str) -> bool",
     "Shows a line on standard error until the next output; \"\" clears it. Returns whether there "
     "is a terminal to show it on.",
     status, NULL},
    {0},
};
