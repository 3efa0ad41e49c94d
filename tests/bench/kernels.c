// kernels.c: the speed of the kernels, as a share of the machine's limits.
//
//     kernels [--tsv] [FILTER]     FILTER picks the rows whose names start with it
//     kernels --bandwidth          prints the median GB/s of reading memory, to set beside medians
//
// NNL_THREADS (2 by default) and NNL_ISA say what to run on. Each row takes turns with its limit,
// the FMA peak or the bandwidth of reading memory, and the best time of each counts. --tsv prints
// name, milliseconds, rate, unit and limit. A wrong product gives exit status 1.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "kernels/attention.h"
#include "kernels/conv.h"
#include "kernels/copy.h"
#include "kernels/fft.h"
#include "kernels/matmul.h"
#include "kernels/memory.h"
#include "kernels/narrow.h"
#include "kernels/rows.h"

enum {
    STREAM_FLOATS = 48000000, // far more than a cache holds
    ARRAY_FLOATS = 4 << 20,
    MAX_COPIES = 512,
    CHAINS = 12, // independent multiply-adds, enough to fill two pipes
    PEAK_STEPS = 50000,
    HEAVY = 1 << 20,
};

typedef struct {
    Cpu cpu;
    float *x, *y, *stream; // [ARRAY_FLOATS] twice, and [STREAM_FLOATS]
    Packed *packed[MAX_COPIES];
} Bench;

typedef enum { PREPACKED, OUT_IN, IN_OUT } Weights;

typedef struct Row Row;
struct Row {
    const char *name;
    double (*run)(Bench *bench, const Row *row); // returns the operations done or the bytes moved
    size_t size[5];
    bool streams; // its limit is memory, so it goes through copies of its data to outrun the cache
    Weights weights;
    Activation activation;
};

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// ---- The limits ----

// Defines a task that does nothing but multiply and add in registers.
#define TARGET(features) __attribute__((target(features)))
#define PEAK_TASK(name, target, lanes, step)                                                       \
    target static void name(void *context, size_t begin, size_t end, int thread) {                 \
        typedef float Vec __attribute__((vector_size((lanes) * sizeof(float))));                   \
        const float *x = context;                                                                  \
        Vec chains[CHAINS], a = x[thread] - (Vec){0}, b = a + 2, total = {0};                      \
        _Pragma("GCC unroll 12") for (int j = 0; j < CHAINS; j++) chains[j] = a + x[j];            \
        for (size_t i = 0; i < (end - begin) * PEAK_STEPS; i++) {                                  \
            _Pragma("GCC unroll 12") for (int j = 0; j < CHAINS; j++) chains[j] = (step);          \
        }                                                                                          \
        _Pragma("GCC unroll 12") for (int j = 0; j < CHAINS; j++) total += chains[j];              \
        volatile Vec sink = total;                                                                 \
        (void)sink;                                                                                \
    }

PEAK_TASK(peak_portable, , 4, b + a * chains[j])
#ifdef __x86_64__
PEAK_TASK(peak_avx2, TARGET("avx2,fma"), 8, _mm256_fmadd_ps(chains[j], a, b))
PEAK_TASK(peak_avx512, TARGET("avx512f"), 16, _mm512_fmadd_ps(chains[j], a, b))
#endif

static double run_peak(Bench *bench, const Row *row) {
    size_t tasks = 96 * (size_t)pool_threads(bench->cpu.pool);
    PoolTask *task = peak_portable;
    double lanes = 4;
    (void)row;
#ifdef __x86_64__
    if (strcmp(bench->cpu.kernels->name, "portable") != 0) {
        bool wide = strstr(bench->cpu.kernels->name, "avx512") != NULL;
        task = wide ? peak_avx512 : peak_avx2;
        lanes = wide ? 16 : 8;
    }
#endif
    pool_for(bench->cpu.pool, tasks, HEAVY, task, bench->x);
    return 2 * lanes * CHAINS * PEAK_STEPS * (double)tasks;
}

// Reads its range as six streams, which keeps more requests in flight than one does.
static void read_lines(void *context, size_t begin, size_t end, int thread) {
    typedef float Quad __attribute__((vector_size(16)));
    const volatile Quad *x = context;
    size_t part = (end - begin) * 4;
    (void)thread;
    for (size_t i = begin * 24; i < begin * 24 + part; i += 2) {
        _Pragma("GCC unroll 6") for (size_t stream = 0; stream < 6; stream++) {
            (void)x[i + stream * part];
        }
    }
}

