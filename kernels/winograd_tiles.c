// winograd_tiles.c: when Winograd's method pays, and where its tiles lie in an image.
#include "kernels/winograd.h"

enum {
    LEAST_CHANNELS = 24, // with fewer, the transforms cost more than they save
    LEAST_TILES = 12,    // with fewer, so does reading a weight that is four times as large
    MOST_CHANNELS = 1024,
};

static size_t tiles_along(const Window *window) { return divide_up(window->out, WINOGRAD_OUT); }

bool winograd_pays(const Conv *conv) {
    const Window *axes = conv->axes, *depth = &axes[DEPTH];
    for (int i = HEIGHT; i <= WIDTH; i++)
        if (axes[i].kernel != WINOGRAD_KERNEL || axes[i].stride != 1 || axes[i].dilation != 1)
            return false;
    size_t tiles = tiles_along(&axes[HEIGHT]) * tiles_along(&axes[WIDTH]);
    return conv->groups == 1 && depth->kernel == 1 && depth->stride == 1 && depth->pad_begin == 0 &&
           depth->out <= depth->in &&
           smaller(conv->in_channels, conv->out_channels) >= LEAST_CHANNELS &&
           larger(conv->in_channels, conv->out_channels) <= MOST_CHANNELS &&
           conv->batch * depth->out * tiles >= LEAST_TILES &&
           2 * tiles * POINTS <= axes[HEIGHT].out * axes[WIDTH].out * TAPS;
}

Plan winograd_plan(const Pass *pass) {
    static const float zeros[MOST_CHANNELS];
    const Conv *conv = &pass->conv;
    Plan plan = {.pass = pass,
                 .kernels = pass->cpu->kernels,
                 .in = conv->in_channels,
                 .out = conv->out_channels,
                 .width = pass->cpu->kernels->matmul->panel_width,
                 .across = tiles_along(&conv->axes[WIDTH]),
                 .down = tiles_along(&conv->axes[HEIGHT]),
                 .zeros = zeros};
    plan.tiles = conv->batch * conv->axes[DEPTH].out * plan.down * plan.across;
    return plan;
}

Tile find_tile(const Plan *plan, size_t index) {
    size_t row = index / plan->across, plane = row / plan->down;
    size_t planes = plan->pass->conv.axes[DEPTH].out;
    return (Tile){plane / planes, plane % planes, row % plan->down * WINOGRAD_OUT,
                  index % plan->across * WINOGRAD_OUT};
}

ptrdiff_t tile_offset(Tile tile, const ImageStrides *strides) {
    return strided(tile.image, strides->image) + strided(tile.plane, strides->axis[DEPTH]) +
           strided(tile.row, strides->axis[HEIGHT]) + strided(tile.column, strides->axis[WIDTH]);
}

void find_square(const Plan *plan, const float *data, const ImageStrides *strides, Tile tile,
                 const size_t sizes[2], size_t side, const float **pixels) {
    data += strided(tile.image, strides->image) + strided(tile.plane, strides->axis[DEPTH]);
    for (size_t i = 0, row = tile.row; i < side; i++, row++)
        for (size_t j = 0, column = tile.column; j < side; j++, column++)
            *pixels++ = row < sizes[0] && column < sizes[1]
                            ? data + strided(row, strides->axis[HEIGHT]) +
                                  strided(column, strides->axis[WIDTH])
                            : plan->zeros;
}

void transform_inputs(const Plan *plan, size_t first, size_t count, size_t channel, size_t channels,
                      Points points, size_t row) {
    const Pass *pass = plan->pass;
    const Window *axes = pass->conv.axes;
    for (size_t i = 0; i < count; i++, points.data += row) {
        const float *pixels[POINTS];
        Tile tile = find_tile(plan, first + i);
        tile.row -= axes[HEIGHT].pad_begin; // wraps around, to far outside
        tile.column -= axes[WIDTH].pad_begin;
        find_square(plan, pass->x + channel, &pass->x_strides, tile,
                    (size_t[]){axes[HEIGHT].in, axes[WIDTH].in}, WINOGRAD_SIDE, pixels);
        plan->kernels->winograd->from_inputs(channels, pixels, &points);
    }
}

Upcoming find_upcoming(const Plan *plan, const size_t first[2], size_t count) {
    const Pass *pass = plan->pass;
    Upcoming upcoming = {.data = {pass->x, pass->y}};
    for (size_t i = 0; i < 2; i++) {
        if (first[i] >= plan->tiles) continue;
        const ImageStrides *strides = i == 0 ? &pass->x_strides : &pass->y_strides;
        size_t rows = i == 0 ? pass->conv.axes[HEIGHT].in : pass->conv.axes[HEIGHT].out;
        Tile top = find_tile(plan, first[i]);
        Tile bottom = find_tile(plan, smaller(first[i] + count, plan->tiles) - 1);
        top.row = smaller(top.row, rows);
        bottom.row = smaller(bottom.row + WINOGRAD_OUT + 1, rows);
        top.column = bottom.column = 0;
        size_t floats = (size_t)(tile_offset(bottom, strides) - tile_offset(top, strides));
        upcoming.data[i] += tile_offset(top, strides);
        if (floats <= plan->kernels->matmul->cache_floats) upcoming.floats[i] = floats;
    }
    return upcoming;
}

void fetch_part(const Upcoming *upcoming, size_t part, size_t parts) {
    for (size_t i = 0; i < 2; i++) {
        size_t length = round_up(upcoming->floats[i] / parts, LINE_FLOATS);
        size_t end = smaller((part + 1) * length, upcoming->floats[i]);
        for (size_t at = part * length; at < end; at += LINE_FLOATS)
            __builtin_prefetch(upcoming->data[i] + at, 0, 2);
    }
}
