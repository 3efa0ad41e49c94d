// formats_tokenizer_test.c: a vocabulary small enough to work through on paper.
#include "tests/unit/formats_fixture.h"

#include "interp/formats/json.h"
#include "interp/formats/tokenizer.h"

// With ' for ". The bytes of "😀" are spelt ð Ł ĺ Ģ.
static const char base[] =
    "{'pre_tokenizer': {'type': 'ByteLevel'}, 'decoder': {'type': 'ByteLevel'},"
    " 'added_tokens': [{'id': 20, 'content': '<s>', 'special': true},"
    "                  {'id': 21, 'content': '<s>a'},"
    "                  {'id': 22, 'content': '<m>', 'lstrip': true, 'rstrip': true},"
    "                  {'id': 23, 'content': 'cc', 'single_word': true},"
    "                  {'id': 24, 'content': 'b<', 'normalized': true},"
    "                  {'id': 25, 'content': 'x é'}],"
    " 'model': {'vocab': {'a': 0, 'b': 1, 'c': 2, 'Ġ': 3, 'bc': 4, 'ab': 5, 'aa': 6, 'Ġa': 7,"
    "                     'ð': 8, 'Ł': 9, 'ĺ': 10, 'Ģ': 11, '1': 12, '11': 13, 'abc': 14},"
    "           'merges': ['b c', ['a', 'b'], 'a a', 'Ġ a', '1 1']}}";

static Tokenizer *tokenizer;

static void free_tokenizer(void) { tokenizer_free(tokenizer); }

static json_t *parse(const char *quoted) {
    char text[2048];
    snprintf(text, sizeof text, "%s", quoted);
    for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
    json_t *json = json_parse(text, strlen(text), "the test", &err);
    assert_ok(json);
    return json;
}

// The layout of the text varies with the changes, to cover both.
static bool load(const char *changes) {
    json_t *json = parse(base), *patch = parse(changes);
    ck_assert_int_eq(json_object_update_recursive(json, patch), 0);
    char *text =
        json_dumps(json, strlen(changes) % 4 ? JSON_INDENT(1)
                                             : JSON_COMPACT | JSON_ENSURE_ASCII | JSON_SORT_KEYS);
    ck_assert(is_tokenizer_json(text, strlen(text)));
    tokenizer = tokenizer_new(text, strlen(text), &err);
    free(text);
    json_decref(json);
    json_decref(patch);
    return tokenizer != NULL;
}

#define BEFORE_BYTE_LEVEL(stage)                                                                   \
    "{'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': [" stage                              \
    ", {'type': 'ByteLevel', 'use_regex': false}]}}"

static const struct {
    const char *changes, *text, *ids;
} encodings[] = {
    {"{}", "", ""},
    {"{}", "abc", " 0 4"}, // by rank, not by position
    {"{}", "aaa", " 6 0"}, // the leftmost of equals
    {"{}", "b   a", " 1 3 3 7"},
    {"{}", "a😀", " 0 8 9 10 11"},
    {"{}", "azb", " 5"}, // a byte with no token is dropped
    {"{'model': {'unk_token': 'c'}}", "az", " 0 2"},
    {"{'model': {'ignore_merges': true}}", "abc", " 14"},
    {"{}", "<s><s>ab", " 20 21 1"},
    {"{}", "a \n<m>  a", " 0 22 0"},
    {"{}", "cc acc", " 23 7 2 2"},
    {"{}", "b<s>b<", " 1 20 24"}, // raw tokens are found before normalized ones
    {"{'pre_tokenizer': {'add_prefix_space': true}}", "a<m>a", " 7 22 7"},
    {BEFORE_BYTE_LEVEL("{'type': 'Digits', 'individual_digits': true}"), "ab11", " 5 12 12"},
    {BEFORE_BYTE_LEVEL("{'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '1{3}'}}"),
     "111111ab", " 13 12 13 12 5"},
    {"{'post_processor': {'type': 'RobertaProcessing', 'cls': ['', 20], 'sep': ['', 22]}}", "a",
     " 20 0 22"},
    {"{'post_processor': {'type': 'TemplateProcessing', 'special_tokens': {'s': {'ids': [20, 21]}},"
     " 'single': [{'Sequence': {}}, {'SpecialToken': {'id': 's'}}]}}",
     "a", " 0 20 21"},
};

START_TEST(encodes) {
    assert_ok(load(encodings[_i].changes));
    const char *text = encodings[_i].text;
    TokenIds ids = {0};
    assert_ok(tokenizer_encode(tokenizer, text, strlen(text), true, &ids, &err));
    Text shown = {0};
    for (size_t i = 0; i < ids.count; i++) text_format(&shown, " %d", ids.items[i]);
    ck_assert_str_eq(text_string(&shown), encodings[_i].ids);
    text_free(&shown);
    array_free(&ids);
}
END_TEST

