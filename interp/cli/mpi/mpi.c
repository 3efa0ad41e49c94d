// mpi.c: the transport of nnl-mpi, and the one file that knows MPI.
//
// MPI's default is kept, by which an error in any of its calls ends the job.
#include <mpi.h>
#include <time.h>

#include "interp/cli/ranks.h"

enum { MAX_COUNT = 1 << 30 }; // MPI counts in ints

static int next_count(size_t left) { return left < MAX_COUNT ? (int)left : MAX_COUNT; }

// MPI's own waits spin. This one does so only for as long as ranks differ within a training step.
static bool meet(const void *own, void *all, size_t size, double patience) {
    static const double spin_seconds = 0.02;
    static const struct timespec nap = {.tv_nsec = 100000};
    MPI_Request request;
    MPI_Iallgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, MPI_COMM_WORLD, &request);
    for (double start = MPI_Wtime();;) {
        int is_done = 0;
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        double waited = MPI_Wtime() - start;
        // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test ends it, or we give up
        if (is_done || waited > patience) return is_done;
        if (waited > spin_seconds) nanosleep(&nap, NULL);
    }
}

static void gather(void *all, const int *offsets, const int *sizes) {
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all, sizes, offsets, MPI_BYTE, MPI_COMM_WORLD);
}

static void broadcast(void *bytes, size_t size, int root) {
    for (size_t done = 0; done < size; done += MAX_COUNT)
        MPI_Bcast((char *)bytes + done, next_count(size - done), MPI_BYTE, root, MPI_COMM_WORLD);
}

static void reduce(void *elements, size_t count, DType dtype, Combination how) {
    MPI_Datatype type = dtype == DTYPE_F32   ? MPI_FLOAT
                        : dtype == DTYPE_F64 ? MPI_DOUBLE
                        : dtype == DTYPE_I64 ? MPI_INT64_T
                                             : MPI_UINT64_T;
    MPI_Op op = how == COMBINE_MIN ? MPI_MIN : how == COMBINE_MAX ? MPI_MAX : MPI_SUM;
    for (size_t done = 0; done < count; done += MAX_COUNT)
        MPI_Allreduce(MPI_IN_PLACE, (char *)elements + done * dtype_size(dtype),
                      next_count(count - done), type, op, MPI_COMM_WORLD);
}

static void close_job(void) { MPI_Finalize(); }
static void abort_job(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

const Transport *transport_open(void) {
    static Transport transport = {.meet = meet,
                                  .gather = gather,
                                  .broadcast = broadcast,
                                  .reduce = reduce,
                                  .close = close_job,
                                  .abort = abort_job};
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided); // the pool's threads never call it
    MPI_Comm_rank(MPI_COMM_WORLD, &transport.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &transport.size);
    return &transport;
}
