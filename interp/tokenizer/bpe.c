// bpe.c: a word starts as a linked list of tokens, and the adjacent pair whose merge has the lowest
// rank, leftmost first, is merged until no pair can be. A heap holds the candidates.
#include "interp/tokenizer/bpe.h"

#include <string.h>

#include "interp/tokenizer/byte_alphabet.h"
#include "lang/base/utf8.h"

typedef struct {
    int32_t left, right, merged;
    uint32_t rank; // from 1; 0 in an empty bucket
} Merge;

typedef struct {
    int32_t id;             // -1 once merged into the symbol before it
    int32_t previous, next; // -1 at the ends
    uint32_t end;           // in the word
} Symbol;

struct Bpe {
    const Vocabulary *vocabulary;
    bool is_byte_level;
    bool ignore_merges;    // a word that is a token stays whole
    bool fuse_unknown;     // a run of unknown characters is one token
    int32_t unknown;       // -1 to drop them
    int32_t byte_ids[256]; // -1 for a byte with no token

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
    return vocabulary_id(bpe->vocabulary, &bpe->spelling);
}

static int32_t id_of_bytes(Bpe *bpe, const char *bytes, size_t length) {
    text_truncate(&bpe->spelling, 0);
    if (!bpe->is_byte_level) text_add_bytes(&bpe->spelling, bytes, length);
    for (size_t i = 0; bpe->is_byte_level && i < length; i++)
        text_add_code_point(&bpe->spelling, character_of_byte((uint8_t)bytes[i]));
    return id_of_spelling(bpe);
}

// ---- Reading the model

static bool check_settings(const json_t *model, Error *err) {
    static const char *const unsupported[] = {"dropout", "continuing_subword_prefix",
                                              "end_of_word_suffix"};
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        const json_t *setting = json_object_get(model, unsupported[i]);
        if (json_is_true(setting) || json_string_length(setting) || json_number_value(setting) != 0)
            return fail(err, "BPE with %s is not supported", unsupported[i]);
    }
    return json_is_array(json_object_get(model, "merges")) ||
           fail(err, "the model lacks its merges");
}

static void read_settings(Bpe *bpe, const json_t *model) {
    const char *name = json_text_at(model, "unk_token");
    const Token *unknown = *name ? vocabulary_find(bpe->vocabulary, name) : NULL;
    bpe->unknown = unknown ? unknown->id : -1;
    bpe->fuse_unknown = json_is_true(json_object_get(model, "fuse_unk"));
    bpe->ignore_merges = json_is_true(json_object_get(model, "ignore_merges"));
    for (int byte = 0; byte < 256; byte++)
        bpe->byte_ids[byte] = bpe->is_byte_level ? id_of_bytes(bpe, &(char){(char)byte}, 1) : -1;
    if (!bpe->is_byte_level && json_is_true(json_object_get(model, "byte_fallback")))
        vocabulary_byte_ids(bpe->vocabulary, bpe->byte_ids);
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
    Merge merge = {id_of_spelling(bpe), vocabulary_id(bpe->vocabulary, right), .rank = rank};
    text_add(&bpe->spelling, text_string(right));
    merge.merged = id_of_spelling(bpe);
    if (bpe->spelling.failed || right->failed) return fail_memory(err);
    if (merge.left < 0 || merge.right < 0 || merge.merged < 0)
        return fail(err, "merge %u, into '%s', needs a token that the vocab lacks", rank,
                    bpe->spelling.bytes);
    *find_merge(bpe, merge.left, merge.right) = merge;
    return true;
}

bool bpe_read_merges(Bpe *bpe, JsonSlice merges, Error *err) {
    size_t count = 0, buckets = 2;
    JsonSlice rest = json_slice_inside(merges), merge;
    for (JsonSlice ahead = rest; json_slice_next(&ahead, &merge);) count++;
    while (buckets < 2 * count) buckets *= 2;
    bpe->mask = buckets - 1;
    free(bpe->merges);
    bpe->merges = calloc(buckets, sizeof *bpe->merges);
    bool ok = (bpe->merges && !bpe->spelling.failed) || fail_memory(err);

    Text right = {0};
    for (uint32_t rank = 1; ok && json_slice_next(&rest, &merge); rank++)
        ok = read_pair(bpe, merge, &right) ? add_merge(bpe, &right, rank, err)
                                           : fail(err, "merge %u is not a pair of tokens", rank);
    text_free(&right);
    return ok;
}

