// idx.h: reads the IDX files that MNIST and its kin come in.
#pragma once

#include "interp/formats/input.h"

Origin *idx_read(Input *input, Error *err);
