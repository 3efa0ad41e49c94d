// pool.h: a pool of threads that runs parallel loops.
//
// Each thread starts on its own stretch of a loop, the caller on the first, and then helps the
// others. So loops over the same memory find it in the same core's cache, and a loop never waits
// for a worker that is asleep. A pool serves one caller at a time, and a task must not start a loop
// of its own. Any number of pools can live in one process.
#ifndef KERNELS_POOL_H
#define KERNELS_POOL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct Pool Pool;

enum { POOL_MAX_THREADS = 1024 };

// The number of cores that this process may use, by its affinity and its cgroup's quota.
int pool_default_threads(void);

// Makes a pool of `threads` threads, the caller among them; 0 means pool_default_threads(). It has
// fewer if the system refuses some, or above POOL_MAX_THREADS. NULL if memory runs out.
Pool *pool_create(int threads);
void pool_free(Pool *pool); // accepts NULL
int pool_threads(const Pool *pool);

// Does items [begin, end) of a loop. `thread` is below pool_threads(), and no two tasks that run at
// once have the same.
typedef void PoolTask(void *context, size_t begin, size_t end, int thread);

// Runs `task` over [0, count) and returns when all is done. `cost` is a guess at one item's work,
// counted in floats read or written; it decides how many items make a task, and a loop that is
// small in all runs on the caller alone. Where the ranges are cut depends on the number of threads,
// so an item's result must not depend on its range.
void pool_for(Pool *pool, size_t count, size_t cost, PoolTask *task, void *context);

// Gives every thread at least `bytes` of scratch memory, aligned to 64. False if memory runs out.
// Any later call, or any operation on this pool, may move and overwrite it.
bool pool_reserve(Pool *pool, size_t bytes);
void *pool_scratch(const Pool *pool, int thread);

// Memory for all the threads to share, on the same terms. NULL if memory runs out.
void *pool_workspace(Pool *pool, size_t bytes);

// Makes the calling thread treat denormal floats as zero, or stop doing so, and returns whether it
// did before. The tasks of a loop run in the mode of its caller. Where the CPU has no such mode,
// this does nothing and returns false.
bool pool_flush_denormals(bool on);

#endif
