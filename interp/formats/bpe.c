// bpe.c: a word starts as a linked list of bytes, and the adjacent pair whose merge has the lowest
// rank, leftmost first, is merged until no pair can be. A heap holds the candidates.
#include "interp/formats/bpe.h"

#include <string.h>

#include "lang/base/utf8.h"

enum { ALPHABET_END = 256 + 68 }; // the 68 bytes that do not print are spelt from U+0100 up

typedef struct {
    int32_t left, right, merged;
    uint32_t rank; // from 1; 0 in an empty bucket
} Merge;

typedef struct {
    int32_t id;             // -1 once merged into the symbol before it
    int32_t previous, next; // -1 at the ends
} Symbol;

struct Bpe {
    const Vocabulary *vocabulary;
    bool ignore_merges; // a word that is a token stays whole

    uint16_t character_of[256];
    int16_t byte_of[ALPHABET_END]; // -1 for a character outside the alphabet
    int32_t id_of[256];            // -1 for a byte that is dropped

    Merge *merges; // open addressing
    size_t mask;

    // Room to work in, kept from word to word.
    ARRAY(Symbol) symbols;
    ARRAY(uint64_t) heap; // rank << 32 | the left symbol's index
    Text spelling;
};

static Merge *find_merge(const Bpe *bpe, int32_t left, int32_t right) {
    for (size_t i = hash_mix((uint64_t)left << 32 | (uint32_t)right);; i++) {
        Merge *merge = &bpe->merges[i & bpe->mask];
        if (!merge->rank || (merge->left == left && merge->right == right)) return merge;
    }
}

static int32_t id_of_spelling(const Bpe *bpe) {
    return vocabulary_id(bpe->vocabulary, text_string(&bpe->spelling));
}

static int32_t id_of_bytes(Bpe *bpe, const char *bytes, size_t length) {
    text_truncate(&bpe->spelling, 0);
    for (size_t i = 0; i < length; i++)
        text_add_code_point(&bpe->spelling, bpe->character_of[(unsigned char)bytes[i]]);
    return id_of_spelling(bpe);
}

// ---- Reading the model

static bool check_settings(const json_t *model, Error *err) {
    static const char *const unsupported[] = {"dropout", "byte_fallback", "fuse_unk",
                                              "continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        const json_t *setting = json_object_get(model, unsupported[i]);
        if (json_is_true(setting) || json_string_length(setting) || json_number_value(setting) != 0)
            return fail(err, "BPE with %s is not supported", unsupported[i]);
    }
    return (json_is_object(json_object_get(model, "vocab")) &&
            json_is_array(json_object_get(model, "merges"))) ||
           fail(err, "the BPE model lacks its vocab or its merges");
}

static bool read_vocabulary(JsonSlice rest, Vocabulary *vocabulary, Error *err) {
    Text token = {0};
    bool ok = true;
    for (JsonSlice key, value; ok && json_slice_next(&rest, &key);) {
        long long id = 0;
        if (json_slice_string(key, &token) && json_slice_next(&rest, &value) &&
            json_slice_natural(value, &id))
            ok = token.failed ? fail_memory(err)
                              : vocabulary_add(vocabulary, token.bytes, id, err) != NULL;
        else
            ok = fail(err, "entry %zu of the vocab is not a token and its id",
                      vocabulary->by_text.count + 1);
    }
    text_free(&token);
    return ok;
}

static void make_alphabet(Bpe *bpe, int32_t unknown) {
    memset(bpe->byte_of, -1, sizeof bpe->byte_of);
    for (int byte = 0, spare = 256; byte < 256; byte++) {
        bool prints = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
        bpe->character_of[byte] = (uint16_t)(prints ? byte : spare++);
        bpe->byte_of[bpe->character_of[byte]] = (int16_t)byte;
        int32_t id = id_of_bytes(bpe, &(char){(char)byte}, 1);
        bpe->id_of[byte] = id >= 0 ? id : unknown;
    }
}

// A merge is written "left right", or ["left", "right"]. The left goes into the spelling.
static bool read_pair(Bpe *bpe, JsonSlice merge, Text *right) {
    Text *left = &bpe->spelling;
    JsonSlice rest = json_slice_inside(merge), part;
    if (json_slice_starts(merge, '['))
        return json_slice_next(&rest, &part) && json_slice_string(part, left) &&
               json_slice_next(&rest, &part) && json_slice_string(part, right);
    const char *space = json_slice_string(merge, left) ? strchr(text_string(left), ' ') : NULL;
    if (!space) return false;
    text_truncate(right, 0);
    text_add(right, space + 1);
    text_truncate(left, (size_t)(space - left->bytes));
    return true;
}

static bool add_merge(Bpe *bpe, const Text *right, uint32_t rank, Error *err) {
    Merge merge = {id_of_spelling(bpe), vocabulary_id(bpe->vocabulary, text_string(right)),
                   .rank = rank};
    text_add(&bpe->spelling, text_string(right));
    merge.merged = id_of_spelling(bpe);
    if (bpe->spelling.failed || right->failed) return fail_memory(err);
    if (merge.left < 0 || merge.right < 0 || merge.merged < 0)
        return fail(err, "merge %u, into '%s', needs a token that the vocab lacks", rank,
                    bpe->spelling.bytes);
    *find_merge(bpe, merge.left, merge.right) = merge;
    return true;
}

