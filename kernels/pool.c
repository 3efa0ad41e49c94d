// pool.c: the thread pool.
//
// A loop's tasks are dealt out in order, a share for each thread. A thread takes its own from the
// front, and then what is left of the others' from the back. So from one loop to the next a thread
// meets the same part of a tensor, which its core's cache still holds, and threads touch each
// other's counters only as a loop ends.
//
// A task is claimed by one exchange on its share. A thread reads the loop's description only after
// a claim has succeeded, and the loop cannot end before that task does. So a worker that comes late
// needs no handshake: it finds either nothing or a task of the next loop. The mutex is only for
// going to sleep and waking up.
#include "kernels/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "kernels/memory.h"
#include "kernels/sizes.h"

enum {
    TASK_COST = 8192,         // the least work that is worth a claim, about two microseconds
    LOOP_COST = 32768,        // and worth the several cache misses of starting and ending a loop
    TASKS_PER_THREAD = 32,    // enough that threads of unequal speed finish together
    WORKER_SPIN_NS = 2000000, // outlasts the gaps between the operations of a graph
    CALLER_SPIN_NS = 200000,  // after that, the core may be of more use to the worker we wait for
    SPINS_PER_CHECK = 128,
};

typedef struct {
    PoolTask *task;
    void *context;
    size_t count, tasks;
    bool flushes_denormals;
} Loop;

// The tasks [first, end) of a loop, which nobody has claimed.
typedef struct {
    _Alignas(uint64_t) uint32_t first;
    uint32_t end;
} Share;

typedef struct {
    _Alignas(CACHE_LINE) _Atomic Share share;
    Loop loop; // a copy, which reaches another core in the same cache line as the share
    _Alignas(CACHE_LINE) Pool *pool;
    pthread_t thread;
    int index;
} Worker;

struct Pool {
    _Alignas(CACHE_LINE) atomic_long unfinished;
    atomic_bool caller_sleeps;
    _Alignas(CACHE_LINE) atomic_int sleepers;
    _Alignas(CACHE_LINE) atomic_bool closing;
    atomic_int threads; // workers start while it still grows
    char *scratch;
    size_t scratch_bytes; // for each thread
    void *workspace;
    size_t workspace_bytes;
    pthread_mutex_t mutex;
    pthread_cond_t published, finished;
    Worker workers[]; // the first stands for the caller
};

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

#if defined(__x86_64__)
enum { FLUSH_BITS = 0x8040 }; // flush to zero, and denormals are zero
static uint64_t float_mode(void) { return _mm_getcsr(); }
static void set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
enum { FLUSH_BITS = 1 << 24 };
static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { FLUSH_BITS = 0 };
static uint64_t float_mode(void) { return 0; }
static void set_float_mode(uint64_t mode) { (void)mode; }
#endif

static bool flushes_denormals(void) { return (float_mode() & FLUSH_BITS) != 0; }

bool pool_flush_denormals(bool on) {
    bool before = flushes_denormals();
    if (on != before)
        set_float_mode((float_mode() & ~(uint64_t)FLUSH_BITS) | (on ? FLUSH_BITS : 0));
    return before;
}

// Spins for a few microseconds at most, and says whether `ready` came true.
static bool spin(Worker *worker, bool ready(Worker *)) {
    for (int i = 0; i < SPINS_PER_CHECK; i++) {
        if (ready(worker)) return true;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("yield");
#endif
    }
    return false;
}

static bool has_news(Worker *worker) {
    Share share = worker->share;
    return share.first < share.end || worker->pool->closing;
}

static bool is_finished(Worker *caller) { return caller->pool->unfinished == 0; }

static void wake(Pool *pool, pthread_cond_t *condition) {
    // Whoever has announced that it will sleep holds the mutex until it does.
    pthread_mutex_lock(&pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(condition);
}

static bool claim(Worker *owner, bool from_front, size_t *task) {
    for (Share share = owner->share; share.first < share.end;) {
        Share rest = share;
        *task = from_front ? rest.first++ : --rest.end;
        if (atomic_compare_exchange_weak(&owner->share, &share, rest)) return true;
    }
    return false;
}

// Runs tasks of the owner's share until none is left to claim.
static void work_off(Worker *worker, Worker *owner) {
    Pool *pool = worker->pool;
    const Loop *loop = &owner->loop;
    long done = 0;
    for (size_t task; claim(owner, owner == worker, &task); done++) {
        if (worker->index != 0 && done == 0) pool_flush_denormals(loop->flushes_denormals);
        loop->task(loop->context, part_start(loop->count, loop->tasks, task),
                   part_start(loop->count, loop->tasks, task + 1), worker->index);
    }
    if (done && atomic_fetch_sub(&pool->unfinished, done) == done && pool->caller_sleeps)
        wake(pool, &pool->finished);
}

static void work(Worker *worker) {
    Pool *pool = worker->pool;
    for (int i = 0, threads = pool->threads; i < threads; i++)
        work_off(worker, &pool->workers[(worker->index + i) % threads]);
}

static void await_news(Worker *worker) {
    Pool *pool = worker->pool;
    for (int64_t start = nanoseconds(); nanoseconds() - start < WORKER_SPIN_NS;) {
        if (spin(worker, has_news)) return;
        sched_yield(); // an idle worker must not keep a core from a thread with work to do
    }
    pthread_mutex_lock(&pool->mutex);
    pool->sleepers++;
    // Even if the loop that wakes us is over by then, go back to spinning: more are likely to come.
    if (!has_news(worker)) pthread_cond_wait(&pool->published, &pool->mutex);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->mutex);
}

