// cluster.h: steps that all the ranks of a job take together, and how the job ends.
//
// Each step starts with a meeting, at which every rank says what it is about to do, or that it has
// failed. So ranks that go different ways get an error and do not wait for ever, and an error that
// many ranks have is told once.
//
// NULL is a cluster of this process alone, in which a step does nothing and cannot fail. `what`
// names a step for the user, as in "rank 1 is at broadcast", and must be the same on every rank.
#pragma once

#include "interp/cluster/transport.h"
#include "lang/base/interrupt.h"

typedef struct Cluster Cluster;

Cluster *cluster_new(const Transport *transport, const Interrupt *interrupt, Error *err);
void cluster_free(Cluster *cluster); // accepts NULL

int cluster_rank(const Cluster *cluster);
int cluster_size(const Cluster *cluster);
static inline bool cluster_leads(const Cluster *cluster) { return cluster_rank(cluster) == 0; }

// Whether any rank's interrupt was raised at the latest meeting. All ranks get the same answer.
bool cluster_is_interrupted(const Cluster *cluster);

// Gives every rank the bytes that rank 0 has, where all know how many there are.
bool cluster_tell(Cluster *cluster, const char *what, void *bytes, size_t size, Error *err);

// These two replace the text: with the root's, or with every rank's in order.
bool cluster_broadcast(Cluster *cluster, const char *what, int root, Text *text, Error *err);
bool cluster_gather(Cluster *cluster, const char *what, Text *text, Error *err);

bool cluster_reduce(Cluster *cluster, const char *what, void *elements, size_t count, DType dtype,
                    Combination how, Error *err);

typedef enum {
    ENDING_WELL,
    ENDING_REPORT, // the job has failed, and this rank is to report the error
    ENDING_QUIET,  // another rank reports it; the error has the kind of that one
    ENDING_ABORT,  // this rank has failed while others are busy: report it, and abort the job
} Ending;

// The last step. Unless `ok`, the error is this rank's, and gains the rank if not all have it.
Ending cluster_end(Cluster *cluster, bool ok, Error *err);