static double run_bandwidth(Bench *bench, const Row *row) {
    (void)row;
    pool_for(bench->cpu.pool, STREAM_FLOATS / 96, 96, read_lines, bench->stream);
    return (double)STREAM_FLOATS * sizeof(float);
}

// ---- The kernels ----

static size_t copies_of(const Row *row, size_t floats) {
    return row->streams ? STREAM_FLOATS / floats : 1;
}

static Matmul matmul_of(const Bench *bench, const Row *row, size_t copy) {
    size_t m = row->size[0], k = row->size[1], n = row->size[2];
    const float *weight = bench->stream + copy * k * n;
    return (Matmul){.batch = 1,
                    .m = m,
                    .k = k,
                    .n = n,
                    .a = {bench->x, (ptrdiff_t)k, 1, 0},
                    .b = row->weights == IN_OUT ? (Matrix){weight, (ptrdiff_t)n, 1, 0}
                                                : (Matrix){weight, 1, (ptrdiff_t)k, 0},
                    .packed = bench->packed[copy],
                    .y = bench->y,
                    .y_row = (ptrdiff_t)n,
                    .epilogue = {.bias = bench->x, .activation = row->activation}};
}

// size: m, k, n. The first run packs the weights.
static double run_matmul(Bench *bench, const Row *row) {
    size_t weights = row->size[1] * row->size[2], copies = copies_of(row, weights);
    for (size_t i = 0; i < copies; i++) {
        Matmul matmul = matmul_of(bench, row, i);
        if (row->weights == PREPACKED && !matmul.packed)
            bench->packed[i] = packed_create(&bench->cpu, matmul.k, matmul.n, matmul.b);
        if (!cpu_matmul(&bench->cpu, &matmul)) return NAN;
    }
    return (double)(copies * weights * (row->streams ? sizeof(float) : 2 * row->size[0]));
}

// size: m, k, n. The weight is in q8, and all its bytes are 0x11.
static double run_q8(Bench *bench, const Row *row) {
    size_t k = row->size[1], n = row->size[2];
    if (!bench->packed[0]) {
        bench->packed[0] = narrow_create(&bench->cpu, NARROW_Q8, k, n);
        if (!bench->packed[0]) return NAN;
        narrow_fill(&bench->cpu, bench->packed[0], 0, n, memset(bench->y, 0x11, 2 * k * n));
    }
    Matmul matmul = matmul_of(bench, row, 0);
    return cpu_matmul(&bench->cpu, &matmul) ? (double)(2 * matmul.m * k * n) : NAN;
}

// Checks a scattering of the last product's elements.
static bool is_right(const Bench *bench, const Row *row) {
    Matmul p = matmul_of(bench, row, copies_of(row, row->size[1] * row->size[2]) - 1);
    for (size_t at = 0; at < p.m * p.n; at += 997) {
        double want = p.epilogue.bias[at % p.n];
        for (size_t i = 0; i < p.k; i++)
            want += (double)p.a.data[at / p.n * p.k + i] *
                    p.b.data[i * (size_t)p.b.row + at % p.n * (size_t)p.b.column];
        if (row->activation == ACTIVATION_GELU) want *= erfc(-want * M_SQRT1_2) / 2;
        if (!(fabs(p.y[at] - want) < 1e-3)) return false;
    }
    return true;
}

// size: heads, queries, keys, depth, causal. Heads are views of [time, heads * depth].
static double run_attention(Bench *bench, const Row *row) {
    size_t heads = row->size[0], queries = row->size[1], keys = row->size[2], depth = row->size[3];
    size_t cache = keys * heads * depth, copies = copies_of(row, 2 * cache);
    HeadStrides strides = {0, (ptrdiff_t)depth, (ptrdiff_t)(heads * depth)};
    for (size_t i = 0; i < copies; i++) {
        const float *k = bench->stream + 2 * i * cache;
        Attention a = {1,
                       heads,
                       heads,
                       queries,
                       keys,
                       depth,
                       depth,
                       bench->x,
                       k,
                       k + cache,
                       .y = bench->y,
                       .scale = 0.125F,
                       .causal = row->size[4]};
        a.q_strides = a.k_strides = a.v_strides = a.y_strides = strides;
        if (!cpu_attention(&bench->cpu, &a)) return NAN;
    }
    if (row->streams) return (double)(copies * 2 * cache * sizeof(float));
    return (double)(queries * cache * (row->size[4] ? 2 : 4));
}

