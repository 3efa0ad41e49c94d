// api_1.c: what a program that was built with the first nnl.h relies on. A declaration that differs
// from today's does not compile.
#include "interp/api/nnl.h"

_Static_assert(NNL_NONE == 0 && NNL_BOOL == 1 && NNL_INT == 2 && NNL_FLOAT == 3 && NNL_TEXT == 4 &&
                   NNL_TENSOR == 5 && NNL_LIST == 6 && NNL_MAP == 7 && NNL_OTHER == 8,
               "NnlType");
_Static_assert(NNL_F32 == 0 && NNL_F16 == 1 && NNL_BF16 == 2 && NNL_F64 == 3 && NNL_I8 == 4 &&
                   NNL_I16 == 5 && NNL_I32 == 6 && NNL_I64 == 7 && NNL_U8 == 8 && NNL_U16 == 9 &&
                   NNL_U32 == 10 && NNL_U64 == 11 && NNL_B8 == 12,
               "NnlDtype");

// NOLINTBEGIN(readability-redundant-declaration)
typedef void NnlOutput(void *context, bool is_warning, const char *text, size_t length);
const char *nnl_version(void);
Nnl *nnl_new(void);
void nnl_free(Nnl *nnl);
const char *nnl_error(const Nnl *nnl);
void nnl_set_threads(Nnl *nnl, int threads);
void nnl_set_seed(Nnl *nnl, uint64_t seed);
void nnl_set_output(Nnl *nnl, NnlOutput *output, void *context);
bool nnl_open(Nnl *nnl, const char *model);
bool nnl_open_source(Nnl *nnl, const char *source);
bool nnl_allow(Nnl *nnl, const char *path);
void nnl_interrupt(Nnl *nnl);
bool nnl_checkpoint(Nnl *nnl, const char *label);
bool nnl_save(Nnl *nnl, const char *file, bool replace);
size_t nnl_entry_count(const Nnl *nnl);
const char *nnl_entry_path(const Nnl *nnl, size_t index);
ptrdiff_t nnl_entry_parent(const Nnl *nnl, size_t index);
const char *nnl_entry_kind(const Nnl *nnl, size_t index);
NnlValue *nnl_get(Nnl *nnl, const char *path);
bool nnl_set(Nnl *nnl, const char *path, const NnlValue *value);
NnlValue *nnl_call(Nnl *nnl, const char *path, NnlValue *const *arguments, size_t count);
NnlValue *nnl_call_named(Nnl *nnl, const char *path, NnlValue *const *arguments,
                         const char *const *names, size_t count);
NnlValue *nnl_none(Nnl *nnl);
NnlValue *nnl_bool(Nnl *nnl, bool truth);
NnlValue *nnl_int(Nnl *nnl, int64_t number);
NnlValue *nnl_float(Nnl *nnl, double number);
NnlValue *nnl_text(Nnl *nnl, const char *utf8);
NnlValue *nnl_list(Nnl *nnl, NnlValue *const *items, size_t count);
NnlValue *nnl_map(Nnl *nnl, const char *const *keys, NnlValue *const *items, size_t count);
NnlValue *nnl_tensor(Nnl *nnl, NnlDtype dtype, int rank, const int64_t *shape,
                     const void *elements);
void nnl_release(NnlValue *value);
NnlType nnl_type(const NnlValue *value);
bool nnl_to_int(const NnlValue *value, int64_t *number);
bool nnl_to_float(const NnlValue *value, double *number);
const char *nnl_to_text(NnlValue *value);
size_t nnl_length(const NnlValue *value);
NnlValue *nnl_item(const NnlValue *value, size_t index);
NnlValue *nnl_key(const NnlValue *map, size_t index);
NnlDtype nnl_dtype(const NnlValue *tensor);
int nnl_rank(const NnlValue *tensor);
const int64_t *nnl_shape(const NnlValue *tensor);
size_t nnl_size(const NnlValue *tensor);
bool nnl_read(const NnlValue *tensor, NnlDtype dtype, void *elements, size_t count);
// NOLINTEND(readability-redundant-declaration)