// The caller does not yield: beside a busy process, that would cost it a whole time slice.
static void await_finish(Worker *caller) {
    Pool *pool = caller->pool;
    if (spin(caller, is_finished)) return;
    for (int64_t start = nanoseconds(); nanoseconds() - start < CALLER_SPIN_NS;)
        if (spin(caller, is_finished)) return;
    pthread_mutex_lock(&pool->mutex);
    pool->caller_sleeps = true;
    while (!is_finished(caller)) pthread_cond_wait(&pool->finished, &pool->mutex);
    pool->caller_sleeps = false;
    pthread_mutex_unlock(&pool->mutex);
}

static void *worker_main(void *argument) {
    Worker *worker = argument;
    while (!worker->pool->closing) {
        await_news(worker);
        work(worker);
    }
    return NULL;
}

// Workers block the signals that come from outside, which then reach the program's own threads.
static void start_workers(Pool *pool, int threads) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    for (; pool->threads < threads; pool->threads++) {
        Worker *worker = &pool->workers[pool->threads];
        if (pthread_create(&worker->thread, NULL, worker_main, worker)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

Pool *pool_create(int threads) {
    if (threads <= 0) threads = pool_default_threads();
    if (threads > POOL_MAX_THREADS) threads = POOL_MAX_THREADS;
    Pool *pool = lines_alloc(1, sizeof(Pool) + (size_t)threads * sizeof(Worker));
    if (!pool) return NULL;
    *pool = (Pool){.threads = 1,
                   .mutex = PTHREAD_MUTEX_INITIALIZER,
                   .published = PTHREAD_COND_INITIALIZER,
                   .finished = PTHREAD_COND_INITIALIZER};
    for (int i = 0; i < threads; i++) pool->workers[i] = (Worker){.pool = pool, .index = i};
    start_workers(pool, threads);
    return pool;
}

void pool_free(Pool *pool) {
    if (!pool) return;
    pool->closing = true;
    wake(pool, &pool->published);
    for (int i = 1; i < pool->threads; i++) pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->published);
    pthread_cond_destroy(&pool->finished);
    pthread_mutex_destroy(&pool->mutex);
    free(pool->scratch);
    free(pool->workspace);
    free(pool);
}

int pool_threads(const Pool *pool) { return pool->threads; }

void pool_for(Pool *pool, size_t count, size_t cost, PoolTask *task, void *context) {
    if (count == 0) return;
    size_t threads = (size_t)pool->threads, total = capped_product(count, cost);
    if (total < LOOP_COST || count == 1 || threads == 1) {
        task(context, 0, count, 0);
        return;
    }
    size_t tasks = smaller(smaller(count, total / TASK_COST), threads * TASKS_PER_THREAD);
    Loop loop = {task, context, count, tasks, flushes_denormals()};
    atomic_store_explicit(&pool->unfinished, (long)tasks, memory_order_relaxed);
    for (size_t i = 0; i < smaller(threads, tasks); i++) {
        Share share = {(uint32_t)part_start(tasks, threads, i),
                       (uint32_t)part_start(tasks, threads, i + 1)};
        pool->workers[i].loop = loop;
        atomic_store_explicit(&pool->workers[i].share, share, memory_order_release);
    }
    // Unlike a load, this cannot pass the stores: a worker sees its share, or we see that it
    // sleeps.
    if (atomic_fetch_add(&pool->sleepers, 0) > 0) wake(pool, &pool->published);
    work(&pool->workers[0]);
    await_finish(&pool->workers[0]);
}

bool pool_reserve(Pool *pool, size_t bytes) {
    if (pool->scratch && bytes <= pool->scratch_bytes) return true;
    if (bytes > PTRDIFF_MAX) return false;
    bytes = round_up(bytes, CACHE_LINE);
    char *scratch = lines_alloc((size_t)pool->threads, bytes);
    if (!scratch) return false;
    free(pool->scratch);
    pool->scratch = scratch;
    pool->scratch_bytes = bytes;
    return true;
}

void *pool_scratch(const Pool *pool, int thread) {
    return pool->scratch + (size_t)thread * pool->scratch_bytes;
}

void *pool_workspace(Pool *pool, size_t bytes) {
    if (pool->workspace && bytes <= pool->workspace_bytes) return pool->workspace;
    free(pool->workspace);
    pool->workspace = lines_alloc(1, bytes);
    pool->workspace_bytes = bytes;
    return pool->workspace;
}
