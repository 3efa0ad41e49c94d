// unigram.c: Viterbi's algorithm. From the start of a word on, it keeps the best way to each byte.
//
// The tokens that start at a byte are found by looking up ever longer texts. A filter of the
// tokens' prefixes says when to stop, and is far quicker to build than a trie.
#include "interp/tokenizer/unigram.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "lang/base/utf8.h"

enum { UNKNOWN_PENALTY = 10, FILTER_BITS = 24 };

typedef struct {
    double score; // of the best way here
    int32_t id;   // its last token, or -1 while there is no way
    uint32_t begin, next;
} Step;

struct Unigram {
    const Vocabulary *vocabulary;
    ARRAY(double) scores;
    double unknown_score;
    int32_t unknown;
    int32_t byte_ids[256];
    bool has_byte_fallback;
    uint8_t prefixes[1 << FILTER_BITS >> 3]; // a bit for the hash of each

    // Room to work in, kept from word to word.
    ARRAY(Step) steps;
    Text spelling;
};

static uint64_t hash_further(uint64_t hash, char byte) {
    return hash_mix(hash + 1 + (uint8_t)byte);
}
static size_t filter_byte(uint64_t hash) { return hash >> (64 - FILTER_BITS + 3); }
static uint8_t filter_bit(uint64_t hash) { return (uint8_t)(1U << (hash & 7)); }

// ---- Reading the model

// Rounds twice, as the tokenizers library does, for the last bit of a score can decide a tie.
static bool read_score(JsonSlice slice, double *score) {
    const char *at = slice.begin + json_slice_starts(slice, '-'), *first = at, *point = NULL;
    uint64_t digits = 0;
    for (; at < slice.end && digits < UINT64_MAX / 10; at++) {
        if (*at == '.' && !point)
            point = at;
        else if (isdigit((unsigned char)*at))
            digits = 10 * digits + (uint64_t)(*at - '0');
        else
            break;
    }
    if (at == slice.end && at > first) {
        *score = (double)digits / pow(10, point ? (double)(at - point - 1) : 0);
        if (first > slice.begin) *score = -*score;
        return true;
    }
    json_t *json =
        json_loadb(slice.begin, (size_t)(slice.end - slice.begin), JSON_DECODE_ANY, NULL);
    bool is_number = json_is_number(json);
    *score = json_number_value(json);
    json_decref(json);
    return is_number;
}

static bool read_entry(Unigram *unigram, JsonSlice entry, Vocabulary *vocabulary, Error *err) {
    JsonSlice rest = json_slice_inside(entry), part;
    Text *text = &unigram->spelling;
    double score = 0;
    if (!json_slice_next(&rest, &part) || !json_slice_string(part, text) ||
        !json_slice_next(&rest, &part) || !read_score(part, &score))
        return fail(err, "entry %zu of the vocab is not a token and its score",
                    unigram->scores.count + 1);
    if (text->failed || !array_push(&unigram->scores, score)) return fail_memory(err);
    unigram->unknown_score = fmin(unigram->unknown_score, score - UNKNOWN_PENALTY);
    uint64_t hash = 0;
    for (size_t i = 0; i < text->length; i++) {
        hash = hash_further(hash, text->bytes[i]);
        unigram->prefixes[filter_byte(hash)] |= filter_bit(hash);
    }
    return vocabulary_add(vocabulary, text_string(text), (long long)unigram->scores.count - 1, err);
}

static bool read_model(Unigram *unigram, const json_t *model, JsonSlice vocab,
                       Vocabulary *vocabulary, Error *err) {
    unigram->vocabulary = vocabulary;
    unigram->unknown_score = INFINITY;
    for (JsonSlice rest = json_slice_inside(vocab), entry; json_slice_next(&rest, &entry);)
        if (!read_entry(unigram, entry, vocabulary, err)) return false;
    const json_t *unknown = json_object_get(model, "unk_id");
    if (!json_is_integer(unknown) || !vocabulary_token(vocabulary, json_integer_value(unknown)))
        return fail(err, "Unigram without an unk_id in its vocab is not supported");
    unigram->unknown = (int32_t)json_integer_value(unknown);
    unigram->has_byte_fallback = json_is_true(json_object_get(model, "byte_fallback"));
    vocabulary_byte_ids(vocabulary, unigram->byte_ids);
    return true;
}

