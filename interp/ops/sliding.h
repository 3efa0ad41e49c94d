// sliding.h: what convolution and pooling share: windows from a script's arguments, and images.
//
// To a script an image is [batch, channels, one to three axes]. The f32 kernels want its channels
// last, so their results are strided that way, and a network of them copies only its input.
#pragma once

#include "interp/ops/args.h"
#include "kernels/window.h"

// A Window for each of an image's own axes, without its lengths, and small enough for a node.
typedef struct {
    int32_t kernel[WINDOW_AXES], stride[WINDOW_AXES], dilation[WINDOW_AXES];
    int32_t pad_begin[WINDOW_AXES], pad_end[WINDOW_AXES];
} Sliding;

// The three windows that make the image `out` from `in`.
void sliding_windows(const Sliding *sliding, const Shape *in, const Shape *out, Window *axes);

// For plain loops: the row-major position in an input image that one tap of the window of one
// output pixel reads, or -1 for padding.
int64_t position_under(const Window *axes, size_t pixel, size_t tap);

// ---- Building. `dimensions` is the number of an image's own axes.

// Gives x an axis for the batch if it has none, and takes that away from the result again.
Node *build_batched(Builder *b, Node *x, int dimensions);
Node *build_unbatched(Builder *b, Node *y, const Node *x);

// One int for all dimensions, or one for each.
void arg_per_axis(Builder *b, Value value, const char *name, int least, int dimensions,
                  int32_t *out);

// Those, or all the beginnings and then all the ends, or "same" or "valid". The rest of `sliding`
// must be set.
void arg_padding(Builder *b, Value value, int dimensions, Sliding *sliding);

// The shape of x with as many pixels as there are windows. Fails if there are none.
Shape sliding_shape(Builder *b, const Node *x, const Sliding *sliding, bool ceil_mode);

// ---- Running

bool tensor_is_channels_last(const Tensor *tensor);

const float *job_image(Job *job, const Tensor *tensor); // as job_elements(), with channels last
float *job_allocate_image(Job *job);                    // as job_allocate(), likewise
bool job_reuse_image(Job *job, const Node *input, int uses); // as job_reuse()
