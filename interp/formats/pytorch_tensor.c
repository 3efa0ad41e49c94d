// pytorch_tensor.c: reads the arguments of PyTorch's functions that rebuild a tensor.
//
//     _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks[, flags])
//     _rebuild_tensor_v3(storage, offset, shape, strides, requires_grad, hooks, dtype[, flags])
//
// A storage is the persistent id ("storage", type, key, device, count[, view]).
#include "interp/formats/pytorch_tensor.h"

#include <string.h>

#include "interp/formats/layout.h"

#define REBUILD "torch._utils._rebuild_"
#define REBUILD_SUBCLASS "torch._tensor._rebuild_from_type"

enum { ARG_STORAGE, ARG_OFFSET, ARG_SHAPE, ARG_STRIDES, ARG_DTYPE = 6, MOST_FLAGS = 8 };
enum { ID_TYPE = 1, ID_KEY = 2, ID_VIEW = 5 };

// The names of storage types and of dtypes, without their modules.
static const struct {
    const char *name;
    DType dtype;
} dtypes[] = {
    {"FloatStorage", DTYPE_F32},  {"HalfStorage", DTYPE_F16},   {"BFloat16Storage", DTYPE_BF16},
    {"DoubleStorage", DTYPE_F64}, {"CharStorage", DTYPE_I8},    {"ShortStorage", DTYPE_I16},
    {"IntStorage", DTYPE_I32},    {"LongStorage", DTYPE_I64},   {"ByteStorage", DTYPE_U8},
    {"BoolStorage", DTYPE_BOOL},  {"UntypedStorage", DTYPE_U8}, {"uint16", DTYPE_U16},
    {"uint32", DTYPE_U32},        {"uint64", DTYPE_U64},
};

static bool parse_dtype(const Pickled *name, DType *dtype, Error *err) {
    const char *dot = strrchr(pickled_text(name), '.');
    for (size_t i = 0; dot && i < COUNT_OF(dtypes); i++) {
        *dtype = dtypes[i].dtype;
        if (strcmp(dot + 1, dtypes[i].name) == 0) return true;
    }
    return fail(err, "its type %s is not supported", pickled_text(name));
}

typedef struct {
    const Pickled *id;
    uint64_t start, size;
} Place;

// Each is a 64-bit count of elements, and then those.
static bool locate(Input *input, Place *place, uint64_t *offset, Error *err) {
    DType dtype = DTYPE_U8;
    uint64_t count = 0;
    if (!parse_dtype(pickled_item(place->id, ID_TYPE), &dtype, err))
        return error_prefix(err, "%s: a tensor", input->name);
    if (!input_read(input, *offset, sizeof count, &count, err)) return false;
    if (count > input->size) return fail(err, "%s is cut short or damaged", input->name);
    place->start = *offset + sizeof count;
    place->size = count * dtype_size(dtype);
    *offset = place->start + place->size;
    return input_check_size(input, *offset, err);
}

bool storages_locate(Storages *storages, Pickle *pickle, const Pickled *keys, uint64_t offset,
                     Error *err) {
    for (size_t i = 0; i < pickle->persistent_ids.count; i++) {
        const Pickled *id = pickle->persistent_ids.items[i];
        if (strcmp(pickled_text(pickled_item(id, 0)), "storage") != 0) continue;
        Place *place = arena_alloc(&pickle->arena, sizeof *place);
        if (!place || !table_set(&storages->places, pickled_text(pickled_item(id, ID_KEY)), place))
            return fail_memory(err);
        place->id = id;
    }
    for (size_t i = 0; i < keys->count; i++) {
        Place *place = table_get(&storages->places, keys->items[i]->text);
        if (!place)
            return fail(err, "%s is damaged: it lists a stray storage", storages->input->name);
        if (!locate(storages->input, place, &offset, err)) return false;
    }
    return true;
}

