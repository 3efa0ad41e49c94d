// file.c: runs the top level of a file: one of the prelude, the script, or one that is used.
#include <string.h>

#include "lang/eval/eval.h"
#include "lang/syntax/parse.h"

Scope *scope_new(Vm *vm, const Source *source) {
    Scope *scope = arena_alloc(&vm->arena, sizeof *scope);
    if (!scope || !array_push(&vm->scopes, scope)) {
        fail_memory(vm->err);
        return NULL;
    }
    *scope = (Scope){.source = source, .run = vm->run};
    return scope;
}

static bool run_top_level(Vm *vm, Scope *scope) {
    Ast *statements = NULL;
    if (!parse_source(scope->source, &vm->arena, &statements, vm->err)) return false;
    const Code *code = resolve_file(vm, scope, statements);
    Frame frame;
    if (!code || !frame_open(vm, code, NULL, NULL, &frame)) return false;
    scope->is_running = true;
    bool ok = true;
    for (const Ast *ast = code->body; ok && ast; ast = ast->next) {
        bool declares =
            ast->kind == AST_USE || ast->kind == AST_FUNCTION || ast->kind == AST_MODULE;
        if (declares || !vm->only_declares) ok = execute_one(&frame, ast) != FLOW_ERROR;
    }
    scope->is_running = false;
    frame_close(&frame);
    return ok;
}

// ---- The prelude
//
// A script needs few of its files, and parsing them all would take longer than many a command. So
// at first a file only gives its names, which `nnl fmt` puts at the start of a line.

// The name that a line defines, as `fn name`, `module Name` or `name =`; its length may be 0.
static const char *defined_name(const char *line, size_t *length) {
    static const char letters[] = "_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    bool is_definition = starts_with(line, "fn ") || starts_with(line, "module ");
    const char *name = is_definition ? strchr(line, ' ') + 1 : line;
    *length = *name == ' ' ? 0 : strspn(name, letters);
    if (!is_definition && !starts_with(name + *length, " = ")) *length = 0;
    return name;
}

static bool announce(Vm *vm, Scope *scope, const char *spelling, size_t length) {
    const char *name = arena_copy(&vm->arena, spelling, length);
    if (!name) return fail_memory(vm->err);
    if (table_get(&vm->prelude, name) || table_get(&vm->builtins.globals, name))
        return fail(vm->err, "%s defines '%s' again", scope->source->name, name);
    Global *global = scope_global(vm, scope, name);
    if (!global) return false;
    global->is_assigned = true;
    return table_set(&vm->prelude, name, global) || fail_memory(vm->err);
}

bool vm_add_prelude(Vm *vm, const Source *source) {
    Scope *scope = scope_new(vm, source);
    if (!scope) return false;
    scope->is_prelude = scope->is_waiting = true;
    for (const char *line = source->text; line; line = strchr(line, '\n')) {
        size_t length = 0;
        const char *name = defined_name(line += *line == '\n', &length);
        if (length && !announce(vm, scope, name, length)) return false;
    }
    return true;
}

bool scope_wake(Vm *vm, Scope *scope) {
    if (!scope->is_waiting) return true;
    Interrupt *interrupt = vm->graph.interrupt;
    vm->graph.interrupt = NULL;
    scope->is_waiting = false;
    bool ok = run_top_level(vm, scope);
    scope->is_waiting = !ok;
    vm->graph.interrupt = interrupt;
    return ok;
}

// ---- `use`

static Scope *scope_of(Vm *vm, const Source *source) {
    for (size_t i = 0; i < vm->scopes.count; i++) {
        Scope *scope = vm->scopes.items[i];
        if (scope->source == source && (scope->is_prelude || scope->run == vm->run)) return scope;
    }
    return NULL;
}

static bool add_use(Vm *vm, Scope *scope, Scope *used) {
    for (size_t i = 0; i < scope->uses.count; i++)
        if (scope->uses.items[i] == used) return true;
    vm->epoch++;
    return array_push(&scope->uses, used) || fail_memory(vm->err);
}

// Such as models.whisper._sound, whose names go no further than the file that uses it.
static bool is_helper(const Scope *scope) {
    return scope->source->is_stdlib && strstr(scope->source->name, "._");
}

