// chain.c: runs pointwise f32 ops a block at a time, so that what passes between them never leaves
// the first-level cache. Each result that is needed outside the chain is written as the block goes
// by, over an operand that has been read for the last time if there is one. Stretches of plain
// arithmetic, such as an optimizer's, go to the kernels as one formula.
#include "interp/ops/pointwise.h"

// Each op brings at most one operand more than the result that it takes from another.
enum { MAX_OPERANDS = MAX_CHAIN + 1, MAX_REGISTERS = MAX_CHAIN + MAX_OPERANDS };

typedef struct {
    Node *node;
    int kernel;
    int x, y;                 // registers; y is -1 for a unary op
    float x_factor, y_factor; // 1 outside a formula
    float *out;               // all the elements of a result that is kept, or NULL
    int spare;                // otherwise, the block of storage that it goes to
    int terms;                // how many instructions, from this one on, run as one formula
} Instruction;

// Register i holds the result of instruction i, and register MAX_CHAIN + i operand i.
typedef struct {
    const Elementwise *kernels;
    int length, operand_count;
    Instruction code[MAX_CHAIN];
    FormulaTerm terms[MAX_CHAIN]; // of the instructions that are in formulas
    Node *operands[MAX_OPERANDS];
    Reader readers[MAX_OPERANDS];
    int uses[MAX_REGISTERS], last_use[MAX_REGISTERS];
} Chain;

static FormulaRun load(const Reader *reader, int64_t first, size_t n, float *spare) {
    if (reader->rank == 1 && reader->stride[0] == 0)
        return (FormulaRun){(float *)reader->data, true};
    if (reader->stride[0] == 0 && first % reader->size[0] + (int64_t)n <= reader->size[0])
        return (FormulaRun){(float *)(reader->data + reader_offset(reader, first)), true};
    return (FormulaRun){(float *)reader_run(reader, first, n, spare), false};
}

static void execute(const Chain *chain, const Instruction *instruction, const FormulaRun *registers,
                    size_t n, float *out) {
    FormulaRun x = registers[instruction->x],
               y = instruction->y < 0 ? x : registers[instruction->y];
    Operands form = x.single == y.single ? VECTOR_VECTOR : x.single ? SCALAR_VECTOR : VECTOR_SCALAR;
    size_t count = x.single && y.single ? 1 : n;
    if (instruction->y < 0)
        chain->kernels->unary[instruction->kernel](count, out, x.data);
    else
        chain->kernels->binary[instruction->kernel][form](count, out, x.data, y.data);
    for (size_t i = count; i < n; i++) out[i] = out[0];
}

static void chain_block(void *context, int64_t first, size_t n, void *last_result) {
    (void)last_result;
    const Chain *chain = context;
    _Alignas(64) float storage[MAX_REGISTERS][BLOCK_SIZE];
    FormulaRun registers[MAX_REGISTERS];
    for (int i = 0; i < chain->operand_count; i++)
        registers[MAX_CHAIN + i] = load(&chain->readers[i], first, n, storage[MAX_CHAIN + i]);
    for (int i = 0; i < chain->length; i++) {
        float *out = chain->code[i].out;
        registers[i] = (FormulaRun){out ? out + first : storage[chain->code[i].spare], false};
    }
    for (int i = 0; i < chain->length;) {
        int terms = chain->code[i].terms;
        if (terms)
            chain->kernels->formula(n, registers, (size_t)terms, &chain->terms[i]);
        else
            execute(chain, &chain->code[i], registers, n, registers[i].data);
        i += terms ? terms : 1;
    }
}

// The op that a node has in a formula, with its operands `exchanged` or not; or -1.
static int formula_op(const Node *node, bool exchanged) {
    int kernel = chainable(node)->kernel;
    if (node->input_count == 1)
        return kernel == UNARY_SQUARE ? FORMULA_SQUARE : kernel == UNARY_SQRT ? FORMULA_SQRT : -1;
    switch (kernel) {
    case BINARY_ADD: return FORMULA_ADD;
    case BINARY_SUB: return exchanged ? FORMULA_SUB_FROM : FORMULA_SUB;
    case BINARY_MUL: return FORMULA_MUL;
    case BINARY_DIV: return exchanged ? FORMULA_DIV_INTO : FORMULA_DIV;
    default: return -1;
    }
}

