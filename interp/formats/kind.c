// kind.c: the signatures of file formats, and what to tell a user who brings the wrong one.
#include "interp/formats/kind.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "interp/formats/text_file.h"
#include "interp/store/store.h"
#include "lang/base/array.h"

// The start of a file, with zeros after it.
typedef struct {
    char bytes[1024];
    size_t length;
} Head;

// In a pattern, `?` stands for any byte. The first match wins.
static const struct {
    const char *pattern;
    FileKind kind;
} signatures[] = {
    {"SQLite format 3", FILE_SQLITE},
    {"\x93NUMPY", FILE_NPY},
    {"RIFF????WAVE", FILE_AUDIO},
    {"RIFX????WAVE", FILE_AUDIO},
    {"RF64????WAVE", FILE_AUDIO},
    {"riff\x2E\x91", FILE_AUDIO},
    {"FORM????AIF", FILE_AUDIO},
    {"fLaC", FILE_AUDIO},
    {"OggS", FILE_AUDIO},
    {"ID3", FILE_AUDIO},
    {".snd", FILE_AUDIO},
    {"caff?\x01", FILE_AUDIO},
    {"\xFF\xF1", FILE_AAC},
    {"\xFF\xF9", FILE_AAC},
    {"????ftypheic", FILE_IMAGE},
    {"????ftypavif", FILE_IMAGE},
    {"????ftyp", FILE_MP4},
    {"\x1A\x45\xDF\xA3", FILE_WEBM},
    {"\x89PNG", FILE_IMAGE},
    {"\xFF\xD8\xFF", FILE_IMAGE},
    {"GIF8?a", FILE_IMAGE},
    {"RIFF????WEBP", FILE_IMAGE},
    {"GGUF", FILE_GGUF},
    {"\x1F\x8B", FILE_GZIP},
    {"PK\x03\x04", FILE_ZIP},
    {"\x80\x02\x8A\x0A\x6C\xFC\x9C\x46", FILE_PYTORCH},
    {"\x80\x02", FILE_PICKLE},
    {"\x80\x03", FILE_PICKLE},
    {"\x80\x04", FILE_PICKLE},
    {"\x80\x05", FILE_PICKLE},
};

static bool matches(const Head *head, const char *pattern) {
    for (size_t i = 0; pattern[i]; i++)
        if (pattern[i] != '?' && pattern[i] != head->bytes[i]) return false;
    return true;
}

// There is no signature: only a 64-bit length that is not enormous, and then a JSON object.
static bool is_safetensors(const Head *head) {
    return memcmp(head->bytes + 4, "\0\0\0\0{", 5) == 0;
}

// A protobuf message that starts with a small `ir_version` and another of a model's fields.
static bool is_onnx(const Head *head) {
    return head->bytes[0] == 0x08 && head->bytes[1] > 0 && head->bytes[1] < 32 && head->bytes[2] &&
           strchr("\x12\x1A\x22\x28\x32\x3A\x42", head->bytes[2]);
}

static bool is_mpeg_frame(const Head *head) {
    return head->bytes[0] == '\xFF' && (head->bytes[1] & 0xE0) == 0xE0;
}

static FileKind binary_kind(const Head *head) {
    if (is_safetensors(head)) return FILE_SAFETENSORS;
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        if (!matches(head, signatures[i].pattern)) continue;
        bool is_pytorch = signatures[i].kind == FILE_ZIP &&
                          memmem(head->bytes, head->length, "/data.pkl", strlen("/data.pkl"));
        return is_pytorch ? FILE_PYTORCH : signatures[i].kind;
    }
    return is_onnx(head) ? FILE_ONNX : is_mpeg_frame(head) ? FILE_AUDIO : FILE_UNKNOWN;
}

// Narrows the head to one byte for each code unit, which keeps all that tells texts apart. Returns
// false at a control character that no text holds.
static bool narrow_text(const Head *head, char *narrow) {
    size_t start = 0;
    TextEncoding encoding = text_encoding(head->bytes, head->length, &start);
    size_t width = encoding == TEXT_UTF8 ? 1 : 2, low = encoding == TEXT_UTF16_BIG;
    for (size_t i = start; i + width <= head->length; i += width) {
        unsigned char unit = width == 2 && head->bytes[i + 1 - low] ? 0xFF : head->bytes[i + low];
        if (unit < ' ' && !isspace(unit) && unit != '\x1A' && unit != '\x1B') return false;
        *narrow++ = (char)unit;
    }
    *narrow = '\0';
    return true;
}

static const char *skip_space(const char *text) { return text + strspn(text, " \t\r\n"); }

