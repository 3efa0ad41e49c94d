// ration.h: makes allocations fail. The linker sends every allocation of nnl's own code here.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Is asked before each allocation, and returns whether it may succeed. NULL allows them all.
typedef bool Ration(size_t size);
void ration_memory(Ration *ration);

void ration_sqlite(void); // puts SQLite's allocations under it too; call it before any other use
