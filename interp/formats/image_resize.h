// image_resize.h: changes an image's size, to the very pixels that Pillow gives.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ImageFilter ImageFilter;
typedef struct {
    size_t height, width;
} ImageSize;

const ImageFilter *image_filter(const char *name); // "bilinear", "bicubic" or "lanczos"; else NULL

// Both images are [channels, height, width], and no size is 0. False if memory runs out.
bool image_resize(const ImageFilter *filter, size_t channels, const uint8_t *in, ImageSize from,
                  uint8_t *out, ImageSize to);
