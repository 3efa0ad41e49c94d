// export_landmarks.h: the sizes at which a pass is likely to do something else.
//
// A condition such as `time == 1000` or `time == max_length` holds at one size among many, but that
// size is written in the source or is an argument of a module.
#pragma once

#include "interp/onnx/export_record.h"

typedef struct {
    int64_t least, most;  // of the sizes that are wanted
    ARRAY(int64_t) sizes; // starts empty; the caller frees it, even after a failure
} Landmarks;

// Finds, once each, the ints of the tree's modules and those in the files of `code` and of the
// recorded calls, along with their neighbours.
bool landmarks_find(const Pass *pass, const Code *code, const Recording *recording,
                    Landmarks *marks);
