// formats_tokenizer_test.c: a vocabulary small enough to work through on paper.
#include "tests/unit/formats_fixture.h"

#include "interp/formats/json.h"
#include "interp/tokenizer/tokenizer.h"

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

static bool encode(const char *text, Encoding *ids) {
    TokenizerInput input = {{{text, strlen(text)}}, .special = true};
    return tokenizer_encode(tokenizer, &input, ids, &(size_t){0}, &err);
}

// A vocabulary of characters, as Llama's, with tokens for the bytes of "é".
#define BYTE_FALLBACK                                                                              \
    "{'pre_tokenizer': null, 'model': {'byte_fallback': true, 'fuse_unk': true, 'unk_token': 'c'," \
    "                                  'vocab': {'<0xC3>': 15, '<0xA9>': 16, '▁': 17}},"         \
    " 'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'Prepend', 'prepend': '▁'},"   \
    "     {'type': 'Replace', 'pattern': {'String': ' '}, 'content': '▁'}]},"                    \
    " 'decoder': {'type': 'Sequence', 'decoders': ["                                               \
    "     {'type': 'Replace', 'pattern': {'String': '▁'}, 'content': ' '},"                      \
    "     {'type': 'ByteFallback'}, {'type': 'Fuse'}, {'type': 'Strip', 'content': ' ', 'start': " \
    "1}]}}"
#define WORDPIECE                                                                                  \
    "{'normalizer': {'type': 'BertNormalizer'}, 'pre_tokenizer': {'type': 'BertPreTokenizer'},"    \
    " 'decoder': {'type': 'WordPiece', 'prefix': '##'},"                                           \
    " 'model': {'type': 'WordPiece', 'unk_token': '1', 'continuing_subword_prefix': '##',"         \
    "           'max_input_chars_per_word': 5, 'vocab': {'##a': 15, '##bc': 16, ',': 17}}}"
#define UNIGRAM                                                                                    \
    "{'pre_tokenizer': {'type': 'Metaspace', 'replacement': '▁'},"                               \
    " 'decoder': {'type': 'Metaspace', 'replacement': '▁'},"                                     \
    " 'model': {'type': 'Unigram', 'unk_id': 0, 'vocab': [['?', 0], ['▁', -1], ['a', -2.5],"     \
    "           ['b', -2], ['ab', -4], ['▁a', -3.25], ['bb', -1e-9]]}}"
#define NORMALIZED(stage)                                                                          \
    "{'pre_tokenizer': null, 'model': {'vocab': {'é': 15, 'e': 16}}, 'normalizer': " stage "}"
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
    {BYTE_FALLBACK, "ab éüü", " 17 5 17 15 16 2"},
    {WORDPIECE, "ÀBCa,aabc", " 14 15 17 6 16"},
    {WORDPIECE, "abz aaaaaa a\u200Bb", " 12 12 5"}, // unknown in part, too long, and cleaned
    {UNIGRAM, "ab abb", " 1 4 5 6"},                // -1 - 4 beats -3.25 - 2
    {UNIGRAM, "xyb", " 1 0 3"},
    {NORMALIZED("{'type': 'NFC'}"), "e\u0301e", " 15 16"},
    {NORMALIZED("{'type': 'NFKD'}"), "é\uFF41", " 16 0"},
    {NORMALIZED("{'type': 'Lowercase'}"), "ÉA", " 15 0"},
    {BEFORE_BYTE_LEVEL("{'type': 'Split', 'behavior': 'Removed', 'pattern': {'String': 'c'}}"),
     "acab", " 0 5"},
    {BEFORE_BYTE_LEVEL(
         "{'type': 'Split', 'behavior': 'MergedWithNext', 'pattern': {'String': 'a'}}"),
     "aaab", " 0 0 5"},
};

START_TEST(encodes) {
    assert_ok(load(encodings[_i].changes));
    const char *text = encodings[_i].text;
    Encoding ids = {0};
    assert_ok(encode(text, &ids));
    Text shown = {0};
    for (size_t i = 0; i < ids.count; i++) text_format(&shown, " %d", ids.items[i].id);
    ck_assert_str_eq(text_string(&shown), encodings[_i].ids);
    text_free(&shown);
    array_free(&ids);
}
END_TEST

