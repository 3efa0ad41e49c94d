// hub.c: asks the hub about a repository's files, and keeps them in the cache.
//
// The cache is shared with the hub's Python client. In CACHE/models--org--name/:
//
//     refs/REVISION           the commit that a branch or tag was last seen at
//     blobs/HASH              a file's content
//     snapshots/COMMIT/FILE   a link to its blob
//     .no_exist/COMMIT/FILE   empty: the commit has no such file
//
// CACHE/.locks/models--org--name/HASH.lock is held during a download.
#include "interp/formats/hub.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interp/formats/download.h"
#include "interp/formats/hub_settings.h"
#include "interp/formats/text_file.h"
#include "lang/base/arena.h"
#include "lang/base/output.h"

struct Hub {
    HubSettings settings;
    HubObserver observer;
    Http *http;
    const char *name, *revision; // "org/name", "main"
    const char *folder;          // "models--org--name"
    char commit[SHA1_DIGITS + 1];
    bool cache_only;
    Error why_cache_only;
    Arena strings;
};

// ---- Names and paths

bool is_inner_path(const char *path) {
    for (;; path++) {
        size_t length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") >= length) return false;
        path += length;
        if (!*path) return true;
    }
}

static bool is_hex(const char *text, size_t digits) {
    return strspn(text, "0123456789abcdef") == digits && !text[digits];
}

static bool is_repository_name(const char *name) {
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_./", *at)) return false;
    return is_inner_path(name) && strchr(name, '/') == strrchr(name, '/') && !strstr(name, "--");
}

// Moves a text into the hub's arena.
static char *keep(Hub *hub, Text *text, Error *err) {
    char *kept = text->failed ? NULL : arena_string(&hub->strings, text_string(text));
    text_free(text);
    if (!kept) fail_memory(err);
    return kept;
}

// A path in the cache, which lives as long as the hub.
PRINTF_LIKE(3, 4) static char *cache_path(Hub *hub, Error *err, const char *format, ...) {
    Text path = {0};
    text_format(&path, "%s/", hub->settings.cache.bytes);
    va_list args;
    va_start(args, format);
    text_vformat(&path, format, args);
    va_end(args);
    return keep(hub, &path, err);
}

static char *url_of(Hub *hub, const char *revision, const char *file, Error *err) {
    Text url = {0};
    text_format(&url, "%s/%s/resolve/", hub->settings.endpoint.bytes, hub->name);
    url_add_escaped(&url, revision, "");
    text_add(&url, "/");
    url_add_escaped(&url, file, "/");
    return keep(hub, &url, err);
}

static bool parse_name(Hub *hub, const char *source, Error *err) {
    char *name = arena_string(&hub->strings, source + strlen("hf:"));
    if (!name) return fail_memory(err);
    char *at = strchr(name, '@');
    if (at) *at = '\0';
    hub->name = name;
    hub->revision = at ? at + 1 : "main";
    if (!is_repository_name(name) || !is_inner_path(hub->revision))
        return fail(err, "'%s' is not of the form hf:org/name or hf:org/name@revision", source);

    Text folder = {0};
    text_add(&folder, "models--");
    for (; *name; name++) text_format(&folder, *name == '/' ? "--" : "%c", *name);
    hub->folder = keep(hub, &folder, err);
    return hub->folder != NULL;
}

// ---- The cache

static bool exists(const char *path) { return access(path, F_OK) == 0; }

// Records what the hub said, for use offline. A cache that is read-only does without.
static void remember(char *path, const char *text) {
    Error ignored;
    Output *out = make_parents(path, &ignored) ? output_open(path, true, &ignored) : NULL;
    if (out && output_write(out, text, strlen(text), &ignored))
        output_commit(out, &ignored);
    else
        output_abandon(out);
}

static bool set_commit(Hub *hub, const char *commit) {
    if (!is_hex(commit, SHA1_DIGITS)) return false;
    memcpy(hub->commit, commit, sizeof hub->commit);
    return true;
}

static bool recall_commit(Hub *hub, const char *ref) {
    Text text = {0};
    Error ignored;
    bool found = read_text_file(ref, &text, &ignored);
    text_truncate(&text, SHA1_DIGITS);
    found = found && set_commit(hub, text.bytes);
    text_free(&text);
    return found;
}

static void warn(const Hub *hub, const Error *warning) {
    if (hub->observer.warn) hub->observer.warn(hub->observer.context, warning->text);
}

