# shellcheck shell=bash
# Training on several ranks. Only rank 0 has the script and the model file.
. "$ROOT/tests/mpi/_lib.sh"

begin "1, 2 and 3 ranks train alike, whatever the loss, the data and the optimizer"
succeeds nnl run "$ROOT/tests/mpi/_agree.nnl" one.npz
for n in 2 3; do
    succeeds ranks $n run "$ROOT/tests/mpi/_agree.nnl" $n.npz --against "$PWD/one.npz"
done

cat >m.nnl <<'END'
model = [Linear(4, 8), Tanh(), Linear(8, 2)]
steps = [0]

# At the step `stall` of this run, rank 1 makes a file `stalled` in FOLDER and waits for `go`.
fn main(folder: path, epochs: int = 3, stall: int = 0, spoil: str = "") {
  x = randn([40, 4])
  y = (x[:, 0] > 0).cast(i64)
  if spoil == "nan" {
    x[39, 0] = nan
  }
  data = [shard(x), shard(y)] if spoil == "shard" else [x, y]
  loss = fn(output, target) {
    steps[0] += int(training())
    if steps[0] == stall and training() and rank() == 1 {
      save("", f"{folder}/stalled")
      while not exists(f"{folder}/go") { }
    }
    return cross_entropy(output, target)
  }
  fit(model, data, loss, Adam(0.01), epochs, 8, valid = data, checkpoint_every = 2, mean_loss = true)
  if spoil == "save" {
    save(model, "copy.db")
  }
}
END
nnl run m.nnl . --db one.db 2>/dev/null

is_like_one() {
    succeeds sqlite3 "$1" "ATTACH 'one.db' AS one;
        SELECT count(*), max(abs(a.l2 - b.l2) + abs(a.mean - b.mean)) < 1e-5
            FROM tensors a JOIN one.tensors b USING (path);
        SELECT count(*) = (SELECT count(*) FROM metrics), max(abs(a.value - b.value)) < 1e-5
            FROM metrics a JOIN one.metrics b USING (step, name)"
    output_is "4|1" "1|1"
}

# Starts two ranks that stall at a step. Leaves the ids of mpirun and rank 1 in $job and $rank_1.
stall() {
    rm -f go stalled
    # shellcheck disable=SC2016 # each rank's own shell expands these
    "${MPIRUN[@]}" -n 2 sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK && exec nnl-mpi "$@"' - \
        run m.nnl . --db "$1" --stall "$2" 2>job.log &
    job=$!
    while [[ ! -e stalled ]] && kill -0 $job; do sleep 0.05; done
    rank_1=$(<pid1)
}

begin "rank 0 alone shows progress and writes model files"
succeeds ranks_here 2 run m.nnl . --db two.db --spoil save
error_has_once "epoch 3/3"
error_lacks warning
is_like_one two.db
succeeds nnl diff two.db copy.db

begin "a run resumes on any number of ranks, from a script or from the file"
succeeds nnl run m.nnl . --db moved.db --epochs 1
succeeds ranks 3 run m.nnl . --db moved.db --epochs 2
error_has_once "going on from step 5"
succeeds ranks 2 run moved.db .
is_like_one moved.db
test -z "$(ls elsewhere)"

begin "SIGTERM to any rank has all end the step, and rank 0 save it"
stall stopped.db 7
kill -TERM "$rank_1"
touch go
fails 143 wait $job
grep -q "saved step 7 in stopped.db" job.log
succeeds ranks 3 run m.nnl . --db stopped.db
error_has "going on from step 7"
is_like_one stopped.db

begin "a rank's death ends the job, and leaves the last checkpoint whole"
stall killed.db 8
kill -KILL "$rank_1"
fails 137 wait $job
succeeds nnl verify killed.db
succeeds ranks 2 run m.nnl . --db killed.db
error_has "going on from step 6"
is_like_one killed.db

begin "a NaN in one rank's rows is traced, and told once"
fails 1 ranks 2 run m.nnl . --spoil nan
error_has_once "tensor 0 of the batch has a NaN"

begin "data that is shared out already is refused"
fails 1 ranks 2 run m.nnl . --spoil shard
error_has_once "rank 1 has other data than rank 0"

begin "a second fit, and a loop of one's own, resume from what this run has saved"
cat >twice.nnl <<'END'
model = Linear(2, 1)
fn main() {
  fit(model, [ones([4, 2]), ones([4, 1])], mse_loss, quiet = true)
  fit(model, [ones([4, 2]), ones([4, 1])], mse_loss, quiet = true)
  saved = model.weight
  checkpoint("own", 1, {"n": 7 + rank(), "x": ones([2])})
  model.weight = 0
  print(resume({"n": 0, "x": none}), all(model.weight == saved).item())
}
END
succeeds ranks 2 run twice.nnl --db twice.db
output_is '{"n": 7, "x": [1.0, 1.0]} true' '{"n": 7, "x": [1.0, 1.0]} true'
