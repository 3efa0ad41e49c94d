// expression.c: evaluates expressions.
#include <string.h>

#include "lang/eval/eval.h"
#include "lang/eval/print.h"

Span error_span(const Ast *ast) {
    // In a chain such as `x.reshape(s).sum()`, point at the link that failed.
    const Ast *link = ast->kind == AST_CALL ? ast->call.callee : ast;
    Span span = ast->span;
    if (link->kind == AST_MEMBER && (link == ast || link->member.object->kind != AST_NAME))
        span.begin = link->span.end - (uint32_t)strlen(link->member.name);
    return span;
}

static bool evaluate_name(Frame *frame, const Ast *ast, Value *out) {
    Vm *vm = frame->vm;
    Binding binding = ast->name.binding;
    Value *slot = NULL;
    switch (binding.kind) {
    case BIND_SELF: *out = value_retain(value_of(&frame->self->object)); return true;
    case BIND_LOCAL: slot = &frame->slots[binding.slot]; break;
    case BIND_MEMBER:
        slot = &module_members(frame->self)[binding.slot];
        if (slot->type != VALUE_UNSET) return module_read(vm, frame->self, slot, out);
        break;
    case BIND_GLOBAL: {
        Global *global = global_meaning(vm, binding.global);
        if (!global) return fail_unknown_name(vm, binding.global, frame->code);
        slot = &global->value;
    }
    }
    if (slot->type == VALUE_UNSET)
        return fail(vm->err, "'%s' is used before it has a value", ast->name.text);
    *out = value_retain(*slot);
    return true;
}

// ---- Text, lists and maps

static bool format_parts(Frame *frame, const Ast *format, Text *out);

static bool format_hole(Frame *frame, const Ast *hole, Text *out) {
    Vm *vm = frame->vm;
    Value value = value_none();
    Text spec = {0}, source = {0};
    bool ok = evaluate(frame, hole->hole.value, &value) &&
              (!hole->hole.spec || format_parts(frame, hole->hole.spec, &spec));
    if (ok && hole->hole.as_source) {
        ok = print_source(vm, value, &source);
        value_replace(&value, value_none());
        ok = ok && string_from_text(VALUE_STR, &source, &value, vm->err);
    }
    ok = ok && (!spec.failed || fail_memory(vm->err)) &&
         print_formatted(vm, value, text_string(&spec), out);
    value_release(value);
    text_free(&spec);
    text_free(&source);
    return ok || blame(vm, hole->span);
}

static bool format_parts(Frame *frame, const Ast *format, Text *out) {
    for (const Ast *part = format->items; part; part = part->next) {
        if (part->kind == AST_STRING)
            text_add_bytes(out, part->string.bytes, part->string.length);
        else if (!format_hole(frame, part, out))
            return false;
    }
    return true;
}

static bool evaluate_format(Frame *frame, const Ast *ast, Value *out) {
    Text text = {0};
    bool ok =
        format_parts(frame, ast, &text) && string_from_text(VALUE_STR, &text, out, frame->vm->err);
    text_free(&text);
    return ok;
}

// Adds an item to a list, or a pair to a map.
static bool collect(Frame *frame, const Ast *element, Value into) {
    Error *err = frame->vm->err;
    Value key = value_none(), value = value_none();
    if (into.type == VALUE_LIST)
        return evaluate(frame, element, &value) && list_push(into.list, value, err);
    bool ok = evaluate(frame, element->pair.key, &key) &&
              evaluate(frame, element->pair.value, &value) &&
              (map_set(into.map, key, value, err) || blame(frame->vm, element->pair.key->span));
    value_release(key);
    return ok;
}

static bool evaluate_literal(Frame *frame, const Ast *ast, Value *out) {
    Error *err = frame->vm->err;
    if (!(ast->kind == AST_MAP ? map_new(out, err) : list_new(0, out, err))) return false;
    for (const Ast *item = ast->items; item; item = item->next)
        if (!collect(frame, item, *out)) return false;
    return true;
}

