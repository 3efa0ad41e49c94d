// difference.c: a block of ordinary values is summed in doubles, several side by side so that the
// compiler can use vectors. Any other goes one by one in long doubles, which hold every 64-bit
// integer and the square of every double.
#include "interp/inspect/difference.h"

#include <math.h>

#include "lang/graph/tensor.h"

enum { LANES = 2 };
typedef double Reals __attribute__((vector_size(LANES * sizeof(double))));
typedef int64_t Masks __attribute__((vector_size(LANES * sizeof(int64_t))));

static Elements elements_from(Elements run, size_t first) {
    return (Elements){run.dtype, (const char *)run.data + first * dtype_size(run.dtype)};
}

// Converts with no loss, and gives the block as a run.
static Elements widen(Elements run, size_t count, Block *block) {
    dtype_convert(dtype_widest(run.dtype), block, run.dtype, run.data, count);
    return (Elements){dtype_widest(run.dtype), block};
}

static long double wide_at(Elements wide, size_t i) {
    if (wide.dtype == DTYPE_F64) return ((const double *)wide.data)[i];
    if (wide.dtype == DTYPE_U64) return ((const uint64_t *)wide.data)[i];
    return ((const int64_t *)wide.data)[i];
}

static bool are_same(long double a, long double b) { return a == b || (isnan(a) && isnan(b)); }

static void add_exactly(Difference *difference, Elements a, Elements b, size_t count) {
    Block blocks[2];
    a = widen(a, count, &blocks[0]);
    b = widen(b, count, &blocks[1]);
    for (size_t i = 0; i < count; i++) {
        long double x = wide_at(a, i), y = wide_at(b, i), error = fabsl(x - y);
        difference->changed += !are_same(x, y);
        if (!isfinite(x) || !isfinite(y)) {
            difference->not_finite += !are_same(x, y);
            continue;
        }
        if (error > difference->largest) difference->largest = error;
        difference->errors += error * error;
        difference->aa += x * x;
        difference->bb += y * y;
        difference->ab += x * y;
    }
}

static const float *as_floats(Elements run, size_t count, float *spare) {
    if (run.dtype == DTYPE_F32) return run.data;
    dtype_convert(DTYPE_F32, spare, run.dtype, run.data, count);
    return spare;
}

static bool fits_a_float(DType dtype) { return dtype == DTYPE_F32 || dtype_size(dtype) <= 2; }

// Adds nothing, and says so, if the block needs add_exactly().
static bool add_quickly(Difference *difference, Elements a, Elements b, size_t count) {
    if (!fits_a_float(a.dtype) || !fits_a_float(b.dtype) || count % LANES) return false;
    float spare[2][BLOCK_SIZE];
    const float *xs = as_floats(a, count, spare[0]), *ys = as_floats(b, count, spare[1]);
    Reals errors = {0}, aa = {0}, bb = {0}, ab = {0};
    Masks changed = {0};
    double most[LANES] = {0}; // of the squares
    for (size_t i = 0; i < count; i += LANES) {
        Reals x = {xs[i], xs[i + 1]}, y = {ys[i], ys[i + 1]}, square = (x - y) * (x - y);
        changed -= x != y;
        errors += square, aa += x * x, bb += y * y, ab += x * y;
        for (int lane = 0; lane < LANES; lane++)
            most[lane] = square[lane] > most[lane] ? square[lane] : most[lane];
    }
    if (!isfinite(errors[0] + errors[1])) return false;
    for (int lane = 0; lane < LANES; lane++) {
        if (sqrt(most[lane]) > difference->largest) difference->largest = sqrt(most[lane]);
        difference->changed += changed[lane];
        difference->errors += errors[lane];
        difference->aa += aa[lane];
        difference->bb += bb[lane];
        difference->ab += ab[lane];
    }
    return true;
}

void difference_add(Difference *difference, Elements a, Elements b, size_t count) {
    for (size_t done = 0; done < count; done += BLOCK_SIZE) {
        size_t length = block_length((int64_t)done, (int64_t)count);
        Elements x = elements_from(a, done), y = elements_from(b, done);
        if (!add_quickly(difference, x, y, length)) add_exactly(difference, x, y, length);
    }
    difference->count += (int64_t)count;
}

void difference_merge(Difference *difference, const Difference *more) {
    difference->count += more->count;
    difference->changed += more->changed;
    difference->not_finite += more->not_finite;
    difference->largest = fmaxl(difference->largest, more->largest);
    difference->errors += more->errors;
    difference->aa += more->aa;
    difference->bb += more->bb;
    difference->ab += more->ab;
}

double difference_largest(const Difference *difference) {
    return difference->not_finite ? INFINITY : (double)difference->largest;
}

double difference_relative(const Difference *difference) {
    if (difference->changed == 0) return 0;
    if (difference->not_finite || difference->aa == 0) return INFINITY;
    return (double)sqrtl(difference->errors / difference->aa);
}

double difference_cosine(const Difference *difference) {
    if (difference->aa == 0 || difference->bb == 0) return NAN;
    return fmax(-1, fmin(1, (double)(difference->ab / sqrtl(difference->aa * difference->bb))));
}

int64_t count_outside(Tolerance tolerance, Elements a, Elements b, size_t count) {
    int64_t outside = 0;
    for (size_t done = 0; done < count; done += BLOCK_SIZE) {
        size_t length = block_length((int64_t)done, (int64_t)count);
        Block blocks[2];
        Elements xs = widen(elements_from(a, done), length, &blocks[0]);
        Elements ys = widen(elements_from(b, done), length, &blocks[1]);
        for (size_t i = 0; i < length; i++) {
            long double x = wide_at(xs, i), y = wide_at(ys, i);
            outside += isfinite(x) && isfinite(y)
                           ? fabsl(x - y) > tolerance.absolute + tolerance.relative * fabsl(x)
                           : !are_same(x, y);
        }
    }
    return outside;
}
