// writer_lock.c: taking and dropping FILE-lock.
#include "interp/store/writer_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool is_still_named(int descriptor, const char *path) {
    struct stat held, named;
    return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

// Returns a locked descriptor, or -1 with errno set.
static int open_locked(const char *path, int flags) {
    int descriptor = open(path, flags | O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (descriptor < 0) return -1;
    int cause = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    // The last holder may have removed the file between our opening and our locking it.
    if (!cause && is_still_named(descriptor, path)) return descriptor;
    close(descriptor);
    errno = cause ? cause : EWOULDBLOCK;
    return -1;
}

// A reader that sweeps holds the lock for a moment, and is no reason to refuse a writer.
static int open_patiently(const char *path) {
    enum { ATTEMPTS = 25, PAUSE_NANOSECONDS = 10 * 1000 * 1000 };
    for (int attempt = 1;; attempt++) {
        int descriptor = open_locked(path, O_CREAT);
        if (descriptor >= 0 || errno != EWOULDBLOCK || attempt == ATTEMPTS) return descriptor;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    }
}

static void remove_unfinished(const char *path) {
    char name[PATH_MAX + sizeof UNFINISHED_SUFFIX];
    snprintf(name, sizeof name, "%s" UNFINISHED_SUFFIX, path);
    unlink(name);
}

bool writer_lock_take(WriterLock *lock, const char *path, const char *name, Error *err) {
    char *lock_path = format_string("%s-lock", path);
    if (!lock_path) return fail_memory(err);
    int descriptor = open_patiently(lock_path);
    if (descriptor >= 0) {
        *lock = (WriterLock){lock_path, descriptor, leftover_add(lock_path)};
        remove_unfinished(path);
        return true;
    }
    if (errno == EWOULDBLOCK)
        fail(err, "cannot write %s: it is locked by another process, which is writing it", name);
    else
        fail_errno(err, "cannot write %s", name);
    free(lock_path);
    return false;
}

void writer_lock_drop(WriterLock *lock) {
    if (!lock->path) return;
    leftover_forget(lock->leftover); // first, as the name may soon be another writer's
    unlink(lock->path);
    close(lock->descriptor);
    free(lock->path);
    lock->path = NULL;
}

bool writer_lock_sweep(const char *path) {
    char lock_path[PATH_MAX + sizeof "-lock"];
    snprintf(lock_path, sizeof lock_path, "%s-lock", path);
    int descriptor = open_locked(lock_path, 0);
    if (descriptor < 0) return errno == ENOENT;
    remove_unfinished(path);
    unlink(lock_path);
    close(descriptor);
    return true;
}
