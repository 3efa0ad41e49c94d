// image.h: PNG and JPEG files as pixels, turned upright as their EXIF orientation says.
#pragma once

#include "interp/formats/input.h"

enum { MAX_IMAGE_PIXELS = 200000000 };

// Gives u8[channels, height, width], where `channels` is 1 for grey, 3 for RGB or 4 for RGBA.
Origin *image_read(Input *input, int channels, Error *err);

// ---- For the decoders

// Starts as all zeros. The caller frees the pixels, even after a failure.
typedef struct {
    uint32_t width, height;
    uint8_t *pixels; // [height, width, 4], as RGBA
    int orientation; // from 1 to 8, as in EXIF; or 0
} Image;

bool image_allocate(Image *image, uint32_t width, uint32_t height, Error *err);
int exif_orientation(const uint8_t *exif, size_t size); // from its TIFF header on; 0 if it has none

bool image_decode_png(const uint8_t *bytes, size_t size, Image *image, Error *err);
bool image_decode_jpeg(const uint8_t *bytes, size_t size, Image *image, Error *err);
