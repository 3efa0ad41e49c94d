// plain.h: the builtins for plain values: numbers, text, lists and maps. Python decides what they
// do.
#pragma once

#include "lang/eval/builtin.h"

// Ends with NULL. Register these before the tensor builtins that share their names.
extern const Builtin *const plain_families[];

extern const Builtin core_builtins[], number_builtins[], string_builtins[], character_builtins[],
    path_builtins[], regex_builtins[], sequence_builtins[], list_builtins[], map_builtins[];

// What the families share. These fail into the call's Error.

bool give(Call *call, Value result); // takes the result, and always succeeds
bool give_str(Call *call, const char *bytes, size_t length);
bool give_text(Call *call, Text *text); // as a str; empties the text

// These add to the list that is the call's result.
bool push_str(Call *call, const char *bytes, size_t length);
bool push_pair(Call *call, Value first, Value second);

void list_reverse(List *list);

// Fails with "BEFORE VALUE AFTER", where the value is spelt as source and cut short if it is long.
bool fail_about(Call *call, const char *before, Value value, const char *after);

// Reads the character that the bytes start with, and returns its length. A malformed byte, which
// a path may have, counts as one replacement character.
size_t next_character(const char *at, const char *end, uint32_t *code);
const char *previous_character(const char *start, const char *at, uint32_t *code);
bool is_space_character(uint32_t code);
void trim_spaces(const char **start, const char **end);