Unigram *unigram_new(const json_t *model, JsonSlice vocab, Vocabulary *vocabulary, Error *err) {
    Unigram *unigram = calloc(1, sizeof *unigram);
    if (unigram ? read_model(unigram, model, vocab, vocabulary, err) : fail_memory(err))
        return unigram;
    unigram_free(unigram);
    return NULL;
}

void unigram_free(Unigram *unigram) {
    if (!unigram) return;
    array_free(&unigram->scores);
    array_free(&unigram->steps);
    text_free(&unigram->spelling);
    free(unigram);
}

// ---- Encoding

// Of equal ways, the first stays.
static void offer(Step *steps, size_t begin, size_t end, int32_t id, double score) {
    score += steps[begin].score;
    if (steps[end].id < 0 || score > steps[end].score)
        steps[end] = (Step){.score = score, .id = id, .begin = (uint32_t)begin};
}

// Offers each token that starts at `begin`, and returns the end of the character there.
static size_t step_from(Unigram *unigram, const char *word, size_t length, size_t begin) {
    size_t single = begin + 1, end = begin;
    while (single < length && utf8_is_continuation(word[single])) single++;
    bool has_single = false;
    text_truncate(&unigram->spelling, 0);
    for (uint64_t hash = 0; end < length;) {
        hash = hash_further(hash, word[end]);
        if (!(unigram->prefixes[filter_byte(hash)] & filter_bit(hash))) break;
        text_add_bytes(&unigram->spelling, &word[end++], 1);
        if (end < length && utf8_is_continuation(word[end])) continue;
        int32_t id = vocabulary_id(unigram->vocabulary, &unigram->spelling);
        if (id < 0) continue;
        offer(unigram->steps.items, begin, end, id, unigram->scores.items[id]);
        has_single |= end == single;
    }
    if (!has_single)
        offer(unigram->steps.items, begin, single, unigram->unknown, unigram->unknown_score);
    return single;
}

static bool add_unknown(const Unigram *unigram, const char *word, size_t begin, size_t end,
                        Subwords *subwords, Error *err) {
    const char *name = vocabulary_token(unigram->vocabulary, unigram->unknown)->text;
    bool is_its_name = end - begin == strlen(name) && memcmp(word + begin, name, end - begin) == 0;
    bool has_bytes = unigram->has_byte_fallback && !is_its_name;
    for (size_t at = begin; has_bytes && at < end; at++)
        has_bytes = unigram->byte_ids[(uint8_t)word[at]] >= 0;
    if (!has_bytes) return subwords_add(subwords, unigram->unknown, end, err);
    for (size_t at = begin; at < end; at++)
        if (!subwords_add(subwords, unigram->byte_ids[(uint8_t)word[at]], at + 1, err))
            return false;
    return true;
}

bool unigram_encode(Unigram *unigram, const char *word, size_t length, Subwords *subwords,
                    Error *err) {
    if (!array_reserve(&unigram->steps, length + 1)) return fail_memory(err);
    Step *steps = unigram->steps.items;
    for (size_t i = 0; i <= length; i++) steps[i] = (Step){.id = -1};
    for (size_t at = 0; at < length;) at = step_from(unigram, word, length, at);
    if (unigram->spelling.failed) return fail_memory(err);
    for (size_t at = length; at > 0; at = steps[at].begin)
        steps[steps[at].begin].next = (uint32_t)at;

    bool ok = true;
    for (size_t at = 0, end = 0; ok && at < length; at = end) {
        end = steps[at].next;
        if (steps[end].id != unigram->unknown) {
            ok = subwords_add(subwords, steps[end].id, end, err);
            continue;
        }
        while (end < length && steps[steps[end].next].id == unigram->unknown) end = steps[end].next;
        ok = add_unknown(unigram, word, at, end, subwords, err);
    }
    return ok;
}
