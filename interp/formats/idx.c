// idx.c: two zeros, a dtype's code, a rank, 32-bit sizes and the elements, all big-endian.
#include "interp/formats/idx.h"

#include "interp/formats/layout.h"

static bool parse_dtype(uint8_t code, DType *dtype) {
    switch (code) {
    case 0x08: *dtype = DTYPE_U8; return true;
    case 0x09: *dtype = DTYPE_I8; return true;
    case 0x0B: *dtype = DTYPE_I16; return true;
    case 0x0C: *dtype = DTYPE_I32; return true;
    case 0x0D: *dtype = DTYPE_F32; return true;
    case 0x0E: *dtype = DTYPE_F64; return true;
    default: return false;
    }
}

static bool read_header(Input *input, Layout *layout, Error *err) {
    uint8_t head[4];
    DType dtype = DTYPE_U8;
    if (!input_read(input, 0, sizeof head, head, err)) return false;
    if (head[0] || head[1] || !parse_dtype(head[2], &dtype))
        return fail(err, "%s is not an IDX file", input->name);

    Shape shape = {0};
    uint64_t at = sizeof head;
    for (uint32_t size = 0; shape.rank < head[3]; at += sizeof size) {
        if (!input_read(input, at, sizeof size, &size, err)) return false;
        if (!shape_append(&shape, __builtin_bswap32(size), err))
            return error_prefix(err, "cannot read %s", input->name);
    }
    *layout = layout_row_major(at, dtype, &shape);
    layout->big_endian = dtype_size(dtype) > 1;

    uint64_t end = at + layout_extent(layout);
    return input->size <= end || fail(err, "%s is damaged: it has %ju bytes after its elements",
                                      input->name, (uintmax_t)(input->size - end));
}

Origin *idx_read(Input *input, Error *err) {
    Layout layout = {0};
    return read_header(input, &layout, err) ? layout_origin(input, &layout, err) : NULL;
}