Bpe *bpe_new(const json_t *model, const Vocabulary *vocabulary, bool is_byte_level, Error *err) {
    if (!check_settings(model, err)) return NULL;
    Bpe *bpe = calloc(1, sizeof *bpe);
    if (!bpe) {
        fail_memory(err);
        return NULL;
    }
    bpe->vocabulary = vocabulary;
    bpe->is_byte_level = is_byte_level;
    read_settings(bpe, model);
    if (!bpe->spelling.failed) return bpe;
    fail_memory(err);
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

static void merge_symbols(Bpe *bpe) {
    Symbol *symbols = bpe->symbols.items;
    for (int32_t i = 0; i >= 0; i = symbols[i].next) propose(bpe, i);
    while (bpe->heap.count > 0) {
        uint64_t candidate = heap_pop(bpe);
        int32_t index = (int32_t)(candidate & INT32_MAX);
        const Merge *merge = merge_at(bpe, index);
        if (!merge || merge->rank != candidate >> 32) continue; // a neighbour merged first

        Symbol *left = &symbols[index], *right = &symbols[left->next];
        left->id = merge->merged;
        left->next = right->next;
        left->end = right->end;
        right->id = -1;
        if (left->next >= 0) symbols[left->next].previous = index;
        propose(bpe, left->previous);
        propose(bpe, index);
    }
}

static void add_symbol(Bpe *bpe, int32_t id, size_t end) {
    int32_t index = (int32_t)bpe->symbols.count++;
    bpe->symbols.items[index] = (Symbol){id, index - 1, index + 1, (uint32_t)end};
}

// Adds the token of one character, or else those of its bytes. Returns false if it has neither.
static bool add_known(Bpe *bpe, const char *word, size_t begin, size_t end) {
    int32_t id = bpe->is_byte_level ? -1 : id_of_bytes(bpe, word + begin, end - begin);
    if (id >= 0) {
        add_symbol(bpe, id, end);
        return true;
    }
    for (size_t at = begin; at < end; at++)
        if (bpe->byte_ids[(uint8_t)word[at]] < 0) return false;
    for (size_t at = begin; at < end; at++)
        add_symbol(bpe, bpe->byte_ids[(uint8_t)word[at]], at + 1);
    return true;
}

static void make_symbols(Bpe *bpe, const char *word, size_t length) {
    bool was_known = true;
    bpe->symbols.count = 0;
    for (size_t at = 0, end = 0; at < length; at = end) {
        end = at + 1;
        while (!bpe->is_byte_level && end < length && utf8_is_continuation(word[end])) end++;
        bool is_known = add_known(bpe, word, at, end);
        if (!is_known && bpe->unknown >= 0) {
            if (!was_known && bpe->fuse_unknown) bpe->symbols.count--;
            add_symbol(bpe, bpe->unknown, end);
        }
        was_known = is_known;
    }
}

bool bpe_encode(Bpe *bpe, const char *word, size_t length, Subwords *subwords, Error *err) {
    int32_t whole = bpe->ignore_merges ? id_of_bytes(bpe, word, length) : -1;
    if (whole >= 0) return subwords_add(subwords, whole, length, err);

    // Each merge takes one candidate off the heap and puts at most two on.
    if (length > INT32_MAX || !array_reserve(&bpe->symbols, length) ||
        !array_reserve(&bpe->heap, 2 * length))
        return fail_memory(err);
    make_symbols(bpe, word, length);
    if (bpe->spelling.failed) return fail_memory(err);
    if (bpe->symbols.count == 0) return true;
    Symbol *symbols = bpe->symbols.items;
    symbols[bpe->symbols.count - 1].next = -1;

    merge_symbols(bpe);
    for (int32_t i = 0; i >= 0; i = symbols[i].next)
        if (!subwords_add(subwords, symbols[i].id, symbols[i].end, err)) return false;
    return true;
}
