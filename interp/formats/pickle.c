// pickle.c: the stack machine of pickle's binary protocols, 2 to 5.
#include "interp/formats/pickle.h"

#include <string.h>

enum { MAX_BYTES = 100000000, MAX_STEPS = 10000000, MAX_NAME = 512 };

// Named as in Python's pickletools.
typedef enum {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    POP = '0',
    POP_MARK = '1',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    NEWOBJ = 0x81,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8A,
    LONG4 = 0x8B,
    SHORT_BINUNICODE = 0x8C,
    BINUNICODE8 = 0x8D,
    BINBYTES8 = 0x8E,
    EMPTY_SET = 0x8F,
    ADDITEMS = 0x90,
    FROZENSET = 0x91,
    NEWOBJ_EX = 0x92,
    STACK_GLOBAL = 0x93,
    MEMOIZE = 0x94,
    FRAME = 0x95,
    BYTEARRAY8 = 0x96,
} Opcode;

// The bytes of the number that follows an opcode: a value, a length or an index.
static const uint8_t operand_sizes[256] = {
    [PROTO] = 1,
    [FRAME] = 8,
    [BININT] = 4,
    [BININT1] = 1,
    [BININT2] = 2,
    [LONG1] = 1,
    [LONG4] = 4,
    [BINFLOAT] = 8,
    [SHORT_BINBYTES] = 1,
    [SHORT_BINSTRING] = 1,
    [SHORT_BINUNICODE] = 1,
    [BINBYTES] = 4,
    [BINSTRING] = 4,
    [BINUNICODE] = 4,
    [BINUNICODE8] = 8,
    [BINBYTES8] = 8,
    [BYTEARRAY8] = 8,
    [BINGET] = 1,
    [LONG_BINGET] = 4,
    [BINPUT] = 1,
    [LONG_BINPUT] = 4,
};

typedef struct {
    Pickle *pickle;
    Input *input;
    Error *err;
    uint64_t start, offset;
    ARRAY(Pickled *) stack;
    ARRAY(Pickled *) memo;
    ARRAY(size_t) marks;
    size_t buffer_at, buffer_end;
    char buffer[1 << 14];
} Machine;

static bool damaged(const Machine *m) {
    return fail(m->err, "%s is damaged: its pickle makes no sense at byte %ju", m->input->name,
                (uintmax_t)m->offset);
}

// ---- Bytes

static bool check_room(const Machine *m, uint64_t size) {
    if (size > m->input->size - m->offset) return fail(m->err, "%s is cut short", m->input->name);
    return m->offset - m->start + size <= MAX_BYTES ||
           fail(m->err, "%s has a pickle of over 100 MB, which is past the limit", m->input->name);
}

static bool take(Machine *m, void *out, size_t size) {
    if (!check_room(m, size)) return false;
    for (size_t i = 0; i < size; i++, m->offset++) {
        if (m->buffer_at == m->buffer_end) {
            uint64_t left = m->input->size - m->offset;
            m->buffer_at = 0;
            m->buffer_end = left < sizeof m->buffer ? left : sizeof m->buffer;
            if (!input_read(m->input, m->offset, m->buffer_end, m->buffer, m->err)) return false;
        }
        ((char *)out)[i] = m->buffer[m->buffer_at++];
    }
    return true;
}

static bool skip(Machine *m, uint64_t length) {
    if (!check_room(m, length)) return false;
    char ignored[MAX_NAME];
    for (size_t size = 0; length > 0; length -= size) {
        size = length < sizeof ignored ? length : sizeof ignored;
        if (!take(m, ignored, size)) return false;
    }
    return true;
}

static char *take_text(Machine *m, uint64_t length) {
    if (!check_room(m, length)) return NULL;
    char *text = arena_alloc(&m->pickle->arena, length + 1);
    if (!text) fail_memory(m->err);
    return text && take(m, text, length) ? text : NULL;
}

static bool take_line(Machine *m, char line[MAX_NAME]) {
    for (size_t i = 0; i < MAX_NAME; i++) {
        if (!take(m, &line[i], 1)) return false;
        if (line[i] != '\n') continue;
        line[i] = '\0';
        return true;
    }
    return damaged(m);
}

// ---- The stack

static Pickled *make(Machine *m, Pickled value) {
    Pickled *made = arena_alloc(&m->pickle->arena, sizeof *made);
    if (!value.text) value.text = "";
    if (made) *made = value;
    return made;
}

