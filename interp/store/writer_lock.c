// writer_lock.c: taking and dropping FILE-lock.
#include "interp/store/writer_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_still_named(int descriptor, const char *path) {
    struct stat held, named;
    return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

// Returns a locked descriptor, or -1 with errno set.
static int open_locked(const char *path) {
    for (int attempt = 0; attempt < 100; attempt++) {
        int descriptor = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
        if (descriptor < 0) return -1;
        int cause = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        // The last holder may have removed the file between our opening and our locking it.
        if (!cause && is_still_named(descriptor, path)) return descriptor;
        close(descriptor);
        errno = cause;
        if (cause) return -1;
    }
    errno = EWOULDBLOCK;
    return -1;
}

bool writer_lock_take(WriterLock *lock, const char *path, const char *name, Error *err) {
    char *lock_path = format_string("%s-lock", path);
    if (!lock_path) return fail_memory(err);
    int descriptor = open_locked(lock_path);
    if (descriptor >= 0) {
        *lock = (WriterLock){lock_path, descriptor};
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
    unlink(lock->path);
    close(lock->descriptor);
    free(lock->path);
    lock->path = NULL;
}
