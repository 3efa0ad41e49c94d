// sql.h: what `nnl sql` and `nnl history` share.
#pragma once

#include "interp/cli/cli.h"

extern const Option option_csv, option_header;

// Runs SQL on the model that the first word names, and prints the rows as the options ask.
bool print_sql(Invocation *invocation, const char *sql);
