// ranks.h: the program as one of the ranks that mpirun or srun has started.
#pragma once

#include "interp/cluster/cluster.h"

// Starts as all zeros, which is a process by itself.
typedef struct {
    const Transport *transport; // or NULL
    Cluster *cluster;           // NULL unless there are several ranks
    int threads;                // this rank's share of its machine's cores, or 0 for all
    int used_cores, cores;      // of those that the launcher has there, the ranks are bound to some
} Ranks;

// Joins the other ranks, if there are any. Fails in a program that cannot.
bool ranks_join(Ranks *ranks, Error *err);

// Follows cluster_end() and the report. With ENDING_ABORT it does not return.
void ranks_leave(Ranks *ranks, Ending ending, int status);

// mpi/mpi.c defines this for nnl-mpi, and no_mpi.c for nnl, in which it gives NULL.
const Transport *transport_open(void);
