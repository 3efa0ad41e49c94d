// pytorch_tensor.h: from a tensor in PyTorch's pickle to its bytes, which lie in a storage.
#pragma once

#include "interp/formats/archive.h"
#include "interp/formats/pickle.h"
#include "lang/base/table.h"

// Where a file's storages are: members of a zip archive, or one after another behind the pickles.
typedef struct {
    Input *input;
    Archive *archive; // NULL in the legacy format
    char *folder;     // in the archive, with its slash
    bool big_endian;
    Table places; // of the legacy format's storages, by key
} Storages;

// Finds the legacy format's storages, which start at `offset` and come in the order of `keys`.
bool storages_locate(Storages *storages, Pickle *pickle, const Pickled *keys, uint64_t offset,
                     Error *err);

bool is_pickled_tensor(const Pickled *value);
Origin *pickled_tensor(const Storages *storages, const Pickled *tensor, Error *err);
