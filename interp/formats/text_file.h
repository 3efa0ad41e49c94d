// text_file.h: the one place where a file becomes text.
//
// The file is UTF-8, or UTF-16 as Windows writes it. The text is UTF-8 with no byte-order mark, and
// its lines end in "\n" alone. Invalid bytes are an error that names their line.
#pragma once

#include "interp/formats/input.h"

// `text` starts empty. On success its bytes are not NULL; on failure it is empty again.
bool input_text(Input *input, Text *text, Error *err);
bool read_text_file(const char *path, Text *text, Error *err);
