// export_sizes.c: to the evaluator a size is a plain int, so all that is known of a number that a
// script works out from sizes is what it came to in each walk. This looks for a formula that gives
// exactly that in all of them: scale * basis + shift, where the basis is made of known sizes.
#include <math.h>
#include <string.h>

#include "interp/onnx/export_mapping.h"

enum { LARGEST_DIVISOR = 256, LARGEST_FACTOR = 20 };

typedef enum { JUST, TIMES, PLUS, MINUS, OVER, MODULO, AT_MOST, AT_LEAST } Joint;

// ((factor * x + offset) JOINT (y, or else the constant)) * z, to a power. y and z may be NULL, and
// a factor of 0 stands for none.
typedef struct {
    KnownSize *x, *y, *z;
    Joint joint;
    double factor, offset, constant, power;
} Basis;

typedef struct {
    const double *series;
    size_t walks;
    bool is_real;
    Basis basis;
    double scale, shift;
} Fit;

static KnownSize *find_known(const Exporter *e, const double *series) {
    for (KnownSize *known = e->sizes.items; known < e->sizes.items + e->sizes.count; known++)
        if (memcmp(known->series, series, e->recording->walks * sizeof *series) == 0) return known;
    return NULL;
}

static void add_known(Exporter *e, KnownSize size) {
    sketch_check(&e->sketch, array_push(&e->sizes, size) || fail_memory(e->sketch.err));
}

void learn_sizes(Exporter *e, const Item *tensor) {
    for (int axis = 0; axis < rank_of(e, tensor); axis++) {
        const double *series = size_of(e, tensor, axis)->series;
        if (series && !find_known(e, series))
            add_known(e, (KnownSize){series, .tensor = e->terms[tensor->integer], .axis = axis});
    }
}

// ---- The search

static double basis_in_walk(const Basis *basis, size_t walk) {
    double x = fmax(basis->factor, 1) * basis->x->series[walk] + basis->offset;
    double y = basis->y ? basis->y->series[walk] : basis->constant;
    switch (basis->joint) {
    case JUST: break;
    case TIMES: x *= y; break;
    case PLUS: x += y; break;
    case MINUS: x -= y; break;
    case OVER: x = x >= 0 && y > 0 ? floor(x / y) : NAN; break;
    case MODULO: x = x >= 0 && y > 0 ? fmod(x, y) : NAN; break;
    case AT_MOST: x = fmin(x, y); break;
    case AT_LEAST: x = fmax(x, y); break;
    }
    if (basis->z) x *= basis->z->series[walk];
    return basis->power == 1 ? x : pow(x, basis->power);
}

static bool fits_as_it_is(Fit *fit, const Basis *basis) {
    size_t other = 1;
    while (other + 1 < fit->walks && fit->series[other] == fit->series[0]) other++;
    double first = basis_in_walk(basis, 0);
    double scale = (fit->series[other] - fit->series[0]) / (basis_in_walk(basis, other) - first);
    double shift = fit->series[0] - scale * first, slack = fit->is_real ? 1e-10 : 0;
    if (!isfinite(scale) || (!fit->is_real && scale != floor(scale))) return false;
    if (fabs(shift) <= slack * fabs(fit->series[0])) shift = 0;
    for (size_t walk = 0; walk < fit->walks; walk++) {
        double miss = scale * basis_in_walk(basis, walk) + shift - fit->series[walk];
        if (!(fabs(miss) <= slack * (fabs(fit->series[walk]) + fabs(shift)))) return false;
    }
    fit->basis = *basis;
    fit->scale = scale;
    fit->shift = shift;
    return true;
}

static bool fits(Fit *fit, Basis basis) {
    static const double powers[] = {1, -1, 0.5, -0.5};
    for (size_t i = 0; i < (fit->is_real ? COUNT_OF(powers) : 1); i++) {
        basis.power = powers[i];
        if (fits_as_it_is(fit, &basis)) return true;
    }
    return false;
}

static double spread_of(const double *series, size_t walks, double *least) {
    double most = *least = series[0];
    for (size_t walk = 1; walk < walks; walk++) {
        *least = fmin(*least, series[walk]);
        most = fmax(most, series[walk]);
    }
    return most - *least;
}

