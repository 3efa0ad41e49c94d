// no_mpi.c: what plain nnl has in place of mpi/mpi.c.
#include "interp/cli/ranks.h"

const Transport *transport_open(void) { return NULL; }