// NULL stands for a lack of memory.
static bool push(Machine *m, Pickled *value) {
    return (value && array_push(&m->stack, value)) || fail_memory(m->err);
}

static bool push_new(Machine *m, PickledType type, int64_t integer) {
    return push(m, make(m, (Pickled){.type = type, .integer = integer}));
}

// The top `count` values, deepest first, or NULL. Popped ones stay there until the next push.
static Pickled **peek(Machine *m, size_t count) {
    if (m->stack.items && count <= m->stack.count) return &m->stack.items[m->stack.count - count];
    damaged(m);
    return NULL;
}

static Pickled **pop(Machine *m, size_t count) {
    Pickled **values = peek(m, count);
    if (values) m->stack.count -= count;
    return values;
}

// Takes the newest mark away, and counts the values above it. More than there are, if it has none.
static size_t since_mark(Machine *m) {
    size_t mark = m->marks.count ? m->marks.items[--m->marks.count] : SIZE_MAX;
    return mark <= m->stack.count ? m->stack.count - mark : m->stack.count + 1;
}

static bool extend(Machine *m, Pickled *target, Pickled *const *values, size_t count) {
    if (target->count + count > target->capacity) {
        size_t capacity = 2 * (size_t)target->count + count;
        Pickled **items = arena_alloc(&m->pickle->arena, capacity * sizeof *items);
        if (!items) return fail_memory(m->err);
        if (target->count) memcpy(items, target->items, target->count * sizeof *items);
        target->items = items;
        target->capacity = (uint32_t)capacity;
    }
    for (size_t i = 0; i < count; i++) target->items[target->count++] = values[i];
    return true;
}

// ---- What the opcodes do

static bool push_text(Machine *m, uint64_t length) {
    if (length > MAX_PICKLED_TEXT) return skip(m, length) && push_new(m, PICKLED_LONG_TEXT, 0);
    const char *text = take_text(m, length);
    return text && push(m, make(m, (Pickled){.type = PICKLED_TEXT, .text = text}));
}

static bool push_long(Machine *m, uint64_t length) {
    const char *bytes = take_text(m, length);
    if (!bytes) return false;
    if (length > sizeof(int64_t)) return push_new(m, PICKLED_OTHER, 0);
    int64_t integer = length && bytes[length - 1] & 0x80 ? -1 : 0;
    memcpy(&integer, bytes, length);
    return push_new(m, PICKLED_INT, integer);
}

static bool push_name(Machine *m, const char *module, const char *name) {
    char *joined = format_string("%s.%s", module, name);
    if (joined) m->pickle->steps += strlen(joined) / sizeof(Pickled); // as its parts may be reused
    const char *text = joined ? arena_string(&m->pickle->arena, joined) : NULL;
    free(joined);
    return push(m, text ? make(m, (Pickled){.type = PICKLED_NAME, .text = text}) : NULL);
}

static bool read_name(Machine *m) {
    char module[MAX_NAME], name[MAX_NAME];
    return take_line(m, module) && take_line(m, name) && push_name(m, module, name);
}

static bool join_name(Machine *m) {
    Pickled **parts = pop(m, 2);
    return parts && push_name(m, parts[0]->text, parts[1]->text);
}

static bool make_tuple(Machine *m, size_t count) {
    Pickled *tuple = make(m, (Pickled){.type = PICKLED_LIST}), **items = NULL;
    if (tuple && count && !((items = pop(m, count)) && extend(m, tuple, items, count)))
        return false;
    return push(m, tuple);
}

static bool add_items(Machine *m, size_t count) {
    Pickled **values = peek(m, count + 1);
    return values && extend(m, values[0], values + 1, count) && pop(m, count);
}

// The operands are what would be called, its arguments, and perhaps its keyword arguments.
static bool make_object(Machine *m, size_t operands) {
    Pickled **call = pop(m, operands);
    return call &&
           push(m, make(m, (Pickled){PICKLED_OBJECT, .text = call[0]->text, .args = call[1]}));
}

static bool make_persistent(Machine *m) {
    Pickled **id = pop(m, 1);
    return id && (array_push(&m->pickle->persistent_ids, *id) || fail_memory(m->err)) &&
           push(m, make(m, (Pickled){PICKLED_OBJECT, .text = PERSISTENT_ID, .args = *id}));
}

static bool set_state(Machine *m) {
    Pickled **pair = peek(m, 2);
    if (pair) pair[0]->state = pair[1];
    return pair && pop(m, 1);
}

