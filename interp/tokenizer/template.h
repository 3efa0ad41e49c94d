// template.h: a tokenizer's post-processor, which puts special tokens around a text or a pair.
#pragma once

#include "interp/formats/json.h"
#include "lang/base/array.h"

typedef struct {
    int32_t id;   // a special token, or -1 for:
    int32_t text; // 0 or 1
    int32_t type_id;
} Slot;

typedef ARRAY(Slot) Template;

// Reads the `post_processor` of a tokenizer.json, which may be null, into a template for one text
// and another for two. The caller frees them with array_free(), even after a failure.
bool templates_read(const json_t *json, Template templates[2], Error *err);
