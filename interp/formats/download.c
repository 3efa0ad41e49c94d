// download.c: appends to a partial file until it is whole, and checks its hash.
#include "interp/formats/download.h"

#include <fcntl.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FRUITLESS_TRIES = 3 };

typedef struct {
    const Download *download;
    char *path;
    int descriptor; // open for appending
    uint64_t size;
    bool awaits_body; // none of this response has come yet
} Partial;

static void report(const Partial *partial, uint64_t total) {
    const HubObserver *observer = partial->download->observer;
    if (observer->progress)
        observer->progress(observer->context, partial->download->name, partial->size, total);
}

static bool start_again(Partial *partial, Error *err) {
    partial->size = 0;
    return ftruncate(partial->descriptor, 0) == 0 ||
           fail_errno(err, "cannot write %s", partial->path);
}

// A server may ignore the range that was asked for, and send the whole file.
static bool begin_body(Partial *partial, const Http *http, Error *err) {
    partial->awaits_body = false;
    if (http_status(http) != 206) return start_again(partial, err);
    char wanted[32];
    (void)snprintf(wanted, sizeof wanted, "bytes %ju-", (uintmax_t)partial->size);
    return starts_with(http_header(http, "Content-Range"), wanted) ||
           (start_again(partial, err) &&
            fail(err, "the server sent the wrong part of %s; try again", partial->download->name));
}

static bool receive(void *context, const Http *http, const char *bytes, size_t count, Error *err) {
    Partial *partial = context;
    const Download *download = partial->download;
    if (partial->awaits_body && !begin_body(partial, http, err)) return false;
    if (download->size && partial->size + count > download->size)
        return start_again(partial, err) &&
               fail(err, "the server sent more of %s than the %ju bytes that it has",
                    download->name, (uintmax_t)download->size);
    for (const char *end = bytes + count; bytes < end;) {
        ssize_t wrote = write(partial->descriptor, bytes, (size_t)(end - bytes));
        if (wrote < 0) return fail_errno(err, "cannot write %s", partial->path);
        bytes += wrote;
        partial->size += (uint64_t)wrote;
    }
    if (partial->size != download->size) report(partial, download->size);
    return true;
}

// Fetches the rest. A broken connection is tried again for as long as that gets further.
static bool complete(Http *http, Partial *partial, Error *err) {
    const Download *download = partial->download;
    uint64_t furthest = partial->size;
    for (int fruitless = 0; fruitless < MAX_FRUITLESS_TRIES; fruitless++) {
        if (download->size && partial->size >= download->size) return true;
        partial->awaits_body = true;
        HttpRequest request = {download->url, download->timeout, partial->size,
                               receive,       partial,           NULL};
        HttpResult result = http_request(http, &request, err);
        if (result == HTTP_FAILED) return false;
        long status = http_status(http);
        if (result == HTTP_ANSWERED) {
            if (status / 100 == 2) return true;
            fail(err, "the server answered with HTTP status %ld", status);
            if (status == 416 && !start_again(partial, err)) return false; // a bad range
            if (status != 416 && status < 500) break;
        }
        if (partial->size > furthest) {
            furthest = partial->size;
            fruitless = -1;
        }
    }
    error_prefix(err, "cannot download %s", download->name);
    return partial->size > 0 && error_append(err, "; the next try resumes where this one stopped");
}

// Git hashes a header before the content.
static bool has_right_hash(const Partial *partial, bool *right, Error *err) {
    bool is_git = strlen(partial->download->hash) == SHA1_DIGITS;
    const struct nettle_hash *hash = is_git ? &nettle_sha1 : &nettle_sha256;
    union {
        struct sha1_ctx sha1;
        struct sha256_ctx sha256;
    } state;
    hash->init(&state);

    uint8_t buffer[1 << 16];
    ssize_t got = snprintf((char *)buffer, sizeof buffer, "blob %ju", (uintmax_t)partial->size);
    if (is_git) hash->update(&state, (size_t)got + 1, buffer);
    for (off_t at = 0; (got = pread(partial->descriptor, buffer, sizeof buffer, at)) > 0; at += got)
        hash->update(&state, (size_t)got, buffer);
    if (got < 0) return fail_errno(err, "cannot read %s", partial->path);

    char hex[SHA256_DIGITS + 1] = "";
    hash->digest(&state, hash->digest_size, buffer);
    for (size_t i = 0; i < hash->digest_size; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", buffer[i]);
    *right = strcmp(hex, partial->download->hash) == 0;
    return true;
}

// What an earlier run left may be what is wrong, so a resumed download gets a second chance.
static bool fetch_and_check(Http *http, Partial *partial, Error *err) {
    bool resumed = partial->size > 0, right = false;
    if (!complete(http, partial, err) || !has_right_hash(partial, &right, err)) return false;
    if (right) return true;
    if (!start_again(partial, err)) return false;
    return resumed ? fetch_and_check(http, partial, err)
                   : fail(err, "%s arrived damaged: its hash is not the one that the hub gave",
                          partial->download->name);
}

bool download_file(Http *http, const Download *download, const char *path, Error *err) {
    Partial partial = {.download = download, .path = format_string("%s.incomplete", path)};
    if (!partial.path) return fail_memory(err);
    partial.descriptor = open(partial.path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    off_t size = partial.descriptor < 0 ? -1 : lseek(partial.descriptor, 0, SEEK_END);
    partial.size = (uint64_t)size;

    bool ok = (size >= 0 || fail_errno(err, "cannot write %s", partial.path)) &&
              fetch_and_check(http, &partial, err) &&
              ((fsync(partial.descriptor) == 0 && rename(partial.path, path) == 0) ||
               fail_errno(err, "cannot write %s", path));
    if (ok) report(&partial, partial.size);
    if (!ok && partial.size == 0) unlink(partial.path);
    if (partial.descriptor >= 0) close(partial.descriptor);
    free(partial.path);
    return ok;
}
