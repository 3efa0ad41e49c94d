// image_png.c: libpng widens every kind of PNG to RGBA. It reports errors by longjmp.
#include <png.h>
#include <string.h>

#include "interp/formats/image.h"

typedef struct {
    const uint8_t *bytes;
    size_t left;
} Remainder;

static void supply(png_structp png, png_bytep out, size_t size) {
    Remainder *remainder = png_get_io_ptr(png);
    if (size > remainder->left) png_error(png, "it is cut short");
    memcpy(out, remainder->bytes, size);
    remainder->bytes += size;
    remainder->left -= size;
}

static void on_error(png_structp png, png_const_charp message) {
    fail(png_get_error_ptr(png), "%s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) { (void)png, (void)message; }

static bool read_pixels(png_structp png, png_infop info, Image *image, Error *err) {
    png_read_info(png, info);
    if (!image_allocate(image, png_get_image_width(png, info), png_get_image_height(png, info),
                        err))
        return false;
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xFF, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (int pass = 0; pass < passes; pass++)
        for (size_t row = 0; row < image->height; row++)
            png_read_row(png, image->pixels + row * image->width * 4, NULL);
    png_read_end(png, info);

    png_bytep exif = NULL;
    png_uint_32 size = 0;
    if (png_get_eXIf_1(png, info, &size, &exif)) image->orientation = exif_orientation(exif, size);
    return true;
}

static bool try_reading(png_structp png, png_infop info, Image *image, Error *err) {
    if (setjmp(png_jmpbuf(png))) return false;
    return read_pixels(png, info, image, err);
}

bool image_decode_png(const uint8_t *bytes, size_t size, Image *image, Error *err) {
    Remainder remainder = {bytes, size};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, on_error, on_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    if (info) png_set_read_fn(png, &remainder, supply);
    bool ok = info ? try_reading(png, info, image, err) : fail_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}
