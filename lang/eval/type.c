// type.c: holds a value against a type, converting it if need be, and makes tensors of a type.
#include <inttypes.h>
#include <string.h>

#include "lang/eval/eval.h"

// ---- Fitting a value to a type

typedef enum { FIT_ERROR, FIT_NO, FIT_YES } Fit;

static Fit fit(Frame *frame, const Ast *ast, Value *value, bool may_convert);

static Fit fits_if(bool condition) { return condition ? FIT_YES : FIT_NO; }

static bool add_size(Vm *vm, const Ast *ast, Value size, Shape *shape) {
    if (size.type != VALUE_INT)
        return fail_at(vm->err, ast->span, "a size must be an int, got %s", value_described(size));
    if (shape->rank == MAX_RANK) return shape_append(shape, size.integer, vm->err);
    shape->size[shape->rank++] = size.integer;
    return true;
}

static bool is_spread(const Ast *size) { return size->kind == AST_ARGUMENT; }

// Adds one size to the shape, or for `*sizes` a list of them.
static bool evaluate_sizes(Frame *frame, const Ast *ast, Shape *shape) {
    Value value = value_none();
    bool ok = evaluate(frame, is_spread(ast) ? ast->argument.value : ast, &value);
    if (ok && is_spread(ast) && value.type == VALUE_LIST)
        for (size_t i = 0; ok && i < value.list->count; i++)
            ok = add_size(frame->vm, ast, value.list->items[i], shape);
    else if (ok)
        ok = add_size(frame->vm, ast, value, shape);
    value_release(value);
    return ok;
}

static bool binds_size(const Ast *size) { return size->kind == AST_NAME && size->name.binds_size; }

// How many axes a `...` stands for; negative if the rank is wrong.
static bool count_skipped(Frame *frame, const Ast *sizes, int rank, int *skipped) {
    bool may_skip = false;
    for (const Ast *size = sizes; size; size = size->next) {
        Shape spread = {0};
        if (is_spread(size) && !evaluate_sizes(frame, size, &spread)) return false;
        may_skip |= size->kind == AST_ELLIPSIS;
        rank -= is_spread(size) ? spread.rank : size->kind != AST_ELLIPSIS;
    }
    *skipped = may_skip || rank == 0 ? rank : -1;
    return true;
}

static Fit fit_shape(Frame *frame, const Ast *sizes, const Shape *shape) {
    int axis = 0, skipped = 0;
    if (!count_skipped(frame, sizes, shape->rank, &skipped)) return FIT_ERROR;
    if (skipped < 0) return FIT_NO;
    for (const Ast *size = sizes; size; size = size->next) {
        Shape wanted = {0};
        if (size->kind == AST_ELLIPSIS)
            axis += skipped;
        else if (axis >= shape->rank && !is_spread(size))
            return FIT_NO;
        else if (binds_size(size))
            value_replace(&frame->slots[size->name.binding.slot], value_int(shape->size[axis++]));
        else if (!evaluate_sizes(frame, size, &wanted))
            return FIT_ERROR;
        for (int i = 0; i < wanted.rank; i++)
            if (axis >= shape->rank || wanted.size[i] != shape->size[axis++]) return FIT_NO;
    }
    return FIT_YES;
}

// Fits each item to `type`, or for a tuple to the next type each time. A list is shared, so
// converted items go into a new one.
static Fit fit_items(Frame *frame, const Ast *type, bool is_tuple, Value *list, bool may_convert) {
    bool is_copy = false;
    for (size_t i = 0; i < list->list->count; i++, type = is_tuple ? type->next : type) {
        Value item = value_retain(list->list->items[i]), copy = value_none();
        Fit result = fit(frame, type, &item, false);
        if (result == FIT_NO && may_convert &&
            (result = fit(frame, type, &item, true)) == FIT_YES) {
            if (!is_copy && !vm_items(frame->vm, *list, &copy))
                result = FIT_ERROR;
            else if (!is_copy)
                value_replace(list, copy);
            is_copy = result == FIT_YES;
            if (is_copy) value_replace(&list->list->items[i], value_retain(item));
        }
        value_release(item);
        if (result != FIT_YES) return result;
    }
    return FIT_YES;
}

static Fit fit_tuple(Frame *frame, const Ast *ast, Value *value, bool may_convert) {
    size_t count = 0;
    for (const Ast *item = ast->items; item; item = item->next) count++;
    if (value->type != VALUE_LIST || value->list->count != count) return FIT_NO;
    return fit_items(frame, ast->items, true, value, may_convert);
}