// Returns a descriptor whose closing lets the lock go, or -1.
static int lock(Hub *hub, const Download *download, Error *err) {
    char *path = cache_path(hub, err, ".locks/%s/%s.lock", hub->folder, download->hash);
    if (!path || !make_parents(path, err)) return -1;
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        fail_errno(err, "cannot write %s", path);
    } else if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        Error notice;
        fail(&notice, "waiting for another process that is downloading %s", download->name);
        warn(hub, &notice);
        while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) continue;
    }
    return descriptor;
}

// Where the file system has no links, the blob itself moves into the snapshot.
static bool link_blob(Hub *hub, const Download *download, const char *blob, char *path,
                      Error *err) {
    Text text = {0};
    for (const char *at = download->name; (at = strchr(at, '/')); at++) text_add(&text, "../");
    text_format(&text, "../../blobs/%s", download->hash);
    const char *target = keep(hub, &text, err);
    if (!target || !make_parents(path, err)) return false;
    unlink(path); // a link to a blob that was deleted
    return symlink(target, path) == 0 || (errno == EPERM && rename(blob, path) == 0) ||
           fail_errno(err, "cannot write %s", path);
}

static bool fetch(Hub *hub, const Download *download, char *path, Error *err) {
    char *blob = cache_path(hub, err, "%s/blobs/%s", hub->folder, download->hash);
    int held = blob && make_parents(blob, err) ? lock(hub, download, err) : -1;
    if (held < 0) return false;
    bool ok = exists(path) || ((exists(blob) || download_file(hub->http, download, blob, err)) &&
                               link_blob(hub, download, blob, path, err));
    close(held);
    return ok;
}

// ---- Asking the hub

static bool explain_refusal(const Hub *hub, Error *err) {
    const char *code = http_header(hub->http, "X-Error-Code"), *name = hub->name;
    const char *message = http_header(hub->http, "X-Error-Message");
    long status = http_status(hub->http);
    if (strcmp(code, "GatedRepo") == 0)
        return fail(err,
                    "hf:%s is gated: accept its terms on its page on the hub, and set "
                    "HF_TOKEN to a token of that account",
                    name);
    if (strcmp(code, "RevisionNotFound") == 0)
        return fail(err, "hf:%s has no revision '%s'", name, hub->revision);
    if (status == 401 || status == 404) // the hub does not tell a wrong name from a private one
        return fail(err, "the hub has no model '%s'; check the name, or %s if it is private", name,
                    hub->settings.token.length ? "your token" : "set HF_TOKEN");
    if (status == 429) return fail(err, "the hub has had too many requests; try again later");
    fail(err, "%s %s hf:%s with HTTP status %ld%s%s", http_home(hub->http),
         status < 500 ? "refused" : "failed to serve", name, status, *message ? ": " : "", message);
    http_mask_token(hub->http, err->text);
    return false;
}

// A large file is described by the redirect to where it is stored.
static bool head(Hub *hub, const char *url, Error *err) {
    HttpRequest request = {url, hub->settings.metadata_timeout, .stop_at = "X-Linked-Etag"};
    return url && http_request(hub->http, &request, err) == HTTP_ANSWERED;
}

static bool is_found(const Hub *hub) { return http_status(hub->http) < 400; }

// A mirror may send no code.
static bool is_absent(const Hub *hub) {
    const char *code = http_header(hub->http, "X-Error-Code");
    return http_status(hub->http) == 404 && (!*code || strcmp(code, "EntryNotFound") == 0);
}

// The answer about any file names the commit, even if there is no such file.
static bool ask_commit(Hub *hub, Error *err) {
    if (hub->settings.offline) return fail(err, "HF_HUB_OFFLINE is set");
    if (!head(hub, url_of(hub, hub->revision, "config.json", err), err)) return false;
    if ((is_found(hub) || is_absent(hub)) &&
        set_commit(hub, http_header(hub->http, "X-Repo-Commit")))
        return true;
    if (!is_found(hub)) return explain_refusal(hub, err);
    return fail(err, "%s does not answer as the hub does: it names no commit",
                http_home(hub->http));
}

