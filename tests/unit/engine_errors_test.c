// engine_errors_test.c: what each tensor function says to arguments that it cannot take.
#include "tests/unit/engine_fixture.h"

static const struct {
    const char *expression, *error;
} bad[] = {
    {"ones([2, 3]) + ones([4])", "add needs shapes that broadcast, got [2, 3] and [4]"},
    {"ones(2) & ones(2)", "bitwise_and needs integers or bools, got f32"},
    {"-tensor([true])", "neg needs numbers, got bool"},
    {"arange(3) // 0", "integer division by zero"},
    {"gelu(ones(1), \"erf\")", "gelu's approximate is \"none\" or \"tanh\", not 'erf'"},
    {"where(ones(2), 1, 0)", "where needs a condition of bool, got f32"},
    {"tril(ones(3))", "tril needs at least 2 axes, got [3]"},
    {"tensor([[1, 2], [3]])", "these lists are ragged: the first items give the shape [2, 2]"},
    {"tensor([\"a\"])", "a tensor holds numbers, not a str"},
    {"tensor(300, u8)", "300 does not fit in u8"},
    {"tensor([1, -1], u64)", "-1 does not fit in u64"},
    {"tensor(float(\"nan\"), i64)", "nan does not fit in i64"},
    {"ones(2, u8).clamp(0, 300)", "300 does not fit in u8"},
    {"max(ones(2, u8), -1)", "-1 does not fit in u8"},
    {"min(128, ones(2, i8))", "128 does not fit in i8"},
    {"where([true, false], ones(2, u8), 300)", "300 does not fit in u8"},
    {"ones(2, u64) > -1", "-1 does not fit in u64"},
    {"full(2, 128.0, i8)", "128 does not fit in i8"},
    {"zeros(2, u8).scatter(0, [0], 256)", "256 does not fit in u8"},
    {"zeros([2, 1.5])", "zeros needs an int here, got a float"},
    {"zeros([1] * 9)", "zeros needs a list of at most 8 ints, got 9"},
    {"ones([1] * 8)[none]", "a tensor has at most 8 axes"},
    {"arange(0, 5, 0)", "arange needs a step that is not 0"},
    {"arange(1e30)", "arange cannot make 1e+30 elements"},
    {"rand(2, i32)", "rand needs a float dtype, got i32"},
    {"randint(3, 3, [1])", "randint needs low < high, got 3 and 3"},
    {"ones(6).reshape([4, -1])", "cannot reshape [6] to [4, -1]"},
    {"ones(6).reshape([5])", "cannot reshape [6] to [5]"},
    {"ones([2, 3]).flatten(1, 0)", "flatten got a start axis after its end axis"},
    {"ones([2, 3]).permute([0])", "permute needs each axis of [2, 3] once, got [0]"},
    {"ones([2, 3]).permute([1, -1])", "permute got axis 1 twice"},
    {"ones(3).expand([2])", "cannot broadcast [3] to [2]"},
    {"ones(3).mT", "mT needs at least 2 axes, got [3]"},
    {"ones(3).unfold(0, 4, 1)", "a window of 4 does not fit in axis 0 of [3]"},
    {"ones(3).unfold(0, 1, 0)", "unfold needs a positive step, got 0"},
    {"concat([])", "concat needs at least one tensor"},
    {"concat([ones([2, 3]), ones([2, 4])])",
     "concat needs shapes that differ only in axis 0, got [2, 3] and [2, 4]"},
    {"stack([ones(2), ones(3)])", "stack needs equal shapes, got [2] and [3]"},
    {"ones(5).split([2, 2])", "split needs sizes that add up to axis 0 of [5]"},
    {"ones(5).split(0)", "split needs a positive size, got 0"},
    {"ones(5).chunk(0)", "chunk needs a positive count, got 0"},
    {"ones(3).pad([3, 0], \"reflect\")", "reflect padding of axis 0 of [3] can be at most 2"},
    {"ones(3).pad([-2, -2])", "pad cannot take 4 off axis 0 of [3]"},
    {"ones(3).pad([1])", "pad needs two numbers for each axis of [3] that it pads, got 1"},
    {"ones(3).roll([1, 2], 0)", "roll needs one shift for each axis"},
    {"ones(3).repeat(-1)", "repeat cannot repeat -1 times"},
    {"ones(3)[-4]", "index -4 is out of range for axis 0 of [3]"},
    {"ones(3)[0, 0]", "too many indices for the shape [3]: got 2"},
    {"ones(3)[..., ...]", "an index can have only one '...'"},
    {"ones(3)[ones(1)]", "indices must be integers, got f32"},
    {"ones(3)[ones(2) > 0]", "a mask of shape [2] does not match [3] from axis 0"},
    {"ones([3, 3])[[0, 1], [0, 1, 2]]", "indices of shapes [2] and [3] do not broadcast"},
    {"embedding([-1], ones([3, 2]))", "index -1 is out of range for axis 0 of [3, 2]"},
    {"one_hot([3], 3)", "index 3 is out of range for axis 1 of [1, 3]"},
    {"ones(3).index_add(0, [[0]], 1)", "index_add needs an index of one axis, got [1, 1]"},
    {"ones([2, 3]).gather(1, [0])",
     "gather needs an index that fits in [2, 3] on all axes but 1, got [1]"},
    {"ones([2, 3]).sum(axis = 2)", "sum got axis 2, which is out of range for the shape [2, 3]"},
    {"ones([2, 0]).max(axis = 1)", "max needs at least one element, got the shape [2, 0]"},
    {"ones(0).argmin()", "argmin needs at least one element, got the shape [0]"},
    {"ones(3).topk(4)", "topk cannot take 4 from axis 0 of [3]"},
    {"rfft(ones(0))", "rfft needs a last axis that is not empty, got [0]"},
    {"irfft(ones(4))", "irfft needs the shape [..., bins, 2], got [4]"},
    {"irfft(ones([3, 2]), 8)", "irfft cannot make 8 points from the shape [3, 2]"},
    {"ones(2).item()", "item needs a tensor of one element, got the shape [2]"},
    {"assert_close(ones(2), [1, 3])",
     "not close: got 1, expected 3 at [1], the worst of 1 wrong in 2"},
    {"ones(3).movedim(1, 0)", "axis 1 is out of range for the shape [3]"},
    {"ones(3).narrow(0, 2, 2)", "narrow cannot take 2 from 2 on in axis 0 of [3]"},
    {"einsum(\"ij,j\", ones([2, 3]), ones(4))", "einsum got the sizes 3 and 4 for \"j\""},
    {"tensor([[[[[[[[[1]]]]]]]]])", "a tensor has at most 8 axes"},
    {"ones([1] * 8).unsqueeze(0)", "a tensor has at most 8 axes"},
    {"ones(2)[tensor(true)]", "a mask needs at least one axis"},
    {"ones(2)[\"a\"]", "a tensor cannot be indexed by a str"},
    {"ones(2).pad([1, 1], \"edge\")",
     "pad has the modes constant, reflect, replicate and circular, not 'edge'"},
    {"ones(2).pad([1 << 60, 0])", "a padding of 1152921504606846976 is too large"},
    {"ones(2).repeat_interleave([1, -1])", "repeat_interleave cannot repeat -1 times"},
    {"ones(2).repeat_interleave([1.0, 2])", "repeat_interleave needs integer counts, got f32"},
    {"linear(ones(2), ones([2, 3]))",
     "linear needs an input [..., in] and a weight [out, in], got [2] and [2, 3]"},
    {"linear(ones(3), ones([2, 3]), ones(3))",
     "linear needs a weight [out, in] and a bias [out], got [2, 3] and [3]"},
    {"outer(ones([2, 2]), ones(2))", "outer needs two vectors, got [2, 2] and [2]"},
    {"embedding(0, ones(2))", "embedding needs a weight of 2 axes, got [2]"},
    {"layer_norm(ones([2, 3]), ones(2))",
     "layer_norm needs a weight like the last axes of [2, 3], got [2]"},
    {"attention(ones([2, 3]), ones([2, 4]), ones([2, 4]))",
     "attention needs q [..., heads, queries, d], k [..., groups, keys, d] and v [..., groups, "
     "keys, e], got [2, 3], [2, 4] and [2, 4]"},
    {"attention(ones([1, 2, 3]), ones([1, 2, 3]), ones([1, 2, 3]), ones(3))",
     "a mask of shape [3] does not broadcast to the scores, [1, 2, 2]"},
    {"attention(ones([2, 3]), ones([2, 3]), ones([2, 3]), ones(2, i64))",
     "attention needs a mask of bools or floats, got i64"},
    {"assert_close(ones(2), ones(3))", "not close: got the shape [2], expected [3]"},
    {"cast([-1], u64).tolist()", "18446744073709551615 is too large for an int"},
    {"einsum(\"ijk\", ones([2, 3]))", "einsum cannot label [2, 3] with \"ijk\""},
    {"einsum(\"i->j\", ones(2))", "the result of \"i->j\" needs labels of its inputs, each once"},
    {"multinomial(tensor([1, 0]), 2)", "multinomial has too few weights above 0 to draw 2"},
};

START_TEST(refuses) {
    Error err;
    Model *model = engine_new(1, true, &err);
    char *script = format_string("y = %s\nprint(y)", bad[_i].expression);
    ck_assert_ptr_nonnull(script);
    ck_assert_msg(!model_load_text(model, "test.nnl", script), "accepted: %s", script);
    ck_assert_str_eq(err.text, bad[_i].error);
    ck_assert_int_eq(err.line, 1);
    model_free(model);
    free(script);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("errors");
    tcase_add_loop_test(tests, refuses, 0, COUNT_OF(bad));
    return run_tests(tests);
}
