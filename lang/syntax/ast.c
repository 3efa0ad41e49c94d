// ast.c: how operators are spelt.
#include "lang/syntax/ast.h"

const char *operator_spelling(Operator kind) {
    static const char *const spellings[OPERATOR_COUNT] = {
        [OPERATOR_NONE] = "",         [OPERATOR_ADD] = "+",
        [OPERATOR_SUBTRACT] = "-",    [OPERATOR_MULTIPLY] = "*",
        [OPERATOR_DIVIDE] = "/",      [OPERATOR_FLOOR_DIVIDE] = "//",
        [OPERATOR_REMAINDER] = "%",   [OPERATOR_POWER] = "**",
        [OPERATOR_MATMUL] = "@",      [OPERATOR_BIT_AND] = "&",
        [OPERATOR_BIT_OR] = "|",      [OPERATOR_BIT_XOR] = "^",
        [OPERATOR_SHIFT_LEFT] = "<<", [OPERATOR_SHIFT_RIGHT] = ">>",
        [OPERATOR_EQUAL] = "==",      [OPERATOR_NOT_EQUAL] = "!=",
        [OPERATOR_LESS] = "<",        [OPERATOR_LESS_EQUAL] = "<=",
        [OPERATOR_GREATER] = ">",     [OPERATOR_GREATER_EQUAL] = ">=",
        [OPERATOR_IN] = "in",         [OPERATOR_NOT_IN] = "not in",
        [OPERATOR_RANGE] = "..",      [OPERATOR_AND] = "and",
        [OPERATOR_OR] = "or",         [OPERATOR_NOT] = "not",
        [OPERATOR_NEGATE] = "-",      [OPERATOR_PLUS] = "+",
        [OPERATOR_BIT_NOT] = "~",
    };
    return spellings[kind];
}