static Fit fit_kind(Vm *vm, const Ast *ast, Value value) {
    Value kind = global_function(vm, ast->type.checked->kind);
    if (kind.type != VALUE_FUNCTION || !kind.function->code ||
        !code_is_module(kind.function->code)) {
        fail_unknown_type(vm, ast);
        return FIT_ERROR;
    }
    return fits_if(value.type == VALUE_MODULE && module_code(value.module) == kind.function->code);
}

uint32_t types_convertible_to(uint32_t accepts) {
    uint32_t text = TYPE_BIT(VALUE_STR) | TYPE_BIT(VALUE_PATH), from = 0;
    if (accepts & text) from |= text;
    if (accepts & TYPE_BIT(VALUE_FLOAT)) from |= TYPE_BIT(VALUE_INT);
    if (accepts & TYPE_BIT(VALUE_LIST)) from |= TYPE_BIT(VALUE_RANGE);
    if (accepts & TYPE_BIT(VALUE_MODULE)) from |= TYPE_BIT(VALUE_LIST) | TYPE_BIT(VALUE_MAP);
    return from;
}

static Fit convert(Vm *vm, uint32_t to, Value *value) {
    Value converted = *value;
    bool ok = true;
    if (value->type == VALUE_TENSOR && shape_elements(&value->node->shape) == 1) {
        DType dtype = value->node->dtype;
        ValueType natural = dtype == DTYPE_BOOL     ? VALUE_BOOL
                            : dtype_is_float(dtype) ? VALUE_FLOAT
                                                    : VALUE_INT;
        if (!((to | types_convertible_to(to)) & TYPE_BIT(natural))) return FIT_NO;
        ok = vm_scalar(vm, *value, &converted);
    } else if (!(types_convertible_to(to) & TYPE_BIT(value->type)) || value->type == VALUE_LIST ||
               value->type == VALUE_MAP) {
        return FIT_NO;
    } else if (value_is_text(*value)) {
        ok = string_new(value->type == VALUE_STR ? VALUE_PATH : VALUE_STR, value->string->bytes,
                        value->string->length, &converted, vm->err);
    } else if (value->type == VALUE_RANGE) {
        ok = vm_items(vm, *value, &converted);
    }
    if (!ok) return FIT_ERROR;
    value_replace(value,
                  to == TYPE_BIT(VALUE_FLOAT) ? value_float(value_real(converted)) : converted);
    return FIT_YES;
}

static Fit fit(Frame *frame, const Ast *ast, Value *value, bool may_convert) {
    Fit result = FIT_NO;
    if (ast->kind == AST_TYPE_TUPLE) return fit_tuple(frame, ast, value, may_convert);
    if (ast->kind == AST_TYPE_UNION) {
        for (const Ast *item = ast->items; item && result == FIT_NO; item = item->next)
            result = fit(frame, item, value, may_convert);
        return result;
    }

    const Type *type = ast->type.checked;
    if (type->kind) return fit_kind(frame->vm, ast, *value);
    if (type->accepts == TYPE_BIT(VALUE_MODULE)) return fits_if(is_module(*value));
    if (!(type->accepts & TYPE_BIT(value->type)) &&
        (!may_convert || (result = convert(frame->vm, type->accepts, value)) != FIT_YES))
        return result;
    if (type->accepts == TYPE_BIT(VALUE_FOREIGN))
        return fits_if(strcmp(value_type_name(*value), ast->type.name) == 0);
    if (type->item) return fit_items(frame, type->item, false, value, may_convert);
    if (type->has_dtype && value->node->dtype != type->dtype) return FIT_NO;
    return ast->type.has_brackets ? fit_shape(frame, ast->type.items, &value->node->shape)
                                  : FIT_YES;
}

// ---- Saying what did not fit

static void add_source(Text *out, Span span) {
    text_add_bytes(out, span.source->text + span.begin, span.end - span.begin);
}

// The type as it is written, but with the sizes that are known in place of their names.
static void describe_type(Frame *frame, const Ast *ast, Text *out) {
    if (ast->kind != AST_TYPE) {
        bool is_tuple = ast->kind == AST_TYPE_TUPLE;
        text_add(out, is_tuple ? "(" : "");
        for (const Ast *item = ast->items; item; item = item->next) {
            describe_type(frame, item, out);
            text_add(out, item->next ? (is_tuple ? ", " : " or ") : (is_tuple ? ")" : ""));
        }
    } else if (!ast->type.has_brackets || ast->type.checked->item) {
        add_source(out, ast->span);
    } else {
        text_format(out, "%s[", ast->type.name ? ast->type.name : "");
        for (const Ast *size = ast->type.items; size; size = size->next) {
            Shape known = {0};
            if (size->kind == AST_ELLIPSIS || binds_size(size) ||
                !evaluate_sizes(frame, size, &known) || known.rank == 0)
                add_source(out, size->span);
            for (int i = 0; i < known.rank; i++)
                text_format(out, "%s%" PRId64, i ? ", " : "", known.size[i]);
            text_add(out, size->next ? ", " : "");
        }
        text_add(out, "]");
    }
}

