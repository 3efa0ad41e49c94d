// pixels.c: decodes a PNG or a GIF, for the tests of pictures.
//
//     pixels FILE          prints the width and the height, once for each frame
//     pixels FILE RRGGBB   prints for each frame how many pixels have that colour, and then the
//                          left, top, width and height of the box around them
#include <gif_lib.h>
#include <png.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int width, height;
    const unsigned char *indices;
    const unsigned char *palette; // red, green and blue for each index
} Frame;

static void describe(Frame frame, const char *colour) {
    if (!colour) {
        printf("%d %d\n", frame.width, frame.height);
        return;
    }
    long wanted = strtol(colour, NULL, 16);
    int count = 0, left = frame.width, right = 0, top = 0, bottom = 0;
    for (int i = 0; i < frame.width * frame.height; i++) {
        const unsigned char *rgb = frame.palette + 3 * frame.indices[i];
        if ((rgb[0] << 16 | rgb[1] << 8 | rgb[2]) != wanted) continue;
        int x = i % frame.width;
        bottom = i / frame.width;
        if (count++ == 0) top = bottom;
        if (x < left) left = x;
        if (x > right) right = x;
    }
    if (count == 0)
        puts("0");
    else
        printf("%d %d %d %d %d\n", count, left, top, right - left + 1, bottom - top + 1);
}

static bool read_png(const char *path, const char *colour) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    if (!png_image_begin_read_from_file(&image, path)) return false;
    image.format = PNG_FORMAT_RGB_COLORMAP;
    unsigned char palette[3 * 256], *indices = malloc((size_t)image.width * image.height);
    bool ok = indices && png_image_finish_read(&image, NULL, indices, 0, palette);
    if (ok) describe((Frame){(int)image.width, (int)image.height, indices, palette}, colour);
    png_image_free(&image);
    free(indices);
    return ok;
}

static bool read_gif(const char *path, const char *colour) {
    int code = 0;
    GifFileType *gif = DGifOpenFileName(path, &code);
    if (!gif) return false;
    bool ok = DGifSlurp(gif) == GIF_OK && gif->SColorMap;
    for (int i = 0; ok && i < gif->ImageCount; i++) {
        const SavedImage *image = &gif->SavedImages[i];
        describe((Frame){image->ImageDesc.Width, image->ImageDesc.Height, image->RasterBits,
                         (const unsigned char *)gif->SColorMap->Colors},
                 colour);
    }
    return DGifCloseFile(gif, &code) == GIF_OK && ok;
}

int main(int count, char **words) {
    if (count < 2) return 2;
    if ((strstr(words[1], ".gif") ? read_gif : read_png)(words[1], words[2])) return 0;
    fprintf(stderr, "cannot decode %s\n", words[1]);
    return 1;
}
