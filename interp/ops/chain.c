// chain.c: runs pointwise f32 ops a block at a time, so that what passes between them never leaves
// the first-level cache.
#include "interp/ops/pointwise.h"

// Each op brings at most one operand more than the result that it takes from another.
enum { MAX_OPERANDS = MAX_CHAIN + 1, MAX_REGISTERS = MAX_CHAIN + MAX_OPERANDS };

typedef struct {
    int kernel;
    int x, y; // registers; y is -1 for a unary op
} Instruction;

// Register i holds the result of instruction i, and register MAX_CHAIN + i operand i.
typedef struct {
    const Elementwise *kernels;
    int length, operand_count;
    Instruction code[MAX_CHAIN];
    const Node *operands[MAX_OPERANDS];
    int uses[MAX_OPERANDS];
    Reader readers[MAX_OPERANDS];
} Chain;

typedef struct {
    const float *data;
    bool single; // one element stands for the whole block
} Register;

static Register load(const Reader *reader, int64_t first, size_t n, float *spare) {
    bool single = reader->stride[0] == 0 && first % reader->size[0] + (int64_t)n <= reader->size[0];
    if (single)
        return (Register){(const float *)(reader->data + reader_offset(reader, first)), true};
    return (Register){reader_run(reader, first, n, spare), false};
}

static Register execute(const Chain *chain, Instruction instruction, const Register *registers,
                        size_t n, float *out) {
    Register x = registers[instruction.x];
    if (instruction.y < 0) {
        chain->kernels->unary[instruction.kernel](x.single ? 1 : n, out, x.data);
        return (Register){out, x.single};
    }
    Register y = registers[instruction.y];
    Operands form = x.single == y.single ? VECTOR_VECTOR : x.single ? SCALAR_VECTOR : VECTOR_SCALAR;
    bool single = x.single && y.single;
    chain->kernels->binary[instruction.kernel][form](single ? 1 : n, out, x.data, y.data);
    return (Register){out, single};
}

static void chain_block(void *context, int64_t first, size_t n, void *out) {
    const Chain *chain = context;
    _Alignas(64) float storage[MAX_REGISTERS][BLOCK_SIZE];
    Register registers[MAX_REGISTERS], result = {0};
    for (int i = 0; i < chain->operand_count; i++)
        registers[MAX_CHAIN + i] = load(&chain->readers[i], first, n, storage[MAX_CHAIN + i]);
    for (int i = 0; i < chain->length; i++) {
        float *to = i == chain->length - 1 ? out : storage[i];
        result = registers[i] = execute(chain, chain->code[i], registers, n, to);
    }
    for (size_t i = 1; result.single && i < n; i++) ((float *)out)[i] = result.data[0];
}

static int register_of(Chain *chain, Node *const *members, const Node *input) {
    for (int i = 0; i < chain->length; i++)
        if (members[i] == input) return i;
    int i = 0;
    while (i < chain->operand_count && chain->operands[i] != input) i++;
    if (i == chain->operand_count) {
        chain->operands[chain->operand_count++] = input;
        chain->uses[i] = 0;
    }
    chain->uses[i]++;
    return MAX_CHAIN + i;
}

static void compile(Chain *chain, Node *const *members, const Node *node) {
    Instruction instruction = {chainable(node)->kernel,
                               register_of(chain, members, node->inputs[0]), -1};
    if (node->input_count == 2) instruction.y = register_of(chain, members, node->inputs[1]);
    chain->code[chain->length++] = instruction;
}

bool chain_run(Job *job) {
    Chain chain;
    chain.kernels = job->cpu->kernels->elementwise;
    chain.length = chain.operand_count = 0;
    for (size_t i = 0; i + 1 < job->chain_length; i++) compile(&chain, job->chain, job->chain[i]);
    compile(&chain, job->chain, job->node);

    bool in_place = false;
    for (int i = 0; i < chain.operand_count; i++) {
        reader_start(&chain.readers[i], &chain.operands[i]->value, &job->out->shape);
        in_place = in_place || job_reuse(job, chain.operands[i], chain.uses[i]);
    }
    if (!in_place && !job_allocate(job)) return false;
    job_blocks(job, chain.length + chain.operand_count, chain_block, &chain);
    return true;
}
