// schema.h: the tables, views and triggers of a model file.
#pragma once

#include "interp/store/database.h"

enum { APPLICATION_ID = 0x6E6E6C6D }; // "nnlm"

bool schema_create(Database *db, Error *err); // in an empty database
