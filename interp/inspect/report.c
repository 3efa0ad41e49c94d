// report.c: numbers and names as JSON can hold them.
#include "interp/inspect/report.h"

#include <math.h>
#include <string.h>

#include "lang/base/utf8.h"

json_t *report_number(double number) { return isfinite(number) ? json_real(number) : json_null(); }

json_t *report_text(const char *text) {
    if (!text) return json_null();
    Text valid = {0};
    for (size_t left = strlen(text); left > 0;) {
        size_t length = utf8_valid_length(text, left);
        text_add_bytes(&valid, text, length);
        if (length < left) text_add_code_point(&valid, REPLACEMENT_CHARACTER), length++;
        text += length, left -= length;
    }
    json_t *json = valid.failed ? NULL : json_string(text_string(&valid));
    text_free(&valid);
    return json;
}

json_t *report_shape(const Shape *shape) {
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        report_append(&sizes, json_integer(shape->size[axis]));
    return sizes;
}

void report_append(json_t **list, json_t *item) {
    if (json_array_append_new(*list, item) == 0) return;
    json_decref(*list);
    *list = NULL;
}

bool report_print_json(json_t *json, Text *out, Error *err) {
    size_t style = JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    char *text = json ? json_dumps(json, style) : NULL;
    if (text) text_format(out, "%s\n", text);
    bool ok = text && !out->failed;
    free(text);
    json_decref(json);
    return ok || fail_memory(err);
}
