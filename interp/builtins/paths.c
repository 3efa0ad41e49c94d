// paths.c: the parts of a path, as Python's pathlib has them. Nothing here touches a file.
#include <string.h>

#include "interp/builtins/plain.h"

// Offsets into a path: "data/" "speech" ".wav", and then any slashes.
typedef struct {
    size_t name, suffix, end;
} Parts;

static Parts parts_of(const String *path) {
    const char *bytes = path->bytes;
    size_t end = path->length;
    // A last "/" or "/." changes nothing.
    while (end > 0 && (bytes[end - 1] == '/' ||
                       (bytes[end - 1] == '.' && (end == 1 || bytes[end - 2] == '/'))))
        end--;
    const char *slash = memrchr(bytes, '/', end);
    size_t name = slash ? (size_t)(slash - bytes) + 1 : 0;
    const char *dot = memrchr(bytes + name, '.', end - name);
    bool has_suffix = dot && dot > bytes + name && dot < bytes + end - 1;
    return (Parts){name, has_suffix ? (size_t)(dot - bytes) : end, end};
}

static bool to_path(Call *call) {
    const String *text = call->args[0].string;
    return string_new(VALUE_PATH, text->bytes, text->length, &call->result, call->err);
}

static bool name(Call *call) {
    Parts parts = parts_of(call->args[0].string);
    return give_str(call, call->args[0].string->bytes + parts.name, parts.end - parts.name);
}

static bool stem(Call *call) {
    Parts parts = parts_of(call->args[0].string);
    return give_str(call, call->args[0].string->bytes + parts.name, parts.suffix - parts.name);
}

static bool suffix(Call *call) {
    Parts parts = parts_of(call->args[0].string);
    return give_str(call, call->args[0].string->bytes + parts.suffix, parts.end - parts.suffix);
}

static bool parent(Call *call) {
    const char *bytes = call->args[0].string->bytes;
    size_t length = parts_of(call->args[0].string).name;
    while (length > 0 && bytes[length - 1] == '/') length--;
    if (length == 0 && bytes[0] != '/') bytes = ".";
    return string_new(VALUE_PATH, bytes, length ? length : 1, &call->result, call->err);
}

static bool with_suffix(Call *call) {
    const String *path = call->args[0].string, *wanted = call->args[1].string;
    Parts parts = parts_of(path);
    if (parts.name == parts.end) return fail_about(call, "", call->args[0], " has no name");
    if (wanted->length &&
        (wanted->length == 1 || wanted->bytes[0] != '.' || strchr(wanted->bytes, '/')))
        return fail_about(call, "", call->args[1], " is not a suffix such as \".txt\"");
    Text text = {0};
    text_add_bytes(&text, path->bytes, parts.suffix);
    text_add_bytes(&text, wanted->bytes, wanted->length);
    return string_from_text(VALUE_PATH, &text, &call->result, call->err);
}

const Builtin path_builtins[] = {
    {"path(text: str | path) -> path", "The text as a path.", to_path, NULL},
    {"path_name(file: path) -> str", "The last part: \"a.wav\" for \"data/a.wav\".", name, NULL},
    {"path_stem(file: path) -> str", "The last part without its suffix: \"a\".", stem, NULL},
    {"path_suffix(file: path) -> str", "The last suffix, with its dot: \".wav\".", suffix, NULL},
    {"path_parent(file: path) -> path", "The folder: \"data\".", parent, NULL},
    {"with_suffix(file: path, suffix: str) -> path",
     "The path with another suffix, or with none for \"\".", with_suffix, NULL},
    {0},
};
