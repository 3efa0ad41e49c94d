// npy.c: a signature, a version, a length, a header that is a Python dict, and the elements.
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (80, 201), }
#include "interp/formats/npy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "interp/formats/elements.h"
#include "interp/formats/layout.h"

#define SIGNATURE "\x93NUMPY"
enum { VERSION_AT = 6, LENGTH_AT = 8, MAX_HEADER_BYTES = 1 << 20, ALIGNMENT = 64 };

static const char *const dtype_codes[DTYPE_COUNT] = {
    [DTYPE_F32] = "f4", [DTYPE_F16] = "f2", [DTYPE_F64] = "f8", [DTYPE_I8] = "i1",
    [DTYPE_I16] = "i2", [DTYPE_I32] = "i4", [DTYPE_I64] = "i8", [DTYPE_U8] = "u1",
    [DTYPE_U16] = "u2", [DTYPE_U32] = "u4", [DTYPE_U64] = "u8", [DTYPE_BOOL] = "b1",
};

typedef struct {
    DType dtype;
    Shape shape;
    bool big_endian, fortran_order;
    uint64_t data_start;
} Header;

// ---- Reading

static const char *skip_space(const char *at) { return at + strspn(at, " \t\r\n"); }

// What follows `'key':`, or "".
static const char *find_value(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at || !at[strlen(key)]) return "";
    at = skip_space(at + strlen(key) + 1);
    return *at == ':' ? skip_space(at + 1) : "";
}

static bool parse_dtype(const char *at, Header *header, Error *err) {
    if (*at == '[') return fail(err, "it holds records; save each field as an array of its own");
    if (*at != '\'' && *at != '"') return fail(err, "its header has no dtype");
    const char *code = ++at;
    header->big_endian = *code == '>';
    if (*code && strchr("<>|=", *code)) code++;
    size_t length = strcspn(code, "'\"");
    for (int i = 0; length == 2 && i < DTYPE_COUNT; i++) {
        header->dtype = (DType)i;
        if (dtype_codes[i] && starts_with(code, dtype_codes[i])) return true;
    }
    const char *holds = *code == 'O'                   ? "pickled Python objects"
                        : *code == 'U' || *code == 'S' ? "strings"
                        : *code == 'c'                 ? "complex numbers"
                                                       : "a dtype that is not supported";
    return fail(err, "it holds %s ('%.*s')", holds, (int)strcspn(at, "'\""), at);
}

static bool parse_shape(const char *at, Shape *shape, Error *err) {
    if (*at != '(') return fail(err, "its header has no shape");
    for (at = skip_space(at + 1); *at != ')';) {
        if (!isdigit((unsigned char)*at)) return fail(err, "its shape is not a tuple of sizes");
        char *end = NULL;
        if (!shape_append(shape, strtoll(at, &end, 10), err)) return false;
        at = skip_space(end + (*end == 'L')); // Python 2 wrote 3L
        if (*at == ',') at = skip_space(at + 1);
    }
    return true;
}

static bool parse_header(const char *text, Header *header, Error *err) {
    if (!parse_dtype(find_value(text, "descr"), header, err)) return false;
    const char *order = find_value(text, "fortran_order");
    header->fortran_order = starts_with(order, "True");
    if (!header->fortran_order && !starts_with(order, "False"))
        return fail(err, "its header has no fortran_order");
    return parse_shape(find_value(text, "shape"), &header->shape, err);
}

static bool read_header(Input *input, Header *header, Error *err) {
    uint8_t start[LENGTH_AT];
    if (!input_read(input, 0, sizeof start, start, err)) return false;
    int version = start[VERSION_AT];
    if (memcmp(start, SIGNATURE, VERSION_AT) != 0 || version < 1 || version > 3)
        return fail(err, "%s is not a .npy file of version 1, 2 or 3", input->name);

    uint32_t length = 0;
    size_t length_size = version == 1 ? 2 : 4;
    if (!input_read(input, LENGTH_AT, length_size, &length, err)) return false;
    if (length > MAX_HEADER_BYTES)
        return fail(err, "%s has a header of %u bytes, and the limit is %d", input->name, length,
                    MAX_HEADER_BYTES);
    header->data_start = LENGTH_AT + length_size + length;

    char *text = calloc(length + 1, 1);
    if (!text) return fail_memory(err);
    bool ok = input_read(input, LENGTH_AT + length_size, length, text, err) &&
              (parse_header(text, header, err) || error_prefix(err, "cannot read %s", input->name));
    free(text);
    return ok;
}

Origin *npy_read(Input *input, Error *err) {
    Header header = {0};
    if (!read_header(input, &header, err)) return NULL;
    Layout layout = layout_row_major(header.data_start, header.dtype, &header.shape);
    layout.big_endian = header.big_endian;
    int64_t count = 1; // in Fortran order the first axis varies fastest
    for (int axis = 0; header.fortran_order && axis < header.shape.rank; axis++) {
        layout.stride[axis] = count;
        count *= header.shape.size[axis];
    }
    return layout_origin(input, &layout, err);
}

// ---- Writing

Origin *npy_storable(Origin *tensor, Error *err) {
    return origin_convert(tensor, tensor->dtype == DTYPE_BF16 ? DTYPE_F32 : tensor->dtype, err);
}

void npy_add_header(Text *text, const Origin *tensor) {
    const Shape *shape = &tensor->shape;
    text_add_bytes(text, SIGNATURE "\x01\x00\x00\x00", LENGTH_AT + sizeof(uint16_t));
    text_format(text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                dtype_size(tensor->dtype) == 1 ? '|' : '<', dtype_codes[tensor->dtype]);
    for (int axis = 0; axis < shape->rank; axis++)
        text_format(text, axis ? ", %jd" : "%jd", (intmax_t)shape->size[axis]);
    text_add(text, shape->rank == 1 ? ",), }" : "), }");
    text_repeat(text, " ", -(text->length + 1) % ALIGNMENT);
    text_add(text, "\n");
    uint16_t length = (uint16_t)(text->length - LENGTH_AT - sizeof length);
    if (!text->failed) memcpy(text->bytes + LENGTH_AT, &length, sizeof length);
}

static bool write_header(Output *out, const Origin *tensor, Error *err) {
    Text text = {0};
    npy_add_header(&text, tensor);
    bool ok = text.failed ? fail_memory(err) : output_write(out, text.bytes, text.length, err);
    text_free(&text);
    return ok;
}

bool npy_write(const char *path, Origin *tensor, Error *err) {
    Origin *stored = npy_storable(tensor, err);
    Output *out = stored ? output_open(path, true, err) : NULL;
    bool ok = out && write_header(out, stored, err) && write_elements(out, stored, err);
    origin_release(stored);
    if (ok) return output_commit(out, err);
    output_abandon(out);
    return false;
}
