// history.h: a model file over time: its checkpoints, and the metrics that training logs.
//
// A call that writes claims the store, and is whole or not at all.
#pragma once

#include "interp/store/store.h"

// Starts as all zeros.
typedef struct {
    Arena arena;
    ARRAY(CheckpointRow) checkpoints; // the oldest first
} History;

bool store_history(Store *store, History *history, Error *err); // free it even after a failure
void history_free(History *history);

bool store_newest(Store *store, int64_t *id, Error *err);

// Adds a checkpoint that equals an earlier one, with its pins and training state.
bool store_restore(Store *store, int64_t id, int64_t *added, Error *err);

// Drops checkpoints, of which none may be the newest; an id that the file lacks is passed over.
// Later saves reuse the space of all that no checkpoint needs and no origin of this store reads.
// Like a metric, the drop is synced to the disk only with the next checkpoint, or on closing.
bool store_drop(Store *store, const int64_t *ids, size_t count, Error *err);

// Gives unused space back to the file system.
bool store_shrink(Store *store, Error *err);

typedef struct {
    const char *name;
    double value;
    bool has_step, has_epoch;
    int64_t step, epoch;
    int64_t checkpoint; // the one that followed it, or 0; logging ignores it
} MetricRow;

typedef ARRAY(MetricRow) Metrics;

// Adds every row, in the order logged. The names live in `arena`.
bool store_metrics(Store *store, Arena *arena, Metrics *metrics, Error *err);

// Readers see the row at once. It belongs to the next checkpoint that this store saves, and
// outlives it. It survives a kill, but is synced to the disk only with that checkpoint.
bool store_log_metric(Store *store, const MetricRow *row, Error *err);

// Deletes the metrics that no checkpoint followed, which a run that resumes is about to log again.
bool store_forget_loose_metrics(Store *store, Error *err);
