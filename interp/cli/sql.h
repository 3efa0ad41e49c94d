// sql.h: what `nnl sql`, `history`, `restore` and `gc` share.
#pragma once

#include "interp/cli/cli.h"

extern const Option option_csv, option_header;

// Runs SQL on the model that the first word names, and prints the rows as the options ask.
bool print_sql(Invocation *invocation, const char *sql);

// Opens the model file that the first word names, to be written; or gives NULL.
Store *open_to_write(const Invocation *invocation);
