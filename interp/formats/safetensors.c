// safetensors.c: a 64-bit length, a JSON header of that length, and the tensors' bytes.
//
// The header maps each name to {"dtype", "shape", "data_offsets"}. The offsets count from the end
// of the header, and the ranges must cover the rest of the file exactly once.
#include "interp/formats/safetensors.h"

#include <string.h>

#include "interp/formats/elements.h"
#include "interp/formats/json.h"
#include "interp/formats/json_slice.h"
#include "interp/formats/kind.h"
#include "lang/base/table.h"

#define METADATA_KEY "__metadata__"
enum { MAX_HEADER_BYTES = 100000000, MAX_ENTRY_BYTES = 1 << 16 };

static const char *const dtype_codes[DTYPE_COUNT] = {
    [DTYPE_F32] = "F32",   [DTYPE_F16] = "F16", [DTYPE_BF16] = "BF16", [DTYPE_F64] = "F64",
    [DTYPE_I8] = "I8",     [DTYPE_I16] = "I16", [DTYPE_I32] = "I32",   [DTYPE_I64] = "I64",
    [DTYPE_U8] = "U8",     [DTYPE_U16] = "U16", [DTYPE_U32] = "U32",   [DTYPE_U64] = "U64",
    [DTYPE_BOOL] = "BOOL",
};

// ---- Reading

typedef struct {
    const char *name;
    uint64_t begin, end;
} Extent;

// A tree of the whole header would take ten times its size, so each entry is parsed by itself.
typedef struct {
    Input *input;
    uint64_t data_start;
    TensorSet *set;
    ARRAY(Extent) extents;
    Table names;
    Text name;
} Header;

static bool parse_dtype(const char *code, DType *dtype, Error *err) {
    for (int i = 0; i < DTYPE_COUNT; i++) {
        *dtype = (DType)i;
        if (strcmp(code, dtype_codes[i]) == 0) return true;
    }
    return fail(err, "its dtype '%s' is not supported", code);
}

static Origin *read_entry(Input *input, uint64_t data_start, json_t *entry, Extent *extent,
                          Error *err) {
    DType dtype = DTYPE_F32;
    Shape shape;
    if (!parse_dtype(json_text_at(entry, "dtype"), &dtype, err) ||
        !json_shape(json_object_get(entry, "shape"), &shape, err))
        return NULL;

    json_int_t begin = 0, end = 0, size = shape_elements(&shape) * (json_int_t)dtype_size(dtype);
    if (json_unpack(entry, "{s:[II!]}", "data_offsets", &begin, &end) != 0 || begin < 0 ||
        end < begin) {
        fail(err, "its data_offsets are not a range");
        return NULL;
    }
    if (end - begin != size) {
        fail(err, "it has %lld bytes, but %s%s needs %lld", end - begin, dtype_name(dtype),
             shape_show(&shape).text, size);
        return NULL;
    }
    extent->begin = (uint64_t)begin;
    extent->end = (uint64_t)end;
    return input_origin(input, data_start + extent->begin, dtype, &shape, err);
}

