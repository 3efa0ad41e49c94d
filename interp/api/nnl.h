// nnl.h: runs nnl models from C, or from any language that can call it.
//
//     Nnl *nnl = nnl_new();
//     float x[4] = {1, 2, 3, 4}, y[2];
//     bool ok = nnl_open(nnl, "model.db");
//     NnlValue *input = nnl_tensor(nnl, NNL_F32, 2, (int64_t[]){1, 4}, x);
//     NnlValue *output = nnl_call(nnl, "", &input, 1);
//     if (!ok || !nnl_read(output, NNL_F32, y, 2)) fputs(nnl_error(nnl), stderr);
//     nnl_free(nnl);
//
// Build with `pkg-config --cflags --libs nnl`.
//
// Errors. The library never prints, exits or handles a signal. A call that fails returns false or
// NULL, and nnl_error() says why. A call that is given a NULL model or value fails too and leaves
// that text alone, so a chain of calls needs one check, at its end.
//
// Ownership. Arguments are copied or borrowed. A value is yours until nnl_release() or nnl_free().
// Text and shapes belong to the model or value that they came from.
//
// Threads. A model and its values serve one thread at a time, and different models may run at once.
// Each has its own pool of workers. A script that recurses deeply needs 8 MB of its caller's stack.
#ifndef NNL_H
#define NNL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NNL_API __attribute__((visibility("default")))

#define NNL_VERSION "0.1.0"
NNL_API const char *nnl_version(void); // of the library that is running

// ---- Models

typedef struct Nnl Nnl;

NNL_API Nnl *nnl_new(void);      // with no model yet; NULL if memory runs out
NNL_API void nnl_free(Nnl *nnl); // and all its values; accepts NULL

// The last failure, as the command line would print it, ending in a newline; "" before any.
NNL_API const char *nnl_error(const Nnl *nnl);

// These take effect at nnl_open(). By default there is a thread on each core, and the seed is 0.
NNL_API void nnl_set_threads(Nnl *nnl, int threads);
NNL_API void nnl_set_seed(Nnl *nnl, uint64_t seed);

// Sends `print` to a function, and with `is_warning` also `warn` and nnl's own warnings. Without
// one they are dropped. The text has no NUL after it, and the function must not call the model.
typedef void NnlOutput(void *context, bool is_warning, const char *text, size_t length);
NNL_API void nnl_set_output(Nnl *nnl, NnlOutput *output, void *context);

// Opens what the command line takes as MODEL: a script, a model file, "FILE@N", an ONNX file or
// "hf:org/name". It runs the top level, and reads no weight. After a failure it may be tried again.
NNL_API bool nnl_open(Nnl *nnl, const char *model);
NNL_API bool nnl_open_source(Nnl *nnl, const char *source); // a script that is in no file

// Source out of a model file can touch no file, until this allows one, or a folder and all in it.
NNL_API bool nnl_allow(Nnl *nnl, const char *path);

// Makes the call that is running fail soon. It alone may be called from any thread at any time.
NNL_API void nnl_interrupt(Nnl *nnl);

// Nothing is written but by these. The first adds a checkpoint to the model's own file, with a
// label or NULL. The second makes a new file, and replaces one only if asked.
NNL_API bool nnl_checkpoint(Nnl *nnl, const char *label);
NNL_API bool nnl_save(Nnl *nnl, const char *file, bool replace);

// ---- The tree

// Its entries are the modules, tensors and assets, each before its children, with the root at 0.
// An index that is out of range gives NULL or -1.
NNL_API size_t nnl_entry_count(const Nnl *nnl);
NNL_API const char *nnl_entry_path(const Nnl *nnl, size_t index); // "" for the root
NNL_API ptrdiff_t nnl_entry_parent(const Nnl *nnl, size_t index); // -1 for the root

// "param", "buffer", "asset", or a module's kind, such as "Linear" or "List".
NNL_API const char *nnl_entry_kind(const Nnl *nnl, size_t index);

