// operator.c: arithmetic. Plain values follow Python, except that an int has 64 bits and overflow
// is an error. An operator on a tensor is a call of the host's builtin.
#include <math.h>

#include "lang/eval/eval.h"

static bool fail_operands(Vm *vm, Operator kind, Value left, Value right) {
    return fail(vm->err, "'%s' does not work on %s and %s", operator_spelling(kind),
                value_described(left), value_described(right));
}

static bool fail_overflow(Vm *vm) {
    return fail(vm->err, "the result does not fit in a 64-bit int");
}
static bool fail_division(Vm *vm) { return fail(vm->err, "division by zero"); }

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent > 0; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(*result, base, result)) return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
    }
    return false;
}

static bool shift_overflows(int64_t x, int64_t bits, int64_t *result) {
    *result = bits < 64 ? (int64_t)((uint64_t)x << bits) : 0;
    return x != 0 && (bits >= 64 || *result >> bits != x);
}

static bool apply_to_integers(Vm *vm, Operator kind, int64_t a, int64_t b, int64_t *result) {
    bool divides = kind == OPERATOR_FLOOR_DIVIDE || kind == OPERATOR_REMAINDER;
    if (divides && b == 0) return fail_division(vm);
    if ((kind == OPERATOR_SHIFT_LEFT || kind == OPERATOR_SHIFT_RIGHT) && b < 0)
        return fail(vm->err, "cannot shift by a negative count");
    int64_t left_over = divides && b != -1 ? a % b : 0;
    bool rounds_down = left_over != 0 && (left_over < 0) != (b < 0);
    bool overflows = false;
    switch (kind) {
    case OPERATOR_ADD: overflows = __builtin_add_overflow(a, b, result); break;
    case OPERATOR_SUBTRACT: overflows = __builtin_sub_overflow(a, b, result); break;
    case OPERATOR_MULTIPLY: overflows = __builtin_mul_overflow(a, b, result); break;
    case OPERATOR_POWER: overflows = power_overflows(a, b, result); break;
    case OPERATOR_SHIFT_LEFT: overflows = shift_overflows(a, b, result); break;
    case OPERATOR_SHIFT_RIGHT: *result = a >> (b < 63 ? b : 63); break;
    case OPERATOR_REMAINDER: *result = left_over + (rounds_down ? b : 0); break;
    case OPERATOR_FLOOR_DIVIDE:
        overflows = a == INT64_MIN && b == -1;
        if (!overflows) *result = a / b - rounds_down;
        break;
    case OPERATOR_BIT_AND: *result = a & b; break;
    case OPERATOR_BIT_OR: *result = a | b; break;
    default: *result = a ^ b; break;
    }
    return !overflows || fail_overflow(vm);
}

// The remainder that has the sign of the divisor.
static double floor_remainder(double a, double b) {
    double left_over = fmod(a, b);
    if (left_over == 0) return copysign(0, b);
    return (left_over < 0) != (b < 0) ? left_over + b : left_over;
}

