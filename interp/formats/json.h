// json.h: JSON as files really hold it, parsed by jansson.
#pragma once

#include <jansson.h>

#include "interp/formats/input.h"

// Parses any JSON value, for the caller to json_decref(). `name` starts the message of an error.
// It also takes what Python writes and jansson cannot hold: NaN, Infinity, and numbers of any size.
json_t *json_parse(const char *text, size_t length, const char *name, Error *err);
json_t *json_read_file(const char *path, Error *err);

// Whether the value is a float, and which. Unlike json_is_real(), it knows those other numbers.
bool json_float(const json_t *json, double *real);

// The string at `key`, or "" when there is none or `object` is no object.
const char *json_text_at(const json_t *object, const char *key);

// Reads an array of sizes, and checks them.
bool json_shape(const json_t *json, Shape *shape, Error *err);

// Adds UTF-8 text as a JSON string, with its quotes.
void json_add_string(Text *out, const char *bytes, size_t length);