// Python 2 counted from 1, so one index may be passed over.
static bool remember(Machine *m, uint64_t index) {
    Pickled **top = peek(m, 1);
    if (!top) return false;
    if (index > m->memo.count + 1) return damaged(m);
    while (m->memo.count <= index)
        if (!array_push(&m->memo, NULL)) return fail_memory(m->err);
    m->memo.items[index] = *top;
    return true;
}

static bool recall(Machine *m, uint64_t index) {
    if (index >= m->memo.count || !m->memo.items[index]) return damaged(m);
    return push(m, m->memo.items[index]);
}

static bool step(Machine *m, Opcode opcode, uint64_t operand) {
    switch (opcode) {
    case PROTO:
    case FRAME:
    case STOP: return true;
    case MARK: return array_push(&m->marks, m->stack.count) || fail_memory(m->err);
    case POP: return pop(m, 1);
    case POP_MARK: return pop(m, since_mark(m));
    case NONE:
    case BINFLOAT: return push_new(m, PICKLED_OTHER, 0);
    case NEWTRUE:
    case NEWFALSE: return push_new(m, PICKLED_INT, opcode == NEWTRUE);
    case BININT:
    case BININT1:
    case BININT2: return push_new(m, PICKLED_INT, (int32_t)operand);
    case LONG1:
    case LONG4: return push_long(m, operand);
    case SHORT_BINBYTES:
    case SHORT_BINSTRING:
    case SHORT_BINUNICODE:
    case BINBYTES:
    case BINSTRING:
    case BINUNICODE:
    case BINBYTES8:
    case BINUNICODE8:
    case BYTEARRAY8: return push_text(m, operand);
    case EMPTY_TUPLE:
    case EMPTY_LIST:
    case EMPTY_SET: return push_new(m, PICKLED_LIST, 0);
    case EMPTY_DICT: return push_new(m, PICKLED_DICT, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3: return make_tuple(m, opcode - TUPLE1 + 1);
    case TUPLE:
    case FROZENSET: return make_tuple(m, since_mark(m));
    case APPEND: return add_items(m, 1);
    case SETITEM: return add_items(m, 2);
    case APPENDS:
    case SETITEMS:
    case ADDITEMS: return add_items(m, since_mark(m));
    case GLOBAL: return read_name(m);
    case STACK_GLOBAL: return join_name(m);
    case REDUCE:
    case NEWOBJ: return make_object(m, 2);
    case NEWOBJ_EX: return make_object(m, 3);
    case BUILD: return set_state(m);
    case BINPERSID: return make_persistent(m);
    case BINPUT:
    case LONG_BINPUT: return remember(m, operand);
    case MEMOIZE: return remember(m, m->memo.count);
    case BINGET:
    case LONG_BINGET: return recall(m, operand);
    }
    return fail(m->err,
                "%s is damaged, or its pickle is older than protocol 2: it has the opcode "
                "0x%02X",
                m->input->name, opcode);
}

static Pickled *run(Machine *m) {
    uint8_t opcode = 0;
    while (opcode != STOP) {
        uint64_t operand = 0;
        bool ok = m->pickle->steps++ < MAX_STEPS ||
                  fail(m->err, "%s has a pickle of over %d steps, which is past the limit",
                       m->input->name, MAX_STEPS);
        if (!ok || !take(m, &opcode, 1) || !take(m, &operand, operand_sizes[opcode]) ||
            !step(m, opcode, operand))
            return NULL;
    }
    Pickled **result = peek(m, 1);
    return result ? *result : NULL;
}

Pickled *pickle_read(Pickle *pickle, Input *input, uint64_t *offset, Error *err) {
    Machine machine = {pickle, input, err, .start = *offset, .offset = *offset};
    Pickled *value = run(&machine);
    *offset = machine.offset;
    array_free(&machine.stack);
    array_free(&machine.memo);
    array_free(&machine.marks);
    return value;
}

void pickle_free(Pickle *pickle) {
    array_free(&pickle->persistent_ids);
    arena_free(&pickle->arena);
}

Pickled *pickled_item(const Pickled *list, size_t index) {
    return list && index < list->count ? list->items[index] : NULL;
}

Pickled *pickled_find(const Pickled *dict, const char *key) {
    for (size_t i = 0; dict && dict->type != PICKLED_LIST && i + 1 < dict->count; i += 2)
        if (strcmp(dict->items[i]->text, key) == 0) return dict->items[i + 1];
    return NULL;
}
