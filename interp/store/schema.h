// schema.h: the tables, views and triggers of a model file.
#pragma once

#include "interp/store/database.h"

enum { APPLICATION_ID = 0x6E6E6C6D }; // "nnlm"

bool schema_create(Database *db, Error *err); // in an empty database

// Gives the connection TEMP views and triggers that hide the file's, which may be anybody's.
// Unless `checkpoint` is STORE_NEWEST, the file then looks as it did when that one was the newest.
bool schema_shadow(Database *db, int64_t checkpoint, Error *err);
