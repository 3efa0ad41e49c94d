// shape.c: the sizes of a tensor's axes.
#include "lang/graph/shape.h"

#include <inttypes.h>
#include <stdio.h>

bool shape_check(const Shape *shape, Error *err) {
    int64_t count = 1; // leaves out empty axes, so that strides are bounded too
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->size[axis];
        if (size < 0) return fail(err, "the shape %s has a negative size", shape_show(shape).text);
        if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > MAX_ELEMENTS))
            return fail(err, "the shape %s is too large: a tensor holds at most 2^48 elements",
                        shape_show(shape).text);
    }
    return true;
}

bool shape_append(Shape *shape, int64_t size, Error *err) {
    if (shape->rank == MAX_RANK) return fail(err, "a tensor has at most %d axes", MAX_RANK);
    shape->size[shape->rank++] = size;
    return shape_check(shape, err);
}

bool shape_equal(const Shape *a, const Shape *b) {
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->size[axis] != b->size[axis]) return false;
    return true;
}

ShapeText shape_show(const Shape *shape) {
    ShapeText shown = {"["};
    size_t used = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        used += (size_t)snprintf(shown.text + used, sizeof shown.text - used, "%s%" PRId64,
                                 axis ? ", " : "", shape->size[axis]);
    shown.text[used] = ']';
    return shown;
}