bool scope_use(Vm *vm, Scope *scope, Scope *used) {
    for (size_t i = 0; i < used->uses.count; i++)
        if (!is_helper(used->uses.items[i]) && !add_use(vm, scope, used->uses.items[i]))
            return false;
    return add_use(vm, scope, used);
}

// Builds a model file's tree as a load of that file would, and leaves it open to change.
static bool run_used_model(Vm *vm, Scope *scope) {
    const Host *host = vm->host;
    bool has_weights = false;
    if (vm->is_sealed)
        return fail(vm->err, "a model file can be used only by a script's top level");
    if (!host->enter_model(host->context, scope->source, &has_weights)) return false;
    Scope *outer = vm->rooted;
    vm->rooted = scope;
    bool ok = run_top_level(vm, scope);
    const Global *root = ok && has_weights ? scope_search(vm, scope, "model") : NULL;
    if (root && is_module(root->value)) ok = fill_used_tree(vm, root->value);
    vm->rooted = outer;
    host->leave_model(host->context);
    return ok;
}

bool run_use(Vm *vm, Scope *scope, const Ast *use) {
    const Source *source = NULL;
    if (!vm->host->find_source(vm->host->context, use, use->span.source, &source)) return false;
    Scope *used = scope_of(vm, source);
    if (used && used->is_running)
        return fail(vm->err, "'%s' uses itself, directly or through other files", source->name);
    if (!used) {
        if (!(used = scope_new(vm, source))) return false;
        if (!(source->is_model ? run_used_model(vm, used) : run_top_level(vm, used))) {
            used->run = 0; // so that another `use` runs it again
            return false;
        }
    }
    return scope_use(vm, scope, used);
}

// ---- The script

// The functions of a run that is over may still be called, but nothing needs its tree.
static void drop_trees(Vm *vm, unsigned run) {
    for (size_t i = 0; i < vm->scopes.count; i++) {
        Scope *scope = vm->scopes.items[i];
        Global *root = scope->run == run ? table_get(&scope->globals, "model") : NULL;
        if (root && scope != vm->prompt) value_replace(&root->value, UNSET);
    }
    vm->epoch++;
}

// A used model file's functions go on with the script's tree. Their own has lost any weights that
// the script left out, once it has been saved.
static void share_root(Vm *vm) {
    for (size_t i = 0; vm->root.type != VALUE_UNSET && i < vm->script->uses.count; i++) {
        const Scope *used = vm->script->uses.items[i];
        Global *root = used->source->is_model ? scope_search(vm, used, "model") : NULL;
        if (root) value_replace(&root->value, value_retain(vm->root));
    }
}

bool vm_run(Vm *vm, const Source *script) {
    Scope *old_script = vm->script;
    Value old_root = vm->root, old_assets = vm->assets;
    unsigned old_run = vm->run;
    Value assets = value_none();
    if (!map_new(&assets, vm->err)) return false;
    vm->run = ++vm->runs;
    vm->root = UNSET;
    vm->assets = assets;
    vm->is_sealed = false;
    vm->mentions.count = 0;
    vm->graph.random = (Random){.key = hash_mix(vm->seed)};
    vm->script = vm->rooted = scope_new(vm, script);
    bool ok = vm->script && run_top_level(vm, vm->script) && seal_tree(vm) &&
              (!vm->prompt || scope_use(vm, vm->prompt, vm->script));
    if (ok) share_root(vm);
    if (ok || !old_script) {
        if (old_script) drop_trees(vm, old_run);
        value_release(old_root);
        value_release(old_assets);
        return ok;
    }
    drop_trees(vm, vm->run);
    vm->run = old_run;
    vm->script = vm->rooted = old_script;
    vm->is_sealed = true;
    value_replace(&vm->root, old_root);
    value_replace(&vm->assets, old_assets);
    return false;
}

bool vm_declare(Vm *vm, const Source *script) {
    vm->only_declares = true;
    return vm_run(vm, script);
}

bool vm_main_takes(Vm *vm, const char *name) {
    Value main = vm_find(vm, "main");
    if (main.type == VALUE_FUNCTION) return find_parameter(main.function->code, name) >= 0;
    for (size_t i = 0; i < vm->codes.count; i++) {
        const Code *code = vm->codes.items[i];
        if (code->is_method && ends_with(code->name, ".main") && find_parameter(code, name) >= 0)
            return true;
    }
    return false;
}