// Reads the hash and the size from the latest answer. An ETag looks like W/"HASH".
static bool describe(Hub *hub, Download *download, Error *err) {
    const char *etag = http_header(hub->http, "X-Linked-Etag");
    const char *size = http_header(hub->http, "X-Linked-Size");
    if (!*etag) etag = http_header(hub->http, "ETag");
    if (!*size && http_status(hub->http) == 200) size = http_header(hub->http, "Content-Length");
    etag += strspn(etag, "W/\"");
    download->size = strtoull(size, NULL, 10);
    download->hash = arena_copy(&hub->strings, etag, strcspn(etag, "\""));
    if (!download->hash) return fail_memory(err);
    return is_hex(download->hash, SHA1_DIGITS) || is_hex(download->hash, SHA256_DIGITS) ||
           fail(err, "%s gives no hash for %s", http_home(hub->http), download->name);
}

static bool resolve(Hub *hub, Error *err) {
    char *ref = cache_path(hub, err, "%s/refs/%s", hub->folder, hub->revision);
    if (!ref) return false;
    bool is_commit = set_commit(hub, hub->revision),
         is_known = is_commit || recall_commit(hub, ref);
    const char *snapshot = cache_path(hub, err, "%s/snapshots/%s", hub->folder, hub->commit);
    if (!snapshot) return false;
    bool is_cached = is_known && exists(snapshot);
    if (is_commit && is_cached && !hub->settings.offline) return true;

    if (ask_commit(hub, err)) {
        if (!is_commit && !(is_known && ends_with(snapshot, hub->commit)))
            remember(ref, hub->commit);
        return true;
    }
    if (!is_cached)
        return hub->settings.offline &&
               fail(err, "hf:%s is not in the cache, and HF_HUB_OFFLINE is set", hub->name);
    hub->cache_only = true;
    hub->why_cache_only = *err;
    error_prefix(err, "using the cached copy of hf:%s", hub->name);
    if (!hub->settings.offline) warn(hub, err);
    return true;
}

static bool connect_hub(Hub *hub, Error *err) {
    const HubSettings *settings = &hub->settings;
    hub->http = http_new(settings->endpoint.bytes, text_string(&settings->token), err);
    return hub->http || error_prefix(err, "HF_ENDPOINT");
}

Hub *hub_open(const char *name, const HubObserver *observer, Error *err) {
    Hub *hub = calloc(1, sizeof *hub);
    if (!hub) {
        fail_memory(err);
        return NULL;
    }
    if (observer) hub->observer = *observer;
    if (parse_name(hub, name, err) && hub_settings_read(&hub->settings, err) &&
        connect_hub(hub, err) && resolve(hub, err))
        return hub;
    hub_close(hub);
    return NULL;
}

void hub_close(Hub *hub) {
    if (!hub) return;
    http_free(hub->http);
    hub_settings_free(&hub->settings);
    arena_free(&hub->strings);
    free(hub);
}

const char *hub_commit(const Hub *hub) { return hub->commit; }

// Brings the file to `path`, or leaves nothing there if the commit lacks it. A mark of absence is
// believed only when the hub cannot be asked, as a mirror may have lacked the file for a while.
static bool bring(Hub *hub, const char *file, char *path, Error *err) {
    char *mark = cache_path(hub, err, "%s/.no_exist/%s/%s", hub->folder, hub->commit, file);
    Download download = {url_of(hub, hub->commit, file, err), file,
                         .timeout = hub->settings.download_timeout, .observer = &hub->observer};
    if (!mark || !download.url) return false;
    if (hub->cache_only) *err = hub->why_cache_only;
    if (hub->cache_only || !head(hub, download.url, err))
        return exists(mark) ||
               error_prefix(err, "%s of hf:%s is not in the cache", file, hub->name);

    if (is_absent(hub)) {
        if (!exists(mark)) remember(mark, "");
        return true;
    }
    if (!is_found(hub)) return explain_refusal(hub, err);
    return describe(hub, &download, err) && fetch(hub, &download, path, err);
}

bool hub_file(Hub *hub, const char *file, char **path, Error *err) {
    *path = NULL;
    if (!is_inner_path(file)) return fail(err, "'%s' is not a path inside hf:%s", file, hub->name);
    char *cached = cache_path(hub, err, "%s/snapshots/%s/%s", hub->folder, hub->commit, file);
    if (!cached || (!exists(cached) && !bring(hub, file, cached, err))) return false;
    if (!exists(cached)) return true;
    *path = strdup(cached);
    return *path || fail_memory(err);
}
