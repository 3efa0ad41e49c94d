// output.c: temporary files, and their renaming into place.
#include "lang/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lang/base/leftover.h"

struct Output {
    char *path; // as the caller spelt it
    char *target, *folder, *temporary;
    FILE *file;
    bool replace;
    int mode; // of the file that it replaces, or -1
    Leftover *leftover;
};

void output_remove_unfinished(void) { leftover_remove_all(); }

static void output_free(Output *out) {
    leftover_forget(out->leftover);
    free(out->temporary);
    free(out->path);
    free(out->target);
    free(out->folder);
    free(out);
}

void output_abandon(Output *out) {
    if (!out) return;
    if (out->file) (void)fclose(out->file);
    if (out->temporary) unlink(out->temporary);
    output_free(out);
}

static bool cannot_write(const Output *out, Error *err) {
    return fail_errno(err, "cannot write %s", out->path);
}

static bool already_exists(const Output *out, Error *err) {
    return fail(err, "%s already exists; --force replaces it", out->path);
}

// These may lead to a regular file, but one that the shell opened and that must keep its place.
static bool names_descriptor(const char *path) {
    return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
           starts_with(path, "/proc/self/fd/");
}

static bool set_target(Output *out, bool exists, Error *err) {
    out->target = exists ? realpath(out->path, NULL) : strdup(out->path);
    if (!out->target) return cannot_write(out, err);
    const char *slash = strrchr(out->target, '/');
    out->folder = slash ? strndup(out->target, (size_t)(slash + 1 - out->target)) : strdup("./");
    return out->folder || fail_memory(err);
}

static bool find_target(Output *out, Error *err) {
    struct stat old;
    if (stat(out->path, &old) != 0) {
        if (errno != ENOENT || !*out->path) return cannot_write(out, err);
        return set_target(out, false, err);
    }
    if (S_ISDIR(old.st_mode)) return fail(err, "cannot write %s: it is a directory", out->path);
    if (!S_ISREG(old.st_mode) || names_descriptor(out->path))
        return (out->file = fopen(out->path, "abe")) || cannot_write(out, err);
    if (!out->replace) return already_exists(out, err);
    if (access(out->path, W_OK) != 0) return cannot_write(out, err);
    out->mode = (int)(old.st_mode & 0777);
    return set_target(out, true, err);
}

Output *output_plan(const char *path, bool replace, Error *err) {
    Output *out = malloc(sizeof *out);
    if (!out) {
        fail_memory(err);
        return NULL;
    }
    *out = (Output){.path = strdup(path), .replace = replace, .mode = -1};
    if (out->path ? find_target(out, err) : fail_memory(err)) return out;
    output_abandon(out);
    return NULL;
}

// Takes the name. Gives 0, or the number of the error.
static int create_temporary(Output *out, char *name) {
    if (!name) return ENOMEM;
    if (!(out->file = fopen(name, "wbxe"))) {
        int cause = errno;
        free(name);
        return cause;
    }
    out->temporary = name;
    out->leftover = leftover_add(name);
    if (out->mode >= 0) (void)fchmod(fileno(out->file), (mode_t)out->mode); // some disks have none
    return 0;
}

static bool check_created(const Output *out, int cause, Error *err) {
    errno = cause;
    return cause == 0 || (cause == ENOMEM ? fail_memory(err) : cannot_write(out, err));
}

bool output_start(Output *out, const char *temporary, Error *err) {
    return check_created(out, create_temporary(out, strdup(temporary)), err);
}

static bool start_under_any_name(Output *out, Error *err) {
    int cause = EEXIST;
    for (unsigned attempt = 0; cause == EEXIST; attempt++) {
        char *name = format_string("%s.nnl-%ld-%u.tmp", out->folder, (long)getpid(), attempt);
        cause = create_temporary(out, name);
    }
    return check_created(out, cause, err);
}

Output *output_open(const char *path, bool replace, Error *err) {
    Output *out = output_plan(path, replace, err);
    if (!out || !out->target || start_under_any_name(out, err)) return out;
    output_abandon(out);
    return NULL;
}

bool output_check(const char *path, bool replace, Error *err) {
    struct stat old;
    if (stat(path, &old) == 0 && S_ISFIFO(old.st_mode)) return true; // a trial would end its reader
    Output *trial = output_open(path, replace, err);
    bool ok = trial != NULL;
    output_abandon(trial);
    return ok;
}

bool make_parents(char *path, Error *err) {
    bool ok = true;
    for (char *slash = path; ok && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        ok = mkdir(path, 0777) == 0 || errno == EEXIST ||
             fail_errno(err, "cannot make the folder %s", path);
    }
    return ok;
}

bool output_write(Output *out, const void *bytes, size_t count, Error *err) {
    return count == 0 || fwrite(bytes, 1, count, out->file) == count || cannot_write(out, err);
}

const char *output_temporary(const Output *out) { return out->temporary; }
const char *output_target(const Output *out) { return out->target; }

static bool close_file(Output *out, Error *err) {
    if (fflush(out->file) != 0 || (out->temporary && fsync(fileno(out->file)) != 0))
        return cannot_write(out, err);
    int status = fclose(out->file);
    out->file = NULL;
    return status == 0 || cannot_write(out, err);
}

static bool take_name(const Output *out, Error *err) {
    if (!out->replace) {
        // Unlike a rename, a link fails when the name is taken. Not every file system has links.
        if (link(out->temporary, out->target) == 0) {
            unlink(out->temporary);
            return true;
        }
        if (errno == EEXIST || access(out->target, F_OK) == 0) return already_exists(out, err);
    }
    return rename(out->temporary, out->target) == 0 || cannot_write(out, err);
}

// Makes the new name last. The file is in place either way, so a failure is not reported.
static void sync_folder(const char *folder) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    (void)fsync(descriptor);
    close(descriptor);
}

bool output_commit(Output *out, Error *err) {
    if (!close_file(out, err) || (out->temporary && !take_name(out, err))) {
        output_abandon(out);
        return false;
    }
    if (out->temporary) sync_folder(out->folder);
    output_free(out);
    return true;
}

bool output_file(const char *path, const void *bytes, size_t count, Error *err) {
    Output *out = output_open(path, true, err);
    if (out && output_write(out, bytes, count, err)) return output_commit(out, err);
    output_abandon(out);
    return false;
}
