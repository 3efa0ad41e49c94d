# shellcheck shell=bash
# nnl bench. Its times are no part of any test.
. "$ROOT/tests/cli/lib.sh"

cat >m.nnl <<'END'
module Product() {
  param weight: [16, 32] = ones
  fn forward(x) {
    print("noise")
    return x @ self.weight
  }
}
model = {"product": Product()}
fn nothing() {}
END
echo 'save(ones([8, 16]), "x.npy")' >make.nnl
nnl run make.nnl
json() { sqlite3 :memory: "SELECT $1 FROM (SELECT CAST(readfile('$OUTPUT') AS TEXT) AS j)"; }

begin "prints one line, and none of the script's"
succeeds nnl bench m.nnl product x.npy --runs 3 --threads 1
output_matches '^median [0-9.]+ ms, min [0-9.]+ ms, 3 runs, .*1 thread\)$'
(($(wc -l <"$OUTPUT") == 1))

begin "--json has the median, the least and the count"
succeeds nnl bench m.nnl product x.npy --runs 4 --json
[[ $(json "j ->> 'runs', j ->> 'min_ms' BETWEEN 1e-9 AND j ->> 'median_ms'") == "4|1" ]]

begin "--profile counts one run's steps, FLOPs and bytes"
succeeds nnl bench m.nnl product x.npy --runs 5 --profile --json
for row in ops shapes modules; do
    at="j ->> '$.profile.${row}[0]"
    # 2 * 8 * 16 * 32 FLOPs, and 4 * (8 * 16 + 16 * 32 + 8 * 32) bytes.
    [[ $(json "$at.steps', $at.flops', $at.bytes'") == "1.0|8192.0|3584.0" ]]
done
succeeds nnl bench m.nnl product x.npy --profile
output_has "GFLOP/s" "GB/s" "matmul [8, 16] [16, 32]"
output_matches '100.0% +1 .* product$'
succeeds nnl bench m.nnl nothing --profile

begin "refuses a wrong count, and stops at an error"
fails 2 nnl bench m.nnl product x.npy --runs 0
fails 1 nnl bench m.nnl product
error_has "'x'"
output_is ""

begin "a profile shows twenty rows, and sums up the others"
printf 'model = [Linear(16, 16) for _ in 0..23]\n' >deep.nnl
succeeds nnl bench deep.nnl . x.npy --profile --runs 1
output_matches ' 3 .*\(3 others\)$'
