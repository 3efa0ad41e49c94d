// operators_image.c: convolution, pooling, resampling, and the boxes of a detector.
#include <math.h>
#include <string.h>

#include "interp/onnx/operators.h"
#include "interp/onnx/spelling.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" // a row ends where it likes

#define STEPS " strides:ints pads:ints dilations:ints"
#define WINDOW STEPS " auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER=\"NOTSET\""
#define FILTERS WINDOW " group:int=1 kernel_shape:ints"
#define POOL "1 kernel_shape:ints!" WINDOW " ceil_mode:bool=false"
#define MODE " mode:nearest|linear|cubic=\"nearest\""
#define RESIZE                                                                                     \
    "1..4" MODE " coordinate_transformation_mode:half_pixel|half_pixel_symmetric|"                 \
    "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize"          \
    "=\"half_pixel\" nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil"                 \
    "=\"round_prefer_floor\" cubic_coeff_a:float=-0.75 exclude_outside:bool=false "                \
    "extrapolation_value:float=0.0 antialias:bool=false axes:ints "                                \
    "keep_aspect_ratio_policy:stretch|not_larger|not_smaller=\"stretch\""
#define EARLY_RESIZE(scales)                                                                       \
    "onnx_resize($0, scales = " scales ", mode = $mode, "                                          \
    "coordinate_transformation_mode = \"asymmetric\", nearest_mode = \"floor\")",                  \
        NULL, "resize"
#define GRID "2 padding_mode:zeros|border|reflection=\"zeros\" align_corners:bool=false"
#define GRID_SAMPLE(mode) "grid_sample($0, $1, " mode ", $padding_mode, $align_corners)"
#define REGIONS                                                                                    \
    "3 output_height:int output_width:int sampling_ratio:int=0 spatial_scale:float=1.0 "           \
    "mode:avg|max=\"avg\""

static bool says(const OnnxNode *node, const char *name, const char *word) {
    return strcmp(onnx_string(node, name, ""), word) == 0;
}

static bool has_mapping(const OnnxNode *node, const char *mapping) {
    return strcmp(onnx_string(node, "coordinate_transformation_mode", "half_pixel"), mapping) == 0;
}

// Whether a Resize enlarges a 2D image a whole number of times, just as `interpolate` does.
static bool is_interpolation(const OnnxNode *node) {
    const OnnxTensor *scales = node->inputs.items[2]->constant;
    if (shape_elements(&scales->shape) != 4) return false;
    const double *by = scales->reals;
    if (by[0] != 1 || by[1] != 1 || by[2] != by[3] || by[2] < 1 || by[2] != floor(by[2]))
        return false;
    if (says(node, "mode", "linear"))
        return has_mapping(node, "half_pixel") || has_mapping(node, "pytorch_half_pixel") ||
               has_mapping(node, "align_corners");
    return !says(node, "mode", "cubic") && has_mapping(node, "asymmetric") &&
           says(node, "nearest_mode", "floor");
}

static void write_interpolation(const OnnxNode *node, Text *source) {
    text_add(source, "interpolate($0, scale_factor = ");
    spell_element(source, node->inputs.items[2]->constant, 2);
    if (says(node, "mode", "linear")) text_add(source, ", mode = \"bilinear\"");
    text_add(source, has_mapping(node, "align_corners") ? ", align_corners = true)" : ")");
}

