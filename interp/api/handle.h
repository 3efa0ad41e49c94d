// handle.h: what lies behind the handles of nnl.h.
#pragma once

#include <locale.h>

#include "interp/api/nnl.h"
#include "interp/model/model.h"

struct Nnl {
    ModelOptions options;
    Model *model; // or NULL
    Tree tree;
    NnlValue *values; // a list

    NnlOutput *output;
    void *output_context;
    Interrupt interrupt;
    Error err;
    Text error_text;

    // Numbers are written with a point, whatever locale the caller has set.
    locale_t own_locale, callers_locale;
};

struct NnlValue {
    Nnl *nnl;
    Value value;
    Text text;
    NnlValue *next, **link;
};

// Work on an open model goes between these two. The first fails if there is none, and then the
// second is not called. The second records the failure unless `ok`, and returns `ok`.
bool api_enter(Nnl *nnl);
bool api_leave(Nnl *nnl, bool ok);

// Leaves, and if `ok` gives a handle. It takes the value either way.
NnlValue *api_leave_with(Nnl *nnl, bool ok, Value value);

// False, with the error as it was, if any of these values is NULL.
bool api_has_values(NnlValue *const *values, size_t count);
bool api_check_owner(Nnl *nnl, const NnlValue *value);