static bool read_merges(Bpe *bpe, JsonSlice rest, Error *err) {
    size_t count = 0, buckets = 2;
    JsonSlice merge;
    for (JsonSlice ahead = rest; json_slice_next(&ahead, &merge);) count++;
    while (buckets < 2 * count) buckets *= 2;
    bpe->mask = buckets - 1;
    bpe->merges = calloc(buckets, sizeof *bpe->merges);
    bool ok = (bpe->merges && !bpe->spelling.failed) || fail_memory(err);

    Text right = {0};
    for (uint32_t rank = 1; ok && json_slice_next(&rest, &merge); rank++)
        ok = read_pair(bpe, merge, &right) ? add_merge(bpe, &right, rank, err)
                                           : fail(err, "merge %u is not a pair of tokens", rank);
    text_free(&right);
    return ok;
}

Bpe *bpe_new(const json_t *model, JsonSlice vocab, JsonSlice merges, Vocabulary *vocabulary,
             Error *err) {
    if (!check_settings(model, err) || !read_vocabulary(json_slice_inside(vocab), vocabulary, err))
        return NULL;
    Bpe *bpe = calloc(1, sizeof *bpe);
    if (!bpe) {
        fail_memory(err);
        return NULL;
    }
    bpe->vocabulary = vocabulary;
    bpe->ignore_merges = json_is_true(json_object_get(model, "ignore_merges"));
    const char *unknown = json_text_at(model, "unk_token");
    make_alphabet(bpe, *unknown ? vocabulary_id(vocabulary, unknown) : -1);
    if (read_merges(bpe, json_slice_inside(merges), err)) return bpe;
    bpe_free(bpe);
    return NULL;
}

void bpe_free(Bpe *bpe) {
    if (!bpe) return;
    free(bpe->merges);
    array_free(&bpe->symbols);
    array_free(&bpe->heap);
    text_free(&bpe->spelling);
    free(bpe);
}

// ---- Encoding

static void heap_push(Bpe *bpe, uint64_t key) {
    uint64_t *heap = bpe->heap.items;
    size_t at = bpe->heap.count++;
    for (; at > 0 && heap[(at - 1) / 2] > key; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = key;
}

static uint64_t heap_pop(Bpe *bpe) {
    uint64_t *heap = bpe->heap.items;
    size_t count = --bpe->heap.count, at = 0;
    uint64_t least = heap[0], last = heap[count];
    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (last <= heap[child]) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return least;
}

// The merge of a symbol with the next, or NULL.
static const Merge *merge_at(const Bpe *bpe, int32_t index) {
    const Symbol *symbols = bpe->symbols.items;
    if (index < 0 || symbols[index].id < 0 || symbols[index].next < 0) return NULL;
    const Merge *merge = find_merge(bpe, symbols[index].id, symbols[symbols[index].next].id);
    return merge->rank ? merge : NULL;
}

static void propose(Bpe *bpe, int32_t index) {
    const Merge *merge = merge_at(bpe, index);
    if (merge) heap_push(bpe, (uint64_t)merge->rank << 32 | (uint32_t)index);
}

static void merge_symbols(Bpe *bpe, int32_t count) {
    Symbol *symbols = bpe->symbols.items;
    for (int32_t i = 0; i < count; i++) propose(bpe, i);
    while (bpe->heap.count > 0) {
        uint64_t candidate = heap_pop(bpe);
        int32_t index = (int32_t)(candidate & INT32_MAX);
        const Merge *merge = merge_at(bpe, index);
        if (!merge || merge->rank != candidate >> 32) continue; // a neighbour merged first

        Symbol *left = &symbols[index], *right = &symbols[left->next];
        left->id = merge->merged;
        left->next = right->next;
        right->id = -1;
        if (left->next >= 0) symbols[left->next].previous = index;
        propose(bpe, left->previous);
        propose(bpe, index);
    }
}

bool bpe_encode(Bpe *bpe, const char *word, size_t length, TokenIds *ids, Error *err) {
    int32_t whole = bpe->ignore_merges ? id_of_bytes(bpe, word, length) : -1;
    if (bpe->spelling.failed) return fail_memory(err);
    if (whole >= 0) return array_push(ids, whole) || fail_memory(err);

    // Each merge takes one candidate off the heap and puts at most two on.
    if (length > INT32_MAX || !array_reserve(&bpe->symbols, length) ||
        !array_reserve(&bpe->heap, 2 * length))
        return fail_memory(err);
    Symbol *symbols = bpe->symbols.items;
    int32_t count = 0;
    for (size_t i = 0; i < length; i++) {
        symbols[count] = (Symbol){bpe->id_of[(unsigned char)word[i]], count - 1, count + 1};
        count += symbols[count].id >= 0;
    }
    if (count == 0) return true;
    symbols[count - 1].next = -1;

    merge_symbols(bpe, count);
    for (int32_t i = 0; i >= 0; i = symbols[i].next)
        if (!array_push(ids, symbols[i].id)) return fail_memory(err);
    return true;
}

void bpe_add_bytes(const Bpe *bpe, const char *token, Text *bytes) {
    size_t start = bytes->length, length = strlen(token);
    for (size_t at = 0; at < length;) {
        uint32_t character = ALPHABET_END;
        at += utf8_decode(token + at, length - at, &character);
        if (character >= ALPHABET_END || bpe->byte_of[character] < 0) {
            text_truncate(bytes, start);
            text_add(bytes, token);
            return;
        }
        text_add_bytes(bytes, &(uint8_t){(uint8_t)bpe->byte_of[character]}, 1);
    }
}