static Input *open_storage(const Storages *storages, const char *key, Place *place, Error *err) {
    if (storages->archive) {
        char *name = format_string("%sdata/%s", storages->folder, key);
        if (!name) {
            fail_memory(err);
            return NULL;
        }
        ptrdiff_t index = archive_find(storages->archive, name);
        free(name);
        Input *member = index >= 0 ? archive_member(storages->archive, (size_t)index, err) : NULL;
        if (member) place->size = member->size;
        if (index >= 0) return member;
    } else if (table_get(&storages->places, key)) {
        *place = *(const Place *)table_get(&storages->places, key);
        return input_retain(storages->input);
    }
    fail(err, "the file lacks its storage '%s'", key);
    return NULL;
}

static bool parse_size(const Pickled *value, int64_t *size, Error *err) {
    if (!value || value->type != PICKLED_INT || value->integer < 0 || value->integer > MAX_ELEMENTS)
        return fail(err, "its sizes are damaged");
    *size = value->integer;
    return true;
}

// The layout's offset counts from the start of the storage.
static bool parse_layout(const Pickled *args, const Pickled *id, Layout *layout, Error *err) {
    const Pickled *shape = pickled_item(args, ARG_SHAPE), *dtype = pickled_item(args, ARG_DTYPE);
    const Pickled *view_offset = pickled_item(pickled_item(id, ID_VIEW), 1);
    if (!dtype || dtype->type != PICKLED_NAME) dtype = pickled_item(id, ID_TYPE);
    const Pickled *flags = pickled_item(args, args->count - 1);
    if (flags->count <= 2 * MOST_FLAGS && pickled_find(flags, "neg"))
        return fail(err, "it is a negated view; save it after resolve_neg()");
    int64_t offset = 0, start = 0, size = 0;
    if (!parse_dtype(dtype, &layout->dtype, err) ||
        !parse_size(pickled_item(args, ARG_OFFSET), &offset, err) ||
        (view_offset && !parse_size(view_offset, &start, err)))
        return false;
    layout->offset = (uint64_t)(start + offset) * dtype_size(layout->dtype);
    for (size_t axis = 0; shape && axis < shape->count; axis++)
        if (!parse_size(shape->items[axis], &size, err) ||
            !shape_append(&layout->shape, size, err) ||
            !parse_size(pickled_item(pickled_item(args, ARG_STRIDES), axis), &layout->stride[axis],
                        err))
            return false;
    return true;
}

static Origin *rebuild(const Storages *storages, const Pickled *args, Error *err) {
    const Pickled *storage = pickled_item(args, ARG_STORAGE), *id = storage->args;
    Layout layout = {.big_endian = storages->big_endian};
    Place place = {0};
    if (!parse_layout(args, id, &layout, err)) return NULL;
    Input *input = open_storage(storages, pickled_text(pickled_item(id, ID_KEY)), &place, err);
    if (!input) return NULL;
    uint64_t extent = layout_extent(&layout);
    if (extent == 0) layout.offset = 0;
    bool fits = extent <= place.size && layout.offset <= place.size - extent;
    if (!fits) fail(err, "it reaches past the end of its storage");
    layout.offset += place.start;
    Origin *origin = fits ? layout_origin(input, &layout, err) : NULL;
    input_release(input);
    return origin;
}

bool is_pickled_tensor(const Pickled *value) {
    return value->type == PICKLED_OBJECT &&
           (starts_with(value->text, REBUILD) || starts_with(value->text, REBUILD_SUBCLASS));
}

// A parameter wraps a tensor, and a subclass wraps a function and its arguments.
Origin *pickled_tensor(const Storages *storages, const Pickled *tensor, Error *err) {
    enum { MAX_WRAPPERS = 4 };
    const char *function = tensor->text;
    const Pickled *args = tensor->args;
    for (int i = 0; i < MAX_WRAPPERS && pickled_item(args, 0); i++) {
        const Pickled *first = args->items[0];
        if (starts_with(function, REBUILD "tensor")) return rebuild(storages, args, err);
        bool is_subclass = starts_with(function, REBUILD_SUBCLASS);
        if (!is_subclass && !starts_with(function, REBUILD "parameter")) break;
        function = first->text;
        args = is_subclass ? pickled_item(args, 2) : first->args;
    }
    fail(err, "it is made by %s, and only dense, unquantized tensors are supported", function);
    return NULL;
}
