// operators_layer.c: normalization, dropout, attention, recurrence, losses and quantization.
#include "interp/onnx/operators.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" // a row ends where it likes

#define EPSILON " epsilon:float=1e-05"
#define BATCH_NORM "batch_norm($0, $3, $4, $1, $2, $epsilon)"
#define LOSS "2..3 ignore_index:int reduction:none|sum|mean=\"mean\""
#define LOSS_OF(function) function "($inputs, ignore_index = $ignore_index, reduction = $reduction)"
#define RECURRENT                                                                                  \
    " direction:forward|reverse|bidirectional=\"forward\" activations:strings "                    \
    "activation_alpha:floats activation_beta:floats clip:float layout:bool=false "                 \
    "hidden_size:int~ output_sequence:int~"
#define SCALES "2..3 axis:int=1 block_size:int=0 output_dtype:dtype"

// Before opset 14, further outputs mean training mode, even if nothing reads them.
static bool has_one_output(const OnnxNode *node) { return node->outputs.count == 1; }

const OnnxOperator onnx_layer_operators[] = {
    {"BatchNormalization", 6, 6, "5 momentum:float spatial:bool=true is_test:bool" EPSILON,
     BATCH_NORM, "spatial=true is_test=true"},
    {"BatchNormalization", 7, 13, "5 momentum:float spatial:bool=true" EPSILON, BATCH_NORM,
     "spatial=true", .applies = has_one_output},
    {"BatchNormalization", 14, 0, "5 momentum:float=0.9 training_mode:bool=false" EPSILON,
     BATCH_NORM, "training_mode=false"},
    {"BatchNormalization", 14, 0, NULL,
     "onnx_batch_normalization_training($inputs, $epsilon, $momentum)", "training_mode=true",
     "norm", 3},
    {"InstanceNormalization", 6, 0, "3" EPSILON, ONNX_CALL("instance_normalization"), NULL, "norm"},
    {"GroupNormalization", 18, 20, "3 num_groups:int!" EPSILON, ONNX_CALL("group_normalization"),
     NULL, "norm"},
    {"GroupNormalization", 21, 0, "3 num_groups:int! stash_type:int~" EPSILON,
     "group_norm($0, $num_groups, $1, $2, $epsilon)"},
    {"LayerNormalization", 17, 0, "2..3 axis:int=-1 stash_type:dtype=f32" EPSILON,
     "layer_norm($inputs, epsilon = $epsilon)", "axis=-1 rank:1=1"},
    {"LayerNormalization", 17, 0, NULL, ONNX_CALL("layer_normalization"), NULL, "norm", 3},
    {"RMSNormalization", 23, 0, "2 axis:int=-1 stash_type:int~" EPSILON,
     "rms_norm($0, $1, $epsilon)", "axis=-1 rank:1=1"},
    {"RMSNormalization", 23, 0, NULL, ONNX_CALL("rms_normalization"), NULL, "norm"},
    {"LpNormalization", 1, 0, "1 axis:int=-1 p:int=2", ONNX_CALL("lp_normalization"), NULL, "norm"},
    {"MeanVarianceNormalization", 9, 0, "1 axes:ints", ONNX_CALL("mean_variance_normalization"),
     NULL, "norm"},
    {"LRN", 1, 0, "1 size:int! alpha:float beta:float bias:float", ONNX_CALL("lrn"), NULL, "norm"},

    {"Dropout", 6, 6, "1 ratio:float=0.5 is_test:bool", "dropout($0, $ratio)", "is_test=true"},
    {"Dropout", 7, 11, "1 ratio:float=0.5", "dropout($0, $ratio)"},
    {"Dropout", 7, 9, NULL, "[$0, ones_like($0)]", .results = 2},
    {"Dropout", 10, 11, NULL, "onnx_dropout($0)", NULL, "norm", 2},
    {"Dropout", 12, 0, "1..3 seed:int~", "$0", "!has:2"},
    {"Dropout", 12, 0, NULL, "onnx_dropout($0, $1:number, $2:number)", NULL, "norm", 2},

    {"Attention", 23, 0,
     "3..7 is_causal:bool=false q_num_heads:int kv_num_heads:int scale:float softcap:float=0.0 "
     "qk_matmul_output_mode:int=0 softmax_precision:int~",
     ONNX_CALL("attention"), NULL, "attention", 4},
    {"LinearAttention", 27, 0,
     "3..6 q_num_heads:int! kv_num_heads:int! scale:float=0.0 "
     "update_rule:linear|gated|delta|gated_delta chunk_size:int~",
     ONNX_CALL("linear_attention"), NULL, "attention", 2},
    {"ai.onnx.preview.FlexAttention", 1, 1,
     "3 scale:float score_mod:graph prob_mod:graph softmax_precision:dtype",
     ONNX_CALL("flex_attention"), NULL, "attention"},
    {"RotaryEmbedding", 23, 0,
     "3..4 interleaved:bool=false num_heads:int rotary_embedding_dim:int=0",
     ONNX_CALL("rotary_embedding"), NULL, "attention"},

    {"RNN", 1, 0, "3..6" RECURRENT, ONNX_CALL("rnn"), NULL, "recurrent", 2},
    {"GRU", 3, 0, "3..6 linear_before_reset:bool=false" RECURRENT, ONNX_CALL("gru"), NULL,
     "recurrent", 2},
    {"LSTM", 1, 0, "3..8 input_forget:bool=false" RECURRENT, ONNX_CALL("lstm"), NULL, "recurrent",
     3},

    {"NegativeLogLikelihoodLoss", 12, 0, LOSS, LOSS_OF("nll_loss")},
    {"SoftmaxCrossEntropyLoss", 12, 0, LOSS, LOSS_OF("cross_entropy")},
    {"SoftmaxCrossEntropyLoss", 12, 0, NULL, ONNX_CALL("softmax_cross_entropy_loss"), NULL, "norm",
     2},

    {"QuantizeLinear", 10, 0, SCALES " precision:dtype saturate:bool~",
     ONNX_CALL("quantize_linear"), NULL, "quantize"},
    {"DequantizeLinear", 10, 0, SCALES, ONNX_CALL("dequantize_linear"), NULL, "quantize"},
    {"DynamicQuantizeLinear", 11, 0, "1", ONNX_CALL("dynamic_quantize_linear"), NULL, "quantize",
     3},
    {"MatMulInteger", 10, 0, "2..4", ONNX_CALL("mat_mul_integer"), NULL, "quantize"},
    {"QLinearMatMul", 10, 0, "8", ONNX_CALL("qlinear_mat_mul"), NULL, "quantize"},
    {0},
};
