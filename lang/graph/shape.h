// shape.h: the sizes of a tensor's axes.
#pragma once

#include "lang/base/error.h"

enum { MAX_RANK = 8 };
#define MAX_ELEMENTS ((int64_t)1 << 48)

typedef struct {
    int rank;
    int64_t size[MAX_RANK];
} Shape;

// Fails on a negative size or too many elements. Sizes from outside pass through here first,
// and after that no product of them overflows, even when counted in bytes.
bool shape_check(const Shape *shape, Error *err);

bool shape_append(Shape *shape, int64_t size, Error *err); // fails past MAX_RANK; checks as above
bool shape_equal(const Shape *a, const Shape *b);

static inline int64_t shape_elements(const Shape *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) count *= shape->size[axis];
    return count;
}

// "[2, 3]", which is also JSON. For messages: `shape_show(&shape).text`.
typedef struct {
    char text[MAX_RANK * 22 + 3];
} ShapeText;
ShapeText shape_show(const Shape *shape);
