# shellcheck shell=bash
# The source that an ONNX file becomes. tests/cli/make_onnx.c tells how the files are written.
. "$ROOT/tests/cli/lib.sh"

# Makes m.onnx from standard input, and prints its source.
source_of() {
    "$BUILD/tests/cli/make_onnx" >m.onnx && nnl import m.onnx -o m.db --force &&
        nnl export m.db -o m.nnl --force && cat m.nnl
}

# Prints an expression of the model that was made last.
show() {
    printf 'use "m.db"\nprint(%s)\n' "$1" >show.nnl
    nnl run show.nnl
}

begin "a node with settings becomes a layer"
succeeds source_of <<'END'
opset 19
input input f32 batch,channels,height,width
y = AveragePool input @avg_pool2d kernel_shape=[3,3] count_include_pad=1
output y
END
output_is <<'END'
module Model() {
  avg_pool2d = AvgPool2d(kernel_size = [3, 3], stride = [1, 1], count_include_pad = true)

  fn forward(input: [batch, channels, height, width]) {
    return self.avg_pool2d(input)
  }
}

model = Model()
END
succeeds show 'model(arange(12.0).reshape([1, 1, 3, 4])).tolist()'
output_is "[[[[5.0, 6.0]]]]"

# A block of x + relu(down(up(x))), whose weights are all 1.
block() {
    local from=$1 index=$2 width=$3 scope=/blocks.$2
    cat <<END
tensor onnx::MatMul_$index f32 2,$width 1
tensor blocks.$index.up.bias f32 $width 0
tensor blocks.$index.down.weight f32 2,$width 1
a$index = MatMul $from onnx::MatMul_$index @$scope/up/MatMul
b$index = Add blocks.$index.up.bias a$index @$scope/up/Add
c$index = Gemm b$index blocks.$index.down.weight transB=1 @$scope/down/Gemm
d$index = Relu c$index @$scope/act/Relu
y$index = Add $from d$index @$scope/Add
END
}

begin "like blocks share a definition, and a run of them is a list"
succeeds source_of <<END
opset 17
input x f32 n,2
$(block x 0 3; block y0 1 4; block y1 2 4; block y2 3 4)
z = Neg y3 @/Neg
output z
END
output_is <<'END'
module Block(d_output: int) {
  up = Linear(2, d_output)
  down = Linear(d_output, 2, bias = false)

  fn forward(x) {
    return x + relu(self.down(self.up(x)))
  }
}

module Model() {
  blocks = [Block(3)] + [Block(4) for _ in 0..3]

  fn forward(x: [n, 2]) {
    return -self.blocks(x)
  }
}

model = Model()
END
succeeds show 'model(ones([1, 2])).tolist(), model.blocks.3.up.weight.shape'
output_is "[[-5103.0, -5103.0]] [4, 2]" # 7 * 9 * 9 * 9

begin "the file is a MODEL, and its source can be edited"
echo 'save(ones([1, 2]), "x.npy")' >x.nnl
nnl run x.nnl
succeeds nnl call m.onnx blocks.0 x.npy
output_is "[[7.0, 7.0]]"
succeeds nnl tree m.onnx
output_has "blocks" "Linear"
succeeds nnl check m.onnx
succeeds nnl diff m.onnx m.db
sed -i 's/return -self/return self/' m.nnl
succeeds nnl call m.nnl . x.npy --db m.db
output_is "[[5103.0, 5103.0]]"
fails 2 nnl call m.onnx . x.npy --db m.db
error_has "has weights of its own"

begin "an imported model can be trained"
succeeds show 'value_and_grad(fn() { return model.blocks.0(ones([1, 2])).sum() },
    model.blocks.0)[1]["up.bias"]'
output_is "[2.0, 2.0, 2.0]"

begin "a Sequential is a list, and a weight is turned to PyTorch's layout"
succeeds source_of <<'END'
opset 17
input x f32 n,2
tensor val_0 f32 2,3 1 2 3 4 5 6
tensor 3.weight f32 1,3 1
a = MatMul x val_0 ^['','0','linear']
b = LeakyRelu a alpha=0.2 ^['','1','leaky_relu']
y = Gemm b 3.weight transB=1 ^['','3','linear_1']
output y
END
output_is \
    "model = [Linear(2, 3, bias = false), LeakyRelu(0.2), Identity(), Linear(3, 1, bias = false)]"
succeeds show 'model.0.weight.tolist()'
output_is "[[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]"

begin "a module that is called twice is one member, and a shared table is a tie"
succeeds source_of <<'END'
opset 17
input ids i64 n
tensor table.weight f32 600,2 1 2
tensor fc.weight f32 2,2 1 0 0 1
a = Gather table.weight ids @/table/Gather
b = Gemm a fc.weight transB=1 @/fc/Gemm
c = Gemm b fc.weight transB=1 @/fc_1/Gemm
y = Gemm c table.weight transB=1 @/head/Gemm
output y
END
output_has "self.head(self.fc(self.fc(self.table(ids))))" "model.head.weight = model.table.weight"
succeeds show 'keys(tensors(model)), model(tensor([7]))[0, 0].item()'
output_is '["table.weight", "fc.weight"] 5.0'

begin "arithmetic on shapes is folded, and free sizes stay free"
succeeds source_of <<'END'
opset 13
input x f32 batch,time,6
tensor zero i64 - 0
tensor one i64 - 1
tensor two i64 - 2
tensor first i64 1 0
tensor rest i64 1 -1
s = Shape x
b = Gather s zero
t = Gather s one
d = Gather s two
rows = Mul b t
half = Div d two
r = Unsqueeze rows first
h = Unsqueeze half first
sizes = Concat r rest h axis=0
y = Reshape x sizes
output y
END
output_has "return x.reshape([batch * time, -1, 3])"
succeeds show 'model(zeros([5, 7, 6])).shape'
output_is "[35, 2, 3]"

