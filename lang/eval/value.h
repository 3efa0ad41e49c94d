// value.h: what a script computes with.
//
// Small values are held whole, and the others are counted. Arguments are borrowed and results
// belong to the caller, unless a comment says "takes": then the callee owns the value even if it
// fails. A list or map that contains itself is never freed.
#pragma once

#include "lang/base/error.h"
#include "lang/graph/node.h"

typedef enum {
    VALUE_NONE,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_DTYPE,
    VALUE_ELLIPSIS, // `...`, in an index
    VALUE_UNSET,    // in a variable before its first assignment; scripts never see it
    VALUE_TENSOR,   // this one and the rest are counted
    VALUE_STR,
    VALUE_PATH,
    VALUE_RANGE,
    VALUE_SLICE, // `a:b:c`, in an index
    VALUE_LIST,
    VALUE_MAP,
    VALUE_FUNCTION,
    VALUE_MODULE,
    VALUE_FOREIGN,
    VALUE_WEIGHT, // a module's param or buffer; scripts see its tensor instead
} ValueType;

// Every counted value but a tensor starts with this.
typedef struct Object {
    int refs;
    ValueType type;
    struct Object *next_dead; // lets nested values be freed without recursion
} Object;

typedef struct {
    ValueType type;
    bool is_confined; // a function that confined source has handled, and so runs confined too
    union {
        bool boolean;
        int64_t integer;
        double real;
        DType dtype;
        Node *node;
        Object *object;
        struct String *string; // of a str or a path
        struct Range *range;
        struct Slice *slice;
        struct List *list;
        struct Map *map;
        struct Function *function;
        struct Module *module;
        struct Foreign *foreign;
        struct Weight *weight;
    };
} Value;

typedef struct String {
    Object object;
    size_t length;     // in bytes
    size_t characters; // equal to the length for ASCII
    char bytes[];      // UTF-8, with a NUL after it
} String;

// The integers start, start + step, ..., `count` of them.
typedef struct Range {
    Object object;
    int64_t start, step, count;
} Range;

typedef struct Slice {
    Object object;
    Value start, stop, step; // each an int or none; the step is not 0
} Slice;

typedef struct List {
    Object object;
    Value *items;
    size_t count, capacity;
} List;

// Something of the host's, such as a tokenizer. The host starts its own struct with this one.
typedef struct Foreign {
    Object object;
    const struct ForeignType *type;
} Foreign;

typedef struct ForeignType {
    const char *name;                  // in annotations and messages
    void (*destroy)(Foreign *foreign); // releases what it holds, but not the struct itself
} ForeignType;

// How deep printing, comparing and copying follow values inside values.
enum { MAX_VALUE_DEPTH = 200 };

static inline Value value_none(void) { return (Value){.type = VALUE_NONE}; }
static inline Value value_bool(bool x) { return (Value){.type = VALUE_BOOL, .boolean = x}; }
static inline Value value_int(int64_t x) { return (Value){.type = VALUE_INT, .integer = x}; }
static inline Value value_float(double x) { return (Value){.type = VALUE_FLOAT, .real = x}; }
static inline Value value_dtype(DType x) { return (Value){.type = VALUE_DTYPE, .dtype = x}; }
static inline Value value_tensor(Node *x) { return (Value){.type = VALUE_TENSOR, .node = x}; }
static inline Value value_of(Object *x) { return (Value){.type = x->type, .object = x}; }

static inline bool value_is_number(Value value) {
    return value.type == VALUE_INT || value.type == VALUE_FLOAT || value.type == VALUE_BOOL;
}
static inline bool value_is_integer(Value value) {
    return value.type == VALUE_INT || value.type == VALUE_BOOL;
}
static inline bool value_is_text(Value value) {
    return value.type == VALUE_STR || value.type == VALUE_PATH;
}

// A bool or an int as an integer; and any number as a double.
static inline int64_t value_integer(Value value) {
    return value.type == VALUE_BOOL ? value.boolean : value.integer;
}
static inline double value_real(Value value) {
    return value.type == VALUE_FLOAT ? value.real : (double)value_integer(value);
}

static inline Value value_retain(Value value) {
    if (value.type == VALUE_TENSOR)
        node_retain(value.node);
    else if (value.type > VALUE_TENSOR)
        value.object->refs++;
    return value;
}

void object_release(Object *object);
static inline void value_release(Value value) {
    if (value.type == VALUE_TENSOR)
        node_release(value.node);
    else if (value.type > VALUE_TENSOR)
        object_release(value.object);
}

// Puts `value`, which it takes, in place of what the slot held.
static inline void value_replace(Value *slot, Value value) {
    Value old = *slot;
    *slot = value;
    value_release(old);
}

const char *value_type_name(Value value); // "int", "list", "tokenizer"
const char *value_described(Value value); // "an int", "a list", "none"

// A zeroed object of `size` bytes with one reference, or NULL.
void *object_new(ValueType type, size_t size, Error *err);

// `type` is VALUE_STR or VALUE_PATH. The second empties the text, and reports its failure.
bool string_new(ValueType type, const char *bytes, size_t length, Value *out, Error *err);
bool string_from_text(ValueType type, Text *text, Value *out, Error *err);
bool str_new(const char *string, Value *out, Error *err);

// A tensor's element as a bool, an int or a float. Fails on a u64 that no int holds.
bool value_of_element(DType dtype, const void *element, Value *out, Error *err);

// How many of start, start + step, ... come before stop. The step is not 0.
uint64_t count_steps(int64_t start, int64_t stop, int64_t step);
bool range_new(int64_t start, int64_t stop, int64_t step, Value *out, Error *err);

// The positions that a slice picks from `length` items, by Python's rules.
typedef struct {
    int64_t start, step, count;
} Positions;
Positions slice_positions(const Slice *slice, int64_t length);

bool list_new(size_t capacity, Value *out, Error *err);
bool list_push(List *list, Value item, Error *err); // takes the item
bool list_of_shape(const Shape *shape, Value *out, Error *err);
