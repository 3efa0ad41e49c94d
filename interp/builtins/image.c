// image.c: the builtins that read and resize images.
#include "interp/builtins/image.h"

#include "interp/builtins/files.h"
#include "interp/formats/image.h"
#include "interp/formats/image_resize.h"

// Takes the input, which is NULL after a failure.
static bool image_of(Call *call, Input *input) {
    int64_t channels = call->args[1].integer;
    bool ok = input &&
              (channels == 1 || channels == 3 || channels == 4 ||
               fail(call->err, "an image has 1, 3 or 4 channels, not %jd", (intmax_t)channels)) &&
              load_array(call->graph, image_read(input, (int)channels, call->err), &call->result,
                         call->err);
    input_release(input);
    return ok;
}

static bool read_image(Call *call) { return image_of(call, open_argument(call)); }

static bool decode_image(Call *call) {
    Node *file = call->args[0].node;
    if (file->dtype != DTYPE_U8 || file->shape.rank != 1)
        return fail(call->err, "the bytes of a file are u8[size], got %s%s",
                    dtype_name(file->dtype), shape_show(&file->shape).text);
    const void *bytes = NULL;
    return vm_elements(call->vm, file, &bytes) &&
           image_of(call, input_of_bytes("the data", bytes, file->shape.size[0], call->err));
}

static bool check_size(int64_t height, int64_t width, Error *err) {
    return (height > 0 && width > 0 && height <= MAX_IMAGE_PIXELS / width) ||
           fail(err, "an image has from 1 to %d pixels, not %jd by %jd", MAX_IMAGE_PIXELS,
                (intmax_t)height, (intmax_t)width);
}

static bool resize_image(Call *call) {
    Node *image = call->args[0].node;
    const int64_t *old = image->shape.size;
    int64_t height = call->args[1].integer, width = call->args[2].integer;
    const char *mode = call->args[3].string->bytes;
    const ImageFilter *filter = image_filter(mode);
    if (!filter)
        return fail(call->err, "the mode is \"bilinear\", \"bicubic\" or \"lanczos\", not \"%s\"",
                    mode);
    if (image->dtype != DTYPE_U8 || image->shape.rank != 3 || old[0] < 1 || old[0] > 4)
        return fail(call->err,
                    "an image is u8[channels, height, width] with 1 to 4 channels, got %s%s",
                    dtype_name(image->dtype), shape_show(&image->shape).text);
    const void *pixels = NULL;
    if (!check_size(old[1], old[2], call->err) || !check_size(height, width, call->err) ||
        !vm_elements(call->vm, image, &pixels))
        return false;

    Node *resized =
        node_blank(call->graph, DTYPE_U8, &(Shape){3, {old[0], height, width}}, call->err);
    if (!resized) return false;
    if (!image_resize(filter, old[0], pixels, (ImageSize){old[1], old[2]},
                      (uint8_t *)resized->value.data, (ImageSize){height, width})) {
        node_release(resized);
        return fail_memory(call->err);
    }
    call->result = value_tensor(resized);
    return true;
}

const Builtin image_builtins[] = {
    {"read_image(file: path, channels: int = 3) -> tensor",
     "A PNG or JPEG image, upright, as u8[channels, height, width]: grey, RGB or RGBA.", read_image,
     NULL},
    {"decode_image(bytes: tensor, channels: int = 3) -> tensor",
     "As `read_image`, from a file's bytes as u8[size], such as a blob of SQL.", decode_image,
     NULL},
    {"resize_image(image: tensor, height: int, width: int, mode: str = \"bilinear\") -> tensor",
     "An image of u8[channels, height, width] at another size, smoothed as Pillow does it. The "
     "mode may also be \"bicubic\" or \"lanczos\".",
     resize_image, NULL},
    {0},
};
