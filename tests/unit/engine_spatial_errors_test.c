// engine_spatial_errors_test.c: what convolution, pooling, resampling and the norms refuse.
#include "tests/unit/engine_fixture.h"

// x is [1, 4, 5, 5] and w is [2, 4, 3, 3].
static const struct {
    const char *expression, *error;
} bad[] = {
    {"conv1d(x, w)",
     "conv1d needs an input [batch, channels, length], or one with no batch, got [1, 4, 5, 5]"},
    {"conv2d(x, w, padding = \"full\")",
     "conv2d needs a padding of ints, \"same\" or \"valid\", got 'full'"},
    {"interpolate(x, 2, mode = \"cubic\")",
     "interpolate has no mode 'cubic'; it has nearest, nearest-exact, linear, bilinear, trilinear, "
     "bicubic and area"},
    {"interpolate(x[0, 0], 2)",
     "interpolate needs [batch, channels] and 1 to 3 more axes, got [5, 5]"},
    {"interpolate(x, 2, align_corners = true)",
     "align_corners has no meaning for the mode 'nearest'"},
    {"grid_sample(x, ones([1, 2, 2, 2]), padding_mode = \"wrap\")",
     "grid_sample has no padding_mode 'wrap'; it has zeros, border and reflection"},
    {"grid_sample(x, ones([1, 2, 2, 3]))",
     "grid_sample needs an input [batch, channels, height, width] and a grid [batch, rows, "
     "columns, 2], or the like in 1 or 3 axes, got [1, 4, 5, 5] and [1, 2, 2, 3]"},
    {"conv2d(x, w, groups = 2)",
     "conv2d cannot convolve an input [1, 4, 5, 5] with a weight [2, 4, 3, 3], with groups = 2"},
    {"conv2d(x, w, ones(3))", "conv2d needs one bias for each filter of [2, 4, 3, 3], got [3]"},
    {"conv2d(x, w, stride = 0)", "conv2d needs a stride from 1 to 2^31 - 1, got 0"},
    {"conv2d(x, w, padding = [1, 1, 1])", "conv2d needs a padding for each of 2 axes, got 3"},
    {"conv2d(x, w, none, 2, \"same\")", "the padding \"same\" needs a stride of 1"},
    {"conv2d(x, w, dilation = 3)",
     "conv2d has a window of 7, which does not fit in axis 2 of [1, 4, 5, 5]"},
    {"conv_transpose2d(x[:, :2], w, output_padding = 1)",
     "conv_transpose2d needs an output_padding below the stride or the dilation, got 1"},
    {"conv_transpose2d(x[:, :2], w, padding = 4)",
     "conv_transpose2d has no output left along axis 2 of [1, 2, 5, 5]"},
    {"max_pool2d(x, 3, 1, 2)",
     "max_pool2d needs a padding of at most half the kernel size, got 2 and 3"},
    {"avg_pool2d(x, 2, 1, [0, 0, 0, 2])", "avg_pool2d has a window that holds nothing but padding"},
    {"max_pool2d_with_indices(x, [])", "max_pool2d_with_indices got an empty kernel size"},
    {"adaptive_max_pool2d(x, 0)",
     "adaptive_max_pool2d needs a size of the output from 1 to 2^31 - 1, got 0"},
    {"interpolate(x)", "interpolate needs either a size or a scale_factor"},
    {"interpolate(x, scale_factor = 0.1)", "interpolate cannot resize an axis of 5 to 0"},
    {"interpolate(x, scale_factor = [2])",
     "interpolate needs a positive scale_factor, or one for each of 2 axes"},
    {"interpolate(x, 2, mode = \"linear\")",
     "the mode 'linear' needs an input of 3 axes, got [1, 4, 5, 5]"},
    {"grid_sample(x, x, \"area\")",
     "grid_sample has no mode 'area'; it has nearest, bilinear and bicubic"},
    {"batch_norm(x, ones(4))", "batch_norm needs both a mean and a variance, or neither"},
    {"batch_norm(x, bias = ones(5))",
     "batch_norm needs a bias for each channel of [1, 4, 5, 5], got [5]"},
    {"channel_moments(ones(3))", "channel_moments needs an input [batch, channels, ...], got [3]"},
    {"group_norm(x, 3)", "group_norm cannot cut the channels of [1, 4, 5, 5] into 3 groups"},
};

START_TEST(refuses) {
    Error err;
    Model *model = engine_new(1, true, &err);
    char *script =
        format_string("x, w = ones([1, 4, 5, 5]), ones([2, 4, 3, 3])\ny = %s", bad[_i].expression);
    ck_assert_ptr_nonnull(script);
    ck_assert_msg(!model_load_text(model, "test.nnl", script), "accepted: %s", script);
    ck_assert_str_eq(err.text, bad[_i].error);
    ck_assert_int_eq(err.line, 2);
    model_free(model);
    free(script);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("errors");
    tcase_add_loop_test(tests, refuses, 0, COUNT_OF(bad));
    return run_tests(tests);
}
