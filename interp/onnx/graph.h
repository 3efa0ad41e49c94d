// graph.h: an ONNX model as plain structs.
//
//     OnnxModel model = {.err = err};
//     if (onnx_read(&model, "m.onnx")) ... model.graph ...
//     onnx_free(&model);
//
// All of it lies in the model's arena, but for the elements of tensors, which stay in their files.
// Every call fails into the model's Error.
#pragma once

#include "interp/formats/input.h"
#include "lang/base/arena.h"
#include "lang/base/array.h"
#include "lang/base/table.h"

typedef struct OnnxGraph OnnxGraph;
typedef struct OnnxNode OnnxNode;
typedef struct OnnxValue OnnxValue;
typedef struct OnnxScope OnnxScope;
typedef struct OnnxLayer OnnxLayer;
typedef ARRAY(OnnxValue *) OnnxValues;
typedef ARRAY(const char *) OnnxNames;

enum { ONNX_FEW = 16 }; // elements of a tensor that are read at once

typedef struct {
    const char *name;
    int element; // ONNX's code for the type
    Shape shape;
    Origin *origin; // NULL if nnl has no such dtype
    Input *input;   // the file in which the elements lie as they would in memory, or NULL
    uint64_t offset;
    const int64_t *integers; // the elements, if they are few and are integers or bools
    const double *reals;     // the elements, if they are few
} OnnxTensor;

typedef enum { // ONNX's codes
    ATTRIBUTE_FLOAT = 1,
    ATTRIBUTE_INT,
    ATTRIBUTE_STRING,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_INTS,
    ATTRIBUTE_STRINGS,
} OnnxAttributeType;

typedef struct {
    const char *name;
    OnnxAttributeType type; // or a later code, whose value is not read
    const char *reference;  // in a function: the caller's attribute that it stands for
    ARRAY(int64_t) ints;    // a single number or string is a list of one
    ARRAY(double) floats;
    OnnxNames strings;
    OnnxTensor *tensor;
    OnnxGraph *graph;
} OnnxAttribute;
typedef ARRAY(OnnxAttribute) OnnxAttributes;

typedef struct {
    int64_t size;     // or -1 if it is free
    const char *name; // of a free size, or NULL
    OnnxValue *value; // that the signature binds to that name, or NULL
} OnnxSize;

// What is known of a value. All zeros says nothing.
typedef struct {
    int element;      // of a tensor; 0 for any other value
    bool is_sequence; // or an optional
    bool has_rank;
    int rank;
    OnnxSize *sizes; // `rank` of them, or NULL
} OnnxType;

// How the source holds a value: sizes and shapes are plain ints and lists.
typedef enum { FORM_TENSOR, FORM_NUMBER, FORM_LIST } OnnxForm;

struct OnnxValue {
    const char *name;
    OnnxType type;
    OnnxGraph *graph;     // that it belongs to; NULL for a constant
    OnnxNode *producer;   // NULL for a constant or an input of a graph
    OnnxTensor *constant; // or NULL
    bool is_initializer;

    // The rest is for the passes of an import.
    OnnxValue *replacement; // takes its place at the next onnx_tidy
    size_t uses;            // as of the last onnx_tidy
    OnnxForm form;
    const char *hint;   // a good name for a variable that holds it
    bool is_named;      // it gets one even if it is read only once
    OnnxScope *owner;   // the module that a constant is a tensor of
    const char *member; // and its name there
    bool is_learned;
    size_t mark, tally; // for one walk
    const struct OnnxItems *items;
    struct OnnxLocal *local;
};

struct OnnxNode {
    const char *name, *op, *domain; // the standard domain is ""
    const char *overload;
    int opset;                  // of its domain
    OnnxValues inputs, outputs; // NULL for one that is left out, but never as the last
    OnnxAttributes attributes;
    OnnxNames input_names, output_names;
    const char *torch_scopes, *torch_classes; // as PyTorch's exporter notes them, or NULL

    // The rest is for the passes of an import.
    OnnxValues captures; // what its subgraphs read from outside, as of the last onnx_tidy
    const char *source;  // as in operators.h, with holes for inputs alone
    int results;         // as in operators.h
    OnnxLayer *layer;
    OnnxScope *scope;
    struct OnnxGroup *group;
    size_t mark;
};

struct OnnxGraph {
    ARRAY(OnnxNode *) nodes; // each after those that it reads
    OnnxValues inputs, outputs;
    bool is_main;
    OnnxValues initializers, described; // only while the file is read
};

typedef struct {
    const char *domain;
    int version;
} OnnxOpset;
typedef ARRAY(OnnxOpset) OnnxOpsets;

