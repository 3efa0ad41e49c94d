// verify.c: checks a whole model file.
#include "interp/store/verify.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "interp/store/content.h"
#include "interp/store/history.h"

typedef struct {
    Verdict *verdict;
    Arena arena;
    Table sound; // the hashes of what has been read and found whole
    void *buffer;
    Error *err;
} Verifier;

static void add_problem(Verdict *verdict, const char *where, const char *problem) {
    text_format(&verdict->problems, "%s: ", where);
    text_add_one_line(&verdict->problems, problem);
    text_add(&verdict->problems, "\n");
    verdict->problem_count++;
}

static void check_database(Database *db, Verdict *verdict) {
    Error err;
    Query query = query_start(db, "PRAGMA integrity_check", NULL, &err);
    while (query_next(&query)) {
        const char *finding = query_word(&query, 0);
        if (strcmp(finding, "ok") != 0) add_problem(verdict, "the database", finding);
    }
    if (!query_end(&query)) add_problem(verdict, "the database", err.text);
}

// What is damaged is read again for each path that has it, so that all are named.
static bool check_origin(Verifier *verifier, const char *where, Origin *origin) {
    const char *hash = store_hash(origin);
    if (hash && table_index(&verifier->sound, hash) >= 0) return true;
    size_t size = origin_bytes(origin);
    Error damage;
    for (size_t at = 0; at < size; at += CHUNK_BYTES) {
        size_t count = size - at < CHUNK_BYTES ? size - at : CHUNK_BYTES;
        if (origin->read(origin, at, count, verifier->buffer, &damage)) continue;
        add_problem(verifier->verdict, where, damage.text);
        return true;
    }
    verifier->verdict->bytes += (double)size;
    const char *kept = hash ? arena_string(&verifier->arena, hash) : NULL;
    return !hash || (kept && table_set(&verifier->sound, kept, NULL)) || fail_memory(verifier->err);
}

static bool check_contents(Verifier *verifier, Store *store, int64_t id) {
    char where[40];
    snprintf(where, sizeof where, "checkpoint %" PRId64, id);
    Manifest manifest = {0};
    Error damage;
    if (!store_load(store, id, &manifest, &damage))
        add_problem(verifier->verdict, where, damage.text);
    bool ok = true;
    for (size_t i = 0; ok && i < manifest.tensors.count; i++)
        ok = check_origin(verifier, where, manifest.tensors.items[i].origin);
    for (size_t i = 0; ok && i < manifest.assets.count; i++)
        ok = check_origin(verifier, where, manifest.assets.items[i].data);
    for (size_t i = 0; ok && i < manifest.state.tensors.count; i++)
        ok = check_origin(verifier, where, manifest.state.tensors.items[i].origin);
    manifest_free(&manifest);
    return ok;
}

// A trainer may drop a checkpoint while it is read, and that is no damage.
static bool check_checkpoint(Verifier *verifier, Store *store, int64_t id) {
    Verdict *verdict = verifier->verdict;
    size_t count = verdict->problem_count, length = verdict->problems.length;
    int64_t is_kept = 1;
    Error ignored;
    if (!check_contents(verifier, store, id)) return false;
    if (verdict->problem_count > count &&
        database_integer(&store->db, "SELECT count(*) FROM nnl_checkpoint WHERE id = ?",
                         (Cell[]){cell_integer(id)}, &is_kept, &ignored) &&
        !is_kept) {
        verdict->problem_count = count;
        text_truncate(&verdict->problems, length);
        verdict->checkpoints--;
    }
    return true;
}

bool store_verify(Store *store, Verdict *verdict, Error *err) {
    Verifier verifier = {.verdict = verdict, .buffer = malloc(CHUNK_BYTES), .err = err};
    History history = {0};
    check_database(&store->db, verdict);
    bool ok = (verifier.buffer || fail_memory(err)) && store_history(store, &history, err);
    verdict->checkpoints = history.checkpoints.count;
    if (ok && verdict->checkpoints == 0)
        add_problem(verdict, "the database", "it has no checkpoint");
    for (size_t i = 0; ok && i < history.checkpoints.count; i++)
        ok = check_checkpoint(&verifier, store, history.checkpoints.items[i].id);
    history_free(&history);
    table_free(&verifier.sound);
    arena_free(&verifier.arena);
    free(verifier.buffer);
    return ok && (!verdict->problems.failed || fail_memory(err));
}
