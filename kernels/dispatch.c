// dispatch.c: which kernel sets this CPU can run. Compiled for the plainest CPU of its family.
#include <string.h>

#include "kernels/kernels.h"

extern const Kernels kernels_portable;

#ifdef __aarch64__
extern const Kernels kernels_neon; // every such CPU has it
#endif

#ifdef __x86_64__
#include <cpuid.h>

extern const Kernels kernels_avx2, kernels_avx2_vnni, kernels_avx512, kernels_avx512_vnni;

// Every CPU with these two has F16C as well, which not every compiler can ask about.
static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

// Nor can every compiler ask about AVX-VNNI, which is a bit of leaf 7, subleaf 1.
static bool has_avx2_vnni(void) {
    unsigned subleaves, features, b, c, d;
    return has_avx2() && __get_cpuid_count(7, 0, &subleaves, &b, &c, &d) && subleaves >= 1 &&
           __get_cpuid_count(7, 1, &features, &b, &c, &d) && (features & bit_AVXVNNI);
}
#endif

const Kernels *kernels_at(size_t index) {
#ifdef __x86_64__
    if (has_avx512() && __builtin_cpu_supports("avx512vnni") && index-- == 0)
        return &kernels_avx512_vnni;
    if (has_avx512() && index-- == 0) return &kernels_avx512;
    if (has_avx2_vnni() && index-- == 0) return &kernels_avx2_vnni;
    if (has_avx2() && index-- == 0) return &kernels_avx2;
#elif defined(__aarch64__)
    if (index-- == 0) return &kernels_neon;
#endif
    return index == 0 ? &kernels_portable : NULL;
}

const Kernels *kernels_find(const char *name) {
    for (size_t i = 0;; i++) {
        const Kernels *kernels = kernels_at(i);
        if (!kernels || !name || !*name || strcmp(kernels->name, name) == 0) return kernels;
    }
}
