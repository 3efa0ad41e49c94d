// weight.c: params, buffers and assets: where their values come from, and what assigning one does.
#include <string.h>

#include "lang/eval/eval.h"

static const char *member_name(const Module *module, int member) {
    return module_code(module)->members.entries[member].key;
}

Weight *member_weight(Module *module, int member) {
    Value *slot = &module_members(module)[member];
    if (slot->type != VALUE_WEIGHT) return NULL;
    while (slot->weight->value.type == VALUE_WEIGHT)
        value_replace(slot, value_retain(slot->weight->value));
    return slot->weight;
}

// Takes the value. A tensor's node must be new: that it belongs to one weight is how ties are seen.
static void install(Weight *weight, Value value) {
    if (weight->role != ROLE_ASSET) {
        if (weight->value.type == VALUE_TENSOR && weight->value.node->weight == weight)
            weight->value.node->weight = NULL;
        if (value.type == VALUE_TENSOR) {
            value.node->weight = weight;
            weight->has_type = true;
            weight->dtype = value.node->dtype;
            weight->shape = value.node->shape;
        }
    }
    value_replace(&weight->value, value);
    value_replace(&weight->initialiser, value_none());
}

void weight_restore(Weight *weight, Value value) { install(weight, value_retain(value)); }

static bool fail_shape(Vm *vm, const Weight *weight, const char *name, const Node *given) {
    return fail(vm->err, "'%s' has the shape %s, got %s", name, shape_show(&weight->shape).text,
                shape_show(&given->shape).text);
}

bool weight_adopt(Vm *vm, Weight *weight, const char *name, Value value) {
    if (!value_is_number(value) && value.type != VALUE_LIST && value.type != VALUE_TENSOR)
        return fail(vm->err, "'%s' must be a tensor, got %s", name, value_described(value));
    Value tensor = value_none(), sizes = value_none(), adopted = value_none();
    bool knows_dtype = weight->has_type || weight->role == ROLE_PARAM;
    Value args[] = {value, value_dtype(weight->has_type ? weight->dtype : DTYPE_F32), value_none()};
    if (value.type == VALUE_TENSOR)
        tensor = value_retain(value);
    else if (!call_hook(vm, HOOK_TENSOR, args, knows_dtype ? 2 : 1, &tensor))
        return false;

    const Node *node = tensor.node;
    const Shape *shape = weight->has_type ? &weight->shape : &node->shape;
    bool ok = (value_is_number(value) || shape_equal(shape, &node->shape) ||
               fail_shape(vm, weight, name, node)) &&
              list_of_shape(shape, &sizes, vm->err);
    args[0] = tensor;
    args[1] = value_dtype(weight->has_type ? weight->dtype : node->dtype);
    args[2] = sizes;
    ok = ok && call_hook(vm, HOOK_ADOPT, args, 3, &adopted);
    if (ok) install(weight, adopted);
    value_release(tensor);
    value_release(sizes);
    return ok;
}

// ---- From the model file

bool weight_load(Vm *vm, Weight *weight, Origin *origin) {
    Origin *typed =
        origin_convert(origin, weight->has_type ? weight->dtype : origin->dtype, vm->err);
    Node *node = typed ? node_of_origin(&vm->graph, typed, vm->err) : NULL;
    origin_release(typed);
    if (node) install(weight, value_tensor(node));
    return node != NULL;
}

static bool take_value(Vm *vm, Weight *weight, const char *path, Value stored) {
    if (weight->has_type && weight->dtype != stored.node->dtype)
        return weight_adopt(vm, weight, path, stored);
    install(weight, value_retain(stored));
    return true;
}

// While the tree is being built a path may not be final, so a wrong shape is not yet an error.
static bool take_stored(Vm *vm, Weight *weight, const char *path, bool is_final) {
    Value stored = value_none();
    if (!vm->host->stored_tensor(vm->host->context, path, &stored)) return false;
    if (stored.type != VALUE_TENSOR) return true;
    const Shape *shape = &stored.node->shape;
    bool ok = true;
    if (!weight->has_type || shape_equal(&weight->shape, shape)) {
        ok = take_value(vm, weight, path, stored) &&
             ((weight->stored_at = arena_string(&vm->arena, path)) || fail_memory(vm->err));
    } else if (is_final) {
        ok = fail_at(vm->err, weight->span,
                     "the tensor '%s' is %s in the source, but %s in the model file", path,
                     shape_show(&weight->shape).text, shape_show(shape).text);
    }
    value_release(stored);
    return ok;
}

bool weight_bind_stored(Vm *vm, Weight *weight, const char *path) {
    return (weight->stored_at && strcmp(weight->stored_at, path) == 0) ||
           take_stored(vm, weight, path, true);
}

// ---- From the source

// Calls a function from a shape to a tensor, such as `ones`.
static bool call_with_shape(Vm *vm, const Weight *weight, const char *name, Value *value) {
    if (!weight->has_type)
        return fail(vm->err, "'%s' needs a shape to be made by a function, as in `%s: [n]`", name,
                    name);
    Value sizes = value_none(), made = value_none();
    bool ok =
        list_of_shape(&weight->shape, &sizes, vm->err) && vm_call(vm, *value, &sizes, 1, &made);
    value_release(sizes);
    value_replace(value, made);
    return ok;
}

// Ties a member, and all that were tied to it, to another weight.
static bool tie(Vm *vm, Weight *weight, const char *name, Weight *to) {
    const Node *node = to->value.node;
    if (weight->has_type && !shape_equal(&weight->shape, &node->shape))
        return fail_shape(vm, weight, name, node);
    if (weight->has_type && weight->dtype != node->dtype)
        return fail(vm->err, "'%s' is %s, so it cannot be tied to a tensor of %s", name,
                    dtype_name(weight->dtype), dtype_name(node->dtype));
    install(weight, value_retain(value_of(&to->object)));
    return true;
}

