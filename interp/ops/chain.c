// chain.c: runs pointwise f32 ops a block at a time, so that what passes between them never leaves
// the first-level cache. Each result that is needed outside the chain is written as the block goes
// by, over an operand that has been read for the last time if there is one.
#include "interp/ops/pointwise.h"

// Each op brings at most one operand more than the result that it takes from another.
enum { MAX_OPERANDS = MAX_CHAIN + 1, MAX_REGISTERS = MAX_CHAIN + MAX_OPERANDS };

typedef struct {
    int kernel;
    int x, y;   // registers; y is -1 for a unary op
    float *out; // all the elements of a result that is kept, or NULL
    int spare;  // otherwise, the block of storage that it goes to
} Instruction;

// Register i holds the result of instruction i, and register MAX_CHAIN + i operand i.
typedef struct {
    const Elementwise *kernels;
    int length, operand_count;
    Instruction code[MAX_CHAIN];
    Node *operands[MAX_OPERANDS];
    Reader readers[MAX_OPERANDS];
    int uses[MAX_REGISTERS], last_use[MAX_REGISTERS];
} Chain;

typedef struct {
    const float *data;
    bool single; // one element stands for the whole block
} Register;

static Register load(const Reader *reader, int64_t first, size_t n, float *spare) {
    if (reader->stride[0] != 0) return (Register){reader_run(reader, first, n, spare), false};
    if (reader->rank == 1) return (Register){(const float *)reader->data, true};
    if (first % reader->size[0] + (int64_t)n <= reader->size[0])
        return (Register){(const float *)(reader->data + reader_offset(reader, first)), true};
    return (Register){reader_run(reader, first, n, spare), false};
}

static Register execute(const Chain *chain, const Instruction *instruction,
                        const Register *registers, size_t n, float *out) {
    Register x = registers[instruction->x];
    if (instruction->y < 0) {
        chain->kernels->unary[instruction->kernel](x.single ? 1 : n, out, x.data);
        return (Register){out, x.single};
    }
    Register y = registers[instruction->y];
    Operands form = x.single == y.single ? VECTOR_VECTOR : x.single ? SCALAR_VECTOR : VECTOR_SCALAR;
    bool single = x.single && y.single;
    chain->kernels->binary[instruction->kernel][form](single ? 1 : n, out, x.data, y.data);
    return (Register){out, single};
}

static void chain_block(void *context, int64_t first, size_t n, void *last_result) {
    (void)last_result;
    const Chain *chain = context;
    _Alignas(64) float storage[MAX_REGISTERS][BLOCK_SIZE];
    Register registers[MAX_REGISTERS];
    for (int i = 0; i < chain->operand_count; i++)
        registers[MAX_CHAIN + i] = load(&chain->readers[i], first, n, storage[MAX_CHAIN + i]);
    for (int i = 0; i < chain->length; i++) {
        const Instruction *instruction = &chain->code[i];
        float *to = instruction->out ? instruction->out + first : storage[instruction->spare];
        registers[i] = execute(chain, instruction, registers, n, to);
        for (size_t j = 1; instruction->out && registers[i].single && j < n; j++) to[j] = to[0];
    }
}

// The register of an input of the next instruction.
static int use(Chain *chain, Node *const *members, Node *input) {
    int at = 0;
    while (at < chain->length && members[at] != input) at++;
    if (at == chain->length) {
        int i = 0;
        while (i < chain->operand_count && chain->operands[i] != input) i++;
        at = MAX_CHAIN + i;
        if (i == chain->operand_count) {
            chain->operands[chain->operand_count++] = input;
            chain->uses[at] = 0;
        }
    }
    chain->uses[at]++;
    chain->last_use[at] = chain->length;
    return at;
}

static void compile(Chain *chain, Node *const *members, const Node *node) {
    Instruction instruction = {chainable(node)->kernel, use(chain, members, node->inputs[0]),
                               .y = -1};
    if (node->input_count == 2) instruction.y = use(chain, members, node->inputs[1]);
    chain->uses[chain->length] = 0;
    chain->code[chain->length++] = instruction;
}

// Gives `job->out` a buffer, for the result of an instruction.
static bool keep_result(Job *job, Chain *chain, int index) {
    bool in_place = false;
    for (int i = 0; i < chain->operand_count && !in_place; i++)
        in_place = chain->last_use[MAX_CHAIN + i] <= index &&
                   job_reuse_in_order(job, chain->operands[i], chain->uses[MAX_CHAIN + i]);
    if (!in_place && !job_allocate_in_order(job)) return false;
    chain->code[index].out = (float *)job->out->data;
    return true;
}

// A block of storage is free again after the last instruction that reads it.
static void assign_storage(Chain *chain) {
    int busy_until[MAX_CHAIN], count = 0;
    for (int i = 0; i < chain->length; i++) {
        if (chain->code[i].out) continue;
        int spare = 0;
        while (spare < count && busy_until[spare] >= i) spare++;
        if (spare == count) count++;
        busy_until[spare] = chain->last_use[i];
        chain->code[i].spare = spare;
    }
}

bool chain_run(Job *job) {
    Chain chain;
    chain.kernels = job->cpu->kernels->elementwise;
    chain.length = chain.operand_count = 0;
    for (size_t i = 0; i < job->chain_length; i++) compile(&chain, job->chain, job->chain[i]);

    job_follow(job, chain.operands, (size_t)chain.operand_count);
    for (int i = 0; i < chain.operand_count; i++)
        job_read(job, &chain.operands[i]->value, &chain.readers[i]);
    bool ok = true;
    for (int i = 0; ok && i < chain.length; i++) {
        job->out = &job->chain[i]->value;
        if (job->chain[i]->refs > chain.uses[i]) ok = keep_result(job, &chain, i);
    }
    for (int i = 0; !ok && i < chain.length; i++) tensor_clear(&job->chain[i]->value);
    if (!ok) return false;
    assign_storage(&chain);
    job_blocks(job, chain.length + chain.operand_count, chain_block, &chain);
    return true;
}
