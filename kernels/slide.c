// slide.c: cuts the outputs of sliding windows into runs for the leaves.
#include "kernels/slide.h"

enum { RUN_PIXELS = 256 };

ImageStrides image_strides(const size_t *sizes, size_t channels) {
    ImageStrides strides = {.image = (ptrdiff_t)channels};
    for (int i = WINDOW_AXES; i-- > 0;) {
        strides.axis[i] = strides.image;
        strides.image = strided(sizes[i], strides.image);
    }
    return strides;
}

ImageStrides strides_in(const Window *axes, size_t channels) {
    return image_strides((size_t[]){axes[0].in, axes[1].in, axes[2].in}, channels);
}

ImageStrides strides_out(const Window *axes, size_t channels) {
    return image_strides((size_t[]){axes[0].out, axes[1].out, axes[2].out}, channels);
}

size_t slider_floats(const Window *axes) {
    return (axes[0].out + axes[1].out + axes[2].out) * (sizeof(Taps) / sizeof(float));
}

Slider slider_start(const Window *axes, ImageStrides x, ImageStrides y, float *room) {
    Slider slider = {.axes = axes, .x = x, .y = y};
    slider.length = even_block(axes[WIDTH].out, RUN_PIXELS, 1);
    slider.pieces = divide_up(axes[WIDTH].out, slider.length);
    slider.runs = axes[DEPTH].out * axes[HEIGHT].out * slider.pieces;
    Taps *taps = (Taps *)room;
    for (int i = 0; i < WINDOW_AXES; i++) {
        slider.taps[i] = taps;
        for (size_t out = 0; out < axes[i].out; out++) *taps++ = window_taps(&axes[i], out);
    }
    return slider;
}

RunOffsets slider_aim(const Slider *slider, size_t run, Slide *slide) {
    const Window *axes = slider->axes;
    size_t image = run / slider->runs, row = run % slider->runs / slider->pieces;
    size_t at[] = {row / axes[HEIGHT].out, row % axes[HEIGHT].out,
                   run % slider->pieces * slider->length};
    RunOffsets offsets = {strided(image, slider->x.image), strided(image, slider->y.image)};
    for (int i = 0; i < WINDOW_AXES; i++) {
        slide->taps[i] = &slider->taps[i][at[i]];
        slide->x_steps[i] = step_of(axes[i].kernel, axes[i].dilation, slider->x.axis[i]);
        offsets.y += strided(at[i], slider->y.axis[i]);
        if (i != WIDTH) offsets.x += strided(slide->taps[i]->first, slider->x.axis[i]);
    }
    slide->outputs = smaller(slider->length, axes[WIDTH].out - at[WIDTH]);
    slide->x_pixel = slider->x.axis[WIDTH];
    slide->y_pixel = slider->y.axis[WIDTH];
    return offsets;
}