typedef struct {
    const Ast *element;
    Value into;
} Comprehension;

static Flow run_clauses(Frame *frame, const Ast *clause, Comprehension *comprehension);

static Flow run_inner_clauses(Frame *frame, const Ast *loop, void *comprehension) {
    return run_clauses(frame, loop->next, comprehension);
}

static Flow run_clauses(Frame *frame, const Ast *clause, Comprehension *comprehension) {
    for (bool holds = false; clause && clause->kind == AST_IF; clause = clause->next) {
        if (!evaluate_truth(frame, clause->branch.condition, &holds)) return FLOW_ERROR;
        if (!holds) return FLOW_NEXT;
    }
    if (clause) return iterate(frame, clause, run_inner_clauses, comprehension);
    return collect(frame, comprehension->element, comprehension->into) ? FLOW_NEXT : FLOW_ERROR;
}

static bool evaluate_comprehension(Frame *frame, const Ast *ast, Value *out) {
    const Ast *element = ast->comprehension.element;
    Error *err = frame->vm->err;
    return (element->kind == AST_PAIR ? map_new(out, err) : list_new(0, out, err)) &&
           run_clauses(frame, ast->comprehension.clauses, &(Comprehension){element, *out}) !=
               FLOW_ERROR;
}

// ---- Operators

bool evaluate_truth(Frame *frame, const Ast *ast, bool *truth) {
    Value value = value_none();
    bool ok = evaluate(frame, ast, &value) &&
              (vm_truth(frame->vm, value, truth) || blame(frame->vm, ast->span));
    value_release(value);
    return ok;
}

static bool evaluate_logic(Frame *frame, const Ast *ast, Value *out) {
    bool truth = false;
    if (!evaluate(frame, ast->operation.left, out) || !vm_truth(frame->vm, *out, &truth))
        return false;
    if (truth == (ast->operation.kind == OPERATOR_OR)) return true;
    value_replace(out, value_none());
    return evaluate(frame, ast->operation.right, out);
}

static bool evaluate_operation(Frame *frame, const Ast *ast, Value *out) {
    Operator kind = ast->operation.kind;
    if (kind == OPERATOR_AND || kind == OPERATOR_OR) return evaluate_logic(frame, ast, out);
    Value left = value_none(), right = value_none();
    bool ok = (ast->kind == AST_UNARY || evaluate(frame, ast->operation.left, &left)) &&
              evaluate(frame, ast->operation.right, &right);
    set_site(frame->vm, ast->span);
    ok = ok && (ast->kind == AST_UNARY ? apply_unary(frame->vm, kind, right, out)
                                       : apply_binary(frame->vm, kind, left, right, out));
    value_release(left);
    value_release(right);
    return ok;
}

static bool evaluate_conditional(Frame *frame, const Ast *ast, Value *out) {
    bool truth = false;
    return evaluate_truth(frame, ast->branch.condition, &truth) &&
           evaluate(frame, truth ? ast->branch.then : ast->branch.otherwise, out);
}

// ---- Members and indices

static bool evaluate_member(Frame *frame, const Ast *ast, Value *out) {
    Value object = value_none();
    bool ok = evaluate(frame, ast->member.object, &object);
    set_site(frame->vm, ast->span);
    ok = ok && member_get(frame->vm, object, ast->member.name, out);
    value_release(object);
    return ok;
}

static bool evaluate_bound(Frame *frame, const Ast *ast, Value *bound) {
    if (!ast) return true;
    Value value = value_none(), scalar = value_none();
    bool ok = evaluate(frame, ast, &value) && vm_scalar(frame->vm, value, &scalar);
    if (scalar.type == VALUE_BOOL) scalar = value_int(scalar.boolean);
    if (ok && scalar.type != VALUE_INT && scalar.type != VALUE_NONE)
        ok =
            fail(frame->vm->err, "a slice's bound must be an int, got %s", value_described(scalar));
    if (ok) *bound = scalar;
    value_release(value);
    return ok || blame(frame->vm, ast->span);
}

