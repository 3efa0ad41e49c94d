// access.h: which files a script may touch.
//
// `Access access = {0}` allows everything, as for a script that the user runs. Source that came out
// of a model file is `restricted`: it reads and creates files only at or under the allowed paths,
// once `..` and symbolic links are followed, and replaces a file only with `force`. No script
// replaces a database without it.
#pragma once

#include "lang/base/array.h"
#include "lang/base/error.h"

typedef struct Access {
    bool restricted, force;
    bool is_closed;              // it is an expression in SQL, for which nothing can be allowed
    ARRAY(char *) allowed;       // resolved
    const struct Access *parent; // whose paths are allowed too, or NULL
} Access;

bool access_allow(Access *access, const char *path, Error *err); // the path need not exist
void access_free(Access *access);

// A refusal names the option that would lift it, and does not tell whether the file exists.
bool access_check_read(const Access *access, const char *path, Error *err);
bool access_check_write(const Access *access, const char *path, Error *err);