begin "norms and activations that are spelt out are recognised"
succeeds source_of <<'END'
opset 11
input x f32 n,2
tensor two f32 - 2
tensor one f32 - 1
tensor half f32 - 0.5
tensor root f32 - 1.4142135
tensor tiny f32 - 0.001
tensor ln.weight f32 2 2 3
tensor ln.bias f32 2 1 0
tensor rms.weight f32 2 1 2
mean = ReduceMean x axes=[-1]
d = Sub x mean
dd = Pow d two
v = ReduceMean dd axes=[-1]
ve = Add v tiny
s = Sqrt ve
n = Div d s
w = Mul n ln.weight
a = Add w ln.bias
u = Div a root
e = Erf u
e1 = Add e one
g2 = Mul a e1
g = Mul g2 half
gg = Mul g g
m = ReduceMean gg axes=[1]
me = Add m tiny
r = Sqrt me
ir = Div one r
rn = Mul g ir
b = Mul rms.weight rn
sb = Sigmoid b
y = Mul b sb
output y
END
output_has "ln = LayerNorm(2, epsilon = 0.001)" "rms = RmsNorm(2, epsilon = 0.001)" \
    "silu(self.rms(gelu(self.ln(x))))"

# attention_with DIVISOR AXIS BATCH: the last is that of the queries alone.
attention_with() {
    source_of <<END
opset 17
input q f32 $3,2,t,4
input k f32 b,2,t,4
input v f32 b,2,t,4
input bias f32 t,t
tensor divisor f32 - $1
turned = Transpose k perm=[0,1,3,2]
products = MatMul q turned
scaled = Div products divisor
scores = Add scaled bias
weights = Softmax scores axis=$2
y = MatMul weights v
output y
END
}

begin "attention is recognised, but not along another axis or with queries that broadcast"
succeeds attention_with 4 -1 b
output_has "return attention(q, k, v, bias, scale = 0.25)"
succeeds attention_with 2 -1 b
output_has "return attention(q, k, v, bias)"
succeeds attention_with 4 2 b
output_lacks "attention("
succeeds attention_with 4 -1 1
output_lacks "attention("

begin "work that the first block does for all moves out, and the blocks become a loop"
succeeds source_of <<'END'
opset 17
input x f32 2
input gate f32 2
tensor layers.0.gain f32 2 2
tensor layers.1.gain f32 2 3
shared = Neg gate ^['','layers.0','neg']
a = Mul x layers.0.gain ^['','layers.0','mul']
b = Add a shared ^['','layers.0','add']
c = Mul b layers.1.gain ^['','layers.1','mul_1']
y = Add c shared ^['','layers.1','add_1']
output y
END
output_has "layers = [Layer() for _ in 0..2]" "param gain: [2]" "for block in self.layers {"
succeeds show 'model(tensor([1.0, 2.0]), ones([2])).tolist()'
output_is "[2.0, 8.0]"

begin "brackets keep the order of operations"
succeeds source_of <<'END'
opset 17
input x f32 1
tensor two f32 - 2
tensor minus f32 - -3
a = Sub x two
b = Sub x a
c = Mul b minus
d = Neg c
e = Pow d two
y = Div two e
output y
END
succeeds show 'round(1 / model(tensor([5.0])).item())'
output_is 18

begin "odd names become unique identifiers, and never code"
succeeds source_of <<'END'
opset 17
input relu f32 if,n*2
input 0:"}\ f32 if,2
tensor forward f32 2,2 1
tensor a"b$0 f32 2 1 2
tensor a-b-0 f32 2 3 4
p = MatMul relu forward @forward
q = Add p 0:"}\
r = Mul q a"b$0
s = Sub r a-b-0
y = Relu s
output y
END
output_has "fn forward(relu_2: [_, _], input_0: [_, 2])" "a_b_0:" "a_b_0_2:"
succeeds show 'model(ones([1, 2]), ones([1, 2])).tolist()'
output_is "[[0.0, 2.0]]"

begin "If, Loop and functions see the right values, in nodes of any order"
succeeds source_of <<'END'
opset 17
opset 1 local
input x f32 1
input flag bool -
input trips i64 -
y,all = Loop trips _ start body={
  input i i64 -
  input going bool -
  input sum f32 1
  more = Add sum x
  output going
  output more
  output sum
}
start = If flag then_branch={
  r = local.Leaky x slope=0.5
  output r
} else_branch={
  output x
}
output y
output all
function local.Leaky a r {
  x = Neg a
  r = LeakyRelu x alpha=$slope
}
END
output_has "if flag {" "leaky_relu("
succeeds show '[y.tolist() for y in model(tensor([4.0]), tensor(true), tensor(3))]'
output_is "[[10.0], [[-2.0], [2.0], [6.0]]]"
succeeds show 'model(tensor([4.0]), tensor(false), tensor(0))[0].tolist()'
output_is "[4.0]"

begin "a long chain needs no deep recursion"
{
    printf 'opset 17\ninput v0 f32 1\ntensor one f32 - 1\noutput v20000\n'
    seq 20000 -1 1 | awk '{ print "v" $1 " = Add v" $1 - 1 " one" }'
} | source_of >/dev/null
succeeds show 'model(zeros([1])).item()'
output_is 20000.0