static int compare_extents(const void *first, const void *second) {
    const Extent *a = first, *b = second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static bool check_extents(Input *input, uint64_t data_start, Extent *extents, size_t count,
                          Error *err) {
    if (count) qsort(extents, count, sizeof *extents, compare_extents);
    uint64_t end = 0;
    for (size_t i = 0; i < count; end = extents[i++].end)
        if (extents[i].begin != end)
            return fail(err, "%s is damaged: tensor '%s' %s", input->name, extents[i].name,
                        extents[i].begin < end ? "overlaps another" : "comes after a gap");
    if (!input_check_size(input, data_start + end, err)) return false;
    return input->size == data_start + end ||
           fail(err, "%s is damaged: it has %ju bytes after its last tensor", input->name,
                (uintmax_t)(input->size - data_start - end));
}

static bool fail_header(const Header *header, const char *cause, Error *err) {
    return fail(err, "%s has a damaged header: %s", header->input->name, cause);
}

static bool add_entry(Header *header, JsonSlice text, Error *err) {
    const char *name = text_string(&header->name);
    size_t length = (size_t)(text.end - text.begin);
    if (table_index(&header->names, name) >= 0)
        return fail_header(header, "a duplicate", err) || error_append(err, " of '%s'", name);
    if (length > MAX_ENTRY_BYTES) return fail_header(header, "an entry is too long", err);
    json_error_t error;
    json_t *entry = json_loadb(text.begin, length, JSON_REJECT_DUPLICATES, &error);
    if (!entry) return fail_header(header, error.text, err);
    Extent extent = {0};
    Origin *tensor = read_entry(header->input, header->data_start, entry, &extent, err);
    json_decref(entry);
    if (!tensor_set_add(header->set, name, tensor, err))
        return error_prefix(err, "%s: tensor '%s'", header->input->name, name);
    extent.name = header->set->items[header->set->count - 1].name;
    return (array_push(&header->extents, extent) && table_set(&header->names, extent.name, NULL)) ||
           fail_memory(err);
}

// Moves past white space, and past the mark if that follows. The text has a NUL after it.
static bool take_mark(JsonSlice *rest, char mark) {
    rest->begin += strspn(rest->begin, " \t\r\n");
    if (!json_slice_starts(*rest, mark)) return false;
    rest->begin++;
    return true;
}

static bool read_entries(Header *header, JsonSlice rest, Error *err) {
    bool is_sound = take_mark(&rest, '{');
    for (bool is_first = true; is_sound && !take_mark(&rest, '}'); is_first = false) {
        JsonSlice key, value;
        is_sound = (is_first || take_mark(&rest, ',')) && json_slice_next(&rest, &key) &&
                   json_slice_string(key, &header->name) && take_mark(&rest, ':') &&
                   json_slice_next(&rest, &value);
        if (header->name.failed) return fail_memory(err);
        if (!is_sound || strcmp(text_string(&header->name), METADATA_KEY) == 0) continue;
        is_sound = strlen(text_string(&header->name)) == header->name.length;
        if (is_sound && !add_entry(header, value, err)) return false;
    }
    if (!is_sound || rest.begin + strspn(rest.begin, " \t\r\n") != rest.end)
        return fail_header(header, "it is not a JSON object", err);
    return check_extents(header->input, header->data_start, header->extents.items,
                         header->extents.count, err);
}

bool safetensors_read(Input *input, TensorSet *set, Error *err) {
    FileKind kind = FILE_UNKNOWN;
    if (!input_kind(input, &kind, err)) return false;
    if (kind != FILE_SAFETENSORS) return fail_kind(err, input->name, kind, "a safetensors file");

    uint64_t length = 0;
    if (!input_read(input, 0, sizeof length, &length, err)) return false;
    if (length > MAX_HEADER_BYTES)
        return fail(err, "%s has a header of %ju bytes, and the limit is %d", input->name,
                    (uintmax_t)length, MAX_HEADER_BYTES);
    Header header = {input, .data_start = sizeof length + length, .set = set};
    if (!input_check_size(input, header.data_start, err)) return false;
    char *text = calloc(length + 1, 1);
    if (!text) return fail_memory(err);
    bool ok = input_read(input, sizeof length, length, text, err) &&
              read_entries(&header, (JsonSlice){text, text + length}, err);
    free(text);
    text_free(&header.name);
    table_free(&header.names);
    array_free(&header.extents);
    return ok;
}

// ---- Writing

// The data holds the widest dtypes first, which aligns every tensor. The header keeps the order
// of the set.
enum { WIDEST = 8 };

static size_t width_of(const NamedTensor *tensor) { return dtype_size(tensor->origin->dtype); }

static void add_header(const TensorSet *set, Text *header) {
    size_t next[WIDEST + 1] = {0}; // the offset of the next tensor, by its width
    for (size_t i = 0; i < set->count; i++)
        for (size_t width = 1; width < width_of(&set->items[i]); width *= 2)
            next[width] += origin_bytes(set->items[i].origin);

    text_add(header, "{\"" METADATA_KEY "\":{\"format\":\"pt\"}"); // transformers asks for this
    for (size_t i = 0; i < set->count; i++) {
        const NamedTensor *tensor = &set->items[i];
        size_t begin = next[width_of(tensor)], end = begin + origin_bytes(tensor->origin);
        next[width_of(tensor)] = end;
        text_add(header, ",");
        json_add_string(header, tensor->name, strlen(tensor->name));
        text_format(header, ":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                    dtype_codes[tensor->origin->dtype], shape_show(&tensor->origin->shape).text,
                    begin, end);
    }
    text_add(header, "}");
    text_repeat(header, " ", -header->length % WIDEST);
}

static bool write_all(Output *out, const TensorSet *set, Error *err) {
    Text header = {0};
    add_header(set, &header);
    uint64_t length = header.length;
    bool ok = (!header.failed || fail_memory(err)) &&
              output_write(out, &length, sizeof length, err) &&
              output_write(out, header.bytes, header.length, err);
    text_free(&header);
    for (size_t width = WIDEST; width > 0; width /= 2)
        for (size_t i = 0; ok && i < set->count; i++)
            if (width_of(&set->items[i]) == width)
                ok = write_elements(out, set->items[i].origin, err);
    return ok;
}

bool safetensors_write(const char *path, const TensorSet *set, Error *err) {
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->items[i].name, METADATA_KEY) == 0)
            return fail(err, "cannot write %s: the name '" METADATA_KEY "' is reserved", path);
    Output *out = output_open(path, true, err);
    if (out && write_all(out, set, err)) return output_commit(out, err);
    output_abandon(out);
    return false;
}
