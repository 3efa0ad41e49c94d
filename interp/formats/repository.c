// repository.c: a hub repository or a folder, and the weights in it.
//
// Sharded weights have an index: {"weight_map": {"tensor name": "shard's file name", ...}}.
#include "interp/formats/repository.h"

#include <string.h>
#include <unistd.h>

#include "interp/formats/json.h"
#include "interp/formats/kind.h"
#include "interp/formats/tensor_file.h"

struct Repository {
    char *source;
    Hub *hub;     // or else:
    char *folder; // "", or with a slash at its end
    Text notes;
    FileKind kind; // of a local source
    const Access *access;
};

static bool open_local(Repository *repository, Error *err) {
    const char *source = repository->source, *slash = strrchr(source, '/');
    if (!file_kind(source, &repository->kind, err)) return false;
    if (repository->kind == FILE_FOLDER)
        repository->folder = format_string("%s%s", source, ends_with(source, "/") ? "" : "/");
    else if (kind_holds_tensors(repository->kind) || repository->kind == FILE_JSON)
        repository->folder = strndup(source, slash ? (size_t)(slash + 1 - source) : 0);
    else
        return fail_kind(err, source, repository->kind, "a .safetensors, .npz or PyTorch file");
    return repository->folder || fail_memory(err);
}

Repository *repository_open(const char *source, const HubObserver *observer, Error *err) {
    Repository *repository = calloc(1, sizeof *repository);
    if (!repository || !(repository->source = strdup(source))) {
        fail_memory(err);
    } else if (is_hub_name(source)) {
        repository->kind = FILE_FOLDER;
        repository->hub = hub_open(source, observer, err);
        if (repository->hub) return repository;
    } else if (open_local(repository, err)) {
        return repository;
    }
    repository_close(repository);
    return NULL;
}

void repository_close(Repository *repository) {
    if (!repository) return;
    hub_close(repository->hub);
    text_free(&repository->notes);
    free(repository->folder);
    free(repository->source);
    free(repository);
}

const char *repository_commit(const Repository *repository) {
    return repository->hub ? hub_commit(repository->hub) : NULL;
}

bool repository_file(Repository *repository, const char *name, char **path, Error *err) {
    if (repository->hub) return hub_file(repository->hub, name, path, err);
    *path = NULL;
    if (!is_inner_path(name))
        return fail(err, "'%s' is not a path inside the folder of %s", name, repository->source);
    *path = format_string("%s%s", repository->folder, name);
    if (!*path) return fail_memory(err);
    bool ok = !repository->access || access_check_read(repository->access, *path, err);
    if (ok && access(*path, F_OK) == 0) return true;
    free(*path);
    *path = NULL;
    return ok;
}

void repository_restrict(Repository *repository, const Access *access) {
    repository->access = access;
}

// Adds the tensors that the index places in this shard, and strikes them from `unseen`.
static bool read_shard(Repository *repository, const char *shard, json_t *unseen, TensorSet *set,
                       Error *err) {
    char *path = NULL;
    if (!repository_file(repository, shard, &path, err)) return false;
    if (!path) return fail(err, "%s lacks the shard %s", repository->source, shard);
    TensorSet found = {0};
    bool ok = tensor_file_read(path, &found, err);
    for (size_t i = 0; ok && i < found.count; i++) {
        const NamedTensor *tensor = &found.items[i];
        if (strcmp(json_text_at(unseen, tensor->name), shard) != 0) continue;
        ok = tensor_set_add(set, tensor->name, origin_retain(tensor->origin), err);
        json_object_del(unseen, tensor->name);
    }
    tensor_set_free(&found);
    free(path);
    return ok;
}

static bool read_shards(Repository *repository, json_t *places, TensorSet *set, Error *err) {
    json_t *unseen = json_copy(places);
    bool ok = unseen || fail_memory(err);
    while (ok && json_object_size(unseen) > 0) {
        void *first = json_object_iter_at(places, json_object_iter_key(json_object_iter(unseen)));
        const char *name = json_object_iter_key(first), *shard = json_text_at(places, name);
        ok = read_shard(repository, shard, unseen, set, err) &&
             (!json_object_get(unseen, name) ||
              fail(err, "the shard %s lacks '%s', which the index places there", shard, name));
    }
    json_decref(unseen);
    return ok;
}

static bool read_index(Repository *repository, const char *path, TensorSet *set, Error *err) {
    json_t *index = json_read_file(path, err);
    if (!index) return false;
    json_t *places = json_object_get(index, "weight_map");
    bool ok = json_is_object(places)
                  ? read_shards(repository, places, set, err)
                  : fail(err, "%s is JSON, but not an index of shards: it has no weight_map", path);
    json_decref(index);
    return ok;
}

static bool read_folder(Repository *repository, TensorSet *set, Error *err) {
    static const char *const names[] = {"model.safetensors", "model.safetensors.index.json",
                                        "pytorch_model.bin", "pytorch_model.bin.index.json"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = NULL;
        if (!repository_file(repository, names[i], &path, err)) return false;
        if (!path) continue;
        bool ok = ends_with(names[i], ".json")
                      ? read_index(repository, path, set, err)
                      : tensor_file_weights(path, set, &repository->notes, err);
        free(path);
        return ok;
    }
    return fail(err, "%s has neither model.safetensors nor pytorch_model.bin, whole or in shards",
                repository->source);
}

bool repository_tensors(Repository *repository, TensorSet *set, Error *err) {
    if (repository->kind == FILE_FOLDER) return read_folder(repository, set, err);
    if (repository->kind == FILE_JSON) return read_index(repository, repository->source, set, err);
    return tensor_file_weights(repository->source, set, &repository->notes, err);
}

const char *repository_notes(const Repository *repository) {
    return text_string(&repository->notes);
}

bool repository_is_file(const Repository *repository) { return repository->kind != FILE_FOLDER; }