static Weight *owner(Value value) { return value.type == VALUE_TENSOR ? value.node->weight : NULL; }

static bool initialise(Vm *vm, Module *module, Weight *weight, const char *name) {
    // The initialiser is put aside, so that one which reads its own weight is noticed.
    Value initialiser = weight->initialiser, value = value_none();
    if (initialiser.type == VALUE_NONE)
        return fail(vm->err, "'%s' is used in its own initialiser", name);
    weight->initialiser = value_none();
    Frame frame;
    bool ok = frame_open(vm, initialiser.function->code, initialiser.function, module, &frame);
    if (ok) {
        ok = evaluate(&frame, frame.code->body, &value);
        frame_close(&frame);
    }
    if (ok && weight->role != ROLE_ASSET && value.type == VALUE_FUNCTION)
        ok = call_with_shape(vm, weight, name, &value);

    if (ok && (weight->role == ROLE_ASSET || value.type == VALUE_NONE))
        install(weight, value_retain(value));
    else if (ok)
        ok = owner(value) ? tie(vm, weight, name, owner(value))
                          : weight_adopt(vm, weight, name, value);
    value_release(value);
    if (ok)
        value_release(initialiser);
    else
        value_replace(&weight->initialiser, initialiser);
    return ok;
}

// `path` is NULL for a module that is not under the root.
static bool settle(Vm *vm, Module *module, Weight *weight, const char *name, const char *path) {
    const Host *host = vm->host;
    if (path &&
        !(weight->role == ROLE_ASSET ? host->stored_asset(host->context, path, &weight->value)
                                     : take_stored(vm, weight, path, false)))
        return false;
    if (weight->value.type != VALUE_UNSET) return true;

    Site site = vm->graph.site, declared = {weight->span, module ? module->path : NULL};
    Random random = vm->graph.random;
    uint64_t stream = path ? hash_bytes(path, strlen(path)) : ++vm->unplaced_weights;
    vm->graph.site = declared;
    vm->graph.random = (Random){.key = hash_mix(hash_mix(vm->seed) + hash_mix(stream))};
    bool ok = initialise(vm, module, weight, name);
    vm->graph.site = site;
    vm->graph.random = random;
    return ok || error_locate(vm->err, declared);
}

bool weight_settle(Vm *vm, Module *module, int member) {
    Weight *weight = member_weight(module, member);
    if (weight->value.type != VALUE_UNSET) return true;
    const char *name = member_name(module, member);
    const char *path = module->path ? path_join(&vm->arena, module->path, name) : NULL;
    if (module->path && !path) return fail_memory(vm->err);
    weight->object.refs++;
    bool ok = settle(vm, module, weight, name, path);
    object_release(&weight->object);
    return ok;
}

// ---- Declaring and assigning

static bool declare_top_level_asset(Frame *frame, const Ast *ast, Weight *asset) {
    Vm *vm = frame->vm;
    const char *name = ast->declare.name;
    if (map_find_text(vm->assets.map, name))
        return fail(vm->err, "there is already an asset '%s'", name);
    return settle(vm, NULL, asset, name, name) &&
           map_set_text(vm->assets.map, name, value_retain(asset->value), vm->err) &&
           assign_binding(frame, ast->declare.binding, value_retain(asset->value));
}

static bool declare_member(Frame *frame, const Ast *ast, Weight *weight) {
    int member = ast->declare.binding.slot;
    Value name = value_none();
    bool ok = !ast->declare.computed_name ||
              (evaluate(frame, ast->declare.computed_name, &name) &&
               module_add_member(frame->vm, frame->self, name.string->bytes, &member));
    if (ok)
        value_replace(&module_members(frame->self)[member],
                      value_retain(value_of(&weight->object)));
    value_release(name);
    return ok;
}

bool run_declaration(Frame *frame, const Ast *ast) {
    Vm *vm = frame->vm;
    Weight *weight = object_new(VALUE_WEIGHT, sizeof *weight, vm->err);
    if (!weight) return false;
    set_site(vm, ast->span);
    weight->role = ast->declare.role;
    weight->span = vm->graph.site.span;

    bool exists = ast->declare.value->kind != AST_NONE;
    bool ok = !ast->declare.guard || evaluate_truth(frame, ast->declare.guard, &exists);
    if (ok && exists) {
        weight->value = UNSET;
        ok = function_new(frame, ast->declare.code, &weight->initialiser) &&
             (!ast->declare.type || weight->role == ROLE_ASSET ||
              type_declared_shape(frame, ast->declare.type, weight));
    }
    ok = ok &&
         (ast->declare.binding.kind == BIND_GLOBAL ? declare_top_level_asset(frame, ast, weight)
                                                   : declare_member(frame, ast, weight));
    object_release(&weight->object);
    return ok;
}

bool weight_assign(Vm *vm, Module *module, int member, Value value) {
    if (!weight_settle(vm, module, member)) return false;
    Weight *weight = member_weight(module, member);
    const char *name = member_name(module, member);
    if (weight->role == ROLE_ASSET) {
        install(weight, value_retain(value));
        return true;
    }
    if (weight->value.type == VALUE_NONE)
        return fail(vm->err, "this %s has no tensor '%s'", module_code(module)->name, name);

    // While the tree is being built an assignment is a tie or an initialiser. Later it only sets.
    bool is_building = !vm->is_sealed || (vm->bodies > 0 && !module->path);
    if (is_building && owner(value) && owner(value) != weight)
        return tie(vm, weight, name, owner(value));
    if (is_building && weight->stored_at) return true;
    return weight_adopt(vm, weight, name, value);
}
