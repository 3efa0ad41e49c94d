// operators.h: what each ONNX operator becomes in .nnl source.
//
// The rows are in operators_*.c, and the functions that they call in stdlib/onnx. An operator has
// one or more rows, and a node takes the first that fits it. Identity, Constant, If, Loop and Scan
// need none. Layers, known patterns and arithmetic on shapes are found before the table is asked,
// but only among nodes that pass the `takes` of the first row for their opset.
#pragma once

#include "interp/onnx/graph.h"

enum { EACH_OUTPUT = -1 };

typedef struct {
    const char *name; // "Relu", or in another domain "com.microsoft.Gelu"
    int since, until; // the first and the last opset; an `until` of 0 has no end

    // How many inputs ("2", "1..3" or "1.."), and then every attribute as NAME:TYPE, with "=TEXT"
    // for a default in .nnl, "!" if it is required, or "~" if it changes nothing here:
    // "1..2 axis:int=-1 to:dtype! perm:ints seed:float~". The types are int, bool, dtype, float,
    // string, ints, floats, strings, tensor, graph, any, and a choice of words such as avg|max.
    // NULL repeats the row above.
    const char *takes;

    // An expression, with a space on each side of a binary operator. Its holes are:
    //   $0           an input as a tensor or a sequence, or none if it is left out
    //   $1:list      as a plain list: [2, -1], [batch, 4] or x.tolist()
    //   $1:number    as a plain number: 0.5, batch or x.item()
    //   $1:operand   as a plain number if it is one and another operand is a tensor
    //   $inputs      all of them, with commas between
    //   $axis        an attribute, or its default, or none. A graph is a function.
    //   $attributes  those that are not at their defaults, as ", name = value" each
    //   $outputs     how many outputs the node has
    //   $opset       its opset
    // An argument such as ", $2" is dropped if the node's inputs end before it.
    const char *source;

    // Words that must all hold, or after "!" must not; or NULL. What is unknown does not hold.
    //   has:2  has:axes   the input or the attribute is there
    //   const:1           the input is a constant of at most ONNX_FEW elements
    //   float:0  integer:0  bool:0  rank:0=4
    //   outputs=1         no later output is read
    //   axis=-1           the attribute, or its default, is written so; a list has no spaces here
    const char *when;

    const char *file; // "pooling" if the source needs `use onnx.pooling`

    // 0 if the source gives the first output, and the row fits only if no other is read. Otherwise
    // it gives a list: of this many, or of one for EACH_OUTPUT of the node.
    int results;

    bool (*applies)(const OnnxNode *node); // a further condition, or NULL

    // In place of `source`, adds one with the same holes.
    void (*write)(const OnnxNode *node, Text *source);
} OnnxOperator;

// Each family ends with a row that has no name, and the list ends with NULL. The rows of one
// operator stand together.
extern const OnnxOperator *const onnx_operators[];
extern const OnnxOperator onnx_math_operators[], onnx_reduce_operators[], onnx_shape_operators[],
    onnx_index_operators[], onnx_image_operators[], onnx_layer_operators[], onnx_data_operators[];

// The source that passes a node as it is to a function of stdlib/onnx.
#define ONNX_CALL(function) "onnx_" function "($inputs$attributes)"