// If a node that waits to be computed is a product with a known number, which input that is; or -1.
static int factor_index(const Node *node) {
    for (int i = 0; node->op == &op_mul.op && i < 2; i++)
        if (node->inputs[i]->shape.rank == 0 && !node->inputs[i]->op) return i;
    return -1;
}

// Such a product needs no instruction if nothing but a term reads it: it is that term's factor.
static void find_factors(Node *const *members, size_t count, bool *is_factor) {
    for (size_t i = count; i-- > 0;) {
        const Node *user = members[i];
        if (is_factor[i] || formula_op(user, false) < 0) continue;
        for (size_t j = 0; j < i; j++)
            if (members[j] == user->inputs[0] || members[j] == user->inputs[user->input_count - 1])
                is_factor[j] = members[j]->refs == 1 && factor_index(members[j]) >= 0;
    }
}

// The chain's length, if it has none.
static int instruction_of(const Chain *chain, const Node *node) {
    int at = 0;
    while (at < chain->length && chain->code[at].node != node) at++;
    return at;
}

// The register of an input of the next instruction, and what to multiply it by.
static int use(Chain *chain, Node *input, float *factor) {
    if (input->op &&
        instruction_of(chain, input) == chain->length) { // in the chain, but with no instruction
        int index = factor_index(input);
        *factor = *(const float *)input->inputs[index]->value.data;
        input = input->inputs[1 - index];
    }
    int at = instruction_of(chain, input);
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

static void compile(Chain *chain, Node *node) {
    Instruction next = {node, chainable(node)->kernel, .y = -1, .x_factor = 1, .y_factor = 1};
    next.x = use(chain, node->inputs[0], &next.x_factor);
    if (node->input_count == 2) next.y = use(chain, node->inputs[1], &next.y_factor);
    chain->uses[chain->length] = 0;
    chain->code[chain->length++] = next;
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

// A result that only the next term reads, and only once, stays in the CPU's registers.
static void find_formulas(Chain *chain) {
    for (int i = chain->length, terms = 0; i-- > 0;) {
        Instruction *own = &chain->code[i];
        bool follows = i > 0 && formula_op(chain->code[i - 1].node, false) >= 0;
        bool exchanged = follows && own->y == i - 1;
        bool passes = terms && !own->out && chain->uses[i] == 1 && chain->last_use[i] == i + 1;
        int op = formula_op(own->node, exchanged), out = passes ? -1 : i;
        own->terms = terms = op < 0 ? 0 : terms + 1;
        if (op < 0) continue;
        int x = follows && own->x == i - 1 ? -1 : own->x;
        chain->terms[i] = exchanged
                              ? (FormulaTerm){op, -1, own->x, out, own->y_factor, own->x_factor}
                              : (FormulaTerm){op, x, own->y, out, own->x_factor, own->y_factor};
    }
}

bool chain_run(Job *job) {
    Chain chain;
    chain.kernels = job->cpu->kernels->elementwise;
    chain.length = chain.operand_count = 0;
    bool is_factor[MAX_CHAIN] = {0};
    find_factors(job->chain, job->chain_length, is_factor);
    for (size_t i = 0; i < job->chain_length; i++)
        if (!is_factor[i]) compile(&chain, job->chain[i]);

    job_follow(job, chain.operands, (size_t)chain.operand_count);
    for (int i = 0; i < chain.operand_count; i++)
        job_read(job, &chain.operands[i]->value, &chain.readers[i]);
    bool ok = true;
    for (int i = 0; ok && i < chain.length; i++) {
        job->out = &chain.code[i].node->value;
        if (chain.code[i].node->refs > chain.uses[i]) ok = keep_result(job, &chain, i);
    }
    for (int i = 0; !ok && i < chain.length; i++) tensor_clear(&chain.code[i].node->value);
    if (!ok) return false;
    assign_storage(&chain);
    find_formulas(&chain);
    job_blocks(job, chain.length + chain.operand_count, chain_block, &chain);
    return true;
}
