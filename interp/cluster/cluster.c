// cluster.c: the meeting before each step, and the steps.
#include "interp/cluster/cluster.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lang/base/table.h"
#include "lang/base/utf8.h"

enum { SECONDS_TO_WAIT_AFTER_FAILURE = 2, EXCERPT_LENGTH = 160, EXCERPT_LEAD = 60 };

// What a rank says at a meeting.
typedef struct {
    uint64_t step; // a hash of `what`, or of its error
    uint64_t size; // of the bytes that it brings
    int32_t kind;  // of its error
    uint16_t has_failed, is_interrupted;
} Word;

struct Cluster {
    Transport transport;
    const Interrupt *interrupt;
    bool is_interrupted;
    int failed_rank; // or -1; once there is one, the ranks meet no more
    Word words[];    // of the latest meeting
};

Cluster *cluster_new(const Transport *transport, const Interrupt *interrupt, Error *err) {
    Cluster *cluster = malloc(sizeof *cluster + (size_t)transport->size * sizeof(Word));
    if (cluster)
        *cluster = (Cluster){.transport = *transport, .interrupt = interrupt, .failed_rank = -1};
    else
        fail_memory(err);
    return cluster;
}

void cluster_free(Cluster *cluster) { free(cluster); }

int cluster_rank(const Cluster *cluster) { return cluster ? cluster->transport.rank : 0; }
int cluster_size(const Cluster *cluster) { return cluster ? cluster->transport.size : 1; }
bool cluster_is_interrupted(const Cluster *cluster) { return cluster && cluster->is_interrupted; }

// ---- Meeting

static bool exchange_words(Cluster *cluster, Word own, double patience) {
    own.is_interrupted = cluster->interrupt->is_raised != 0;
    if (!cluster->transport.meet(&own, cluster->words, sizeof own, patience)) return false;
    cluster->is_interrupted = false;
    for (int rank = cluster->transport.size; rank-- > 0;) {
        cluster->is_interrupted |= cluster->words[rank].is_interrupted;
        if (cluster->words[rank].has_failed) cluster->failed_rank = rank;
    }
    return true;
}

static bool fail_with_other(const Cluster *cluster, Error *err) {
    fail(err, "rank %d has failed", cluster->failed_rank);
    return error_mark(err, (ErrorKind)cluster->words[cluster->failed_rank].kind);
}

// Makes `text` the root's, once the ranks have agreed on its size.
static bool receive_text(Cluster *cluster, int root, size_t size, Text *text, Error *err) {
    if (cluster->transport.rank != root) {
        text_free(text);
        if (!(text->bytes = calloc(size + 1, 1))) return fail_memory(err);
        text->length = size, text->capacity = size + 1;
    }
    cluster->transport.broadcast(text->bytes, size, root);
    return true;
}

// A step with many tensors has a long name, so this shows the stretch around the first difference.
static void append_excerpt(Error *err, const char *what, size_t differs_at) {
    size_t start = differs_at > EXCERPT_LENGTH - EXCERPT_LEAD ? differs_at - EXCERPT_LEAD : 0;
    while ((what[start] & 0xC0) == 0x80) start--;
    size_t length = utf8_valid_length(what + start, strnlen(what + start, EXCERPT_LENGTH));
    error_append(err, "%s%.*s%s", start ? "..." : "", (int)length, what + start,
                 what[start + length] ? "..." : "");
}

static bool fail_apart(Cluster *cluster, const char *what, int other, Error *err) {
    Text texts[2] = {0};
    int ranks[2] = {0, other};
    bool ok = true;
    for (int i = 0; ok && i < 2; i++) {
        text_add(&texts[i], what);
        size_t size = texts[i].length;
        cluster->transport.broadcast(&size, sizeof size, ranks[i]);
        ok = receive_text(cluster, ranks[i], size, &texts[i], err);
    }
    if (ok) {
        const char *first = text_string(&texts[0]), *second = text_string(&texts[1]);
        size_t same = 0;
        while (first[same] && first[same] == second[same]) same++;
        fail(err, "the ranks have gone different ways: rank 0 is at ");
        append_excerpt(err, first, same);
        error_append(err, ", but rank %d is at ", other);
        append_excerpt(err, second, same);
    }
    text_free(&texts[0]);
    text_free(&texts[1]);
    return false;
}

