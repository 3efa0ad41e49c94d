// kernels_support.h: what the kernel tests share: the sets to test, random inputs and comparisons.
#ifndef TESTS_UNIT_KERNELS_SUPPORT_H
#define TESTS_UNIT_KERNELS_SUPPORT_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/epilogue.h"
#include "kernels/kernels.h"
#include "tests/unit/suite.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

// Unlike ck_assert_msg, costs nothing when it passes, so it can go in a loop over elements.
#define EXPECT(condition, ...) ((condition) ? (void)0 : (void)ck_abort_msg(__VA_ARGS__))

// Every set that the CPU has, and then the emulated AVX-512 if it lacks the real one. A variant
// with VNNI differs from its set in products of integers alone, so only their tests ask for those.
static bool tests_vnni;
static inline const Kernels *tested_set(size_t index) {
#ifdef NEON_ALONE // qemu is slow, and the portable set is tested without it
    ck_assert_str_eq(kernels_at(0)->name, "neon");
    if (index > 0) return NULL;
#endif
    for (size_t i = 0; kernels_at(i); i++)
        if ((tests_vnni || !strstr(kernels_at(i)->name, "vnni")) && index-- == 0)
            return kernels_at(i);
#ifdef __x86_64__
    extern const Kernels kernels_avx512_emulated, kernels_avx512_emulated_vnni_emulated,
        kernels_avx2_vnni_emulated;
    if (!kernels_find("avx2")) return NULL;
    if (!kernels_find("avx512") && index-- == 0) return &kernels_avx512_emulated;
    if (tests_vnni && index == 0) return &kernels_avx512_emulated_vnni_emulated;
    if (tests_vnni && index == 1) return &kernels_avx2_vnni_emulated;
#endif
    return NULL;
}

// Exactly as large as asked, so that the address sanitizer sees any step past the end.
static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count * size : 1, 1);
    if (!memory) abort();
    return memory;
}

// Evenly spread over [-1, 1).
static inline float *random_floats(size_t count, uint64_t seed) {
    float *x = allocate(count, sizeof *x);
    for (size_t i = 0; i < count; i++) {
        seed = (seed + 1) * 6364136223846793005U;
        x[i] = (float)(seed >> 40) * 0x1p-23F - 1;
    }
    return x;
}

// Within tolerance * (1 + |want|), or the same infinity, or both NaN.
static inline bool is_close(float got, double want, double tolerance) {
    if (!isfinite(want)) return isnan(want) ? isnan(got) : got == want;
    return fabs(got - want) <= tolerance * (1 + fabs(want));
}

static inline bool same_bits(const void *a, const void *b, size_t bytes) {
    return memcmp(a, b, bytes) == 0;
}

// A whole operation and what it should give.
typedef struct {
    void (*run)(const Cpu *cpu, const void *operation, float *y);
    const void *operation;
    size_t count;       // of y
    const float *start; // what y holds beforehand; NULL for nothing of use
    const double *want;
    double tolerance;
} Trial;

static inline float *run_trial(const Trial *trial, const Kernels *kernels, int threads) {
    Cpu cpu = {kernels, pool_create(threads)};
    ck_assert_ptr_nonnull(cpu.pool);
    ck_assert(pool_reserve(cpu.pool, 1 << 16));
    for (int i = 0; i < pool_threads(cpu.pool); i++) // NaN shows up any use of stale scratch
        memset(pool_scratch(cpu.pool, i), 0xff, 1 << 16);
    float *y = allocate(trial->count, sizeof *y);
    for (size_t i = 0; i < trial->count; i++) y[i] = trial->start ? trial->start[i] : 1e30F;
    trial->run(&cpu, trial->operation, y);
    pool_free(cpu.pool);
    return y;
}

// Holds every set to the wanted values, and to the same bits on 1, 2 and 5 threads.
static inline void check_trial(Trial trial) {
    const Kernels *kernels;
    for (size_t set = 0; (kernels = tested_set(set)); set++) {
        float *y = run_trial(&trial, kernels, 1);
        for (size_t i = 0; i < trial.count; i++)
            EXPECT(is_close(y[i], trial.want[i], trial.tolerance), "%s: y[%zu] is %.9g, not %.9g",
                   kernels->name, i, y[i], trial.want[i]);
        for (int threads = 2; threads <= 5; threads += 3) {
            float *again = run_trial(&trial, kernels, threads);
            for (size_t i = 0; i < trial.count; i++)
                EXPECT(isnan(y[i]) ? isnan(again[i]) : same_bits(y + i, again + i, sizeof *y),
                       "%s: y[%zu] changes on %d threads", kernels->name, i, threads);
            free(again);
        }
        free(y);
    }
}

static inline double exact_sigmoid(double x) { return 1 / (1 + exp(-x)); }
static inline double exact_relu(double x) { return x < 0 ? 0 : x; }
static inline double exact_silu(double x) { return x * exact_sigmoid(x); }
static inline double exact_gelu(double x) { return x * erfc(-x * M_SQRT1_2) / 2; }
static inline double exact_gelu_tanh(double x) { // (1 + tanh(u)) / 2 is sigmoid(2u)
    return x * exact_sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}

static inline double exact_epilogue(const Epilogue *epilogue, double sum, size_t bias_index,
                                    size_t index) {
    double residual = epilogue->residual ? epilogue->residual[index] : 0;
    double x = sum * (epilogue->scale ? epilogue->scale[bias_index] : 1) +
               (epilogue->bias ? epilogue->bias[bias_index] : 0);
    if (epilogue->residual_first) x += residual;
    switch (epilogue->activation) {
    case ACTIVATION_RELU: x = exact_relu(x); break;
    case ACTIVATION_GELU: x = exact_gelu(x); break;
    case ACTIVATION_GELU_TANH: x = exact_gelu_tanh(x); break;
    case ACTIVATION_SILU: x = exact_silu(x); break;
    case ACTIVATION_SIGMOID: x = exact_sigmoid(x); break;
    case ACTIVATION_TANH: x = tanh(x); break;
    case ACTIVATION_CLAMP: x = isnan(x) ? x : fmin(fmax(x, epilogue->low), epilogue->high); break;
    default: break;
    }
    return epilogue->residual_first ? x : x + residual;
}

#endif
