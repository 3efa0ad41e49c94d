// hub_settings.c: the HF_* variables and their defaults.
#include "interp/formats/hub_settings.h"

#include <ctype.h>
#include <math.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "interp/formats/environment.h"
#include "interp/formats/text_file.h"
#include "lang/base/array.h"

enum { DEFAULT_TIMEOUT = 10, MAX_TIMEOUT = 24 * 60 * 60 };

static bool is_on(const char *name) {
    static const char *const words[] = {"1", "on", "yes", "true"};
    const char *value = environment(name);
    for (size_t i = 0; value && i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0) return true;
    return false;
}

static bool read_timeout(const char *name, long *seconds, Error *err) {
    const char *value = environment(name);
    *seconds = DEFAULT_TIMEOUT;
    if (!value) return true;
    char *end = NULL;
    double number = strtod(value, &end);
    if (*end || !(number > 0)) return fail(err, "%s must be a number of seconds", name);
    *seconds = (long)ceil(fmin(number, MAX_TIMEOUT));
    return true;
}

// Adds a path, with the user's home in place of a leading `~`.
static void add_path(Text *out, const char *path) {
    const char *home = environment("HOME");
    const struct passwd *user = home || *path != '~' ? NULL : getpwuid(getuid());
    if (user) home = user->pw_dir;
    bool expands = home && path[0] == '~' && (path[1] == '/' || path[1] == '\0');
    text_format(out, "%s%s", expands ? home : "", path + expands);
}

// Adds the path that a variable gave, or else that of `name` in HF_HOME.
static void add_place(Text *out, const char *given, const char *name) {
    const char *home = environment("HF_HOME"), *caches = environment("XDG_CACHE_HOME");
    add_path(out, given ? given : home ? home : caches ? caches : "~/.cache");
    if (!given) text_format(out, "%s/%s", home ? "" : "/huggingface", name);
}

static bool set_token(Text *token, const char *text, Error *err) {
    while (isspace((unsigned char)*text)) text++;
    for (; isgraph((unsigned char)*text); text++) text_add_bytes(token, text, 1);
    while (isspace((unsigned char)*text)) text++;
    return !*text || fail(err, "the hub's token must be a single word");
}

static bool read_token(Text *token, Error *err) {
    const char *given = environment("HF_TOKEN");
    if (!given) given = environment("HUGGING_FACE_HUB_TOKEN");
    if (given) return set_token(token, given, err);

    Text path = {0}, saved = {0};
    add_place(&path, environment("HF_TOKEN_PATH"), "token");
    bool ok = !path.failed || fail_memory(err);
    if (ok && access(path.bytes, R_OK) == 0)
        ok = read_text_file(path.bytes, &saved, err) && set_token(token, saved.bytes, err);
    text_free(&path);
    text_free(&saved);
    return ok;
}

bool hub_settings_read(HubSettings *settings, Error *err) {
    const char *endpoint = environment("HF_ENDPOINT"), *cache = environment("HF_HUB_CACHE");
    text_add(&settings->endpoint, endpoint ? endpoint : "https://huggingface.co");
    while (ends_with(text_string(&settings->endpoint), "/"))
        text_truncate(&settings->endpoint, settings->endpoint.length - 1);
    add_place(&settings->cache, cache ? cache : environment("HUGGINGFACE_HUB_CACHE"), "hub");
    settings->offline = is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE");
    if (!read_timeout("HF_HUB_ETAG_TIMEOUT", &settings->metadata_timeout, err) ||
        !read_timeout("HF_HUB_DOWNLOAD_TIMEOUT", &settings->download_timeout, err) ||
        !read_token(&settings->token, err))
        return false;
    return !(settings->endpoint.failed || settings->cache.failed || settings->token.failed) ||
           fail_memory(err);
}

void hub_settings_free(HubSettings *settings) {
    text_free(&settings->endpoint);
    text_free(&settings->cache);
    text_free(&settings->token);
}