static bool meet(Cluster *cluster, const char *what, size_t size, Error *err) {
    Word own = {.step = hash_bytes(what, strlen(what)), .size = size};
    if (cluster->failed_rank < 0) exchange_words(cluster, own, INFINITY);
    if (cluster->failed_rank >= 0) return fail_with_other(cluster, err);
    for (int rank = 1; rank < cluster->transport.size; rank++)
        if (cluster->words[rank].step != cluster->words[0].step)
            return fail_apart(cluster, what, rank, err);
    return true;
}

// ---- Steps

bool cluster_tell(Cluster *cluster, const char *what, void *bytes, size_t size, Error *err) {
    if (!cluster) return true;
    if (!meet(cluster, what, size, err)) return false;
    cluster->transport.broadcast(bytes, size, 0);
    return true;
}

bool cluster_broadcast(Cluster *cluster, const char *what, int root, Text *text, Error *err) {
    if (text->failed) return fail_memory(err);
    return !cluster || (meet(cluster, what, text->length, err) &&
                        receive_text(cluster, root, cluster->words[root].size, text, err));
}

bool cluster_gather(Cluster *cluster, const char *what, Text *text, Error *err) {
    if (text->failed) return fail_memory(err);
    if (!cluster) return true;
    if (!meet(cluster, what, text->length, err)) return false;
    size_t ranks = (size_t)cluster->transport.size, total = 0;
    for (size_t i = 0; i < ranks; i++) total += cluster->words[i].size;
    if (total > INT_MAX) return fail(err, "%s takes 2 GB in all, got %zu bytes", what, total);

    int *offsets = calloc(2 * ranks, sizeof *offsets);
    char *all = offsets ? calloc(total + 1, 1) : NULL;
    if (all) {
        int *sizes = offsets + ranks;
        for (size_t i = 0; i < ranks; i++) {
            sizes[i] = (int)cluster->words[i].size;
            offsets[i] = i ? offsets[i - 1] + sizes[i - 1] : 0;
        }
        memcpy(all + offsets[cluster->transport.rank], text_string(text), text->length);
        cluster->transport.gather(all, offsets, sizes);
        text_free(text);
        *text = (Text){.bytes = all, .length = total, .capacity = total + 1};
    }
    free(offsets);
    return all || fail_memory(err);
}

bool cluster_reduce(Cluster *cluster, const char *what, void *elements, size_t count, DType dtype,
                    Combination how, Error *err) {
    if (!cluster) return true;
    if (!meet(cluster, what, count, err)) return false;
    cluster->transport.reduce(elements, count, dtype, how);
    return true;
}

// ---- The end

static Ending announce_failure(Cluster *cluster, Error *err) {
    Word own = {
        .step = hash_bytes(err->text, strlen(err->text)), .kind = err->kind, .has_failed = true};
    int rank = cluster->transport.rank, alike = 0;
    bool has_met = exchange_words(cluster, own, SECONDS_TO_WAIT_AFTER_FAILURE);
    for (int i = 0; has_met && i < cluster->transport.size; i++) {
        if (!cluster->words[i].has_failed || cluster->words[i].step != own.step) continue;
        if (i < rank) return ENDING_QUIET;
        alike++;
    }
    if (alike < cluster->transport.size) error_prefix(err, "rank %d", rank);
    return has_met ? ENDING_REPORT : ENDING_ABORT;
}

Ending cluster_end(Cluster *cluster, bool ok, Error *err) {
    if (!cluster) return ok ? ENDING_WELL : ENDING_REPORT;
    if (ok && meet(cluster, "the end of the command", 0, err)) return ENDING_WELL;
    if (cluster->failed_rank < 0) return announce_failure(cluster, err);
    fail_with_other(cluster, err);
    return ENDING_QUIET;
}
