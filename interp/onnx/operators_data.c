// operators_data.c: sequences, optionals, random numbers, signals and features.
#include "interp/onnx/operators.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" // a row ends where it likes

#define NORMAL " mean:float=0.0 scale:float=1.0 seed:float~"
#define UNIFORM " low:float=0.0 high:float=1.0 seed:float~"
#define FOURIER " inverse:bool=false onesided:bool=false"
#define TAPER(function)                                                                            \
    17, 0, "1 periodic:bool=true output_datatype:dtype=f32",                                       \
        "onnx_" function "_window($0:number$attributes)", NULL, "signal"

const OnnxOperator onnx_data_operators[] = {
    // A sequence is a list, and an optional is its element or none.
    {"SequenceEmpty", 11, 0, "0 dtype:int~", "[]"},
    {"SequenceConstruct", 11, 0, "1..", "[$inputs]"},
    {"SequenceLength", 11, 0, "1", "tensor(len($0))"},
    {"SequenceAt", 11, 0, "2", "$0[$1:number]"},
    {"SequenceInsert", 11, 0, "2..3", "$0 + [$1]", "!has:2"},
    {"SequenceInsert", 11, 0, NULL, "onnx_sequence_insert($0, $1, $2:number)", NULL, "sequence"},
    {"SequenceErase", 11, 0, "1..2", "onnx_sequence_erase($0, $1:number)", NULL, "sequence"},
    {"SequenceMap", 17, 0, "1.. body:graph!", "onnx_sequence_map($body, $outputs, $inputs)", NULL,
     "sequence", EACH_OUTPUT},
    {"SplitToSequence", 11, 0, "1..2 axis:int=0 keepdims:bool=true", ONNX_CALL("split_to_sequence"),
     NULL, "sequence"},
    {"ConcatFromSequence", 11, 0, "1 axis:int! new_axis:bool=false", "concat($0, axis = $axis)",
     "new_axis=false"},
    {"ConcatFromSequence", 11, 0, NULL, "stack($0, axis = $axis)"},
    {"Scan", 8, 8, "2.. body:graph! num_scan_inputs:int! directions:ints",
     "onnx_batched_scan($body, $outputs, $inputs, scanned = $num_scan_inputs, "
     "directions = $directions)",
     NULL, "sequence", EACH_OUTPUT},
    {"Optional", 15, 0, "0..1 type:any~", "$0"},
    {"OptionalHasElement", 15, 0, "0..1", "tensor($0 != none)"},
    {"OptionalGetElement", 15, 0, "1", ONNX_CALL("optional_get_element"), NULL, "sequence"},

    {"RandomNormal", 1, 0, "0 shape:ints! dtype:dtype=f32" NORMAL,
     "randn($shape, $dtype) * $scale + $mean"},
    {"RandomNormalLike", 1, 0, "1 dtype:dtype" NORMAL, "randn_like($0$attributes)",
     "mean=0.0 scale=1.0"},
    {"RandomNormalLike", 1, 0, NULL, "randn_like($0, $dtype) * $scale + $mean"},
    {"RandomUniform", 1, 0, "0 shape:ints! dtype:dtype=f32" UNIFORM,
     "rand($shape, $dtype) * ($high - $low) + $low"},
    {"RandomUniformLike", 1, 0, "1 dtype:dtype" UNIFORM, "rand_like($0$attributes)",
     "low=0.0 high=1.0"},
    {"RandomUniformLike", 1, 0, NULL, "rand_like($0, $dtype) * ($high - $low) + $low"},
    {"Bernoulli", 15, 0, "1 dtype:dtype seed:float~", "bernoulli($0)", "!has:dtype"},
    {"Bernoulli", 15, 0, NULL, "bernoulli($0).cast($dtype)"},
    {"Multinomial", 7, 0, "1 sample_size:int=1 dtype:dtype=i32 seed:float~",
     "multinomial(softmax($0), $sample_size, replacement = true).cast($dtype)"},

    {"DFT", 17, 19, "1..2 axis:int=1" FOURIER,
     "onnx_dft($0, $1:number, axis = $axis, "
     "inverse = $inverse, onesided = $onesided)",
     NULL, "signal"},
    {"DFT", 20, 0, "1..3" FOURIER, "onnx_dft($0, $1:number, $2:number$attributes)", NULL, "signal"},
    {"STFT", 17, 0, "2..4 onesided:bool=true", "onnx_stft($0, $1:number, $2, $3:number$attributes)",
     NULL, "signal"},
    {"HannWindow", TAPER("hann")},
    {"HammingWindow", TAPER("hamming")},
    {"BlackmanWindow", TAPER("blackman")},
    {"MelWeightMatrix", 17, 0, "5 output_datatype:dtype=f32",
     "onnx_mel_weight_matrix($0:number, $1:number, $2:number, $3:number, $4:number$attributes)",
     NULL, "signal"},

    {"TfIdfVectorizer", 9, 0,
     "1 mode:TF|IDF|TFIDF! min_gram_length:int! max_gram_length:int! max_skip_count:int! "
     "ngram_counts:ints! ngram_indexes:ints! pool_int64s:ints pool_strings:strings weights:floats",
     ONNX_CALL("tf_idf_vectorizer"), "has:pool_int64s", "features"},
    {"ai.onnx.ml.Binarizer", 1, 0, "1 threshold:float=0.0", "($0 > $threshold).cast($0.dtype)"},
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, 0, "2", ONNX_CALL("array_feature_extractor"), NULL,
     "features"},
    {0},
};