static double floor_quotient(double a, double b) {
    double left_over = fmod(a, b), quotient = round((a - left_over) / b);
    if (left_over != 0 && (left_over < 0) != (b < 0)) quotient--;
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

static bool apply_to_reals(Vm *vm, Operator kind, double a, double b, double *result) {
    switch (kind) {
    case OPERATOR_ADD: *result = a + b; return true;
    case OPERATOR_SUBTRACT: *result = a - b; return true;
    case OPERATOR_MULTIPLY: *result = a * b; return true;
    case OPERATOR_POWER:
        if (a < 0 && isfinite(a) && isfinite(b) && b != floor(b))
            return fail(vm->err, "a negative number has no fractional power");
        *result = pow(a, b);
        return a != 0 || !(b < 0) || fail_division(vm);
    default:
        if (b == 0) return fail_division(vm);
        *result = kind == OPERATOR_DIVIDE      ? a / b
                  : kind == OPERATOR_REMAINDER ? floor_remainder(a, b)
                                               : floor_quotient(a, b);
        return true;
    }
}

static bool apply_to_numbers(Vm *vm, Operator kind, Value left, Value right, Value *out) {
    bool is_bitwise = kind >= OPERATOR_BIT_AND;
    bool is_real = left.type == VALUE_FLOAT || right.type == VALUE_FLOAT ||
                   kind == OPERATOR_DIVIDE || (kind == OPERATOR_POWER && value_integer(right) < 0);
    if (kind == OPERATOR_MATMUL || (is_bitwise && is_real))
        return fail_operands(vm, kind, left, right);
    *out = is_real ? value_float(0) : value_int(0);
    if (is_real) return apply_to_reals(vm, kind, value_real(left), value_real(right), &out->real);
    if (!apply_to_integers(vm, kind, value_integer(left), value_integer(right), &out->integer))
        return false;
    if (is_bitwise && kind <= OPERATOR_BIT_XOR && left.type == VALUE_BOOL &&
        right.type == VALUE_BOOL)
        *out = value_bool(out->integer != 0);
    return true;
}

// `a + b`, or `folder / name`. The result is a path if the left is one, or for `/` if either is.
static bool join_texts(Vm *vm, Operator kind, Value left, Value right, Value *out) {
    const String *a = left.string, *b = right.string;
    bool is_path = kind == OPERATOR_DIVIDE;
    Text text = {0};
    if (!is_path || b->bytes[0] != '/') text_add_bytes(&text, a->bytes, a->length);
    if (is_path && text.length && a->bytes[a->length - 1] != '/') text_add(&text, "/");
    text_add_bytes(&text, b->bytes, b->length);
    return string_from_text(is_path ? VALUE_PATH : left.type, &text, out, vm->err);
}

static void append_items(List *to, const List *from) {
    for (size_t i = 0; i < from->count; i++) to->items[to->count++] = value_retain(from->items[i]);
}

static bool join_lists(Vm *vm, const List *left, const List *right, Value *out) {
    if (!list_new(left->count + right->count, out, vm->err)) return false;
    append_items(out->list, left);
    append_items(out->list, right);
    return true;
}

static bool join_maps(Vm *vm, const Map *left, const Map *right, Value *out) {
    return map_new(out, vm->err) && map_update(out->map, left, vm->err) &&
           map_update(out->map, right, vm->err);
}

static bool repeat(Vm *vm, Value what, int64_t times, Value *out) {
    size_t length = what.type == VALUE_STR ? what.string->length : what.list->count, total = 0;
    if (times < 0 || length == 0) times = 0;
    if (__builtin_mul_overflow(length, (size_t)times, &total)) return fail_memory(vm->err);
    if (what.type == VALUE_STR) {
        Text text = {0};
        text.failed = !array_grow(&text.bytes, &text.capacity, total, 1);
        for (int64_t i = 0; i < times && !text.failed; i++)
            text_add_bytes(&text, what.string->bytes, length);
        return string_from_text(VALUE_STR, &text, out, vm->err);
    }
    if (!list_new(total, out, vm->err)) return false;
    for (int64_t i = 0; i < times; i++) append_items(out->list, what.list);
    return true;
}

static bool is_repeatable(Value value) {
    return value.type == VALUE_STR || value.type == VALUE_LIST;
}

static bool apply_to_collections(Vm *vm, Operator kind, Value left, Value right, Value *out) {
    bool has_path = left.type == VALUE_PATH || right.type == VALUE_PATH;
    if (value_is_text(left) && value_is_text(right) &&
        (kind == OPERATOR_ADD || (kind == OPERATOR_DIVIDE && has_path)))
        return join_texts(vm, kind, left, right, out);
    if (kind == OPERATOR_ADD && left.type == VALUE_LIST && right.type == VALUE_LIST)
        return join_lists(vm, left.list, right.list, out);
    if (kind == OPERATOR_BIT_OR && left.type == VALUE_MAP && right.type == VALUE_MAP)
        return join_maps(vm, left.map, right.map, out);
    if (kind == OPERATOR_MULTIPLY && is_repeatable(left) && value_is_integer(right))
        return repeat(vm, left, value_integer(right), out);
    if (kind == OPERATOR_MULTIPLY && value_is_integer(left) && is_repeatable(right))
        return repeat(vm, right, value_integer(left), out);
    return fail_operands(vm, kind, left, right);
}

static bool make_range(Vm *vm, Value start, Value stop, Value *out) {
    if (!vm_scalar(vm, start, &start) || !vm_scalar(vm, stop, &stop)) return false;
    if (start.type != VALUE_INT || stop.type != VALUE_INT)
        return fail_operands(vm, OPERATOR_RANGE, start, stop);
    return range_new(start.integer, stop.integer, 1, out, vm->err);
}

static bool is_tensor_operand(Value value) {
    return value.type == VALUE_TENSOR || value.type == VALUE_LIST || value_is_number(value);
}

bool apply_binary(Vm *vm, Operator kind, Value left, Value right, Value *out) {
    if (kind == OPERATOR_RANGE) return make_range(vm, left, right, out);
    if (kind == OPERATOR_IN || kind == OPERATOR_NOT_IN) {
        bool found = false, ok = contains(vm, right, left, &found);
        *out = value_bool(found == (kind == OPERATOR_IN));
        return ok;
    }
    if ((left.type == VALUE_TENSOR || right.type == VALUE_TENSOR) && is_tensor_operand(left) &&
        is_tensor_operand(right))
        return call_hook(vm, kind, (Value[]){left, right}, 2, out);
    if (kind >= OPERATOR_EQUAL) {
        *out = value_bool(false);
        return compare(vm, kind, left, right, &out->boolean);
    }
    if (value_is_number(left) && value_is_number(right))
        return apply_to_numbers(vm, kind, left, right, out);
    return apply_to_collections(vm, kind, left, right, out);
}

bool apply_unary(Vm *vm, Operator kind, Value operand, Value *out) {
    if (kind == OPERATOR_NOT) {
        bool truth = false, ok = vm_truth(vm, operand, &truth);
        *out = value_bool(!truth);
        return ok;
    }
    if (operand.type == VALUE_TENSOR && kind != OPERATOR_PLUS)
        return call_hook(vm, kind, &operand, 1, out);
    if (operand.type == VALUE_TENSOR || (operand.type == VALUE_FLOAT && kind != OPERATOR_BIT_NOT)) {
        *out = kind == OPERATOR_PLUS ? value_retain(operand) : value_float(-operand.real);
        return true;
    }
    if (!value_is_integer(operand))
        return fail(vm->err, "'%s' does not work on %s", operator_spelling(kind),
                    value_described(operand));
    int64_t x = value_integer(operand);
    if (kind == OPERATOR_NEGATE && x == INT64_MIN) return fail_overflow(vm);
    *out = value_int(kind == OPERATOR_NEGATE ? -x : kind == OPERATOR_BIT_NOT ? ~x : x);
    return true;
}
