// selection.c: turns constraints into tests of a path and a box of indices, and walks that box.
//
// A plan is a string with two characters for each constraint: its column and its operation.
#include "interp/sql/selection.h"

#include <math.h>
#include <string.h>

// ---- Planning

static bool is_comparison(int operation) {
    return operation == SQLITE_INDEX_CONSTRAINT_EQ || operation == SQLITE_INDEX_CONSTRAINT_IS ||
           operation == SQLITE_INDEX_CONSTRAINT_GT || operation == SQLITE_INDEX_CONSTRAINT_GE ||
           operation == SQLITE_INDEX_CONSTRAINT_LT || operation == SQLITE_INDEX_CONSTRAINT_LE;
}

// The share of the rows that a constraint is expected to leave, or 0 if it is left to SQLite.
static double share_left(sqlite3_index_info *info, int index) {
    int column = info->aConstraint[index].iColumn, operation = info->aConstraint[index].op;
    bool is_equality = operation == SQLITE_INDEX_CONSTRAINT_EQ;
    if (column == COLUMN_PATH && is_equality)
        return sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") == 0 ? 1e-3 : 0;
    if (column == COLUMN_PATH)
        return operation == CONSTRAINT_UNDER || operation == SQLITE_INDEX_CONSTRAINT_LIKE ||
                       operation == SQLITE_INDEX_CONSTRAINT_GLOB
                   ? 0.1
                   : 0;
    if (column == COLUMN_CHECKPOINT) return 0.9; // any mention of it brings in the history
    if (column < 0 || column == COLUMN_VALUE || !is_comparison(operation) ||
        operation == SQLITE_INDEX_CONSTRAINT_IS)
        return 0;
    return !is_equality ? 0.3 : column == COLUMN_I ? 1e-6 : 1e-3;
}

// Whether SQLite need not test the rows again. What LIKE means depends on a pragma.
static bool is_exact(int column, int operation) {
    if (column == COLUMN_PATH) return operation != SQLITE_INDEX_CONSTRAINT_LIKE;
    return is_comparison(operation);
}

int selection_plan(sqlite3_index_info *info) {
    char *plan = sqlite3_malloc(2 * info->nConstraint + 1);
    if (!plan) return SQLITE_NOMEM;
    int taken = 0;
    size_t length = 0;
    double rows = 1e9;
    bool awaits_checkpoint = false, has_checkpoint = false;
    for (int i = 0; i < info->nConstraint; i++) {
        int column = info->aConstraint[i].iColumn, operation = info->aConstraint[i].op;
        bool is_usable = info->aConstraint[i].usable;
        if (operation == SQLITE_INDEX_CONSTRAINT_LIMIT ||
            operation == SQLITE_INDEX_CONSTRAINT_OFFSET)
            continue;
        if (column == COLUMN_CHECKPOINT) *(is_usable ? &has_checkpoint : &awaits_checkpoint) = true;
        double share = is_usable ? share_left(info, i) : 0;
        if (share == 0) continue;
        rows *= share;
        plan[length++] = (char)('0' + column);
        plan[length++] = (char)operation;
        info->aConstraintUsage[i].argvIndex = ++taken;
        info->aConstraintUsage[i].omit = is_exact(column, operation);
    }
    plan[length] = '\0';
    if (awaits_checkpoint && !has_checkpoint) { // this order of loops would see only the newest
        sqlite3_free(plan);
        return SQLITE_CONSTRAINT;
    }
    info->idxStr = plan;
    info->needToFreeIdxStr = true;
    info->estimatedCost = rows + 1;
    info->estimatedRows = (sqlite3_int64)rows + 1;
    return SQLITE_OK;
}

// ---- Taking values

static int64_t clamp(double x) { return x < -1 ? -1 : x > 0x1p60 ? INT64_C(1) << 60 : (int64_t)x; }

// As SQLite compares with an INTEGER column: text that is no number is greater than any.
static void narrow(Selection *selection, Bounds *bounds, int operation, sqlite3_value *value) {
    bounds->is_given = true;
    if (!is_comparison(operation)) return;
    int type = sqlite3_value_numeric_type(value);
    selection->is_empty |= type == SQLITE_NULL;
    double x = type == SQLITE_TEXT || type == SQLITE_BLOB ? INFINITY : sqlite3_value_double(value);
    int64_t least = clamp(ceil(x)), most = clamp(floor(x));
    switch (operation) {
    case SQLITE_INDEX_CONSTRAINT_GT: least = most + 1, most = INT64_MAX; break;
    case SQLITE_INDEX_CONSTRAINT_GE: most = INT64_MAX; break;
    case SQLITE_INDEX_CONSTRAINT_LT: most = least - 1, least = 0; break;
    case SQLITE_INDEX_CONSTRAINT_LE: least = 0; break;
    default: selection->names_checkpoint |= bounds == &selection->bounds[COLUMN_CHECKPOINT];
    }
    if (least > bounds->least) bounds->least = least;
    if (most < bounds->most) bounds->most = most;
    selection->is_empty |= bounds->least > bounds->most;
}

