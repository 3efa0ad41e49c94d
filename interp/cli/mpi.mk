# `make mpi` and `make test-mpi`. See docs/clusters.md.
MPI_CFLAGS ?= $(patsubst -I%,-isystem %,$(shell pkg-config --cflags mpi-c 2>/dev/null))
MPI_LIBS ?= $(shell pkg-config --libs mpi-c 2>/dev/null)
MPI := $B/interp/cli/mpi/mpi

mpi: $B/nnl-mpi
$B/nnl-mpi: $(filter-out %/no_mpi.o,$(CLI:%.c=$B/%.o)) $(MPI).o $B/internal.a ; $(LINK) $(MPI_LIBS)
$(MPI).o $(MPI).tidy: private FLAGS += $(MPI_CFLAGS)
$(MPI).o: | have-mpi
have-mpi: ; @[ -n "$(MPI_LIBS)" ] || .ci/packages check mpi
lint-compile: $B/nnl-mpi
BENCH += $B/nnl-mpi

test-mpi:
	@+$(call prepare,test mpi network,mpi)
	@tests/run $(or $T,tests/mpi)

.PHONY: mpi have-mpi test-mpi