// size: in channels (0 for depthwise), out channels, height, width, stride. The kernel is 3 wide.
static double run_conv(Bench *bench, const Row *row) {
    size_t in = row->size[0], out = row->size[1];
    Window sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = (Window){row->size[2 + i], 0, 3, row->size[4], 1, 1, 1};
        sides[i].out = window_count(&sides[i], false);
        if (sides[i].in == 1) sides[i] = WINDOW_UNIT;
    }
    Conv conv = {.batch = 1,
                 .in_channels = in ? in : out,
                 .out_channels = out,
                 .groups = in ? 1 : out,
                 .axes = {WINDOW_UNIT, sides[0], sides[1]},
                 .epilogue = {.bias = bench->x, .activation = row->activation}};
    if (!bench->packed[0]) bench->packed[0] = conv_pack(&bench->cpu, &conv, false, bench->stream);
    conv.packed = bench->packed[0];
    if (!cpu_conv(&bench->cpu, &conv, bench->y, bench->x, bench->stream)) return NAN;
    size_t taps = sides[0].kernel * sides[1].kernel;
    return (double)(2 * (in ? in : 1) * taps * out * sides[0].out * sides[1].out);
}

// size: rows and their length, for these four.
static double bytes_moved(const Row *row) {
    return (double)(2 * row->size[0] * row->size[1] * sizeof(float));
}

static double run_layer_norm(Bench *bench, const Row *row) {
    const float *gain = bench->stream;
    cpu_layer_norm(&bench->cpu, row->size[0], row->size[1], bench->y, bench->x, gain, gain, 1e-5F);
    return bytes_moved(row);
}

static double run_softmax(Bench *bench, const Row *row) {
    cpu_softmax(&bench->cpu, row->size[0], row->size[1], bench->y, bench->x);
    return bytes_moved(row);
}

static double run_transpose(Bench *bench, const Row *row) {
    size_t m = row->size[0], n = row->size[1];
    Copy copy = {sizeof(float),    2, {m, n}, bench->y, bench->x, {(ptrdiff_t)n, 1},
                 {1, (ptrdiff_t)m}};
    cpu_copy(&bench->cpu, &copy);
    return bytes_moved(row);
}

static double run_rfft(Bench *bench, const Row *row) {
    bool done = cpu_rfft(&bench->cpu, row->size[0], row->size[1], bench->y, bench->x, 160);
    return done ? bytes_moved(row) : NAN;
}

static const Row rows[] = {
    {"matmul 1500x384x1536", run_matmul, .size = {1500, 384, 1536}},
    {"matmul 1500x1536x384", run_matmul, .size = {1500, 1536, 384}},
    {"matmul 1500x384x384", run_matmul, .size = {1500, 384, 384}},
    {"with gelu 1500x384x1536", run_matmul, {1500, 384, 1536}, .activation = ACTIVATION_GELU},
    {"unpacked 1500x384x1536", run_matmul, {1500, 384, 1536}, .weights = OUT_IN},
    {"unpacked 1024x1024x1024", run_matmul, {1024, 1024, 1024}, .weights = IN_OUT},
    {"q8 1500x512x2048", run_q8, .size = {1500, 512, 2048}},
    {"q8 1500x2048x512", run_q8, .size = {1500, 2048, 512}},
    {"attention 12x128x128x32", run_attention, .size = {12, 128, 128, 32}},
    {"attention 6x1500x1500x64", run_attention, .size = {6, 1500, 1500, 64}},
    {"attention causal 8x1024x1024x128", run_attention, .size = {8, 1024, 1024, 128, true}},
    {"conv 80>384 3000", run_conv, {80, 384, 1, 3000, 1}, .activation = ACTIVATION_GELU},
    {"conv 384>384 3000/2", run_conv, {384, 384, 1, 3000, 2}, .activation = ACTIVATION_GELU},
    {"conv 64>64 56x56", run_conv, {64, 64, 56, 56, 1}, .activation = ACTIVATION_RELU},
    {"conv 256>256 14x14", run_conv, {256, 256, 14, 14, 1}, .activation = ACTIVATION_RELU},
    {"conv depthwise 144 56x56", run_conv, {0, 144, 56, 56, 1}, .activation = ACTIVATION_RELU},
    {"matvec 1x384x51865 [out, in]", run_matmul, {1, 384, 51865}, true, .weights = OUT_IN},
    {"matvec 1x384x384 [out, in]", run_matmul, {1, 384, 384}, true, .weights = OUT_IN},
    {"matvec 4x384x1536 [out, in]", run_matmul, {4, 384, 1536}, true, .weights = OUT_IN},
    {"matvec 1x384x1536 [in, out]", run_matmul, {1, 384, 1536}, true, .weights = IN_OUT},
    {"matvec 1x384x384 packed", run_matmul, {1, 384, 384}, .streams = true},
    {"matvec 1x1536x384 packed", run_matmul, {1, 1536, 384}, .streams = true},
    {"matvec 4x384x1536 packed", run_matmul, {4, 384, 1536}, .streams = true},
    {"matvec 8x384x1536 packed", run_matmul, {8, 384, 1536}, .streams = true},
    {"attention 6x1x1500x64", run_attention, {6, 1, 1500, 64}, .streams = true},
    {"layer norm 1500x384", run_layer_norm, {1500, 384}, .streams = true},
    {"softmax 1500x1500", run_softmax, {1500, 1500}, .streams = true},
    {"transpose 1500x384", run_transpose, {1500, 384}, .streams = true},
    {"rfft 3000x400", run_rfft, {3000, 400}, .streams = true},
};

