// items.h: follows the elements of small tensors of i64 one by one, for shapes.c.
//
// Each is an item: a constant, a size such as `x.shape[0]`, or arithmetic on items.
#pragma once

#include "interp/onnx/graph.h"

typedef struct OnnxItems {
    Shape shape; // of rank 2 at most
    OnnxValue *at[ONNX_FEW];
} Items;

typedef struct {
    OnnxModel *model;
    OnnxNode *node;
    bool failed; // for want of memory. A fold that gives false without it just does not apply.
} Folder;

size_t items_count(const Items *items);
const Items *items_of_input(Folder *folder, size_t index); // or NULL if they are not known
bool items_fold(Folder *folder, Items *out);               // those of the node's output

bool item_is_known(const OnnxValue *item, int64_t *value);
OnnxValue *item_of_size(Folder *folder, OnnxValue *tensor, int64_t axis);
