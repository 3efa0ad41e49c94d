// ranks.c: learns from the launcher whether this is one of several ranks, and shares out the cores.
#include "interp/cli/ranks.h"

#include <limits.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "interp/api/nnl.h"
#include "interp/cli/cli.h"
#include "interp/cluster/parcel.h"
#include "interp/formats/environment.h"
#include "kernels/cores.h"
#include "kernels/pool.h"
#include "lang/syntax/number.h"

// ---- The launcher

typedef struct {
    const char *variable; // that gives the number of ranks, or NULL
    int64_t size;
} Launch;

// An allocation has SLURM_NTASKS, but only what srun starts has a step. `srun --pty` starts a shell
// for a person. mpirun comes first, as it starts its own daemons with srun.
static Launch find_launch(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *text = environment(variables[i]);
        Launch launch = {.variable = variables[i]};
        if (i > 0 && environment("SLURM_PTY_PORT")) break;
        if (text && read_integer(text, strlen(text), 10, &launch.size) == NUMBER_OK) return launch;
    }
    return (Launch){.size = 1};
}

// ---- Cores

typedef struct {
    char host[HOST_NAME_MAX + 1];
    cpu_set_t cores;
} Seat;

static int at_least_one(int count) { return count > 1 ? count : 1; }

// A rank divides its cores by the number of ranks that may run on them, and a quota by all that are
// on its machine.
static void count_cores(Ranks *ranks, const Seat *own, Parcel *seats) {
    int neighbours = 0, rivals = 0;
    cpu_set_t used = own->cores, common, launcher;
    for (int i = 0; i < ranks->transport->size; i++) {
        Seat seat;
        parcel_take(seats, &seat, sizeof seat);
        if (strcmp(seat.host, own->host) != 0) continue;
        CPU_OR(&used, &used, &seat.cores);
        CPU_AND(&common, &seat.cores, &own->cores);
        neighbours++;
        rivals += CPU_COUNT(&common) > 0;
    }
    int quota = cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup");
    int by_quota = quota / at_least_one(neighbours);
    int by_cores = (rivals ? CPU_COUNT(&own->cores) : pool_default_threads()) /
                   at_least_one(rivals ? rivals : neighbours);
    ranks->threads = at_least_one(by_quota < by_cores ? by_quota : by_cores);

    // With one or two ranks, Open MPI binds each to one core unless it is told otherwise.
    if (!environment("OMPI_MCA_orte_bound_at_launch") ||
        sched_getaffinity(getppid(), sizeof launcher, &launcher) != 0)
        return;
    ranks->used_cores = CPU_COUNT(&used);
    ranks->cores = CPU_COUNT(&launcher) < quota ? CPU_COUNT(&launcher) : quota;
}

static bool share_cores(Ranks *ranks, Error *err) {
    Seat own = {0};
    if (gethostname(own.host, sizeof own.host - 1) != 0) own.host[0] = '\0';
    if (sched_getaffinity(0, sizeof own.cores, &own.cores) != 0) CPU_ZERO(&own.cores);
    Parcel seats = {0};
    parcel_put(&seats, &own, sizeof own);
    bool ok = cluster_gather(ranks->cluster, "the start of nnl " NNL_VERSION, &seats.text, err);
    if (ok) count_cores(ranks, &own, &seats);
    text_free(&seats.text);
    return ok;
}

// ---- Joining and leaving

bool ranks_join(Ranks *ranks, Error *err) {
    Launch launch = find_launch();
    bool is_launched = launch.variable ? launch.size > 1 : environment("PMIX_RANK") != NULL;
    if (!is_launched) return true;
    ranks->transport = transport_open();
    if (!ranks->transport && launch.variable)
        return fail_usage(err,
                          "this is one of %lld ranks, and each would do all the work; use nnl-mpi, "
                          "which `make mpi` builds, or unset %s to run them apart",
                          (long long)launch.size, launch.variable);
    if (!ranks->transport) return true;
    if (ranks->transport->size < launch.size)
        return fail_usage(err,
                          "%lld ranks were started, but MPI has joined %d; use the mpirun of the "
                          "MPI that nnl-mpi was built with, or `srun --mpi=pmix`",
                          (long long)launch.size, ranks->transport->size);
    if (ranks->transport->size == 1) return true;
    ranks->cluster = cluster_new(ranks->transport, &user_interrupt, err);
    return ranks->cluster && share_cores(ranks, err);
}

void ranks_leave(Ranks *ranks, Ending ending, int status) {
    if (!ranks->transport) return;
    if (ending == ENDING_ABORT || (!ranks->cluster && ranks->transport->size > 1))
        ranks->transport->abort(status);
    ranks->transport->close();
    cluster_free(ranks->cluster);
}