static bool add_test(Selection *selection, int operation, sqlite3_value *value) {
    const char *text = (const char *)sqlite3_value_text(value);
    selection->is_empty |= !text;
    if (!text) return sqlite3_value_type(value) == SQLITE_NULL;
    PathTest test = {operation, selection->texts.length};
    text_add_bytes(&selection->texts, text, strlen(text) + 1);
    return !selection->texts.failed && array_push(&selection->tests, test);
}

bool selection_take(Selection *selection, const char *plan, int count, sqlite3_value **values,
                    Error *err) {
    selection->is_empty = selection->names_checkpoint = false;
    selection->tests.count = 0;
    text_truncate(&selection->texts, 0);
    for (int i = 0; i < COLUMN_COUNT; i++) selection->bounds[i] = (Bounds){.most = INT64_MAX};
    for (int i = 0; i < count; i++, plan += 2) {
        int column = plan[0] - '0', operation = (unsigned char)plan[1];
        if (column != COLUMN_PATH)
            narrow(selection, &selection->bounds[column], operation, values[i]);
        else if (!add_test(selection, operation, values[i]))
            return fail_memory(err);
    }
    return true;
}

void selection_free(Selection *selection) {
    array_free(&selection->tests);
    text_free(&selection->texts);
}

// ---- Selecting

const char *selection_path(const Selection *selection, int operation) {
    for (size_t i = 0; i < selection->tests.count; i++)
        if (selection->tests.items[i].operation == operation)
            return selection->texts.bytes + selection->tests.items[i].text;
    return NULL;
}

static bool passes(const char *path, int operation, const char *text) {
    switch (operation) {
    case SQLITE_INDEX_CONSTRAINT_LIKE: return sqlite3_strlike(text, path, 0) == 0;
    case SQLITE_INDEX_CONSTRAINT_GLOB: return sqlite3_strglob(text, path) == 0;
    case CONSTRAINT_UNDER: return is_under(path, text);
    default: return strcmp(path, text) == 0;
    }
}

bool selection_has_path(const Selection *selection, const char *path) {
    for (size_t i = 0; i < selection->tests.count; i++) {
        const PathTest *test = &selection->tests.items[i];
        if (!passes(path, test->operation, selection->texts.bytes + test->text)) return false;
    }
    return true;
}

static int64_t stride_of(const Shape *shape, int axis) {
    int64_t stride = 1;
    while (++axis < shape->rank) stride *= shape->size[axis];
    return stride;
}

int64_t index_along(const Shape *shape, int axis, int64_t i) {
    return i / stride_of(shape, axis) % shape->size[axis];
}

// Returns whether `*i` is within the axis's bounds, and then cuts the run short where it leaves
// them. Otherwise moves `*i` on.
static bool fit_axis(const Bounds *bounds, const Shape *shape, int axis, int64_t *i, int64_t *end) {
    int64_t stride = stride_of(shape, axis), size = shape->size[axis];
    int64_t index = *i / stride % size, start = *i / stride - index;
    if (index < bounds->least || index > bounds->most) {
        *i = (start + (index < bounds->least ? bounds->least : size)) * stride;
        return false;
    }
    int64_t past = (start + (bounds->most < size ? bounds->most + 1 : size)) * stride;
    if (past < *end) *end = past;
    return true;
}

bool selection_seek(const Selection *selection, const Shape *shape, int64_t *i, int64_t *end) {
    const Bounds *flat = &selection->bounds[COLUMN_I], *axes = &selection->bounds[COLUMN_I0];
    for (int axis = 0; axis < NAMED_AXES; axis++)
        if (axes[axis].is_given && (axis >= shape->rank || axes[axis].least >= shape->size[axis]))
            return false;
    int64_t elements = shape_elements(shape);
    int64_t limit = flat->most < elements ? flat->most + 1 : elements;
    if (*i < flat->least) *i = flat->least;
    while (*i < limit) {
        *end = limit;
        int axis = 0;
        while (axis < NAMED_AXES &&
               (!axes[axis].is_given || fit_axis(&axes[axis], shape, axis, i, end)))
            axis++;
        if (axis == NAMED_AXES) return true;
    }
    return false;
}
