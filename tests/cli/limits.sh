# shellcheck shell=bash
# What lies just within each limit of docs/limits.md works, and what lies past it is refused by
# name. tests/reference/test_limits.py has the files that grow as they are unpacked.
. "$ROOT/tests/cli/lib.sh"

# Runs nnl with 1 GB of memory and 20 seconds of work. A sanitizer needs all the address space.
capped() (
    ulimit -t 20
    if grep -q __asan_init "$BUILD/nnl"; then
        ASAN_OPTIONS+=:hard_rss_limit_mb=2000
    else
        ulimit -v 1000000
    fi
    exec nnl "$1" --threads 1 "${@:2}"
)

works() {
    echo "$1" >script.nnl
    succeeds capped run script.nnl
    output_is "$2"
}

is_refused() {
    echo "$1" >script.nnl
    fails 1 capped run script.nnl
    error_has "$2"
}

repeated() { printf "%$1s" | sed "s/ /$2/g"; }

begin "brackets"
works "x = $(repeated 200 '(')1$(repeated 200 ')'); print(x)" 1
is_refused "x = $(repeated 100000 '[')" "brackets are nested too deeply (the limit is 200)"

begin "expressions"
works "print($(repeated 390 'not ')true)" true
works "print($(repeated 390 '1 + ')1)" 391
is_refused "print($(repeated 100000 '1 + ')1)" "this is nested too deeply (the limit is 400)"
is_refused "print($(repeated 100000 'not ')true)" "this is nested too deeply (the limit is 400)"

begin "calls"
count='fn count(n) { return 1 + count(n - 1) if n else 0 }'
works "$count; print(count(990))" 990
is_refused "$count; print(count(1000))" "calls are nested too deeply (the limit is 1000)"
is_refused "fn f(x) { return $(repeated 190 '[')f(x)$(repeated 190 ']') }; f(1)" "nested too deeply"

begin "values"
nest() { echo "x = []; for _ in 0..$1 { x = [x] }"; }
works "$(nest 199); print(len(str(copy(x))), x == copy(x))" "400 true"
works "$(nest 300000); print(len(x))" 1
for use in "print(x)" "copy(x)" "print(x == [x])"; do
    is_refused "$(nest 1000); $use" "nested more than 200 deep"
done

begin "rank and size"
works "print(zeros([1] * 8).numel(), zeros([2 ** 24, 2 ** 24]).numel())" "1 $((1 << 48))"
is_refused "zeros([1] * 8)[none]" "a tensor has at most 8 axes"
is_refused "zeros([2 ** 24, 2 ** 24, 2])" "a tensor holds at most 2^48 elements"
is_refused "print(randn([2 ** 24, 2 ** 24]).sum())" "out of memory"

begin "the tree"
tree='module M(n) { inner = M(n - 1) if n else none }'
works "$tree; model = M(100); fn main() { print(len(modules(model))) }" 101
is_refused "$tree; model = M(101)" "the tree is more than 100 levels deep"
is_refused "model = [[Relu()] * 1000] * 1000" "the tree has more than 1000000 modules and tensors"

begin "a loop does not grow the graph"
works "x = zeros([2]); for _ in 0..200000 { x = x + 1 }; print(x)" "[200000.0, 200000.0]"

begin "headers"
printf '\1\xe1\xf5\5\0\0\0\0{"a":{}}' >large.safetensors
is_refused 'load("large.safetensors")' "a header of 100000001 bytes, and the limit is 100000000"
printf '\x93NUMPY\2\0\1\0\x10\0{' >large.npy
is_refused 'load("large.npy")' "a header of 1048577 bytes, and the limit is 1048576"

begin "JSON"
repeated 100000 '[' >deep.json
is_refused 'load("deep.json")' "maximum parsing depth"

begin "a name in a PyTorch file"
printf '%b' '\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.}X\1\4\0\0' "$(repeated 1025 a)" \
    'ctorch._utils\n_rebuild_tensor\n((U\7storagectorch\nByteStorage\nU\1ktQK\0))tRs.' \
    ']U\1ka.\1\0\0\0\0\0\0\0x' >long.pt
is_refused 'load("long.pt")' "a tensor whose name is over 1024 bytes long"

# The last function has that node.
doubling() {
    printf '%s\n' 'opset 17' 'opset 1 own' 'input x f32 1' 'y = own.F0 x' 'output y'
    for i in {0..30}; do
        printf 'function own.F%d a r {\nb = own.F%d a\nr = own.F%d b\n}\n' "$i" $((i + 1)){,}
    done
    printf 'function own.F31 a r {\n%s\n}\n' "$1"
}

begin "ONNX functions, each of which calls the next twice"
for node in "r = Relu a" "r = Sum$(repeated 2000 ' a')" "r = Relu a$(repeated 2000 ' n=1')"; do
    doubling "$node" | "$BUILD/tests/cli/make_onnx" >doubling.onnx
    fails 1 capped import doubling.onnx -o doubling.db
    error_has "its functions come to over 1000000 nodes"
done
