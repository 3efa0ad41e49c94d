// replica.h: a checkpoint that rank 0 has loaded, copied to the ranks that never see its file.
#pragma once

#include "interp/cluster/cluster.h"
#include "interp/store/manifest.h"

// Sends rank 0's manifest, and fills the empty one of every other rank. There the tensors lie in a
// temporary file with no name, encoded as they were, and load on first use as from a model file.
// Without `with_data`, the copy has no tensors, assets or training state.
bool replicate(Cluster *cluster, Manifest *manifest, bool with_data, Error *err);
