// disguise.c: a library for LD_PRELOAD, under which a CPU seems to have nothing newer than AVX2.
//
// ONNX Runtime has no setting for that, so this is how all contestants get the same instructions.
// Linux can make CPUID fault, and then a handler answers it with some of the features left out.
#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

// The bits for AVX-512 and AMX in EBX, ECX and EDX of leaf 7. Its subleaf 1 has only newer ones.
enum { FEATURES_LEAF = 7 };
static const unsigned newer[] = {0xdc230000, 0x00005842, 0x03c0010c};

static long allow_cpuid(int allow) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allow); }

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const void *instruction;
    memcpy((void *)&instruction, &registers[REG_RIP], sizeof instruction);
    if (info->si_code != SI_KERNEL || memcmp(instruction, "\x0f\xa2", 2) != 0) {
        (void)signal(number, SIG_DFL); // a real fault, which will now happen again
        return;
    }
    unsigned leaf = (unsigned)registers[REG_RAX], subleaf = (unsigned)registers[REG_RCX], a, b, c,
             d;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    if (leaf == FEATURES_LEAF && subleaf == 0) b &= ~newer[0], c &= ~newer[1], d &= ~newer[2];
    if (leaf == FEATURES_LEAF && subleaf == 1) a = b = c = d = 0;
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void disguise(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSEGV, &action, NULL) == 0 && allow_cpuid(0) == 0) return;
    perror("this machine cannot make CPUID fault");
    exit(EXIT_FAILURE);
}
#endif