START_TEST(encodes_a_word_of_a_megabyte) {
    assert_ok(load("{}"));
    Text word = {0};
    text_repeat(&word, _i ? " " : "a", 1 << 20);
    TokenIds ids = {0};
    assert_ok(tokenizer_encode(tokenizer, word.bytes, word.length, true, &ids, &err));
    ck_assert_uint_eq(ids.count, _i ? 1 << 20 : 1 << 19);
    assert_fails(tokenizer_encode(tokenizer, BYTES("a\xFF"), true, &ids, &err), "not UTF-8");
    text_free(&word);
    array_free(&ids);
}
END_TEST

static const struct {
    int32_t ids[4];
    bool special;
    const char *text;
} decodings[] = {
    {{20, 5, 7, 22}, false, "ab a<m>"},
    {{20, 5, 19, 99}, true, "<s>ab"},
    {{8, 9, 10, 11}, false, "😀"},
    {{8, 9, 10, 0}, false, "\uFFFDa"}, // one mark for what could have started a character
    {{9, 10, 8, 11}, false, "\uFFFD\uFFFD\uFFFD\uFFFD"},
    {{25, 0, 0, 8}, false, "x éaa\uFFFD"},
};

START_TEST(decodes) {
    assert_ok(load("{}"));
    Text text = {0};
    assert_ok(
        tokenizer_decode(tokenizer, decodings[_i].ids, 4, decodings[_i].special, &text, &err));
    ck_assert_str_eq(text.bytes, decodings[_i].text);
    text_free(&text);
}
END_TEST

static const struct {
    const char *changes, *error;
} refusals[] = {
    {"{'model': {'type': 'WordPiece'}}", "the tokenizer model 'WordPiece' is not supported"},
    {"{'model': {'byte_fallback': true}}", "BPE with byte_fallback is not supported"},
    {"{'model': {'dropout': 0.1}}", "BPE with dropout is not supported"},
    {"{'model': {'end_of_word_suffix': '</w>'}}", "BPE with end_of_word_suffix"},
    {"{'model': {'merges': ['c a']}}", "merge 1, into 'ca', needs a token that the vocab lacks"},
    {"{'model': {'merges': ['ab']}}", "merge 1 is not a pair"},
    {"{'model': {'merges': [7]}}", "merge 1 is not a pair"},
    {"{'model': {'vocab': {'z': 4000000000}}}", "a token's id must be"},
    {"{'model': {'vocab': {'z': -1}}}", "of the vocab is not a token and its id"},
    {"{'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'NFC'}]}}", "normalizer 'NFC'"},
    {"{'pre_tokenizer': {'type': 'Metaspace'}}", "the pre-tokenizer 'Metaspace' is not supported"},
    {"{'pre_tokenizer': null}", "BPE without the ByteLevel pre-tokenizer"},
    {BEFORE_BYTE_LEVEL("{'type': 'Split', 'behavior': 'Removed', 'pattern': {'Regex': 'a'}}"),
     "the behavior 'Removed'"},
    {BEFORE_BYTE_LEVEL("{'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '('}}"),
     "pattern is not valid"},
    {"{'post_processor': {'type': 'Other'}}", "the post-processor 'Other' is not supported"},
    {"{'decoder': {'type': 'Fuse'}}", "the decoder 'Fuse' is not supported"},
};

START_TEST(refuses_by_name) { assert_fails(load(refusals[_i].changes), refusals[_i].error); }
END_TEST

START_TEST(refuses_a_file_cut_anywhere) {
    json_t *json = parse(base);
    char *text = json_dumps(json, JSON_ENSURE_ASCII);
    for (size_t length = 1; length < strlen(text); length++) {
        char *cut = memcpy(malloc(length), text, length); // so that reading past it is caught
        assert_fails(tokenizer_new(cut, length, &err), "the tokenizer is not valid JSON: line 1");
        free(cut);
    }
    free(text);
    json_decref(json);
}
END_TEST

int main(void) {
    TCase *tests = new_case("tokenizer");
    tcase_add_checked_fixture(tests, NULL, free_tokenizer);
    tcase_add_loop_test(tests, encodes, 0, COUNT_OF(encodings));
    tcase_add_loop_test(tests, encodes_a_word_of_a_megabyte, 0, 2);
    tcase_add_loop_test(tests, decodes, 0, COUNT_OF(decodings));
    tcase_add_loop_test(tests, refuses_by_name, 0, COUNT_OF(refusals));
    tcase_add_test(tests, refuses_a_file_cut_anywhere);
    return run_case(tests);
}
