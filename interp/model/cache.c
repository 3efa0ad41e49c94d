// cache.c: hf:org/name at some commit is kept as org--name@COMMIT.STDLIB.db.
#include "interp/model/cache.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interp/formats/environment.h"
#include "interp/model/import.h"
#include "interp/model/stdlib.h"
#include "lang/base/output.h"

enum { COMMIT_DIGITS = 40, HASH_DIGITS = 16, SUFFIX_LENGTH = HASH_DIGITS + sizeof "..db" - 1 };

static char *cache_folder(Error *err) {
    const char *own = environment("NNL_CACHE"), *shared = environment("XDG_CACHE_HOME"),
               *home = environment("HOME");
    if (!own && !shared && !home) {
        fail(err, "there is no folder for imported models: set NNL_CACHE or HOME");
        return NULL;
    }
    char *folder = own      ? strdup(own)
                   : shared ? format_string("%s/nnl", shared)
                            : format_string("%s/.cache/nnl", home);
    if (!folder) fail_memory(err);
    return folder;
}

static uint64_t stdlib_hash(void) {
    uint64_t hash = STORE_FORMAT_VERSION;
    for (const StdlibFile *file = stdlib_files; file->name; file++)
        hash = hash_mix(hash ^ hash_bytes(file->text, file->length));
    return hash;
}

static char *cached_path(const char *folder, const char *name, const char *commit) {
    Text path = {0};
    text_format(&path, "%s/", folder);
    for (const char *c = name + strlen("hf:"); *c && *c != '@'; c++) {
        if (*c == '/')
            text_add(&path, "--");
        else
            text_add_bytes(&path, c, 1);
    }
    text_format(&path, "@%s.%016" PRIx64 ".db", commit, stdlib_hash());
    return text_take(&path);
}

// Removes the imports of the same commit that another stdlib made.
static bool remove_outdated(const char *path, Error *err) {
    CachedModels models = {0};
    bool ok = cache_list(&models, err);
    for (size_t i = 0; ok && i < models.count; i++) {
        const char *other = models.items[i].path;
        if (strcmp(other, path) != 0 && strncmp(other, path, strlen(path) - SUFFIX_LENGTH) == 0)
            unlink(other);
    }
    cache_list_free(&models);
    return ok;
}

static bool import_into(const char *path, const char *name, Repository *repository,
                        const ModelOptions *options, Error *err) {
    ModelOptions own = {
        .console = options->console, .families = options->families, .executor = options->executor};
    Text problems = {0};
    bool ok = import_repository(&(Import){.source = name, .output = path}, repository, &own,
                                &problems, err);
    if (!ok && problems.length)
        fail(err, "the tensors of %s do not fit its architecture; `nnl import` lists them", name);
    text_free(&problems);
    // Another process may have imported it meanwhile.
    return ok ? remove_outdated(path, err) : store_recognizes(path);
}

char *cache_import(const char *name, const ModelOptions *options, Error *err) {
    char *folder = cache_folder(err), *path = NULL;
    Repository *repository = folder ? import_open(name, &options->console, err) : NULL;
    bool ok = repository && ((path = cached_path(folder, name, repository_commit(repository))) ||
                             fail_memory(err));
    if (ok && !store_recognizes(path))
        ok = make_parents(path, err) && import_into(path, name, repository, options, err);
    repository_close(repository);
    free(folder);
    if (ok) return path;
    free(path);
    return NULL;
}

static int is_cached_model(const struct dirent *entry) {
    const char *at = strchr(entry->d_name, '@');
    return at && strlen(at + 1) == COMMIT_DIGITS + SUFFIX_LENGTH && ends_with(at, ".db") &&
           strspn(at + 1, "0123456789abcdef") == COMMIT_DIGITS;
}

static bool add_model(CachedModels *models, const char *folder, const char *file, Error *err) {
    int length = (int)strlen(file) - SUFFIX_LENGTH;
    const char *dashes = strstr(file, "--");
    int before = dashes ? (int)(dashes - file) : 0;
    CachedModel model = {
        .path = format_string("%s/%s", folder, file),
        .name = dashes
                    ? format_string("hf:%.*s/%.*s", before, file, length - before - 2, dashes + 2)
                    : format_string("hf:%.*s", length, file),
    };
    struct stat status;
    if (model.path && stat(model.path, &status) == 0) model.bytes = (uint64_t)status.st_size;
    if (model.path && model.name && array_push(models, model)) return true;
    free(model.path);
    free(model.name);
    return fail_memory(err);
}

bool cache_list(CachedModels *models, Error *err) {
    char *folder = cache_folder(err);
    if (!folder) return false;
    struct dirent **files = NULL;
    int count = scandir(folder, &files, is_cached_model, alphasort);
    bool ok = count >= 0 || errno == ENOENT || fail_errno(err, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        ok = ok && add_model(models, folder, files[i]->d_name, err);
        free(files[i]);
    }
    free(files);
    free(folder);
    return ok;
}

void cache_list_free(CachedModels *models) {
    for (size_t i = 0; i < models->count; i++) {
        free(models->items[i].path);
        free(models->items[i].name);
    }
    array_free(models);
}
