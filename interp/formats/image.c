// image.c: what follows the decoding of an image: its orientation, and its channels.
#include "interp/formats/image.h"

#include <stdlib.h>

#include "interp/formats/kind.h"

enum { RGBA = 4 };

bool image_allocate(Image *image, uint32_t width, uint32_t height, Error *err) {
    if ((uint64_t)width * height > MAX_IMAGE_PIXELS)
        return fail(err, "it has %u by %u pixels, and the limit is %d in all", width, height,
                    MAX_IMAGE_PIXELS);
    image->width = width;
    image->height = height;
    image->pixels = malloc((size_t)width * height * RGBA + 1);
    return image->pixels || fail_memory(err);
}

// The number of `width` bytes at `at`, or 0 beyond the end. The first byte tells the byte order.
static uint32_t exif_number(const uint8_t *exif, size_t size, size_t at, size_t width) {
    uint32_t number = 0;
    for (size_t i = 0; at + width <= size && i < width; i++)
        number = number << 8 | exif[at + (exif[0] == 'M' ? i : width - 1 - i)];
    return number;
}

int exif_orientation(const uint8_t *exif, size_t size) {
    enum { DIRECTORY_AT = 4, ENTRY_SIZE = 12, VALUE_AT = 8, ORIENTATION = 0x112 };
    size_t directory = exif_number(exif, size, DIRECTORY_AT, 4);
    for (size_t i = 0; i < exif_number(exif, size, directory, 2); i++) {
        size_t entry = directory + 2 + i * ENTRY_SIZE;
        uint32_t value = exif_number(exif, size, entry + VALUE_AT, 2);
        if (exif_number(exif, size, entry, 2) == ORIENTATION && value <= 8) return (int)value;
    }
    return 0;
}

// The weights of ITU-R 601, in 16 bits.
static uint8_t luma(const uint8_t *pixel) {
    return (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 0x8000) >> 16;
}

static Origin *upright_planes(const Image *image, int channels, Error *err) {
    int turn = image->orientation;
    bool transposes = turn >= 5;
    bool from_right = turn == 2 || turn == 3 || turn == 7 || turn == 8;
    bool from_bottom = turn == 3 || turn == 4 || turn == 6 || turn == 7;
    size_t height = transposes ? image->width : image->height;
    size_t width = transposes ? image->height : image->width;
    uint8_t *planes = malloc(channels * height * width + 1);
    if (!planes) {
        fail_memory(err);
        return NULL;
    }
    for (size_t y = 0; y < height; y++) {
        for (size_t x = 0; x < width; x++) {
            size_t row = transposes ? x : y, column = transposes ? y : x;
            if (from_bottom) row = image->height - 1 - row;
            if (from_right) column = image->width - 1 - column;
            const uint8_t *pixel = image->pixels + (row * image->width + column) * RGBA;
            for (int c = 0; c < channels; c++)
                planes[(c * height + y) * width + x] = channels == 1 ? luma(pixel) : pixel[c];
        }
    }
    Shape shape = {3, {channels, (int64_t)height, (int64_t)width}};
    return origin_of_memory(DTYPE_U8, &shape, planes, err);
}

static bool decode(Input *input, Image *image, Error *err) {
    FileKind kind = FILE_UNKNOWN;
    if (!input_kind(input, &kind, err)) return false;
    if (kind != FILE_PNG && kind != FILE_JPEG)
        return fail_kind(err, input->name, kind, "a PNG or JPEG image");
    uint8_t *bytes = malloc(input->size);
    if (!bytes) return fail_memory(err);
    bool ok = input_read(input, 0, input->size, bytes, err) &&
              ((kind == FILE_PNG ? image_decode_png(bytes, input->size, image, err)
                                 : image_decode_jpeg(bytes, input->size, image, err)) ||
               error_prefix(err, "cannot read %s", input->name));
    free(bytes);
    return ok;
}

Origin *image_read(Input *input, int channels, Error *err) {
    Image image = {0};
    Origin *planes = decode(input, &image, err) ? upright_planes(&image, channels, err) : NULL;
    free(image.pixels);
    return planes;
}