START_TEST(encodes_a_word_of_a_megabyte) {
    assert_ok(load("{}"));
    Text word = {0};
    text_repeat(&word, _i ? " " : "a", 1 << 20);
    Encoding ids = {0};
    assert_ok(encode(word.bytes, &ids));
    ck_assert_uint_eq(ids.count, _i ? 1 << 20 : 1 << 19);
    assert_fails(encode("a\xFF", &ids), "not UTF-8");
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
    const char *changes;
    int32_t ids[4];
    size_t start;
    const char *text;
} continuations[] = {
    {BYTE_FALLBACK, {17, 0, 15, 16}, 0, "aé"},
    {BYTE_FALLBACK, {0, 20, 17, 1}, 2, " b"}, // the space is no longer the first
    {BYTE_FALLBACK, {0, 17, 1, 15}, 3, "\uFFFD"},
    {WORDPIECE, {5, 15, 17, 1}, 0, "aba, b"},
    {WORDPIECE, {0, 5, 15, 1}, 2, "a b"},
    {UNIGRAM, {5, 3, 5, 6}, 0, "ab abb"},
    {UNIGRAM, {5, 3, 5, 6}, 2, " abb"},
    {"{}", {8, 9, 10, 11}, 2, "😀"},
    {"{'decoder': null}", {0, 1, 5, 2}, 1, " b ab c"},
};

START_TEST(decodes_from_a_start) {
    assert_ok(load(continuations[_i].changes));
    Text text = {0};
    assert_ok(tokenizer_decode_from(tokenizer, continuations[_i].ids, 4, continuations[_i].start,
                                    false, &text, &err));
    ck_assert_str_eq(text.bytes, continuations[_i].text);
    text_free(&text);
}
END_TEST

static const struct {
    const char *changes, *error;
} refusals[] = {
    {"{'model': {'type': 'WordLevel'}}", "the tokenizer model 'WordLevel' is not supported"},
    {"{'model': {'type': 'Unigram'}}", "Unigram after the pre-tokenizer ByteLevel"},
    {"{'pre_tokenizer': null, 'model': {'type': 'Unigram', 'vocab': [['a', 'b']]}}",
     "entry 1 of the vocab is not a token and its score"},
    {"{'pre_tokenizer': null, 'model': {'type': 'Unigram', 'unk_id': 1, 'vocab': [['a', 0]]}}",
     "without an unk_id"},
    {"{'pre_tokenizer': null, 'model': {'type': 'WordPiece', 'unk_token': '?'}}",
     "the vocab lacks the unk_token '?'"},
    {"{'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'CAAAAAAA'}}", "damaged"},
    {"{'model': {'dropout': 0.1}}", "BPE with dropout is not supported"},
    {"{'model': {'end_of_word_suffix': '</w>'}}", "BPE with end_of_word_suffix"},
    {"{'model': {'merges': ['c a']}}", "merge 1, into 'ca', needs a token that the vocab lacks"},
    {"{'model': {'merges': ['ab']}}", "merge 1 is not a pair"},
    {"{'model': {'merges': [7]}}", "merge 1 is not a pair"},
    {"{'model': {'vocab': {'z': 4000000000}}}", "a token's id must be"},
    {"{'model': {'vocab': {'z': -1}}}", "of the vocab is not a token and its id"},
    {"{'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'Nmt'}]}}", "normalizer 'Nmt'"},
    {"{'pre_tokenizer': {'type': 'UnicodeScripts'}}", "the pre-tokenizer 'UnicodeScripts' is not"},
    {BEFORE_BYTE_LEVEL("{'type': 'Punctuation', 'behavior': 'Other'}"), "the behavior 'Other'"},
    {BEFORE_BYTE_LEVEL("{'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '('}}"),
     "pattern is not valid"},
    {"{'post_processor': {'type': 'Other'}}", "the post-processor 'Other' is not supported"},
    {"{'decoder': {'type': 'CTC'}}", "the decoder 'CTC' is not supported"},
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

START_TEST(leaves_merges_to_the_first_encoding) {
    json_t *json = parse(base), *patch = parse("{'model': {'merges': ['c a']}}");
    ck_assert_int_eq(json_object_update_recursive(json, patch), 0);
    char *text = json_dumps(json, 0);
    tokenizer = tokenizer_open(text, strlen(text), &err);
    assert_ok(tokenizer);
    ck_assert_ptr_nonnull(tokenizer_token(tokenizer, 0));
    Encoding ids = {0};
    for (int i = 0; i < 2; i++) assert_fails(encode("a", &ids), "merge 1, into 'ca'");
    free(text);
    json_decref(json);
    json_decref(patch);
}
END_TEST

int main(void) {
    TCase *tests = new_case("tokenizer");
    tcase_add_checked_fixture(tests, NULL, free_tokenizer);
    tcase_add_loop_test(tests, encodes, 0, COUNT_OF(encodings));
    tcase_add_loop_test(tests, encodes_a_word_of_a_megabyte, 0, 2);
    tcase_add_loop_test(tests, decodes, 0, COUNT_OF(decodings));
    tcase_add_loop_test(tests, decodes_from_a_start, 0, COUNT_OF(continuations));
    tcase_add_loop_test(tests, refuses_by_name, 0, COUNT_OF(refusals));
    tcase_add_test(tests, refuses_a_file_cut_anywhere);
    tcase_add_test(tests, leaves_merges_to_the_first_encoding);
    return run_tests(tests);
}
