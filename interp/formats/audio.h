// audio.h: a sound file as a stream of mono f32 samples in [-1, 1], in bounded memory.
#pragma once

#include "interp/formats/input.h"

typedef struct Audio Audio;

// Resamples to `sample_rate`, or keeps the file's own rate if that is 0. Retains the input.
Audio *audio_open(Input *input, int64_t sample_rate, Error *err);
void audio_close(Audio *audio); // accepts NULL

// Reads up to `count` samples, and fewer only at the end. A file that was cut short is an error:
// from audio_open() where its header shows that, and otherwise from here.
bool audio_read(Audio *audio, float *samples, size_t count, size_t *got, Error *err);

int audio_sample_rate(const Audio *audio); // of the samples that it gives
double audio_duration(const Audio *audio); // in seconds, or negative if the file does not say
