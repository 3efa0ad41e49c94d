// functions.h: the SQL functions under, nnl_eval, nnl_run and nnl_allow.
#pragma once

#include "interp/sql/catalog.h"

bool functions_register(Catalog *catalog);        // a failure is the connection's latest
void evaluator_free(struct Evaluator *evaluator); // accepts NULL

void under_function(sqlite3_context *context, int count, sqlite3_value **values);
