// passes.h: the steps from a graph to its source, in the order in which translate.c takes them.
//
// Each is linear in the number of nodes. A pass that knows how a node should be written gives it a
// `source`, and the table of operators leaves that node alone. An op whose name ends in "*" is one
// that a pass has made up.
#pragma once

#include "interp/onnx/scope.h"
#include "interp/onnx/translate.h"

// ---- From nodes to sources

// constants.c: turns Constant nodes into constants, and drops nodes that do nothing.
bool onnx_lift_constants(OnnxModel *model);

// choose.c: checks each node's inputs and attributes against the table of operators.
bool onnx_check_nodes(OnnxModel *model);

// signature.c: fills the model's `sizes`.
bool onnx_name_sizes(OnnxModel *model);

// shapes.c: folds arithmetic on shapes into plain ints and lists, and infers types as it goes.
bool onnx_fold_shapes(OnnxModel *model);

// quantized.c: joins the nodes of each dynamically quantized product. `files` is as below.
bool onnx_join_quantized(OnnxModel *model, Table *files);

// patterns.c: finds activations, norms and attention that are spelt out.
bool onnx_find_patterns(OnnxModel *model);

// layers.c: gives a `layer` to each node that a layer of the stdlib can stand for.
bool onnx_make_layers(OnnxModel *model);

// choose.c: gives every other node the source of its row, or lists all that have none. `files`
// gets the names of those in stdlib/onnx that the rows need.
bool onnx_choose_sources(OnnxModel *model, Table *files);

// signature.c: makes identifiers of the names of the inputs and their sizes. `reserved` gets the
// names that the sources use, which no variable may have.
bool onnx_name_inputs(OnnxModel *model, Table *reserved);

// ---- From sources to modules

// hierarchy.c: gives each node the scope that it had in PyTorch, or else the root.
bool onnx_find_scopes(OnnxTree *tree);

// arrange.c: moves nodes until each layer has a scope of its own, and the rest are worth a module.
bool onnx_arrange_scopes(OnnxTree *tree);

// sizes.c: reads each size once, from the first tensor of its module that has it.
bool onnx_share_sizes(OnnxModel *model);

// tensors.c: gives an `owner` and a `member` to each constant that is no literal.
bool onnx_place_tensors(OnnxTree *tree);

// arrange.c: fills the scopes' `children`, and finds the lists.
bool onnx_build_tree(OnnxTree *tree);

// outline.c: cuts the graph into calls, and fills the scopes' `methods`.
bool onnx_outline(OnnxTree *tree, const Table *reserved);

// definitions.c: writes the definitions and `model`.
bool onnx_write_definitions(OnnxTree *tree, const Table *reserved, KnownNames *is_known, Text *out);

// tensors.c: lists the tensors by path, and adds a statement for each tie.
bool onnx_list_tensors(OnnxTree *tree, TensorSet *tensors, Text *ties);

// ---- What the passes share

// infer.c: works out the element type and rank of what a node gives, from those of its inputs.
void onnx_infer_type(OnnxNode *node);

// sizes.c: a node for `tensor.shape[axis]`; and that size if it is a constant, or else -1.
OnnxValue *onnx_size(OnnxModel *model, const OnnxValue *beside, OnnxValue *tensor, int64_t axis);
int64_t onnx_known_size(OnnxValue *tensor, int axis);

// control.c: checks the subgraphs of If, Loop and Scan, and gives those nodes their sources.
bool onnx_is_control(const OnnxNode *node);
bool onnx_lower_control(OnnxModel *model, OnnxNode *node, Table *files);

// Moves a graph attribute into a node of its own that gives a function, and makes that an input.
bool onnx_add_closure(OnnxModel *model, OnnxNode *node, const OnnxAttribute *attribute);

// arrange.c: makes a list of the scope if its children are numbered.
bool scope_make_list(OnnxModel *model, OnnxScope *scope);
