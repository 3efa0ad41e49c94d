// text_file.h: the one place where a file becomes text.
//
// The file is UTF-8, or UTF-16 as Windows writes it. The text is UTF-8 with no byte-order mark, and
// its lines end in "\n" alone. Invalid bytes are an error that names their line.
#pragma once

#include <stdio.h>

#include "interp/formats/input.h"

typedef enum { TEXT_UTF8, TEXT_UTF16_LITTLE, TEXT_UTF16_BIG } TextEncoding;

// Guesses from a file's first bytes, and gives the length of its byte-order mark.
TextEncoding text_encoding(const char *bytes, size_t length, size_t *mark);

// `text` starts empty. On success its bytes are not NULL; on failure it is empty again.
bool input_text(Input *input, Text *text, Error *err);
bool read_text_file(const char *path, Text *text, Error *err);

// A stream that is read a line at a time, as the lines come. Starts as all zeros.
typedef struct {
    bool has_begun;
    bool is_after_return; // so a newline that comes next ends no line of its own
    TextEncoding encoding;
} TextLines;

// Adds the next line with its "\n", if it has one, and nothing at the stream's end. UTF-8 is passed
// on unchecked, and UTF-16 that is malformed ends in U+FFFD. Returns false if reading fails.
bool text_read_line(TextLines *lines, FILE *stream, Text *line);
