// values.h: between SQL's values and a script's.
//
//   SQL       script
//   NULL      none, and NaN on the way to SQL
//   INTEGER   int, and bool on the way to SQL
//   REAL      float
//   TEXT      str; a path, and the JSON of a list, a map or a tensor, on the way to SQL
//   BLOB      a u8 tensor, on the way to a script
//
// A tensor of one element goes to SQL as that number. These fail into vm_error(vm).
#pragma once

#include "interp/store/database.h"
#include "lang/eval/vm.h"

bool cell_of_value(Vm *vm, Value value, Arena *arena, Cell *cell); // its bytes live in the arena
bool value_of_cell(Vm *vm, Cell cell, Value *value);

// These borrow SQLite's bytes.
Cell cell_of_argument(sqlite3_value *value);
Cell cell_of_column(sqlite3_stmt *statement, int column);

void give_cell(sqlite3_context *context, Cell cell); // as a result; copies the bytes

// Adds the bytes of a text with U+FFFD for those that are no UTF-8, which SQLite lets through.
void text_add_cell(Text *text, Cell cell);