const OnnxOperator onnx_image_operators[] = {
    {"Conv", 1, 0, "2..3" FILTERS, ONNX_CALL("conv"), NULL, "conv"},
    {"ConvTranspose", 1, 0, "2..3" FILTERS " output_padding:ints output_shape:ints",
     ONNX_CALL("conv_transpose"), NULL, "conv"},
    {"ConvInteger", 10, 0, "2..4" FILTERS, ONNX_CALL("conv_integer"), NULL, "quantize"},
    {"QLinearConv", 10, 0, "8..9" FILTERS, ONNX_CALL("qlinear_conv"), NULL, "quantize"},
    {"DeformConv", 19, 0, "3..5" STEPS " group:int~ offset_group:int~ kernel_shape:ints~",
     ONNX_CALL("deform_conv"), "!rank:0=3 !rank:0=5", "conv"},
    {"CausalConvWithState", 27, 0, "2..4 activation:none|silu|swish=\"none\"",
     ONNX_CALL("causal_conv_with_state"), NULL, "conv", 2},
    {"Col2Im", 18, 0, "3" STEPS, "onnx_col2im($0, $1:list, $2:list$attributes)", NULL, "conv"},

    {"AveragePool", 1, 0, POOL " count_include_pad:bool=false", ONNX_CALL("average_pool"), NULL,
     "conv"},
    {"LpPool", 2, 0, POOL " p:int=2", ONNX_CALL("lp_pool"), NULL, "conv"},
    {"MaxPool", 1, 0, POOL " storage_order:int=0", ONNX_CALL("max_pool"), NULL, "conv"},
    {"MaxPool", 8, 0, NULL, ONNX_CALL("max_pool_with_indices"), NULL, "conv", 2},
    {"MaxUnpool", 9, 0, "2..3 kernel_shape:ints! strides:ints pads:ints",
     "onnx_max_unpool($0, $1, $2:list$attributes)", NULL, "conv"},
    {"GlobalAveragePool", 1, 0, "1", "adaptive_avg_pool2d($0, 1)", "rank:0=4"},
    {"GlobalAveragePool", 1, 0, NULL, ONNX_CALL("global_average_pool"), NULL, "conv"},
    {"GlobalMaxPool", 1, 0, "1", "adaptive_max_pool2d($0, 1)", "rank:0=4"},
    {"GlobalMaxPool", 1, 0, NULL, ONNX_CALL("global_max_pool"), NULL, "conv"},
    {"GlobalLpPool", 2, 0, "1 p:int=2", ONNX_CALL("global_lp_pool"), NULL, "conv"},

    {"Upsample", 7, 8, "1 scales:floats!" MODE, EARLY_RESIZE("$scales")},
    {"Upsample", 9, 0, "2" MODE, EARLY_RESIZE("$1:list")},
    {"Resize", 10, 10, "2" MODE, EARLY_RESIZE("$1:list")},
    {"Resize", 11, 0, RESIZE, NULL, "float:0 const:2 !has:3 !has:axes", .applies = is_interpolation,
     .write = write_interpolation},
    {"Resize", 11, 0, NULL, "onnx_resize($0, $1:list, $2:list, $3:list$attributes)", NULL,
     "resize"},
    {"AffineGrid", 20, 0, "2 align_corners:bool=false", "onnx_affine_grid($0, $1:list$attributes)",
     NULL, "resize"},
    {"GridSample", 16, 19, GRID " mode:nearest|bilinear|bicubic", "grid_sample($0, $1$attributes)"},
    {"GridSample", 20, 0, GRID " mode:nearest|linear|cubic=\"linear\"", GRID_SAMPLE("\"bilinear\""),
     "mode=\"linear\""},
    {"GridSample", 20, 0, NULL, GRID_SAMPLE("\"bicubic\""), "mode=\"cubic\""},
    {"GridSample", 20, 0, NULL, GRID_SAMPLE("$mode")},

    {"RoiAlign", 10, 15, REGIONS,
     "onnx_roi_align($inputs$attributes, coordinate_transformation_mode = \"output_half_pixel\")",
     NULL, "detect"},
    {"RoiAlign", 16, 0, REGIONS " coordinate_transformation_mode:half_pixel|output_half_pixel",
     ONNX_CALL("roi_align"), NULL, "detect"},
    {"MaxRoiPool", 1, 0, "2 pooled_shape:ints! spatial_scale:float=1.0", ONNX_CALL("max_roi_pool"),
     NULL, "detect"},
    {"NonMaxSuppression", 10, 0, "2..5 center_point_box:bool=false",
     "onnx_non_max_suppression($0, $1, $2:number, $3:number, $4:number$attributes)", NULL,
     "detect"},
    {0},
};
