// formats_audio_test.c: a tone goes into each container, and must come back whole or be refused.
#include "tests/unit/formats_fixture.h"

#include <math.h>
#include <sndfile.h>

#include "interp/formats/audio.h"

enum { SECONDS = 3, RATE = 16000, SAMPLES = SECONDS * RATE, WAV_LENGTH_AT = 40 };

static float samples[SAMPLES * 4];
static size_t count;

static double tone(size_t index, int rate) { return 0.4 * sin(2 * M_PI * 440 * index / rate); }

// In stereo the channels are 1.5 and 0.5 times the tone, so that their mean is the tone.
static void make_tone(int format, int rate, int channels) {
    SF_INFO info = {.samplerate = rate, .channels = channels, .format = format};
    SNDFILE *file = sf_open("tone", SFM_WRITE, &info);
    ck_assert_msg(file, "%s", sf_strerror(NULL));
    size_t frames = (size_t)rate * SECONDS;
    float *all = calloc(frames * channels, sizeof *all);
    for (size_t i = 0; i < frames * channels; i++)
        all[i] = tone(i / channels, rate) * (channels == 1 ? 1 : i % 2 ? 0.5 : 1.5);
    ck_assert_int_eq(sf_writef_float(file, all, frames), frames);
    sf_close(file);
    free(all);
}

static bool read_tone(int rate, size_t step) {
    Input *input = input_open("tone", &err);
    Audio *audio = audio_open(input, rate, &err);
    input_release(input);
    bool ok = audio != NULL;
    count = 0;
    for (size_t got = step; ok && got == step; count += got)
        ok = audio_read(audio, samples + count, step, &got, &err);
    audio_close(audio);
    return ok;
}

static void assert_tone(int rate, double tolerance) {
    ck_assert_uint_eq(count, (size_t)rate * SECONDS);
    double worst = 0; // away from the ends, where filters ring
    for (size_t i = 2000; i < count - 2000; i++)
        worst = fmax(worst, fabs(samples[i] - tone(i, rate)));
    ck_assert_double_le(worst, tolerance);
}

static const struct {
    int format, rate, channels;
    double tolerance;
} files[] = {
    {SF_FORMAT_WAV | SF_FORMAT_PCM_16, RATE, 1, 1e-4},
    {SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 8000, 1, 2e-2},
    {SF_FORMAT_WAV | SF_FORMAT_PCM_16 | SF_ENDIAN_BIG, 22050, 2, 1e-4},
    {SF_FORMAT_WAV | SF_FORMAT_FLOAT, 48000, 2, 1e-5},
    {SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 44100, 2, 1e-5},
    {SF_FORMAT_RF64 | SF_FORMAT_PCM_16, RATE, 2, 1e-4},
    {SF_FORMAT_W64 | SF_FORMAT_PCM_16, RATE, 1, 1e-4},
    {SF_FORMAT_AIFF | SF_FORMAT_PCM_16, RATE, 1, 1e-4},
    {SF_FORMAT_AU | SF_FORMAT_PCM_16, RATE, 1, 1e-4},
    {SF_FORMAT_CAF | SF_FORMAT_PCM_16, RATE, 1, 1e-4},
    {SF_FORMAT_FLAC | SF_FORMAT_PCM_24, 44100, 2, 1e-5},
    {SF_FORMAT_OGG | SF_FORMAT_VORBIS, 44100, 2, 5e-2},
    {SF_FORMAT_OGG | SF_FORMAT_OPUS, RATE, 1, 5e-2},
    {SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III, 44100, 1, 5e-2},
};

START_TEST(reads_a_whole_file_and_refuses_a_cut_one) {
    make_tone(files[_i].format, files[_i].rate, files[_i].channels);
    assert_ok(read_tone(RATE, 777));
    assert_tone(RATE, files[_i].tolerance);
    assert_ok(read_tone(0, 10000));
    assert_tone(files[_i].rate, files[_i].tolerance);

    struct stat status;
    ck_assert(stat("tone", &status) == 0 && truncate("tone", status.st_size * 9 / 10) == 0);
    assert_fails(read_tone(RATE, 777), "tone is cut short");
}
END_TEST

static const uint32_t unknown_lengths[] = {0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF};

START_TEST(reads_a_wav_that_was_written_to_a_pipe) {
    static char bytes[3 * SAMPLES];
    make_tone(SF_FORMAT_WAV | SF_FORMAT_PCM_16, RATE, 1);
    size_t size = read_bytes("tone", bytes, sizeof bytes);
    memcpy(bytes + 4, &unknown_lengths[_i], 4);
    memcpy(bytes + WAV_LENGTH_AT, &unknown_lengths[_i], 4);
    write_bytes("tone", bytes, size);
    assert_ok(read_tone(RATE, 4096));
    assert_tone(RATE, 1e-4);
}
END_TEST

// Its length can then only be guessed from the first frame, which is larger than the others.
START_TEST(reads_all_of_an_mp3_with_no_length_tag) {
    static char bytes[3 * SAMPLES];
    make_tone(SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III, 44100, 1);
    size_t size = read_bytes("tone", bytes, sizeof bytes);
    char *tag = memmem(bytes, size, "Xing", 4);
    ck_assert_ptr_nonnull(tag);
    memset(tag, 0, 4);
    write_bytes("tone", bytes, size);
    assert_ok(read_tone(RATE, 4096));
    ck_assert_uint_ge(count, SAMPLES);
}
END_TEST

START_TEST(refuses_two_files_that_were_joined) {
    static char bytes[3 * SAMPLES];
    size_t size = 0;
    for (int part = 0; part < 2; part++) {
        make_tone(_i ? SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III : SF_FORMAT_OGG | SF_FORMAT_VORBIS,
                  44100, 1);
        size += read_bytes("tone", bytes + size, sizeof bytes - size);
    }
    write_bytes("tone", bytes, size);
    assert_fails(read_tone(RATE, 4096), "tone holds several recordings");
}
END_TEST

START_TEST(names_what_it_cannot_read) {
    write_bytes("tone", BYTES("\0\0\0 ftypM4A "));
    assert_fails(read_tone(RATE, 1), "ffmpeg -i 'tone'");
    write_bytes("tone", BYTES("RIFF\0\0\0\0WAVEjunk"));
    assert_fails(read_tone(RATE, 1), "tone is cut short, damaged");
    make_tone(SF_FORMAT_WAV | SF_FORMAT_PCM_16, RATE, 1);
    assert_fails(read_tone(2000000, 1), "a sample rate is from 1 to 1000000");
}
END_TEST

int main(void) {
    TCase *tests = new_case("audio");
    tcase_add_loop_test(tests, reads_a_whole_file_and_refuses_a_cut_one, 0, COUNT_OF(files));
    tcase_add_loop_test(tests, reads_a_wav_that_was_written_to_a_pipe, 0,
                        COUNT_OF(unknown_lengths));
    tcase_add_test(tests, reads_all_of_an_mp3_with_no_length_tag);
    tcase_add_loop_test(tests, refuses_two_files_that_were_joined, 0, 2);
    tcase_add_test(tests, names_what_it_cannot_read);
    return run_tests(tests);
}
