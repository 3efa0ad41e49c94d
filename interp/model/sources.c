// sources.c: the texts that a model is made of.
#include "interp/model/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "interp/formats/kind.h"
#include "interp/formats/text_file.h"
#include "interp/model/stdlib.h"
#include "lang/base/suggest.h"

static const char *concatenate(Arena *arena, const char *first, const char *second) {
    char *joined = format_string("%s%s", first, second);
    const char *kept = joined ? arena_string(arena, joined) : NULL;
    free(joined);
    return kept;
}

// Any string may be NULL, for want of memory.
static SourceFile *add_file(Sources *sources, const char *key, Source source, Error *err) {
    SourceFile *file = arena_alloc(&sources->arena, sizeof *file);
    if (!file || !key || !source.name || !source.text || !table_set(&sources->files, key, file)) {
        fail_memory(err);
        return NULL;
    }
    *file = (SourceFile){.source = source, .key = key};
    return file;
}

// ---- The stdlib

const char *stdlib_key(Arena *arena, const char *name) {
    char *key = arena_copy(arena, name, strlen(name) - strlen(".nnl"));
    for (char *slash = key; slash && (slash = strchr(slash, '/'));) *slash = '.';
    return key;
}

static SourceFile *add_stdlib(Sources *sources, const StdlibFile *file, Error *err) {
    const char *key = stdlib_key(&sources->arena, file->name);
    return add_file(sources, key, (Source){key, file->text, file->length, true}, err);
}

bool sources_add_prelude(Sources *sources, Vm *vm, Error *err) {
    for (const StdlibFile *file = stdlib_files; file->name; file++) {
        if (starts_with(file->name, "models/")) continue;
        SourceFile *added = add_stdlib(sources, file, err);
        if (!added || !vm_add_prelude(vm, &added->source)) return false;
        added->is_prelude = true;
    }
    return true;
}

static SourceFile *find_stdlib(Sources *sources, const char *name, Error *err) {
    const SourceRow *row =
        sources->stored && !sources->renews_stdlib ? manifest_source(sources->stored, name) : NULL;
    if (row)
        return add_file(sources, row->name, (Source){row->name, row->text, row->length, true}, err);

    Suggestion guess = suggest_for(name);
    for (const StdlibFile *file = stdlib_files; file->name; file++) {
        const char *key = stdlib_key(&sources->arena, file->name);
        if (!key || strcmp(key, name) == 0) return add_stdlib(sources, file, err);
        suggest_consider(&guess, key);
        if (strcmp(strchr(key, '.') + 1, name) == 0) guess = (Suggestion){name, key, 0};
    }
    fail(err, "the stdlib has no file '%s'", name);
    if (guess.best)
        suggest_append(&guess, err);
    else
        error_append(err, "; a file of your own goes in quotes: use \"%s.nnl\"", name);
    return NULL;
}

// ---- The user's files

static bool read_script(const char *path, Text *text, Error *err) {
    struct stat status;
    FileKind kind = FILE_FOLDER;
    Input *input = NULL;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    bool ok = is_folder || ((input = input_open(path, err)) && input_kind(input, &kind, err));

    // What is named as a script is read as one, unless it is plainly something else.
    bool is_doubtful = kind == FILE_EMPTY || kind == FILE_JSON || kind == FILE_UNKNOWN;
    if (ok && (kind == FILE_TEXT || (is_doubtful && ends_with(path, ".nnl")))) {
        ok = input_text(input, text, err);
    } else if (ok) {
        ok = fail_kind(err, path, kind, "a script or a model file");
        if (is_folder || kind == FILE_SAFETENSORS)
            error_append(err, "; `nnl import` makes a model file of it");
    }
    input_release(input);
    return ok;
}

static SourceFile *add_from_disk(Sources *sources, const char *key, Error *err) {
    Source source = {.name =
                         key[0] == '/' ? key : concatenate(&sources->arena, sources->prefix, key)};
    Text text = {0};
    if (source.name && !read_script(source.name, &text, err)) return NULL;
    source.text = arena_copy(&sources->arena, text.bytes, text.length);
    source.length = text.length;
    text_free(&text);
    return add_file(sources, key, source, err);
}

static SourceFile *add_from_store(Sources *sources, const char *key, Error *err) {
    const SourceRow *row = manifest_source(sources->stored, key);
    if (!row) {
        fail(err, "the model file holds no source '%s'", key);
        return NULL;
    }
    const char *name = concatenate(&sources->arena, sources->prefix, key);
    return add_file(sources, key, (Source){name, row->text, row->length, false}, err);
}

// Takes `.`, `..` and doubled slashes out of a path, in place, as far as its text allows.
static void normalise(char *path) {
    char *start = path + (*path == '/'), *out = start, *floor = start;
    for (const char *part = start; *part;) {
        size_t length = strcspn(part, "/");
        bool is_up = length == 2 && starts_with(part, "..");
        const char *next = part + length + (part[length] == '/');
        if (is_up && out > floor) {
            do out--;
            while (out > floor && out[-1] != '/');
        } else if (length > 1 || (length == 1 && *part != '.')) {
            memmove(out, part, (size_t)(next - part));
            out += next - part;
            if (is_up) floor = out;
        }
        part = next;
    }
    *out = '\0';
}

// The key of the file that `name` means within the file whose key is `from`.
static const char *key_beside(Sources *sources, const char *from, const char *name) {
    const char *slash = name[0] == '/' ? NULL : strrchr(from, '/');
    char *joined = format_string("%.*s%s", slash ? (int)(slash - from) + 1 : 0, from, name);
    if (joined) normalise(joined);
    const char *key = joined ? arena_string(&sources->arena, joined) : NULL;
    free(joined);
    return key;
}

const Source *sources_find(Sources *sources, const char *name, bool is_file, const Source *from,
                           Error *err) {
    const char *key = is_file ? key_beside(sources, ((const SourceFile *)from)->key, name) : name;
    if (!key) {
        fail_memory(err);
        return NULL;
    }
    SourceFile *file = table_get(&sources->files, key);
    if (!file && !is_file)
        file = find_stdlib(sources, key, err);
    else if (!file)
        file =
            sources->stored ? add_from_store(sources, key, err) : add_from_disk(sources, key, err);
    return file ? &file->source : NULL;
}

// ---- The entry

static bool set_entry(Sources *sources, const SourceFile *file) {
    sources->entry = file ? &file->source : NULL;
    return file != NULL;
}

bool sources_open_script(Sources *sources, const char *path, Error *err) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *key = arena_string(&sources->arena, name);
    sources->prefix = arena_copy(&sources->arena, path, (size_t)(name - path));
    if (!key || !sources->prefix) return fail_memory(err);
    return set_entry(sources, add_from_disk(sources, key, err));
}

bool sources_open_stored(Sources *sources, const Manifest *stored, const char *file, Error *err) {
    sources->stored = stored;
    if (!(sources->prefix = concatenate(&sources->arena, file, "/"))) return fail_memory(err);
    return set_entry(sources, add_from_store(sources, manifest_entry(stored)->name, err));
}

bool sources_open_text(Sources *sources, const char *name, const char *text, Error *err) {
    const char *key = arena_string(&sources->arena, name);
    Source source = {key, arena_string(&sources->arena, text), strlen(text), false};
    sources->prefix = "";
    return set_entry(sources, add_file(sources, key, source, err));
}

void sources_free(Sources *sources) {
    table_free(&sources->files);
    arena_free(&sources->arena);
}
