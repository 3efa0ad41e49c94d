// parse.h: from source text to a syntax tree.
#pragma once

#include "lang/base/arena.h"
#include "lang/base/error.h"
#include "lang/syntax/ast.h"

// Gives the file's statements, or NULL if it has none. The source must outlive them.
bool parse_source(const Source *source, Arena *arena, Ast **statements, Error *err);

// The same for what was typed at a prompt, where `1 + 2` is a statement too.
bool parse_typed(const Source *source, Arena *arena, Ast **statements, Error *err);

// Whether more lines must follow: a bracket or a long string is open, or an operator ends it.
bool is_incomplete(const char *text);

// Whether the text is a name that a script can spell in any position: not a keyword, say.
bool is_plain_name(const char *text);
