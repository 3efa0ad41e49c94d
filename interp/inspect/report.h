// report.h: what the JSON forms of the reports are built with, on top of jansson.
//
// Each gives NULL when memory runs out, and jansson passes that up to report_print_json().
#pragma once

#include <jansson.h>

#include "lang/graph/shape.h"

json_t *report_number(double number);  // null for NaN and infinity
json_t *report_text(const char *text); // null for NULL; what is not UTF-8 is replaced
json_t *report_shape(const Shape *shape);

// Appends an item, which it takes. After a failure the list is NULL, and stays so.
void report_append(json_t **list, json_t *item);

// Adds the value, which it takes, and a newline.
bool report_print_json(json_t *json, Text *out, Error *err);