static bool evaluate_slice(Frame *frame, const Ast *ast, Value *out) {
    Slice *slice = object_new(VALUE_SLICE, sizeof *slice, frame->vm->err);
    if (!slice) return false;
    *out = value_of(&slice->object);
    if (!evaluate_bound(frame, ast->slice.start, &slice->start) ||
        !evaluate_bound(frame, ast->slice.stop, &slice->stop) ||
        !evaluate_bound(frame, ast->slice.step, &slice->step))
        return false;
    return slice->step.type == VALUE_NONE || slice->step.integer != 0 ||
           fail(frame->vm->err, "a slice's step cannot be 0");
}

bool evaluate_indices(Frame *frame, const Ast *first, Indices *indices) {
    for (const Ast *ast = first; ast; ast = ast->next) {
        if (indices->count == COUNT_OF(indices->items))
            return fail(frame->vm->err, "too many indices");
        if (!evaluate(frame, ast, &indices->items[indices->count++])) return false;
    }
    return true;
}

// Kept out of evaluate(), whose stack frame every level of an expression pays for.
__attribute__((noinline)) static bool evaluate_index(Frame *frame, const Ast *ast, Value *out) {
    Value object = value_none();
    Indices indices;
    indices.count = 0;
    bool ok = evaluate(frame, ast->index.object, &object) &&
              evaluate_indices(frame, ast->index.indices, &indices);
    set_site(frame->vm, ast->span);
    ok = ok && index_get(frame->vm, object, &indices, out);
    indices_release(&indices);
    value_release(object);
    return ok;
}

// ---- Calls

typedef struct {
    ARRAY(Argument) list; // the first is the callee, or the `x` of `x.f(a)`
    ARRAY(Value) keys;    // the text of names that came out of a map
} Arguments;

// Takes the value.
static bool push_argument(Vm *vm, Arguments *args, const char *name, Value value) {
    if (array_push(&args->list, (Argument){name, value})) return true;
    value_release(value);
    return fail_memory(vm->err);
}

static bool spread_list(Vm *vm, Value iterable, Arguments *args) {
    Value items = value_none();
    bool ok = vm_items(vm, iterable, &items);
    for (size_t i = 0; ok && i < items.list->count; i++)
        ok = push_argument(vm, args, NULL, value_retain(items.list->items[i]));
    value_release(items);
    return ok;
}

static bool spread_map(Vm *vm, Value map, Arguments *args) {
    if (map.type != VALUE_MAP)
        return fail(vm->err, "'**' needs a map, got %s", value_described(map));
    size_t at = 0;
    for (MapEntry *entry; (entry = map_next(map.map, &at));) {
        if (entry->key.type != VALUE_STR)
            return fail(vm->err, "an argument's name must be a str, got %s",
                        value_described(entry->key));
        if (!array_push(&args->keys, entry->key)) return fail_memory(vm->err);
        const char *name = value_retain(entry->key).string->bytes;
        if (!push_argument(vm, args, name, value_retain(entry->value))) return false;
    }
    return true;
}

static bool evaluate_argument(Frame *frame, const Ast *ast, Arguments *args) {
    Vm *vm = frame->vm;
    Value value = value_none();
    if (!evaluate(frame, ast->argument.value, &value)) return false;
    if (ast->argument.spread == SPREAD_NONE)
        return push_argument(vm, args, ast->argument.name, value);
    bool ok = ast->argument.spread == SPREAD_LIST ? spread_list(vm, value, args)
                                                  : spread_map(vm, value, args);
    value_release(value);
    return ok || blame(vm, ast->span);
}

