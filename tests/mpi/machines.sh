# shellcheck shell=bash
# Two machines, played by network namespaces that a veth pair joins. They end with the job.
. "$ROOT/tests/mpi/_lib.sh"

# In place of ssh. The far machine has a name of its own, and its working folder is empty.
cat >"$TMPDIR/agent" <<'END'
#!/bin/sh
shift
exec ip netns exec far unshare --uts sh -ec \
    'hostname far; mount -t tmpfs far "$PWD"; cd "$PWD"; eval "$1"' - "$*"
END

# Runs one rank here and one there, and leaves the link's counters in the file `traffic`.
cat >machines <<'END'
#!/bin/sh -e
mount -t tmpfs near /run
ip netns add far
ip link add near type veth peer name far netns far
ip address add 10.0.0.1/24 dev near
ip -n far address add 10.0.0.2/24 dev far
for link in lo near; do ip link set $link up; done
for link in lo far; do ip -n far link set $link up; done
export OMPI_MCA_plm=rsh OMPI_MCA_plm_rsh_agent=$TMPDIR/agent
export OMPI_MCA_btl_tcp_if_include=10.0.0.0/24 OMPI_MCA_oob_tcp_if_include=10.0.0.0/24
mpirun --bind-to none --timeout 60 --host localhost,10.0.0.2 "$@"
cat /proc/net/dev >traffic
END
chmod +x "$TMPDIR/agent" machines
on_two_machines() { unshare --net --mount ./machines "$@"; }

cat >m.nnl <<'END'
model = [Linear(16, 512), Tanh(), Linear(512, 4)]

fn main(epochs: int) {
  print(rank(), exists("m.nnl"), exists("two.db"))
  x = randn([100, 16])
  fit(model, [x, x[:, :4].argmax(axis = 1)], cross_entropy, Sgd(0.1, momentum = 0.9), epochs, 15)
}
END

begin "a rank that has only TCP, and neither the script nor the model file, trains and resumes"
if unshare --net --mount --uts ip link add near type veth peer name far 2>/dev/null; then
    succeeds nnl run m.nnl 2 --db one.db
    succeeds on_two_machines "$BUILD/nnl-mpi" run m.nnl 1 --db two.db --threads 1
    succeeds on_two_machines "$BUILD/nnl-mpi" run two.db 2 --allow . --threads 1
    error_has "going on from step 7"
    sort_output
    output_is "0 true true" "1 false false"
    # Each of the 7 steps brings the far rank's part of a gradient, which has 10,756 floats.
    test "$(awk '$1 == "near:" { print $2 }' traffic)" -gt $((7 * 4 * 10756))
    nnl export one.db -o one.npz
    succeeds nnl repl two.db <<'END'
max([abs(model[name] - x).max().item() for name, x in items(load("one.npz"))]) < 1e-5
END
    output_is true
else
    skip "namespaces need root, and iproute2"
fi
