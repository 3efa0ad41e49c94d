// canvas_file.c: libpng and giflib do the encoding.
#include "interp/inspect/canvas_file.h"

#include <gif_lib.h>
#include <png.h>

bool canvas_write_png(const Canvas *canvas, Output *out, Error *err) {
    Colour palette[PALETTE_SIZE];
    _Static_assert(sizeof palette == 3 * PALETTE_SIZE, "libpng takes three bytes for a colour");
    for (int i = 0; i < PALETTE_SIZE; i++) palette[i] = palette_colour(i);
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)canvas->width,
                       .height = (png_uint_32)canvas->height,
                       .format = PNG_FORMAT_RGB_COLORMAP,
                       .colormap_entries = PALETTE_SIZE};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *bytes = malloc(size);
    bool ok = (bytes || fail_memory(err)) &&
              (png_image_write_to_memory(&image, bytes, &size, 0, canvas->pixels, 0, palette) ||
               fail(err, "cannot make a PNG: %s", image.message)) &&
              output_write(out, bytes, size, err);
    free(bytes);
    return ok;
}

// ---- GIF

typedef struct {
    Output *out;
    Error *err;
    bool failed; // so `err` tells why
} Film;

static int write_bytes(GifFileType *gif, const GifByteType *bytes, int count) {
    Film *film = gif->UserData;
    film->failed = film->failed || !output_write(film->out, bytes, (size_t)count, film->err);
    return film->failed ? 0 : count;
}

static bool put_header(GifFileType *gif, const Canvas *canvas) {
    static const char application[] = "NETSCAPE2.0", repeat_for_ever[] = {1, 0, 0};
    GifColorType colours[PALETTE_SIZE];
    for (int i = 0; i < PALETTE_SIZE; i++) {
        Colour colour = palette_colour(i);
        colours[i] = (GifColorType){colour.red, colour.green, colour.blue};
    }
    ColorMapObject palette = {.ColorCount = PALETTE_SIZE, .BitsPerPixel = 8, .Colors = colours};
    EGifSetGifVersion(gif, true);
    return EGifPutScreenDesc(gif, canvas->width, canvas->height, 8, 0, &palette) &&
           EGifPutExtensionLeader(gif, APPLICATION_EXT_FUNC_CODE) &&
           EGifPutExtensionBlock(gif, sizeof application - 1, application) &&
           EGifPutExtensionBlock(gif, sizeof repeat_for_ever, repeat_for_ever) &&
           EGifPutExtensionTrailer(gif);
}

static bool put_frame(GifFileType *gif, const Canvas *canvas, int hundredths) {
    GraphicsControlBlock control = {.DisposalMode = DISPOSE_DO_NOT,
                                    .DelayTime = hundredths,
                                    .TransparentColor = NO_TRANSPARENT_COLOR};
    GifByteType extension[4];
    int length = (int)EGifGCBToExtension(&control, extension);
    bool ok = EGifPutExtension(gif, GRAPHICS_EXT_FUNC_CODE, length, extension) &&
              EGifPutImageDesc(gif, 0, 0, canvas->width, canvas->height, false, NULL);
    for (int y = 0; ok && y < canvas->height; y++)
        ok = EGifPutLine(gif, canvas->pixels + (size_t)y * (size_t)canvas->width, canvas->width);
    return ok;
}

bool canvas_write_gif(Canvas *canvas, size_t frames, DrawFrame *draw, void *context, Output *out,
                      Error *err) {
    enum { WHOLE_FILM = 500, SHORTEST = 5, LONGEST = 60, REST = 200 }; // hundredths of a second
    int delay = (int)fmin(fmax(WHOLE_FILM / (double)frames, SHORTEST), LONGEST), code = 0;
    Film film = {out, err, false};
    GifFileType *gif = EGifOpen(&film, write_bytes, &code);
    if (!gif) return fail_memory(err);
    bool ok = put_header(gif, canvas);
    for (size_t i = 0; ok && i < frames; i++) {
        canvas_clear(canvas);
        film.failed = film.failed || !draw(context, i, canvas);
        ok = !film.failed && put_frame(gif, canvas, i + 1 < frames ? delay : REST);
    }
    int cause = gif->Error;
    ok = EGifCloseFile(gif, &code) && ok;
    if (film.failed) return false;
    return ok || fail(err, "cannot make a GIF: giflib's error %d", cause ? cause : code);
}
