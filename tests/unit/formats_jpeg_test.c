// formats_jpeg_test.c: JPEG files of one colour, which libjpeg writes here.
#include "tests/unit/formats_fixture.h"

#include <jpeglib.h>

#include "interp/formats/image.h"

enum { WIDTH = 24, HEIGHT = 9 };

static const struct {
    J_COLOR_SPACE space;
    int components;
    uint8_t written[4], rgb[3];
} colours[] = {
    {JCS_GRAYSCALE, 1, {90}, {90, 90, 90}},
    {JCS_RGB, 3, {200, 100, 50}, {200, 100, 50}},
    {JCS_CMYK, 4, {255, 100, 0, 51}, {51, 20, 0}}, // inks are inverted, and 51 is a fifth
};

// One entry, which is the orientation 6, in big-endian order.
static const char exif[] = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0";

static uint8_t *encode(int colour, unsigned long *size) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    uint8_t *bytes = NULL, row[WIDTH * 4];
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, size);
    jpeg.image_width = WIDTH;
    jpeg.image_height = HEIGHT;
    jpeg.input_components = colours[colour].components;
    jpeg.in_color_space = colours[colour].space;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, (const JOCTET *)exif, sizeof exif - 1);
    for (int i = 0; i < WIDTH * jpeg.input_components; i++)
        row[i] = colours[colour].written[i % jpeg.input_components];
    for (int i = 0; i < HEIGHT; i++) jpeg_write_scanlines(&jpeg, (JSAMPROW[]){row}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return bytes;
}

// Turning a colour into luma and chroma and back may change it by a level.
START_TEST(reads_colour_and_orientation) {
    unsigned long size = 0;
    uint8_t *bytes = encode(_i, &size);
    Image image = {0};
    assert_ok(image_decode_jpeg(bytes, size, &image, &err));
    ck_assert(image.width == WIDTH && image.height == HEIGHT && image.orientation == 6);
    for (size_t i = 0; i < (size_t)WIDTH * HEIGHT * 4; i++)
        ck_assert_int_le(abs(image.pixels[i] - (i % 4 == 3 ? 255 : colours[_i].rgb[i % 4])), 1);
    free(image.pixels);
    free(bytes);
}
END_TEST

// The last two bytes only mark the end.
START_TEST(refuses_a_file_cut_anywhere) {
    unsigned long size = 0;
    uint8_t *bytes = encode(1, &size);
    for (size_t length = 1; length < size - 2; length++) {
        Image image = {0};
        assert_fails(image_decode_jpeg(bytes, length, &image, &err), "it is cut short");
        free(image.pixels);
    }
    free(bytes);
}
END_TEST

int main(void) {
    TCase *tests = new_case("jpeg");
    tcase_add_loop_test(tests, reads_colour_and_orientation, 0, COUNT_OF(colours));
    tcase_add_test(tests, refuses_a_file_cut_anywhere);
    return run_tests(tests);
}
