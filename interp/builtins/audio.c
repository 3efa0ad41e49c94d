// audio.c: sound files as tensors of samples.
#include "interp/builtins/audio.h"

#include "interp/formats/access.h"
#include "interp/formats/audio.h"

typedef struct {
    Foreign foreign;
    Audio *audio;
} AudioValue;

static void destroy(Foreign *foreign) { audio_close(((AudioValue *)foreign)->audio); }
static const ForeignType audio_type = {"audio", destroy};

static Audio *audio_of(Value value) { return ((AudioValue *)value.foreign)->audio; }

// Memory grows with what there is to read, so `limit` may be far larger.
static bool read_samples(Graph *graph, Audio *audio, size_t limit, Value *out, Error *err) {
    enum { STEP = 1 << 16 };
    ARRAY(float) samples = {0};
    bool ok = true;
    for (size_t got = STEP; ok && got == STEP; samples.count += got) {
        size_t wanted = limit - samples.count < STEP ? limit - samples.count : STEP;
        ok = (array_reserve(&samples, samples.count + STEP) || fail_memory(err)) &&
             audio_read(audio, samples.items + samples.count, wanted, &got, err);
    }
    Shape shape = {1, {(int64_t)samples.count}};
    Node *node = ok ? node_of_data(graph, DTYPE_F32, &shape, samples.items, err) : NULL;
    array_free(&samples);
    if (node) *out = value_tensor(node);
    return node != NULL;
}

bool audio_load(Graph *graph, Input *input, int64_t sample_rate, Value *out, Error *err) {
    Audio *audio = audio_open(input, sample_rate, err);
    bool ok = audio && read_samples(graph, audio, SIZE_MAX, out, err);
    audio_close(audio);
    return ok;
}

bool sample_rate_of(Value argument, int64_t *sample_rate, Error *err) {
    *sample_rate = argument.type == VALUE_NONE ? 0 : argument.integer;
    return argument.type == VALUE_NONE || *sample_rate > 0 ||
           fail(err, "a sample rate must be positive, not %jd", (intmax_t)*sample_rate);
}

static bool open_audio(Call *call) {
    const char *path = call->args[0].string->bytes;
    int64_t sample_rate = 0;
    if (!sample_rate_of(call->args[1], &sample_rate, call->err) ||
        !access_check_read(call->host, path, call->err))
        return false;
    AudioValue *value = object_new(VALUE_FOREIGN, sizeof *value, call->err);
    if (!value) return false;
    value->foreign.type = &audio_type;
    call->result = value_of(&value->foreign.object);

    Input *input = input_open(path, call->err);
    if (input) value->audio = audio_open(input, sample_rate, call->err);
    input_release(input);
    return value->audio != NULL;
}

static bool read_audio(Call *call) {
    int64_t count = call->args[1].integer;
    if (count < 0) return fail(call->err, "cannot read %jd samples", (intmax_t)count);
    return read_samples(call->graph, audio_of(call->args[0]), (size_t)count, &call->result,
                        call->err);
}

static bool get_sample_rate(Call *call) {
    call->result = value_int(audio_sample_rate(audio_of(call->args[0])));
    return true;
}

static bool duration(Call *call) {
    double seconds = audio_duration(audio_of(call->args[0]));
    if (seconds >= 0) call->result = value_float(seconds);
    return true;
}

const Builtin audio_builtins[] = {
    {"open_audio(file: path, sample_rate: int | none = 16000) -> audio",
     "Opens a sound file to be read piece by piece, as mono at that rate, or at its own for none.",
     open_audio, NULL},
    {"read(audio: audio, count: int) -> tensor",
     "The next `count` samples, as f32. There are fewer only at the end.", read_audio, NULL},
    {"sample_rate(audio: audio) -> int", "How many of the samples that `read` gives make a second.",
     get_sample_rate, NULL},
    {"duration(audio: audio) -> float | none",
     "The seconds in the whole recording, or none if its file does not say.", duration, NULL},
    {0},
};
