// repository.h: the files of a pretrained model, wherever they are.
//
// The source is "hf:org/name[@revision]", a folder, a file of tensors or the index of a sharded
// one. For the last two, the other files are those beside it.
#pragma once

#include "interp/formats/access.h"
#include "interp/formats/hub.h"
#include "interp/formats/tensor_set.h"

typedef struct Repository Repository;

Repository *repository_open(const char *source, const HubObserver *observer, Error *err);
void repository_close(Repository *repository); // accepts NULL; its tensors outlive it

// The local path of a file such as "config.json", downloaded if need be, for the caller to free().
// The path is NULL when there is no such file. A name that leads out of the repository fails.
bool repository_file(Repository *repository, const char *name, char **path, Error *err);

// Has repository_file find a local file only where `access` may read; NULL ends that.
void repository_restrict(Repository *repository, const Access *access);

// Adds the weights, from all their shards. The caller frees the set even after a failure.
bool repository_tensors(Repository *repository, TensorSet *set, Error *err);

const char *repository_notes(const Repository *repository);  // lines on how the weights were found
bool repository_is_file(const Repository *repository);       // as opposed to a folder or the hub
const char *repository_commit(const Repository *repository); // NULL unless it is on the hub
