// image_jpeg.c: libjpeg decodes to RGBA, or to inks that are mixed here. Errors come by longjmp.
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

// These need <stdio.h> first.
#include <jerror.h>
#include <jpeglib.h>

#include "interp/formats/image.h"

#define EXIF_SIGNATURE "Exif\0"

enum { EXIF_MARKER = JPEG_APP0 + 1, MAX_SCANS = 500 };

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    Error *err;
} Decoder;

static void on_error(j_common_ptr jpeg) {
    Decoder *decoder = (Decoder *)jpeg;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    fail(decoder->err, "%s", jpeg->err->msg_code == JWRN_JPEG_EOF ? "it is cut short" : message);
    longjmp(decoder->escape, 1);
}

// libjpeg would fill in grey for data that is missing.
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER)) on_error(jpeg);
}

// Each scan of a progressive file may walk the whole image.
static void on_progress(j_common_ptr jpeg) {
    Decoder *decoder = (Decoder *)jpeg;
    if (decoder->jpeg.input_scan_number <= MAX_SCANS) return;
    fail(decoder->err, "it has over %d scans, which is past the limit", MAX_SCANS);
    longjmp(decoder->escape, 1);
}

// The file holds each ink inverted, as Photoshop has it: 255 is none.
static void mix_inks(uint8_t *pixel, size_t count) {
    for (size_t i = 0; i < count; i++, pixel += 4) {
        for (int c = 0; c < 3; c++) pixel[c] = (pixel[c] * pixel[3] + 127) / 255;
        pixel[3] = 0xFF;
    }
}

static int find_orientation(jpeg_saved_marker_ptr marker) {
    size_t skipped = sizeof EXIF_SIGNATURE;
    for (; marker; marker = marker->next)
        if (marker->data_length > skipped && memcmp(marker->data, EXIF_SIGNATURE, skipped) == 0)
            return exif_orientation(marker->data + skipped, marker->data_length - skipped);
    return 0;
}

static bool read_pixels(j_decompress_ptr jpeg, Image *image, Error *err) {
    jpeg_save_markers(jpeg, EXIF_MARKER, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    image->orientation = find_orientation(jpeg->marker_list);
    if (!image_allocate(image, jpeg->image_width, jpeg->image_height, err)) return false;
    bool has_inks = jpeg->num_components == 4;
    jpeg->out_color_space = has_inks ? JCS_CMYK : JCS_EXT_RGBA;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < image->height) {
        JSAMPROW row = image->pixels + (size_t)jpeg->output_scanline * image->width * 4;
        jpeg_read_scanlines(jpeg, &row, 1);
        if (has_inks) mix_inks(row, image->width);
    }
    return true;
}

static bool try_reading(Decoder *decoder, const uint8_t *bytes, size_t size, Image *image) {
    if (setjmp(decoder->escape)) return false;
    jpeg_create_decompress(&decoder->jpeg);
    decoder->jpeg.progress = &decoder->progress;
    jpeg_mem_src(&decoder->jpeg, bytes, size);
    return read_pixels(&decoder->jpeg, image, decoder->err);
}

bool image_decode_jpeg(const uint8_t *bytes, size_t size, Image *image, Error *err) {
    Decoder decoder = {.progress.progress_monitor = on_progress, .err = err};
    decoder.jpeg.err = jpeg_std_error(&decoder.errors);
    decoder.errors.error_exit = on_error;
    decoder.errors.emit_message = on_message;
    bool ok = try_reading(&decoder, bytes, size, image);
    jpeg_destroy_decompress(&decoder.jpeg);
    return ok;
}