// ---- Measuring ----

typedef struct {
    double seconds, rate; // the rate is in 10^9 a second
} Speed;

static void improve(Speed *best, Bench *bench, const Row *row) {
    double start = seconds(), work = row->run(bench, row), taken = seconds() - start;
    if (taken < best->seconds) *best = (Speed){taken, work / taken * 1e-9};
}

static bool report(Bench *bench, const Row *row, bool tsv) {
    Row ceiling = {.run = row->streams ? run_bandwidth : run_peak};
    Speed speed = {INFINITY, 0}, limit = {INFINITY, 0};
    row->run(bench, row);
    for (double start = seconds(); seconds() - start < 0.4;) {
        improve(&limit, bench, &ceiling);
        for (int i = 0; i < 3; i++) improve(&speed, bench, row);
    }
    bool right = !isnan(speed.rate) && (row->run != run_matmul || is_right(bench, row));
    for (int i = 0; i < MAX_COPIES; i++) packed_free(bench->packed[i]);
    memset(bench->packed, 0, sizeof bench->packed);
    const char *unit = row->streams ? "GB/s" : "GFLOP/s";
    if (!right)
        fprintf(stderr, "%s: wrong result\n", row->name);
    else if (tsv)
        printf("%s\t%.3f\t%.1f\t%s\t%.1f\n", row->name, speed.seconds * 1e3, speed.rate, unit,
               limit.rate);
    else
        printf("%-34s %8.3f ms %7.1f %-7s %4.0f%% of %.1f\n", row->name, speed.seconds * 1e3,
               speed.rate, unit, 100 * speed.rate / limit.rate, limit.rate);
    return right;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_bandwidth(Bench *bench) {
    enum { RUNS = 75 };
    double rates[RUNS];
    for (int i = 0; i < RUNS; i++) {
        Speed speed = {INFINITY, 0};
        improve(&speed, bench, &(Row){.run = run_bandwidth});
        rates[i] = speed.rate;
    }
    qsort(rates, RUNS, sizeof *rates, compare_doubles);
    return rates[RUNS / 2];
}

static float *random_floats(size_t count) {
    float *x = lines_alloc(count, sizeof *x);
    uint32_t state = (uint32_t)count;
    for (size_t i = 0; x && i < count; i++) {
        state = state * 1664525 + 1013904223;
        x[i] = (float)(state >> 8) * 0x1p-24F - 0.5F;
    }
    return x;
}

int main(int argc, char **argv) {
    bool tsv = argc > 1 && strcmp(argv[1], "--tsv") == 0;
    const char *filter = argc > 1 + tsv ? argv[1 + tsv] : "", *threads = getenv("NNL_THREADS");
    Bench bench = {.cpu = {kernels_find(getenv("NNL_ISA")),
                           pool_create(threads ? (int)strtol(threads, NULL, 10) : 2)},
                   .x = random_floats(ARRAY_FLOATS),
                   .y = random_floats(ARRAY_FLOATS),
                   .stream = random_floats(STREAM_FLOATS)};
    bool ok = bench.cpu.kernels && bench.cpu.pool && bench.x && bench.y && bench.stream;
    if (!ok) fputs(bench.cpu.kernels ? "out of memory\n" : "NNL_ISA: no such set here\n", stderr);
    if (ok && strcmp(filter, "--bandwidth") == 0)
        printf("%.1f\n", median_bandwidth(&bench));
    else if (ok && !tsv)
        printf("%s, %d threads\n", bench.cpu.kernels->name, pool_threads(bench.cpu.pool));
    for (size_t i = 0; ok && i < sizeof rows / sizeof *rows; i++)
        if (strncmp(rows[i].name, filter, strlen(filter)) == 0) ok = report(&bench, &rows[i], tsv);
    pool_free(bench.cpu.pool);
    free(bench.x);
    free(bench.y);
    free(bench.stream);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
