// access.c: decides on a path by where it really leads.
#include "interp/formats/access.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "interp/store/store.h"

static bool is_present(const char *path) { // a dangling link too
    struct stat status;
    return lstat(path, &status) == 0;
}

// The absolute path with no links or dots, for the caller to free(). The end of it need not exist.
// NULL when that end holds `..` or starts at a dangling link, for then it might lead anywhere.
static char *resolve(const char *path) {
    char *prefix = strdup(path), *real = NULL;
    if (!prefix) return NULL;
    size_t length = strlen(prefix);
    while (!(real = realpath(length ? prefix : ".", NULL))) {
        if (length == 0 || (errno != ENOENT && errno != ENOTDIR)) break;
        while (length > 1 && prefix[length - 1] == '/') prefix[--length] = '\0';
        char *slash = strrchr(prefix, '/'), *last = slash ? slash + 1 : prefix;
        if (strcmp(last, "..") == 0 || is_present(prefix)) break;
        *last = '\0';
        length = (size_t)(last - prefix);
    }
    const char *rest = path + length;
    char *resolved = NULL;
    if (real) resolved = format_string("%s%s%s", real, *rest && real[1] ? "/" : "", rest);
    free(real);
    free(prefix);
    return resolved;
}

// As resolve(), but a pipe such as /dev/fd/63, which has no real path, gets a name of its own.
static char *identify(const char *path) {
    struct stat status;
    char *resolved = resolve(path);
    if (resolved || stat(path, &status) != 0) return resolved;
    return format_string("inode %ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

// Writing to a pipe or a terminal replaces nothing.
static bool would_replace(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISFIFO(status.st_mode) && !S_ISCHR(status.st_mode);
}

static bool is_under(const char *path, const char *root) {
    size_t length = strlen(root);
    return starts_with(path, root) &&
           (root[length - 1] == '/' || path[length] == '/' || path[length] == '\0');
}

static bool is_allowed(const Access *access, const char *path) {
    char *resolved = identify(path);
    bool allowed = false;
    for (; resolved && access; access = access->parent)
        for (size_t i = 0; i < access->allowed.count; i++)
            allowed |= is_under(resolved, access->allowed.items[i]);
    free(resolved);
    return allowed;
}

bool access_allow(Access *access, const char *path, Error *err) {
    if (!*path) return true; // names no file, and must not come to mean the working folder
    char *resolved = identify(path);
    if (!resolved) return errno != ENOMEM || fail_memory(err); // what leads nowhere allows nothing
    if (array_push(&access->allowed, resolved)) return true;
    free(resolved);
    return fail_memory(err);
}

void access_free(Access *access) {
    for (size_t i = 0; i < access->allowed.count; i++) free(access->allowed.items[i]);
    array_free(&access->allowed);
}

static bool check(const Access *access, const char *verb, const char *path, Error *err) {
    if (access->is_closed) return fail(err, "an expression in SQL may not %s a file", verb);
    return !access->restricted || is_allowed(access, path) ||
           fail(err, "source from a model file may not %s %s; permit it with --allow", verb, path);
}

bool access_check_read(const Access *access, const char *path, Error *err) {
    return check(access, "read", path, err);
}

bool access_check_write(const Access *access, const char *path, Error *err) {
    if (!check(access, "write", path, err)) return false;
    if (access->force || !would_replace(path)) return true;
    if (access->restricted)
        return fail(err, "source from a model file may not replace %s; permit it with --force",
                    path);
    return !store_recognizes(path) || fail(err, "%s already exists; --force replaces it", path);
}
