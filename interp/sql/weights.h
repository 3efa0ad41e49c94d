// weights.h: the virtual table `weights`, with a row for each element of each tensor.
#pragma once

#include "interp/sql/catalog.h"

bool weights_register(Catalog *catalog); // a failure is the connection's latest
