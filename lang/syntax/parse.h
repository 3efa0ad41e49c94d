// parse.h: from source text to a syntax tree.
#pragma once

#include "lang/base/arena.h"
#include "lang/base/error.h"
#include "lang/syntax/ast.h"

// Gives the file's statements, or NULL if it has none. The source must outlive them.
bool parse_source(const Source *source, Arena *arena, Ast **statements, Error *err);

// Whether the text is a name that a script can spell in any position: not a keyword, say.
bool is_plain_name(const char *text);