// `x.f(a)`, with x as args[0]: a member of x if it is a module that has one, else `f(x, a)`.
static bool call_through(Vm *vm, const Ast *member, const Argument *args, size_t count,
                         Value *out) {
    Value object = args[0].value;
    const char *name = member->member.name;
    if (object.type == VALUE_MODULE) {
        if (!module_build(vm, object.module)) return false;
        Value *slot = module_slot(object.module, name);
        if (slot) return call_member(vm, object.module, slot, args + 1, count - 1, out);
    }
    const Value *child = object.type == VALUE_MAP ? map_find_text(object.map, name) : NULL;
    if (!member->member.function || (child && is_module(*child))) {
        Value callee = value_none();
        bool ok =
            member_get(vm, object, name, &callee) && vm_apply(vm, callee, args + 1, count - 1, out);
        value_release(callee);
        return ok;
    }

    Value function = value_retain(global_function(vm, member->member.function));
    if (function.type == VALUE_UNSET) {
        if (object.type == VALUE_MODULE)
            fail_no_member(vm, module_code(object.module), name);
        else
            fail_unknown_function(vm, member->member.function);
        return blame(vm, error_span(member));
    }
    bool ok = vm_apply(vm, function, args, count, out);
    value_release(function);
    return ok;
}

static bool evaluate_call(Frame *frame, const Ast *ast, Value *out) {
    Vm *vm = frame->vm;
    const Ast *callee = ast->call.callee;
    bool is_through = callee->kind == AST_MEMBER;
    Arguments args = {0};
    Value first = value_none();
    bool ok = evaluate(frame, is_through ? callee->member.object : callee, &first) &&
              push_argument(vm, &args, NULL, first);
    for (const Ast *argument = ast->call.arguments; ok && argument; argument = argument->next)
        ok = evaluate_argument(frame, argument, &args);

    if (!ast->span.source->is_stdlib) set_site(vm, error_span(ast));
    if (ok && is_through)
        ok = call_through(vm, callee, args.list.items, args.list.count, out);
    else if (ok)
        ok = vm_apply(vm, first, args.list.items + 1, args.list.count - 1, out);

    for (size_t i = 0; i < args.list.count; i++) value_release(args.list.items[i].value);
    for (size_t i = 0; i < args.keys.count; i++) value_release(args.keys.items[i]);
    array_free(&args.list);
    array_free(&args.keys);
    return ok;
}

static bool dispatch(Frame *frame, const Ast *ast, Value *out) {
    switch (ast->kind) {
    case AST_BOOL: *out = value_bool(ast->boolean); return true;
    case AST_INT: *out = value_int(ast->integer); return true;
    case AST_FLOAT: *out = value_float(ast->real); return true;
    case AST_ELLIPSIS: *out = (Value){.type = VALUE_ELLIPSIS}; return true;
    case AST_STRING:
        return string_new(VALUE_STR, ast->string.bytes, ast->string.length, out, frame->vm->err);
    case AST_FORMAT: return evaluate_format(frame, ast, out);
    case AST_NAME: return evaluate_name(frame, ast, out);
    case AST_LIST:
    case AST_MAP: return evaluate_literal(frame, ast, out);
    case AST_COMPREHENSION: return evaluate_comprehension(frame, ast, out);
    case AST_UNARY:
    case AST_BINARY: return evaluate_operation(frame, ast, out);
    case AST_CONDITIONAL: return evaluate_conditional(frame, ast, out);
    case AST_CALL: return evaluate_call(frame, ast, out);
    case AST_MEMBER: return evaluate_member(frame, ast, out);
    case AST_INDEX: return evaluate_index(frame, ast, out);
    case AST_SLICE: return evaluate_slice(frame, ast, out);
    case AST_FUNCTION: return function_new(frame, ast->definition.code, out);
    default: return true; // none
    }
}

bool evaluate(Frame *frame, const Ast *ast, Value *out) {
    *out = value_none();
    if (dispatch(frame, ast, out)) {
        if (out->type == VALUE_FUNCTION) out->is_confined |= frame->vm->is_confined;
        return true;
    }
    value_replace(out, value_none());
    return blame(frame->vm, error_span(ast));
}
