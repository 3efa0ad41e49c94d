# The tests of ONNX import make their files with this program.
UNIT += $B/tests/cli/make_onnx
$B/tests/cli/make_onnx: $B/tests/cli/make_onnx.o $B/internal.a ; $(LINK)