// A number that follows a size up to a limit, or from one on.
static bool fits_with_limit(Fit *fit, KnownSize *x) {
    double least = 0, unused = 0, most = spread_of(x->series, fit->walks, &least) + least;
    double spread = spread_of(fit->series, fit->walks, &unused);
    return fits(fit, (Basis){x, .joint = AT_MOST, .constant = least + spread}) ||
           fits(fit, (Basis){x, .joint = AT_LEAST, .constant = most - spread});
}

static bool fits_with_divisor(Fit *fit, KnownSize *x, int divisor) {
    for (int offset = 0; offset < divisor; offset++)
        for (Joint joint = OVER; joint <= MODULO; joint++)
            if (fits(fit, (Basis){x, .joint = joint, .offset = offset, .constant = divisor}))
                return true;
    for (int factor = 2; factor <= LARGEST_FACTOR; factor++)
        if (fits(fit, (Basis){x, .joint = OVER, .factor = factor, .constant = divisor}))
            return true;
    return false;
}

// The simplest come first.
static bool search(Fit *fit, KnownSize *first, const KnownSize *end) {
    for (KnownSize *x = first; x < end; x++)
        if (fits(fit, (Basis){.x = x})) return true;
    for (Joint joint = TIMES; joint <= AT_LEAST; joint++)
        for (KnownSize *x = first; x < end; x++)
            for (KnownSize *y = first; y < end; y++)
                if (fits(fit, (Basis){x, y, .joint = joint})) return true;
    for (KnownSize *x = first; x < end; x++) {
        if (fits_with_limit(fit, x)) return true;
        for (KnownSize *y = x; y < end; y++)
            for (KnownSize *z = y; z < end; z++)
                if (fits(fit, (Basis){x, y, z, .joint = TIMES})) return true;
    }
    for (int divisor = 2; divisor <= LARGEST_DIVISOR; divisor++)
        for (KnownSize *x = first; x < end; x++)
            if (fits_with_divisor(fit, x, divisor)) return true;
    return false;
}

// ---- Its nodes

static Term known_term(Exporter *e, KnownSize *known) {
    if (!known->term.name) known->term = EMIT(&known->tensor, "Gather(Shape(a), #%d)", known->axis);
    return known->term;
}

static Term fit_term(Exporter *e, const Fit *fit) {
    static const char *const operators[] = {"", "Mul", "Add", "Sub", "Div", "Mod", "Min", "Max"};
    const Basis *basis = &fit->basis;
    Term x = known_term(e, basis->x);
    if (basis->factor != 0) x = EMIT(&x, "Mul(a, %g)", basis->factor);
    if (basis->offset != 0) x = EMIT(&x, "Add(a, %.17g)", basis->offset);
    if (basis->joint != JUST) {
        Term y = basis->y ? known_term(e, basis->y) : EMIT(&x, "%.17g", basis->constant);
        x = EMIT(TERMS(x, y), "%s(a, b)", operators[basis->joint]);
    }
    if (basis->z) x = EMIT(TERMS(x, known_term(e, basis->z)), "Mul(a, b)");
    if (fit->is_real) x = sketch_cast(&e->sketch, x, DTYPE_F64);
    if (basis->power != 1) x = EMIT(&x, "Pow(a, %g)", basis->power);
    if (fit->scale != 1) x = EMIT(&x, "Mul(a, %.17g)", fit->scale);
    return fit->shift != 0 ? EMIT(&x, "Add(a, %.17g)", fit->shift) : x;
}

Term number_term(Exporter *e, const Item *number, DType dtype) {
    Fit fit = {number->series, e->recording->walks, .is_real = number->type == VALUE_FLOAT};
    if (e->sketch.failed) return (Term){0};
    if (!fit.series)
        return fit.is_real ? sketch_real(&e->sketch, number->real, dtype)
                           : sketch_integer(&e->sketch, number->integer, dtype);
    KnownSize *known = find_known(e, fit.series);
    if (known) return sketch_cast(&e->sketch, known_term(e, known), dtype);
    if (!search(&fit, e->sizes.items, e->sizes.items + e->sizes.count)) {
        sketch_check(&e->sketch, fail(e->sketch.err,
                                      "a number here depends on a free size in a way that cannot "
                                      "be exported to ONNX; fix that size with --input"));
        return (Term){0};
    }
    Term term = fit_term(e, &fit);
    if (!fit.is_real) add_known(e, (KnownSize){fit.series, .term = term});
    return sketch_cast(&e->sketch, term, dtype);
}
