# shellcheck shell=bash
# What ranks do together, and how a job ends when they fail.
. "$ROOT/tests/mpi/_lib.sh"

begin "three ranks reduce, gather, broadcast and shard"
cat >all.nnl <<'END'
fn main() {
  r = rank()
  print(r, world_size(), shard(0..7), shard(arange(4)).tolist())
  results = [
    all_reduce([r, 0.5 if r == 1 else 0, {"r": r}]), all_reduce(r + 1, "mean"),
    all_reduce(tensor([r, -r]), "min"), all_reduce(tensor([r, 1]).cast(u8), "max"),
    all_reduce(tensor([r, 1]).cast(f16), "mean"), all_reduce(tensor([r > 0, false])),
    all_reduce((r * arange(6.0).reshape([2, 3])).T).tolist(),
    [x.mean().item() for x in all_reduce([full([n], r + 0.0) for n in [3, 5000000, 7]])],
    all_gather("x" * r), broadcast({"from": r, 2: [none, true, arange(r), i8]}, root = 2),
  ]
  assert(all([theirs == str(results) for theirs in all_gather(str(results))]))
  return "\n".join([f"~ {i} {x}" for i, x in enumerate(results)])
}
END
succeeds ranks 3 run all.nnl
LC_ALL=C sort_output
output_is <<'END'
0 3 [0, 3, 6] [0, 3]
1 3 [1, 4] [1]
2 3 [2, 5] [2]
~ 0 [3, 0.5, {"r": 3}]
~ 1 2.0
~ 2 [0, -2]
~ 3 [2, 1]
~ 4 [1.0, 1.0]
~ 5 [2, 0]
~ 6 [[0.0, 9.0], [3.0, 12.0], [6.0, 15.0]]
~ 7 [3.0, 3.0, 3.0]
~ 8 ["", "x", "xx"]
~ 9 {"from": 2, 2: [none, true, [0, 1], i8]}
END

cat >wrong.nnl <<'END'
fn main(how: str) {
  if how == "shapes" {
    all_reduce({"w": zeros([2, 3 + rank()])})
  } else if how == "calls" {
    return broadcast(1) if rank() == 0 else all_gather(1)
  } else if how == "early" and rank() == 0 {
    all_reduce(1)
  } else if how == "everywhere" or (how != "early" and rank() == 1) {
    error("no good")
  }
  while how == "busy" { }
}
END

begin "ranks that reduce other shapes get an error, which is told once"
fails 1 ranks 3 run wrong.nnl shapes
error_has_once "wrong.nnl:3:5: error: the ranks have gone different ways"
error_has 'rank 0 is at all_reduce for the sum of {"w": "f32[2, 3]"}, but rank 1' '"f32[2, 4]"'

begin "and so do ranks that call other functions, or end early"
fails 1 ranks 2 run wrong.nnl calls
error_has "rank 0 is at broadcast from rank 0, but rank 1 is at all_gather"
fails 1 ranks 2 run wrong.nnl early
error_has "but rank 1 is at the end of the command"

begin "an error of all the ranks reads as that of one process"
fails 1 ranks 3 run wrong.nnl everywhere
error_has_once "error:"
error_has "wrong.nnl:9:5: error: no good"
fails 2 ranks 2 run wrong.nnl
error_has_once "error:"

begin "an error of one rank names it, and ends even ranks that are busy"
fails 1 ranks 3 run wrong.nnl one
error_has_once "error:"
error_has "wrong.nnl:9:5: error: rank 1: no good"
fails 1 ranks 2 run wrong.nnl busy
error_has "rank 1: no good"

begin "a missing file is rank 0's error"
fails 1 ranks 2 run absent.db
error_has_once "error:"
error_has "rank 0: " absent.db

begin "any other command is done once"
echo 'model = Linear(2, 3)' >m.nnl
succeeds ranks_here 2 init m.nnl -o m.db
succeeds ranks_here 2 sql m.db 'SELECT count(*) FROM tensors'
test "$(grep -c 2 "$OUTPUT")" = 1

begin "plain nnl refuses to be one of several ranks"
echo 'print(rank(), world_size())' >hello.nnl
fails 2 "${MPIRUN[@]}" -n 2 nnl run hello.nnl
output_is ""
error_has "use nnl-mpi"
succeeds "${MPIRUN[@]}" -n 1 nnl run hello.nnl
output_is "0 1"

begin "nnl-mpi runs by itself too"
succeeds nnl-mpi run hello.nnl
output_is "0 1"