typedef struct {
    const char *name, *domain, *overload;
    OnnxGraph body;
    OnnxAttributes defaults;
    OnnxOpsets opsets;
    bool is_open; // a call of it is being inlined
} OnnxFunction;

typedef struct {
    Error *err;
    Arena arena;
    OnnxGraph *graph;
    OnnxValues sizes; // the free sizes that its inputs name
    OnnxOpsets opsets;
    ARRAY(OnnxFunction) functions;
    ARRAY(Origin *) origins; // all that are to be released
    size_t marks;            // the last that a walk has taken for its own
} OnnxModel;

// read.c: reads a file, with its functions inlined and its nodes in order.
bool onnx_read(OnnxModel *model, const char *path);
void onnx_free(OnnxModel *model);

// link.c: turns the names of a model that has just been read into values.
bool onnx_link(OnnxModel *model);

// tidy.c: makes the replacements, drops the nodes that no output needs, puts each new node before
// its first reader, and counts uses. Fails on a cycle.
bool onnx_tidy(OnnxModel *model);

// ---- Element types

enum { ONNX_F32 = 1, ONNX_I32 = 6, ONNX_I64 = 7, ONNX_BOOL = 9 };

bool onnx_dtype(int64_t element, DType *dtype); // false if nnl has none such
int onnx_element(DType dtype);
const char *onnx_element_name(int64_t element); // as ONNX calls it

// ---- Questions. Those about a value accept NULL.

bool onnx_is(const OnnxNode *node, const char *op);        // of the standard domain; accepts NULL
OnnxValue *onnx_input(const OnnxNode *node, size_t index); // or NULL
const OnnxAttribute *onnx_attribute(const OnnxNode *node, const char *name); // or NULL
int64_t onnx_int(const OnnxNode *node, const char *name, int64_t otherwise);
double onnx_float(const OnnxNode *node, const char *name, double otherwise);
const char *onnx_string(const OnnxNode *node, const char *name, const char *otherwise);
size_t onnx_outputs_used(const OnnxNode *node); // up to the last that something reads

int onnx_rank(const OnnxValue *value); // or -1
bool onnx_is_float(const OnnxValue *value);
bool onnx_number(const OnnxValue *value, double *number); // of a constant with one element

typedef struct {
    const int64_t *items; // NULL if they are not known
    size_t count;
} OnnxInts;

OnnxInts onnx_ints(const OnnxValue *value); // of a constant with few elements

// Those of an attribute, or else of the input that later opsets have in its place.
OnnxInts onnx_setting(const OnnxNode *node, const char *attribute, size_t input);

// "Conv node 'name'", for messages.
typedef struct {
    char text[200];
} OnnxLabel;
OnnxLabel onnx_label(const OnnxNode *node);

// ---- Making things in the arena. These fail only when memory runs out.

void *onnx_alloc(OnnxModel *model, size_t size);
const char *onnx_format(OnnxModel *model, const char *format, ...) PRINTF_LIKE(2, 3);
const char *onnx_keep(OnnxModel *model, Text *text); // a copy; frees the text
bool onnx_set(OnnxModel *model, Table *table, const char *key, void *value); // key may be NULL
Origin *onnx_hold(OnnxModel *model, Origin *origin); // takes it over; accepts NULL

// As array_push, for an array that lies in the arena.
#define onnx_push(model, array, ...)                                                               \
    (((array)->count < (array)->capacity || onnx_grow(model, &(array)->items, &(array)->capacity,  \
                                                      sizeof(__typeof__(*(array)->items)))) &&     \
     ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))
bool onnx_grow(OnnxModel *model, void *items_pointer, size_t *capacity, size_t item_size);

// The output of a new node that stands beside the producer of `beside`, and is written as `source`.
OnnxValue *onnx_derive(OnnxModel *model, const OnnxValue *beside, const char *op,
                       const char *source, OnnxValue *const *inputs, size_t count);

// Makes a node into another, with the same outputs and no attributes.
bool onnx_rewrite(OnnxModel *model, OnnxNode *node, const char *op, const char *source,
                  OnnxValue *const *inputs, size_t count);

void onnx_set_constant(OnnxValue *value, OnnxTensor *tensor);

// A constant of rank 0 or 1.
OnnxValue *onnx_constant(OnnxModel *model, DType dtype, int rank, const void *elements,
                         size_t count);
bool onnx_read_few(OnnxModel *model, OnnxTensor *tensor); // fills `integers` and `reals`

// Calls `visit` for each node in order, with its inputs replaced, and after the nodes of its
// subgraphs. Stops at a failure.
typedef bool OnnxVisit(void *context, OnnxNode *node);
bool onnx_walk(OnnxGraph *graph, OnnxVisit *visit, void *context);
OnnxValue *onnx_replaced(OnnxValue *value); // what stands for it now
