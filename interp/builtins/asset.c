// asset.c: values as the bytes of an asset, and back.
#include "interp/builtins/asset.h"

#include <stdlib.h>
#include <string.h>

#include "interp/builtins/json.h"
#include "interp/builtins/tokens.h"
#include "lang/base/utf8.h"

// Refuses what would come back from JSON as something else.
static bool check_plain(Value value, int depth, Error *err) {
    if (depth > MAX_VALUE_DEPTH) return fail(err, "the asset is nested too deeply");
    if (value.type == VALUE_LIST) {
        for (size_t i = 0; i < value.list->count; i++)
            if (!check_plain(value.list->items[i], depth + 1, err)) return false;
        return true;
    }
    if (value.type == VALUE_MAP) {
        size_t at = 0;
        for (const MapEntry *entry; (entry = map_next(value.map, &at));) {
            if (!value_is_text(entry->key))
                return fail(err, "a map in an asset needs a str as each key, not %s",
                            value_described(entry->key));
            if (!check_plain(entry->value, depth + 1, err)) return false;
        }
        return true;
    }
    return value.type == VALUE_NONE || value.type == VALUE_STR || value_is_number(value) ||
           fail(err, "an asset cannot hold %s%s", value_described(value),
                depth ? " inside a list or a map" : "");
}

static bool encode_tensor(Vm *vm, Node *node, Text *bytes) {
    const void *elements = NULL;
    if (!vm_elements(vm, node, &elements)) return false;
    text_format(bytes, "{\"dtype\": \"%s\", \"shape\": %s}\n", dtype_name(node->dtype),
                shape_show(&node->shape).text);
    text_add_bytes(bytes, elements, (size_t)shape_elements(&node->shape) * dtype_size(node->dtype));
    return true;
}

bool asset_encode(Vm *vm, Value value, const char **kind, Text *bytes) {
    const Text *tokenizer = tokenizer_source(value);
    bool ok = true;
    if (tokenizer) {
        *kind = "tokenizer";
        text_add_bytes(bytes, tokenizer->bytes, tokenizer->length);
    } else if (value.type == VALUE_STR) {
        *kind = "text";
        text_add_bytes(bytes, value.string->bytes, value.string->length);
    } else if (value.type == VALUE_TENSOR) {
        *kind = "tensor";
        ok = encode_tensor(vm, value.node, bytes);
    } else {
        *kind = "json";
        ok = check_plain(value, 0, vm_error(vm)) &&
             value_to_json(vm, value, (JsonStyle){.keep_nan = true}, bytes);
    }
    return ok && (!bytes->failed || fail_memory(vm_error(vm)));
}

static bool decode_tensor(Graph *graph, const char *bytes, size_t size, Value *out, Error *err) {
    const char *newline = size ? memchr(bytes, '\n', size) : NULL;
    size_t start = newline ? (size_t)(newline + 1 - bytes) : 0;
    json_t *header = json_loadb(bytes, start, 0, NULL);
    DType dtype = DTYPE_F32;
    Shape shape;
    bool ok = dtype_from_name(json_text_at(header, "dtype"), &dtype) &&
              json_shape(json_object_get(header, "shape"), &shape, err) &&
              size - start == (size_t)shape_elements(&shape) * dtype_size(dtype);
    json_decref(header);
    for (size_t i = start; ok && dtype == DTYPE_BOOL && i < size; i++) ok = (bytes[i] & ~1) == 0;
    if (!ok) return fail(err, "the stored tensor is damaged");

    Node *node = node_of_data(graph, dtype, &shape, bytes + start, err);
    if (node) *out = value_tensor(node);
    return node != NULL;
}

bool asset_decode(Graph *graph, const char *kind, const void *bytes, size_t size, Value *out,
                  Error *err) {
    if (strcmp(kind, "tensor") == 0) return decode_tensor(graph, bytes, size, out, err);
    if (strcmp(kind, "json") == 0) return value_from_json(bytes, size, out, err);
    if (strcmp(kind, "text") == 0)
        return utf8_valid_length(bytes, size) == size ? string_new(VALUE_STR, bytes, size, out, err)
                                                      : fail(err, "the stored text is not UTF-8");
    if (strcmp(kind, "tokenizer") != 0) return fail(err, "the kind of asset '%s' is unknown", kind);
    Text source = {0};
    text_add_bytes(&source, bytes, size);
    return tokenizer_value(&source, true, out, err);
}
