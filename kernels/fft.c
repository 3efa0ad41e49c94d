// fft.c: the real FFT, with one frame in each lane of a vector.
//
// An even number of samples is taken as half as many complex points, and the result untangled. The
// complex transform is Stockham's, which needs no reordering. A length with a large prime factor
// goes through Bluestein's identity, which makes it a convolution of a power-of-two length.
#include "kernels/fft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/leaves.h"
#include "kernels/memory.h"
#include "kernels/sizes.h"

typedef struct {
    const Cpu *cpu;
    size_t frames, n;
    float *y;
    const float *x;
    ptrdiff_t x_stride;
    size_t points;       // of the complex transform: n / 2, or n if that is odd
    size_t length;       // of the Stockham transform: `points`, or more for Bluestein
    size_t point_floats; // 2 * lanes
    Complex *roots;      // [length], and the owner of the other tables
    Complex *real_roots; // [points / 2 + 1], for untangling
    Complex *chirp;      // [points], for Bluestein
    Complex *filter;     // [length], for Bluestein
} Fft;

// The radix of the next pass over n > 1 points, or 0 if all its factors are too large.
static size_t next_radix(size_t n) {
    if (n % 4 == 0) return 4;
    for (size_t radix = 2; radix <= FFT_MAX_RADIX; radix++)
        if (n % radix == 0) return radix;
    return 0;
}

static size_t stockham_length(size_t points) {
    size_t rest = points, length = 1;
    for (size_t radix; rest > 1 && (radix = next_radix(rest));) rest /= radix;
    if (rest == 1) return points;
    while (length < 2 * points - 1) length *= 2;
    return length;
}

// exp(-2 pi i j / n)
static Complex root_of_unity(size_t j, size_t n) {
    double angle = -2 * M_PI * (double)j / (double)n;
    return (Complex){(float)cos(angle), (float)sin(angle)};
}

// Two buffers of length + 1 points. Each pass writes to the spare one, and they change places.
typedef struct {
    float *data, *spare;
} Buffers;

static Buffers thread_buffers(const Fft *fft, int thread) {
    float *scratch = pool_scratch(fft->cpu->pool, thread);
    return (Buffers){scratch, scratch + (fft->length + 1) * fft->point_floats};
}

static void stockham(const Fft *fft, Buffers *buffers) {
    for (size_t done = 1, radix; (radix = next_radix(fft->length / done)); done *= radix) {
        fft->cpu->kernels->fft->pass(fft->length, radix, done, fft->roots, buffers->spare,
                                     buffers->data);
        *buffers = (Buffers){buffers->spare, buffers->data};
    }
}

// The inverse transform in the middle is a forward one between two conjugations.
static void bluestein(const Fft *fft, Buffers *buffers) {
    const FftLeaves *leaves = fft->cpu->kernels->fft;
    leaves->modulate(fft->points, buffers->data, fft->chirp, false);
    stockham(fft, buffers);
    leaves->modulate(fft->length, buffers->data, fft->filter, true);
    stockham(fft, buffers);
    leaves->modulate(fft->points, buffers->data, fft->chirp, true);
}

// The chirp is exp(-pi i j^2 / points). Wrapped around, its transform is the conjugate of that of
// its conjugate, which is the filter that bluestein() needs.
static void prepare_bluestein(const Fft *fft) {
    Buffers buffers = thread_buffers(fft, 0);
    size_t lanes = fft->point_floats / 2;
    memset(buffers.data, 0, fft->length * fft->point_floats * sizeof(float));
    for (size_t j = 0, square = 0; j < fft->points; j++) {
        fft->chirp[j] = root_of_unity(square, 2 * fft->points);
        square = (square + 2 * j + 1) % (2 * fft->points);
        float *point = buffers.data + j * fft->point_floats;
        float *mirror = buffers.data + (j ? fft->length - j : 0) * fft->point_floats;
        point[0] = mirror[0] = fft->chirp[j].re;
        point[lanes] = mirror[lanes] = fft->chirp[j].im;
    }
    stockham(fft, &buffers);
    for (size_t j = 0; j < fft->length; j++) {
        const float *point = buffers.data + j * fft->point_floats;
        fft->filter[j] =
            (Complex){point[0] / (float)fft->length, point[lanes] / (float)fft->length};
    }
}

static bool prepare_tables(Fft *fft) {
    size_t real_roots = fft->points / 2 + 1;
    fft->roots = lines_alloc(2 * fft->length + real_roots + fft->points, sizeof(Complex));
    if (!fft->roots) return false;
    fft->real_roots = fft->roots + fft->length;
    fft->chirp = fft->real_roots + real_roots;
    fft->filter = fft->chirp + fft->points;
    for (size_t j = 0; j < fft->length; j++) fft->roots[j] = root_of_unity(j, fft->length);
    for (size_t j = 0; j < real_roots; j++) fft->real_roots[j] = root_of_unity(j, 2 * fft->points);
    if (fft->length != fft->points) prepare_bluestein(fft);
    return true;
}

static void transform_frames(void *context, size_t begin, size_t end, int thread) {
    const Fft *fft = context;
    const Kernels *kernels = fft->cpu->kernels;
    size_t lanes = kernels->fft->lanes, y_row = 2 * (fft->n / 2 + 1);
    bool even = fft->n % 2 == 0;
    Buffers buffers = thread_buffers(fft, thread);
    for (size_t first = begin * lanes; first < end * lanes; first += lanes) {
        size_t frames = smaller(lanes, fft->frames - first);
        memset(buffers.data, 0, fft->length * fft->point_floats * sizeof(float));
        Matrix samples = {fft->x + strided(first, fft->x_stride), 1, fft->x_stride, 0};
        kernels->matmul->gather(fft->n, frames, buffers.data, (ptrdiff_t)(even ? lanes : 2 * lanes),
                                &samples);
        if (fft->length == fft->points)
            stockham(fft, &buffers);
        else
            bluestein(fft, &buffers);
        if (even) kernels->fft->untangle(fft->points, buffers.data, fft->real_roots);
        Matrix bins = {buffers.data, 1, (ptrdiff_t)lanes, 0};
        kernels->matmul->gather(frames, y_row, fft->y + first * y_row, (ptrdiff_t)y_row, &bins);
    }
}

bool cpu_rfft(const Cpu *cpu, size_t frames, size_t n, float *y, const float *x,
              ptrdiff_t x_stride) {
    if (frames == 0 || n == 0) return true;
    size_t lanes = cpu->kernels->fft->lanes;
    Fft fft = {.cpu = cpu, .frames = frames, .n = n, .y = y, .x = x, .x_stride = x_stride};
    fft.points = n % 2 ? n : n / 2;
    fft.length = stockham_length(fft.points);
    fft.point_floats = 2 * lanes;
    size_t bytes = capped_product(fft.length + 1, 2 * fft.point_floats * sizeof(float));
    if (!pool_reserve(cpu->pool, bytes) || !prepare_tables(&fft)) return false;
    pool_for(cpu->pool, divide_up(frames, lanes), bytes / sizeof(float), transform_frames, &fft);
    free(fft.roots);
    return true;
}
