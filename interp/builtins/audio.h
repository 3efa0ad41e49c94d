// audio.h: the `audio` value, a sound file that a script reads piece by piece.
#pragma once

#include "interp/formats/input.h"
#include "lang/eval/builtin.h"

// The whole file as a tensor [samples]. A sample rate of 0 keeps the file's own.
bool audio_load(Graph *graph, Input *input, int64_t sample_rate, Value *out, Error *err);

// Reads an argument that is a sample rate or none, which gives 0.
bool sample_rate_of(Value argument, int64_t *sample_rate, Error *err);

extern const Builtin audio_builtins[];
