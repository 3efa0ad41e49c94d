// passes.h: the steps from a graph to its source, in the order in which translate.c takes them.
//
// Each is linear in the number of nodes. A pass that knows how a node should be written gives it a
// `source`, and later ones leave that node alone.
#pragma once

#include "interp/onnx/graph.h"

// constants.c: turns Constant nodes into constants, and drops nodes that do nothing.
bool onnx_lift_constants(OnnxModel *model);

// choose.c: checks each node's inputs and attributes against the table of operators.
bool onnx_check_nodes(OnnxModel *model);

// infer.c: works out the element type and rank of what a node gives, from those of its inputs.
void onnx_infer_type(OnnxNode *node);

// signature.c: makes identifiers of the names of the inputs and their free sizes, and `sizes`.
// `reserved` gets the names that the sources use, which no variable may have.
bool onnx_name_sizes(OnnxModel *model);
bool onnx_name_inputs(OnnxModel *model, Table *reserved);

// choose.c: gives every other node the source of its row, or lists all that have none. `files`
// gets the names of those in stdlib/onnx that the rows need.
bool onnx_choose_sources(OnnxModel *model, Table *files);

// control.c: checks the subgraphs of If, Loop and Scan, and gives those nodes their sources.
bool onnx_is_control(const OnnxNode *node);
bool onnx_lower_control(OnnxModel *model, OnnxNode *node, Table *files);

// Moves a graph attribute into a node of its own that gives a function, and makes that an input.
bool onnx_add_closure(OnnxModel *model, OnnxNode *node, const OnnxAttribute *attribute);
