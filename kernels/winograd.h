// winograd.h: 3 by 3 convolution with a quarter of the multiplications, by Winograd's method.
// For the files of kernels/ alone.
//
// The output is cut into tiles of 4 by 4 pixels, each of which reads 6 by 6 inputs. Transformed to
// 36 points, inputs and filters convolve by plain multiplication. So for each point there is one
// matrix product, [tiles, in] @ [in, out], and the 36 results transform back into a tile.
#ifndef KERNELS_WINOGRAD_H
#define KERNELS_WINOGRAD_H

#include "kernels/conv_method.h"

enum {
    POINTS = WINOGRAD_SIDE * WINOGRAD_SIDE,
    TAPS = WINOGRAD_KERNEL * WINOGRAD_KERNEL,
    BLOCK_COLUMNS = 64,
};

typedef struct {
    const Pass *pass;
    const Kernels *kernels;
    size_t in, out;
    size_t width;         // of a panel
    size_t across, down;  // tiles in a plane
    size_t tiles;         // in all
    const float *zeros;   // a pixel of padding
    size_t rows, columns; // of a block: tiles or input channels, and output channels
    size_t row_blocks, column_blocks;
    bool by_steps;
    const ptrdiff_t *input_rows, *sum_rows; // the tables of a point's product
    size_t *held; // for each thread, the first of the tiles whose inputs are in its scratch
    size_t chunks;
    const float *source;
    float *target;
} Plan;

// Where a tile's outputs start.
typedef struct {
    size_t image, plane, row, column;
} Tile;

// The distance between the matrices of two points. The odd line keeps them in different cache sets.
static inline size_t point_floats(size_t rows, size_t columns) {
    return round_up(rows * columns, (size_t)2 * LINE_FLOATS) + LINE_FLOATS;
}

Plan winograd_plan(const Pass *pass);

Tile find_tile(const Plan *plan, size_t index);
ptrdiff_t tile_offset(Tile tile, const ImageStrides *strides);

// Points at a square of a plane of these sizes, which may overhang on any side.
void find_square(const Plan *plan, const float *data, const ImageStrides *strides, Tile tile,
                 const size_t sizes[2], size_t side, const float **pixels);

// Transforms some channels of the inputs of `count` tiles into rows of `row` floats.
void transform_inputs(const Plan *plan, size_t first, size_t count, size_t channel, size_t channels,
                      Points points, size_t row);

// Rows of x and y that are fetched into the L2 cache a little at a time, while products keep the
// core busy. Otherwise the transforms would do little but wait for them.
typedef struct {
    const float *data[2];
    size_t floats[2];
} Upcoming;

// Roughly the rows of `count` tiles, from first[0] on in x and from first[1] on in y. Leaves out
// what would crowd the cache.
Upcoming find_upcoming(const Plan *plan, const size_t first[2], size_t count);
void fetch_part(const Upcoming *upcoming, size_t part, size_t parts);

// The ConvMethod's functions for the gradient of the weight.
size_t winograd_sum_floats(const Pass *pass);
bool winograd_gather(const Pass *pass, size_t chunks, float *sums, float *room);
void winograd_unpack(const Pass *pass, float *weight, const float *sums);

#endif
