// audio.c: libsndfile decodes, the channels are averaged, and soxr resamples.
//
// libsndfile reads what there is of a cut file without complaint, so the checks for that are here.
#include "interp/formats/audio.h"

#include <sndfile.h>
#include <soxr.h>
#include <stdlib.h>
#include <string.h>

#include "interp/formats/kind.h"

enum { BLOCK_FRAMES = 4096, MAX_SAMPLE_RATE = 1000000 };

struct Audio {
    Input *input;
    sf_count_t position;   // in the input
    uint64_t unset_length; // where a WAV's length is 0 for want of a better one, or 0
    bool hides_end;

    SNDFILE *file;
    SF_INFO info;
    sf_count_t decoded; // frames so far
    float *block;       // [BLOCK_FRAMES, channels]

    soxr_t resampler; // NULL when the file has the wanted rate
    int sample_rate;

    bool failed; // the libraries' callbacks cannot return an error, so it waits here
    Error error;
};

// ---- The input, as libsndfile sees it

static sf_count_t source_length(void *audio) { return (sf_count_t)((Audio *)audio)->input->size; }
static sf_count_t source_tell(void *audio) { return ((Audio *)audio)->position; }

static sf_count_t source_seek(sf_count_t offset, int whence, void *context) {
    Audio *audio = context;
    sf_count_t base = whence == SEEK_CUR ? audio->position : 0, position = 0;
    // The MP3 decoder would guess the duration from the size, and libsndfile would stop there.
    if (whence == SEEK_END && audio->hides_end) return -1;
    if (whence == SEEK_END) base = source_length(audio);
    if (__builtin_add_overflow(base, offset, &position) || position < 0) return -1;
    return audio->position = position;
}

static sf_count_t source_read(void *out, sf_count_t count, void *context) {
    Audio *audio = context;
    sf_count_t left = source_length(audio) - audio->position;
    if (count > left) count = left;
    if (count <= 0 || audio->failed) return 0;
    uint64_t start = (uint64_t)audio->position;
    audio->failed = !input_read(audio->input, start, (size_t)count, out, &audio->error);
    if (audio->failed) return 0;
    // libsndfile takes a length of 0 at its word, but reads to the end if it is all ones.
    for (uint64_t at = audio->unset_length; at && at < audio->unset_length + 4; at++)
        if (at >= start && at - start < (uint64_t)count) ((uint8_t *)out)[at - start] = 0xFF;
    audio->position += count;
    return count;
}

// ---- Files that were cut short

static uint32_t read_u32(const char *bytes, bool big_endian) {
    uint32_t number = 0;
    memcpy(&number, bytes, sizeof number);
    return big_endian ? __builtin_bswap32(number) : number;
}

// A program that writes to a pipe cannot know the length, and gives one near 2^31 or 2^32.
static bool is_placeholder(uint32_t length) {
    return (length >= 0x7E000000 && length <= 0x80000100) || length >= 0xFFFF0000;
}

// Holds the chunk of samples in a WAV or AIFF file to the length that it declares.
static bool check_chunks(Audio *audio, Error *err) {
    Input *input = audio->input;
    char head[36], chunk[8];
    if (input->size < sizeof head) return true;
    if (!input_read(input, 0, sizeof head, head, err)) return false;
    bool is_aiff = memcmp(head, "FORM", 4) == 0, is_rf64 = memcmp(head, "RF64", 4) == 0;
    bool big_endian = is_aiff || memcmp(head, "RIFX", 4) == 0;
    if (!big_endian && !is_rf64 && memcmp(head, "RIFF", 4) != 0) return true;

    uint64_t start = 12, length = 0;
    do {
        start += length + (length & 1);
        if (start + sizeof chunk > input->size) return true; // libsndfile will say what is wrong
        if (!input_read(input, start, sizeof chunk, chunk, err)) return false;
        start += sizeof chunk;
        length = read_u32(chunk + 4, big_endian);
    } while (memcmp(chunk, is_aiff ? "SSND" : "data", 4) != 0);

    uint32_t whole = read_u32(head + 4, big_endian);
    if (is_rf64)
        memcpy(&length, head + 28, sizeof length);
    else if (is_placeholder((uint32_t)length))
        return true;
    else if (length == 0 && !is_aiff && (whole < start || is_placeholder(whole)))
        audio->unset_length = start - 4;
    return input_check_size(input, start + length, err);
}

