# shellcheck shell=bash
# What the tests of nnl-mpi add to tests/cli/lib.sh. The ranks talk over TCP on loopback.
. "$ROOT/tests/cli/lib.sh"

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated
export OMPI_MCA_odls_base_sigkill_timeout=0 # or else each failure takes two seconds
MPIRUN=(mpirun --quiet --oversubscribe --bind-to none --timeout 60)

# ranks N WORD...: runs nnl-mpi. All ranks but 0 are in an empty folder, as if on other machines.
mkdir elsewhere
ranks() {
    "${MPIRUN[@]}" -n 1 nnl-mpi "${@:2}" : -n $(($1 - 1)) -wdir "$PWD/elsewhere" nnl-mpi "${@:2}"
}

# The same with all in this folder.
ranks_here() { "${MPIRUN[@]}" -n "$1" nnl-mpi "${@:2}"; }

error_has_once() { test "$(grep -cF -- "$1" "$ERROR")" = 1 || complain "not once: $1" "$ERROR"; }
sort_output() { sort -o "$OUTPUT" "$OUTPUT"; }
