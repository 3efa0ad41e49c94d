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
    {"????ftypheic", FILE_HEIF},
    {"????ftypmif1", FILE_HEIF},
    {"????ftypavif", FILE_HEIF},
    {"????ftyp", FILE_MP4},
    {"\x1A\x45\xDF\xA3", FILE_WEBM},
    {"\x89PNG", FILE_PNG},
    {"\xFF\xD8\xFF", FILE_JPEG},
    {"GIF8?a", FILE_GIF},
    {"RIFF????WEBP", FILE_WEBP},
    {"II*", FILE_TIFF},
    {"MM?*", FILE_TIFF},
    {"BM", FILE_BMP},
    {"RIFF????AVI ", FILE_AVI},
    {"\x30\x26\xB2\x75", FILE_WMA},
    {"#!AMR", FILE_AMR},
    {"\x89HDF", FILE_HDF5},
    {"PAR1", FILE_PARQUET},
    {"\xD0\xCF\x11\xE0", FILE_WORKBOOK},
    {"GGUF", FILE_GGUF},
    {"\x1F\x8B", FILE_GZIP},
    {"PK\x03\x04", FILE_ZIP},
    {"PK\x05\x06", FILE_ZIP},
    {"\x80?\x8A\x0A\x6C\xFC\x9C\x46", FILE_PYTORCH},
    {"\x80?\x95????????\x8A\x0A\x6C\xFC\x9C\x46", FILE_PYTORCH},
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

// Two zeros, the code of a dtype, and a rank.
static bool is_idx(const Head *head) {
    const char *bytes = head->bytes;
    return !bytes[0] && !bytes[1] && bytes[2] && strchr("\x08\x09\x0B\x0C\x0D\x0E", bytes[2]) &&
           bytes[3] > 0 && bytes[3] <= MAX_RANK;
}

static bool mentions(const Head *head, const char *text) {
    return memmem(head->bytes, head->length, text, strlen(text)) != NULL;
}

// Goes by the names of the first members.
static FileKind zip_kind(const Head *head) {
    if (mentions(head, "/data.pkl")) return FILE_PYTORCH;
    if (mentions(head, ".npy")) return FILE_NPZ;
    bool is_workbook = mentions(head, "[Content_Types].xml") || mentions(head, "_rels/") ||
                       mentions(head, "docProps/") || mentions(head, "opendocument.spreadsheet");
    return is_workbook ? FILE_WORKBOOK : FILE_ZIP;
}

static FileKind binary_kind(const Head *head) {
    enum { TAR_SIGNATURE_AT = 257 };
    if (is_safetensors(head)) return FILE_SAFETENSORS;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (matches(head, signatures[i].pattern))
            return signatures[i].kind == FILE_ZIP ? zip_kind(head) : signatures[i].kind;
    if (is_idx(head)) return FILE_IDX;
    if (memcmp(head->bytes + TAR_SIGNATURE_AT, "ustar", 5) == 0) return FILE_TAR;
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

static bool is_named_as_table(const Input *input) {
    return input_has_extension(input, ".csv") || input_has_extension(input, ".tsv");
}

static FileKind text_kind(const char *text, const Input *input) {
    if (starts_with(text, "version https://git-lfs.github.com/spec/")) return FILE_LFS_POINTER;
    if (starts_with(text, "NIST_1A\n")) return FILE_AUDIO; // its header is text
    if (strncasecmp(text, "<!doctype html", 14) == 0 || strncasecmp(text, "<html", 5) == 0)
        return FILE_HTML;
    if (is_named_as_table(input)) return FILE_TABLE;
    return starts_like_json(text) || input_has_extension(input, ".json") ? FILE_JSON : FILE_TEXT;
}

bool input_kind(Input *input, FileKind *kind, Error *err) {
    Head head = {0};
    head.length = input->size < sizeof head.bytes ? input->size : sizeof head.bytes;
    if (!input_read(input, 0, head.length, head.bytes, err)) return false;
    char text[sizeof head.bytes + 1];
    if (head.length == 0)
        *kind = FILE_EMPTY;
    else if (narrow_text(&head, text))
        *kind = text_kind(skip_space(text), input);
    else
        *kind = binary_kind(&head);
    if (*kind == FILE_UNKNOWN && is_named_as_table(input)) *kind = FILE_TABLE; // with a stray byte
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

#define SOUND "sound.wav"
#define PICTURE "picture.png"

static const struct {
    const char *description, *advice;
    const char *converted; // the file that ffmpeg can make of it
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
    [FILE_PYTORCH] = {.description = "a PyTorch checkpoint"},
    [FILE_NPZ] = {.description = "a NumPy archive"},
    [FILE_IDX] = {.description = "an IDX file"},
    [FILE_TABLE] = {.description = "a table"},
    [FILE_TAR] = {"a tar archive", .advice = "unpack it with `tar`, or if it is a checkpoint of "
                                             "PyTorch's first format, load and save it in PyTorch"},
    [FILE_HDF5] = {"an HDF5 file", .advice = "save its arrays as .npz or .safetensors"},
    [FILE_WORKBOOK] = {"an office document", .advice = "save the sheet as CSV"},
    [FILE_PARQUET] = {"a Parquet table", .advice = "save it as CSV"},
    [FILE_PICKLE] = {.description = "a Python pickle"},
    [FILE_ZIP] = {"a zip archive", .advice = "unpack it with `unzip`"},
    [FILE_GZIP] = {"a gzip file", .advice = "unpack it with `gunzip`"},
    [FILE_GGUF] = {"a GGUF model", .advice = "use the .safetensors that it was made from"},
    [FILE_ONNX] = {.description = "an ONNX model"},
    [FILE_PNG] = {.description = "a PNG image"},
    [FILE_JPEG] = {.description = "a JPEG image"},
    [FILE_WEBP] = {"a WebP image", .converted = PICTURE},
    [FILE_GIF] = {"a GIF image", .converted = PICTURE},
    [FILE_TIFF] = {"a TIFF image", .converted = PICTURE},
    [FILE_BMP] = {"a BMP image", .converted = PICTURE},
    [FILE_HEIF] = {"a HEIC or AVIF image",
                   .advice = "convert it with `heif-convert FILE " PICTURE "`"},
    [FILE_WMA] = {"a Windows Media file", .converted = SOUND},
    [FILE_AMR] = {"an AMR recording", .converted = SOUND},
    [FILE_AVI] = {"an AVI video", .converted = SOUND},
    [FILE_MP4] = {"an MP4 or M4A file", .converted = SOUND},
    [FILE_WEBM] = {"a WebM or Matroska file", .converted = SOUND},
    [FILE_AAC] = {"an AAC file", .converted = SOUND},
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
    const char *converted = kinds[kind].converted;
    if (!converted) return false;
    bool is_sound = strcmp(converted, SOUND) == 0;
    error_append(err, "; convert %s with `ffmpeg -i ", is_sound ? "its sound" : "it");
    append_quoted(err, strcmp(name, STANDARD_INPUT) == 0 ? "-" : name);
    return error_append(err, " %s%s`", is_sound ? "" : "-frames:v 1 ", converted);
}

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}