// ---- Reading, writing and calling

typedef struct NnlValue NnlValue;

// The tensor, hyperparameter, member or module at a path; failing that, a top-level name's value.
NNL_API NnlValue *nnl_get(Nnl *nnl, const char *path);

// Assigns a tensor of the same shape, or a number to fill it with. It changes memory only.
NNL_API bool nnl_set(Nnl *nnl, const char *path, const NnlValue *value);

// Calls what nnl_get() finds: "" for the root, "encoder", "decoder.new_cache" or "main". Several
// results come as a list. Tensors are computed when they are read, so that can fail too.
NNL_API NnlValue *nnl_call(Nnl *nnl, const char *path, NnlValue *const *arguments, size_t count);

// The same, with a keyword, or NULL, for each argument.
NNL_API NnlValue *nnl_call_named(Nnl *nnl, const char *path, NnlValue *const *arguments,
                                 const char *const *names, size_t count);

// ---- Values

typedef enum {
    NNL_NONE,
    NNL_BOOL,
    NNL_INT,
    NNL_FLOAT,
    NNL_TEXT,
    NNL_TENSOR,
    NNL_LIST,
    NNL_MAP,
    NNL_OTHER, // such as a module or a tokenizer, which can be passed back to the model
} NnlType;

typedef enum {
    NNL_F32,
    NNL_F16,
    NNL_BF16,
    NNL_F64,
    NNL_I8,
    NNL_I16,
    NNL_I32,
    NNL_I64,
    NNL_U8,
    NNL_U16,
    NNL_U32,
    NNL_U64,
    NNL_B8, // bool, as one byte
} NnlDtype;

// These make values for a model that is open.
NNL_API NnlValue *nnl_none(Nnl *nnl);
NNL_API NnlValue *nnl_bool(Nnl *nnl, bool truth);
NNL_API NnlValue *nnl_int(Nnl *nnl, int64_t number);
NNL_API NnlValue *nnl_float(Nnl *nnl, double number);
NNL_API NnlValue *nnl_text(Nnl *nnl, const char *utf8); // which also serves as a path
NNL_API NnlValue *nnl_list(Nnl *nnl, NnlValue *const *items, size_t count);
NNL_API NnlValue *nnl_map(Nnl *nnl, const char *const *keys, NnlValue *const *items, size_t count);
NNL_API NnlValue *nnl_tensor(Nnl *nnl, NnlDtype dtype, int rank, const int64_t *shape,
                             const void *elements); // in row-major order

NNL_API void nnl_release(NnlValue *value); // accepts NULL

NNL_API NnlType nnl_type(const NnlValue *value); // NNL_NONE for NULL

// A bool, a number or a one-element tensor. The first takes no float.
NNL_API bool nnl_to_int(const NnlValue *value, int64_t *number);
NNL_API bool nnl_to_float(const NnlValue *value, double *number);

// Any value as `print` shows it, which for text is the text. Valid until the next such call on it.
NNL_API const char *nnl_to_text(NnlValue *value);

// Of a list or a map, which keeps its order; the length of anything else is 0.
NNL_API size_t nnl_length(const NnlValue *value);
NNL_API NnlValue *nnl_item(const NnlValue *value, size_t index);
NNL_API NnlValue *nnl_key(const NnlValue *map, size_t index);

// Of a tensor. Anything else has the rank -1, no shape and no elements.
NNL_API NnlDtype nnl_dtype(const NnlValue *tensor);
NNL_API int nnl_rank(const NnlValue *tensor);
NNL_API const int64_t *nnl_shape(const NnlValue *tensor);
NNL_API size_t nnl_size(const NnlValue *tensor); // in elements

// Computes a tensor and copies it out in row-major order, as `dtype`. `count` must be its size.
NNL_API bool nnl_read(const NnlValue *tensor, NnlDtype dtype, void *elements, size_t count);

#ifdef __cplusplus
}
#endif

#endif
