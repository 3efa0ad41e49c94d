// hub.h: files of a model on the Hugging Face hub, through the cache that its own client keeps.
//
// The environment chooses the endpoint, the cache, the token and more: see docs/data.md.
#pragma once

#include "lang/base/error.h"

// How a download is going. Either function may be NULL.
typedef struct {
    // `total` is 0 while unknown. The last call for a file that arrived has done == total.
    void (*progress)(void *context, const char *file, uint64_t done, uint64_t total);
    void (*warn)(void *context, const char *message);
    void *context;
} HubObserver;

typedef struct Hub Hub;

static inline bool is_hub_name(const char *name) { return starts_with(name, "hf:"); }

// Whether a path is relative and has no empty part, `.` or `..`, and so stays inside its folder.
bool is_inner_path(const char *path);

// Resolves "hf:org/name[@revision]" to a commit: with one request, or from the cache when offline
// or when the hub cannot be reached. Copies the observer, which may be NULL.
Hub *hub_open(const char *name, const HubObserver *observer, Error *err);
void hub_close(Hub *hub); // accepts NULL

const char *hub_commit(const Hub *hub); // 40 hex digits

// Downloads a file of that commit unless it is cached, and gives its local path for the caller to
// free(). The path is NULL when the repository has no such file.
bool hub_file(Hub *hub, const char *file, char **path, Error *err);