// Tells `[1, 2]` from "[Music]" and "[00:01] Hello".
static bool starts_like_json(const char *text) {
    if (*text != '{' && *text != '[') return false;
    const char *first = skip_space(text + 1);
    if (*text == '{') return *first == '"' || *first == '}';
    if (*first && strchr("\"[{]", *first)) return true;
    size_t scalar = strspn(first, "+-.0123456789Ee");
    static const char *const words[] = {"true", "false", "null", "NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (starts_with(first, words[i])) scalar = strlen(words[i]);
    const char *next = skip_space(first + scalar);
    return scalar > 0 && (*next == ',' || (*next == ']' && !*skip_space(next + 1)));
}

static FileKind text_kind(const char *text, const char *name) {
    if (starts_with(text, "version https://git-lfs.github.com/spec/")) return FILE_LFS_POINTER;
    if (starts_with(text, "NIST_1A\n")) return FILE_AUDIO; // its header is text
    if (strncasecmp(text, "<!doctype html", 14) == 0 || strncasecmp(text, "<html", 5) == 0)
        return FILE_HTML;
    return starts_like_json(text) || ends_with(name, ".json") ? FILE_JSON : FILE_TEXT;
}

bool input_kind(Input *input, FileKind *kind, Error *err) {
    Head head = {0};
    head.length = input->size < sizeof head.bytes ? input->size : sizeof head.bytes;
    if (!input_read(input, 0, head.length, head.bytes, err)) return false;
    char text[sizeof head.bytes + 1];
    if (head.length == 0)
        *kind = FILE_EMPTY;
    else if (narrow_text(&head, text))
        *kind = text_kind(skip_space(text), input->name);
    else
        *kind = binary_kind(&head);
    return true;
}

bool file_kind(const char *path, FileKind *kind, Error *err) {
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (is_folder || store_recognizes(path)) {
        *kind = is_folder ? FILE_FOLDER : FILE_SQLITE;
        return true;
    }
    Input *input = input_open(path, err);
    bool ok = input && input_kind(input, kind, err);
    input_release(input);
    return ok;
}

static const struct {
    const char *description, *advice;
    bool has_sound; // that ffmpeg can get out
} kinds[] = {
    [FILE_TEXT] = {.description = "a text file"},
    [FILE_JSON] = {.description = "a JSON file"},
    [FILE_SQLITE] = {.description = "an SQLite database"},
    [FILE_SAFETENSORS] = {.description = "a safetensors file"},
    [FILE_NPY] = {.description = "a NumPy array"},
    [FILE_AUDIO] = {.description = "an audio file"},
    [FILE_EMPTY] = {.description = "empty"},
    [FILE_FOLDER] = {.description = "a folder"},
    [FILE_LFS_POINTER] = {"a Git LFS pointer", .advice = "fetch the real file with `git lfs pull`"},
    [FILE_HTML] = {"an HTML page", .advice = "a download may have saved a web page in its place"},
    [FILE_PYTORCH] = {"a PyTorch checkpoint", .advice = "save its tensors as .safetensors"},
    [FILE_PICKLE] = {.description = "a Python pickle"},
    [FILE_ZIP] = {"a zip archive", .advice = "unpack it with `unzip`"},
    [FILE_GZIP] = {"a gzip file", .advice = "unpack it with `gunzip`"},
    [FILE_GGUF] = {"a GGUF model", .advice = "use the .safetensors that it was made from"},
    [FILE_ONNX] = {.description = "an ONNX model"},
    [FILE_IMAGE] = {.description = "an image"},
    [FILE_MP4] = {"an MP4 or M4A file", .has_sound = true},
    [FILE_WEBM] = {"a WebM or Matroska file", .has_sound = true},
    [FILE_AAC] = {"an AAC file", .has_sound = true},
    [FILE_UNKNOWN] = {.description = "a binary file of an unknown kind"},
};

// Adds a word to a command that the user may paste into a shell.
static void append_quoted(Error *err, const char *word) {
    error_append(err, "'");
    for (; *word; word++) error_append(err, *word == '\'' ? "'\\'%c" : "%c", *word);
    error_append(err, "'");
}

bool fail_kind(Error *err, const char *name, FileKind kind, const char *wanted) {
    fail(err, "%s is %s, not %s", name, kinds[kind].description, wanted);
    if (kinds[kind].advice) return error_append(err, "; %s", kinds[kind].advice);
    if (!kinds[kind].has_sound) return false;
    error_append(err, "; convert its sound with `ffmpeg -i ");
    append_quoted(err, strcmp(name, STANDARD_INPUT) == 0 ? "-" : name);
    return error_append(err, " sound.wav`");
}
