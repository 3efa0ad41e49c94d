// selection.h: the part of a WHERE clause that the `weights` table works out by itself.
#pragma once

#include "interp/sql/catalog.h"

enum { NAMED_AXES = 4 };

// The columns of `weights`.
enum {
    COLUMN_PATH,
    COLUMN_I,
    COLUMN_I0,
    COLUMN_VALUE = COLUMN_I0 + NAMED_AXES,
    COLUMN_CHECKPOINT,
    COLUMN_COUNT
};

enum { CONSTRAINT_UNDER = SQLITE_INDEX_CONSTRAINT_FUNCTION };

// Whole numbers from `least` to `most`.
typedef struct {
    bool is_given;
    int64_t least, most;
} Bounds;

typedef struct {
    int operation; // SQLITE_INDEX_CONSTRAINT_EQ, _LIKE or _GLOB, or CONSTRAINT_UNDER
    size_t text;   // its offset in Selection.texts
} PathTest;

// Starts as all zeros.
typedef struct {
    bool is_empty;
    bool names_checkpoint; // by `=`, so that it must exist
    Bounds bounds[COLUMN_COUNT];
    ARRAY(PathTest) tests;
    Text texts;
} Selection;

// The two halves of SQLite's protocol: choosing constraints, and taking their values.
int selection_plan(sqlite3_index_info *info);
bool selection_take(Selection *selection, const char *plan, int count, sqlite3_value **values,
                    Error *err);
void selection_free(Selection *selection);

const char *selection_path(const Selection *selection, int operation); // the first such; or NULL
bool selection_has_path(const Selection *selection, const char *path);

// Moves `*i` on to the next selected element of a tensor, if it is not at one, and gives the end
// of the run of them that starts there. Returns false if there are no more.
bool selection_seek(const Selection *selection, const Shape *shape, int64_t *i, int64_t *end);

int64_t index_along(const Shape *shape, int axis, int64_t i); // of the flat index `i`
