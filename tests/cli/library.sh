# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

begin "the libraries export what nnl.h declares, and nothing else"
grep -o 'nnl_[a-z_]*(' <(grep ^NNL_API "$ROOT/interp/api/nnl.h") | tr -d '(' | sort >declared
exported() { nm --defined-only "$@" | awk 'NF == 3 && $3 !~ /^__odr_asan/ { print $3 }' | sort; }
succeeds exported -g "$BUILD/libnnl.a"
output_is <declared
succeeds exported -D "$BUILD/libnnl.so"
output_is <declared

begin "the C example lists a model's tensors and calls it"
printf 'model = [Linear(2, 2)]\nmodel.0.weight, model.0.bias = [[1, 2], [3, 4]], 10\n' >m.nnl
nnl init m.nnl -o m.db
succeeds "$BUILD/examples/embedding/embed" m.db 1 0.5
output_is "param 0.weight: 4" "param 0.bias: 2" "12 15"
fails 1 "$BUILD/examples/embedding/embed" m.db 1
error_has "must be [..., 2], got f32[1, 1]"