static void describe_value(Value value, bool with_items, Text *out) {
    enum { MOST_ITEMS = 6 };
    if (value.type == VALUE_TENSOR) {
        DType dtype = value.node->dtype;
        text_format(out, "%s%s", dtype_name(dtype), shape_show(&value.node->shape).text);
    } else if (value.type == VALUE_MODULE) {
        text_add(out, module_code(value.module)->name);
    } else if (value.type == VALUE_LIST && with_items) {
        text_add(out, "a list (");
        for (size_t i = 0; i < value.list->count && i < MOST_ITEMS; i++) {
            text_add(out, i ? ", " : "");
            describe_value(value.list->items[i], false, out);
        }
        text_add(out, value.list->count > MOST_ITEMS ? ", ...)" : ")");
    } else {
        text_add(out, with_items ? value_described(value) : value_type_name(value));
    }
}

bool type_check(Frame *frame, const Ast *type, const char *parameter, Value *value) {
    Fit result = fit(frame, type, value, false);
    if (result == FIT_NO) result = fit(frame, type, value, true);
    if (result != FIT_NO) return result == FIT_YES;

    Text text = {0};
    if (parameter)
        text_format(&text, "argument '%s' of %s must be ", parameter, frame->code->name);
    else
        text_format(&text, "the result of %s must be ", frame->code->name);
    describe_type(frame, type, &text);
    text_add(&text, ", got ");
    describe_value(*value, true, &text);
    if (text.failed)
        fail_memory(frame->vm->err);
    else
        fail(frame->vm->err, "%s", text.bytes);
    text_free(&text);
    return false;
}

// ---- Making tensors of a type

bool type_declared_shape(Frame *frame, const Ast *ast, Weight *weight) {
    Error *err = frame->vm->err;
    if (ast->kind != AST_TYPE || !ast->type.has_brackets || ast->type.checked->item)
        return fail_at(err, ast->span, "a tensor is declared with a shape, such as [n] or i64[n]");
    weight->has_type = true;
    weight->dtype = ast->type.checked->has_dtype ? ast->type.checked->dtype : DTYPE_F32;
    for (const Ast *item = ast->type.items; item; item = item->next) {
        if (item->kind == AST_ELLIPSIS)
            return fail_at(err, item->span, "a declared tensor needs all its sizes");
        if (!evaluate_sizes(frame, item, &weight->shape)) return false;
    }
    return shape_check(&weight->shape, err);
}

// The first tensor type among the alternatives, or NULL.
static const Ast *tensor_type(const Ast *ast) {
    if (!ast || ast->kind == AST_TYPE_TUPLE) return NULL;
    if (ast->kind == AST_TYPE)
        return ast->type.checked->accepts == TYPE_BIT(VALUE_TENSOR) ? ast : NULL;
    const Ast *found = NULL;
    for (const Ast *item = ast->items; item && !found; item = item->next) found = tensor_type(item);
    return found;
}

// A batch of two, and then sizes that differ from each other, so that a mix-up of axes shows.
static bool sample_shape(Frame *frame, const Ast *sizes, Shape *shape) {
    for (const Ast *item = sizes; item; item = item->next) {
        int64_t size = shape->rank == 0 ? 2 : 16 * (shape->rank + 1);
        if (binds_size(item))
            value_replace(&frame->slots[item->name.binding.slot], value_int(size));
        bool is_free = binds_size(item) || item->kind == AST_ELLIPSIS;
        if (!(is_free ? shape_append(shape, size, frame->vm->err)
                      : evaluate_sizes(frame, item, shape)))
            return false;
    }
    return true;
}

bool type_sample(Frame *frame, const Parameter *parameter, const Shape *given, Value *sample) {
    Vm *vm = frame->vm;
    const Ast *type = tensor_type(parameter->type);
    Shape shape = given ? *given : (Shape){0};
    if (!given && (!type || !type->type.has_brackets)) {
        fail(vm->err, "the signature of %s gives no shape for '%s'", frame->code->name,
             parameter->name);
        return error_mark(vm->err, ERROR_NEEDS_VALUE);
    }
    if (!given && !sample_shape(frame, type->type.items, &shape)) return false;
    DType dtype = type && type->type.checked->has_dtype ? type->type.checked->dtype : DTYPE_F32;
    Node *node = node_placeholder(&vm->graph, dtype, &shape, vm->err);
    if (node) *sample = value_tensor(node);
    return node && (!type || type_check(frame, type, parameter->name, sample));
}
