# shellcheck shell=bash
# Plain nnl under what mpirun and srun put in the environment. tests/mpi has real ranks.
. "$ROOT/tests/cli/lib.sh"

echo 'print(rank(), world_size())' >hello.nnl

begin "refuses to be one of several ranks"
for variable in OMPI_COMM_WORLD_SIZE PMI_SIZE SLURM_STEP_NUM_TASKS; do
    fails 2 env $variable=4 nnl run hello.nnl
    output_is ""
    error_has "one of 4 ranks" "use nnl-mpi" "unset $variable"
done

begin "runs as the only rank, in an allocation, and in the shell of srun --pty"
succeeds env OMPI_COMM_WORLD_SIZE=1 SLURM_STEP_NUM_TASKS=4 nnl run hello.nnl
succeeds env SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0 nnl run hello.nnl
succeeds env SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4000 nnl run hello.nnl
output_is "0 1"
