// compare.c: equality, order and membership.
#include <math.h>
#include <string.h>

#include "lang/eval/eval.h"

typedef enum { ORDER_LESS, ORDER_SAME, ORDER_GREATER, ORDER_NONE } Order; // none: a NaN took part

static bool fail_too_deep(Vm *vm) {
    return fail(vm->err, "cannot compare values that are nested more than %d deep",
                MAX_VALUE_DEPTH);
}

// A long double holds every int and every float exactly.
static Order order_numbers(Value left, Value right) {
    long double a = left.type == VALUE_FLOAT ? left.real : (long double)value_integer(left);
    long double b = right.type == VALUE_FLOAT ? right.real : (long double)value_integer(right);
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : a == b ? ORDER_SAME : ORDER_NONE;
}

static Order order_sizes(size_t a, size_t b) {
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : ORDER_SAME;
}

static Order order_texts(const String *a, const String *b) {
    int sign = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
    return sign < 0 ? ORDER_LESS : sign > 0 ? ORDER_GREATER : order_sizes(a->length, b->length);
}

// Whether a comparison holds for any pair of elements.
static bool holds_anywhere(Vm *vm, Operator kind, Value left, Value right, bool *holds) {
    Value mask = value_none(), any = value_none();
    bool ok = call_hook(vm, kind, (Value[]){left, right}, 2, &mask) &&
              call_hook(vm, HOOK_ANY, &mask, 1, &any) && vm_truth(vm, any, holds);
    value_release(mask);
    value_release(any);
    return ok;
}

static bool equal_tensors(Vm *vm, Value tensor, Value other, bool *equal) {
    const Shape *shape = &tensor.node->shape;
    bool is_alike = other.type == VALUE_TENSOR
                        ? shape_equal(shape, &other.node->shape)
                        : value_is_number(other) && shape_elements(shape) == 1;
    bool differs = true;
    if (is_alike && !holds_anywhere(vm, OPERATOR_NOT_EQUAL, tensor, other, &differs)) return false;
    *equal = !differs;
    return true;
}

static bool equal_ranges(const Range *a, const Range *b) {
    return a->count == b->count && (a->count < 1 || a->start == b->start) &&
           (a->count < 2 || a->step == b->step);
}

static bool equal_values(Vm *vm, Value a, Value b, int depth, bool *equal) {
    if (depth > MAX_VALUE_DEPTH) return fail_too_deep(vm);
    if (a.type == VALUE_TENSOR) return equal_tensors(vm, a, b, equal);
    if (b.type == VALUE_TENSOR) return equal_tensors(vm, b, a, equal);
    if (value_is_number(a) && value_is_number(b))
        *equal = order_numbers(a, b) == ORDER_SAME;
    else if (value_is_text(a) && value_is_text(b))
        *equal = order_texts(a.string, b.string) == ORDER_SAME;
    else if (a.type != b.type)
        *equal = false;
    else if (a.type == VALUE_DTYPE)
        *equal = a.dtype == b.dtype;
    else if (a.type == VALUE_RANGE)
        *equal = equal_ranges(a.range, b.range);
    else if (a.type == VALUE_LIST)
        *equal = a.list->count == b.list->count;
    else if (a.type == VALUE_MAP)
        *equal = a.map->count == b.map->count;
    else
        *equal = a.type < VALUE_TENSOR || a.object == b.object;

    size_t at = 0;
    for (; *equal && a.type == VALUE_LIST && at < a.list->count; at++)
        if (!equal_values(vm, a.list->items[at], b.list->items[at], depth + 1, equal)) return false;
    for (MapEntry *entry; *equal && a.type == VALUE_MAP && (entry = map_next(a.map, &at));) {
        const Value *other = map_find(b.map, entry->key);
        *equal = other != NULL;
        if (other && !equal_values(vm, entry->value, *other, depth + 1, equal)) return false;
    }
    return true;
}

bool vm_equal(Vm *vm, Value a, Value b, bool *equal) { return equal_values(vm, a, b, 0, equal); }

static bool order_values(Vm *vm, Value a, Value b, int depth, Order *order) {
    if (depth > MAX_VALUE_DEPTH) return fail_too_deep(vm);
    if (!vm_scalar(vm, a, &a) || !vm_scalar(vm, b, &b)) return false;
    if (value_is_number(a) && value_is_number(b)) {
        *order = order_numbers(a, b);
    } else if (value_is_text(a) && value_is_text(b)) {
        *order = order_texts(a.string, b.string);
    } else if (a.type == VALUE_LIST && b.type == VALUE_LIST) {
        for (size_t i = 0; i < a.list->count && i < b.list->count; i++) {
            bool equal = false;
            if (!equal_values(vm, a.list->items[i], b.list->items[i], depth + 1, &equal))
                return false;
            if (!equal)
                return order_values(vm, a.list->items[i], b.list->items[i], depth + 1, order);
        }
        *order = order_sizes(a.list->count, b.list->count);
    } else {
        return fail(vm->err, "cannot put %s and %s in order", value_described(a),
                    value_described(b));
    }
    return true;
}

bool compare(Vm *vm, Operator kind, Value left, Value right, bool *holds) {
    if (kind == OPERATOR_EQUAL || kind == OPERATOR_NOT_EQUAL) {
        bool equal = false, ok = vm_equal(vm, left, right, &equal);
        *holds = equal == (kind == OPERATOR_EQUAL);
        return ok;
    }
    Order order = ORDER_NONE;
    if (!order_values(vm, left, right, 0, &order)) return false;
    if (order == ORDER_SAME)
        *holds = kind == OPERATOR_LESS_EQUAL || kind == OPERATOR_GREATER_EQUAL;
    else if (kind == OPERATOR_LESS || kind == OPERATOR_LESS_EQUAL)
        *holds = order == ORDER_LESS;
    else
        *holds = order == ORDER_GREATER;
    return true;
}

bool vm_less(Vm *vm, Value a, Value b, bool *less) {
    return compare(vm, OPERATOR_LESS, a, b, less);
}

static bool range_contains(const Range *range, Value item) {
    if (item.type == VALUE_FLOAT && item.real == floor(item.real) && fabs(item.real) < 0x1p63)
        item = value_int((int64_t)item.real);
    int64_t offset = 0;
    if (!value_is_integer(item) ||
        __builtin_sub_overflow(value_integer(item), range->start, &offset) || offset == INT64_MIN)
        return false;
    return offset % range->step == 0 && offset / range->step >= 0 &&
           offset / range->step < range->count;
}

bool contains(Vm *vm, Value container, Value item, bool *found) {
    *found = false;
    switch (container.type) {
    case VALUE_TENSOR: return holds_anywhere(vm, OPERATOR_EQUAL, container, item, found);
    case VALUE_STR:
    case VALUE_PATH:
        if (!value_is_text(item)) break;
        *found = memmem(container.string->bytes, container.string->length, item.string->bytes,
                        item.string->length) != NULL;
        return true;
    case VALUE_RANGE:
    case VALUE_MAP:
        if (!vm_scalar(vm, item, &item)) return false;
        *found = container.type == VALUE_MAP ? map_find(container.map, item) != NULL
                                             : range_contains(container.range, item);
        return true;
    case VALUE_LIST:
        for (size_t i = 0; !*found && i < container.list->count; i++)
            if (!vm_equal(vm, container.list->items[i], item, found)) return false;
        return true;
    default: break;
    }
    return fail(vm->err, "cannot look for %s in %s", value_described(item),
                value_described(container));
}