static bool fail_joined(const Input *input, Error *err) {
    return fail(err, "%s holds several recordings; make one of them with ffmpeg", input->name);
}

// An Ogg file is whole if it ends with a whole page that closes the stream of its first page.
static bool check_last_page(Input *input, Error *err) {
    enum { HEADER = 27, LARGEST_PAGE = HEADER + 255 + 255 * 255, LAST_PAGE = 4, SERIAL_AT = 14 };
    uint8_t tail[LARGEST_PAGE], serial[4];
    size_t size = input->size < sizeof tail ? input->size : sizeof tail;
    if (!input_read(input, input->size - size, size, tail, err) ||
        !input_read(input, SERIAL_AT, sizeof serial, serial, err))
        return false;
    for (size_t end = size; end >= HEADER; end--) {
        const uint8_t *page = tail + end - HEADER;
        if (memcmp(page, "OggS", sizeof "OggS") != 0) continue;
        size_t segments = page[HEADER - 1], page_end = end + segments;
        for (size_t i = 0; i < segments && end + i < size; i++) page_end += page[HEADER + i];
        if (page_end <= size && page[5] & LAST_PAGE)
            return memcmp(page + SERIAL_AT, serial, sizeof serial) == 0 || fail_joined(input, err);
        break;
    }
    return fail(err, "%s is cut short: its Ogg stream does not end", input->name);
}

// For Wave64 and AU, libsndfile logs "riff : 900 (should be 800)" and "Data Size : ...".
static bool check_log(Audio *audio, const char *label, Error *err) {
    char log[2048] = "", *end = NULL;
    sf_command(audio->file, SFC_GET_LOG_INFO, log, sizeof log);
    const char *at = strstr(log, label);
    if (!at || !(at = strchr(at, ':'))) return true;
    long long declared = strtoll(at + 1, &end, 10);
    if (!starts_with(end, " (should be ")) return true;
    long long missing = declared - strtoll(end + strlen(" (should be "), NULL, 10);
    return missing <= 0 || input_check_size(audio->input, audio->input->size + missing, err);
}

// Decoding stops at the length that the first frame gives, even if a second file follows.
static bool check_mpeg_rest(Audio *audio, Error *err) {
    enum { MAX_PADDING = 4096 };
    Input *input = audio->input;
    char tail[160]; // shows whether the rest is a large tag
    if (source_length(audio) - audio->position <= MAX_PADDING) return true;
    if (!input_read(input, input->size - sizeof tail, sizeof tail, tail, err)) return false;
    return memmem(tail, sizeof tail, "APETAGEX", 8) || memmem(tail, sizeof tail, "LYRICS", 6) ||
           fail_joined(input, err);
}

static bool check_end(Audio *audio, Error *err) {
    const char *name = audio->input->name;
    double seconds = (double)audio->decoded / audio->info.samplerate;
    if (audio->decoded < audio->info.frames && audio->info.frames < SF_COUNT_MAX)
        return fail(err, "%s is cut short or damaged: it stops after %.2f of its %.2f seconds",
                    name, seconds, (double)audio->info.frames / audio->info.samplerate);
    if (audio->decoded < audio->info.frames && sf_error(audio->file) != SF_ERR_NO_ERROR)
        return fail(err, "%s is cut short or damaged after %.2f seconds: %s", name, seconds,
                    sf_strerror(audio->file));
    return (audio->info.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_MPEG ||
           check_mpeg_rest(audio, err);
}

static bool check_container(Audio *audio, Error *err) {
    switch (audio->info.format & SF_FORMAT_TYPEMASK) {
    case SF_FORMAT_OGG: return check_last_page(audio->input, err);
    case SF_FORMAT_W64: return check_log(audio, "riff", err);
    case SF_FORMAT_AU: return check_log(audio, "Data Size", err);
    default: return true;
    }
}

// ---- Decoding

// Leaves up to `wanted` mono samples in the block. Returns 0 at the end, and after a failure.
static size_t decode(void *context, soxr_in_t *samples, size_t wanted) {
    Audio *audio = context;
    *samples = audio->block;
    if (wanted > BLOCK_FRAMES) wanted = BLOCK_FRAMES;
    if (audio->failed) return 0;
    sf_count_t frames = sf_readf_float(audio->file, audio->block, (sf_count_t)wanted);
    audio->decoded += frames;
    if (!audio->failed && (frames == 0 || sf_error(audio->file) != SF_ERR_NO_ERROR))
        audio->failed = !check_end(audio, &audio->error);

    int channels = audio->info.channels;
    for (sf_count_t frame = 0; channels > 1 && frame < frames; frame++) {
        float sum = 0;
        for (int i = 0; i < channels; i++) sum += audio->block[frame * channels + i];
        audio->block[frame] = sum / (float)channels;
    }
    return (size_t)frames;
}

static bool open_decoder(Audio *audio, Error *err) {
    Input *input = audio->input;
    FileKind kind = FILE_UNKNOWN;
    char first = 0;
    if (!input_kind(input, &kind, err)) return false;
    if (kind != FILE_AUDIO) return fail_kind(err, input->name, kind, "audio that nnl reads");
    if (!check_chunks(audio, err) || !input_read(input, 0, 1, &first, err)) return false;
    audio->hides_end = first == 'I' || first == '\xFF'; // an ID3 tag or an MP3 frame

    SF_VIRTUAL_IO source = {source_length, source_seek, source_read, NULL, source_tell};
    audio->file = sf_open_virtual(&source, SFM_READ, &audio->info, audio);
    if (!audio->file)
        return fail(err, "%s is cut short, damaged or in an encoding that is not supported: %s",
                    input->name, sf_strerror(NULL));
    if (!check_container(audio, err)) return false;
    audio->block = calloc((size_t)audio->info.channels * BLOCK_FRAMES, sizeof(float));
    return audio->block || fail_memory(err);
}

static bool open_resampler(Audio *audio, int64_t sample_rate, Error *err) {
    int own_rate = audio->info.samplerate;
    if (sample_rate < 0 || sample_rate > MAX_SAMPLE_RATE)
        return fail(err, "a sample rate is from 1 to %d, not %jd", MAX_SAMPLE_RATE,
                    (intmax_t)sample_rate);
    audio->sample_rate = sample_rate ? (int)sample_rate : own_rate;
    if (audio->sample_rate == own_rate) return true;
    if (own_rate > MAX_SAMPLE_RATE)
        return fail(err, "%s is damaged: its sample rate is %d", audio->input->name, own_rate);

    soxr_error_t error = NULL;
    audio->resampler = soxr_create(own_rate, audio->sample_rate, 1, &error, NULL, NULL, NULL);
    if (!error) error = soxr_set_input_fn(audio->resampler, decode, audio, BLOCK_FRAMES);
    return !error || fail(err, "cannot resample %s: %s", audio->input->name, error);
}

Audio *audio_open(Input *input, int64_t sample_rate, Error *err) {
    Audio *audio = calloc(1, sizeof *audio);
    if (!audio) {
        fail_memory(err);
        return NULL;
    }
    audio->input = input_retain(input);
    if (open_decoder(audio, err) && open_resampler(audio, sample_rate, err)) return audio;
    audio_close(audio);
    return NULL;
}

void audio_close(Audio *audio) {
    if (!audio) return;
    if (audio->resampler) soxr_delete(audio->resampler);
    if (audio->file) sf_close(audio->file);
    input_release(audio->input);
    free(audio->block);
    free(audio);
}

static size_t read_some(Audio *audio, float *samples, size_t count) {
    if (count > BLOCK_FRAMES) count = BLOCK_FRAMES;
    if (audio->resampler) return soxr_output(audio->resampler, samples, count);
    soxr_in_t block = NULL;
    count = decode(audio, &block, count);
    memcpy(samples, block, count * sizeof *samples);
    return count;
}

bool audio_read(Audio *audio, float *samples, size_t count, size_t *got, Error *err) {
    size_t more = 0;
    *got = 0;
    while (*got < count && (more = read_some(audio, samples + *got, count - *got))) *got += more;
    if (audio->failed) *err = audio->error;
    return !audio->failed;
}

int audio_sample_rate(const Audio *audio) { return audio->sample_rate; }

double audio_duration(const Audio *audio) {
    if (audio->info.frames == SF_COUNT_MAX) return -1;
    return (double)audio->info.frames / audio->info.samplerate;
}
