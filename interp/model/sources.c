// sources.c: the texts that a model is made of.
#include "interp/model/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "interp/cluster/replica.h"
#include "interp/formats/kind.h"
#include "interp/formats/text_file.h"
#include "interp/model/model.h"
#include "interp/model/stdlib.h"
#include "lang/base/suggest.h"

#define MODEL_ENTRY "/_model.nnl"

static const char *concatenate(Arena *arena, const char *first, const char *second) {
    char *joined = first ? format_string("%s%s", first, second) : NULL;
    const char *kept = joined ? arena_string(arena, joined) : NULL;
    free(joined);
    return kept;
}

// Any string of `file` may be NULL, for want of memory.
static SourceFile *keep_file(Sources *sources, SourceFile file, Error *err) {
    SourceFile *kept = arena_alloc(&sources->arena, sizeof *kept);
    if (!kept || !file.key || !file.prefix || !file.source.name || !file.source.text) {
        fail_memory(err);
        return NULL;
    }
    *kept = file;
    return kept;
}

static SourceFile *add_file(Sources *sources, SourceFile file, Error *err) {
    SourceFile *kept = keep_file(sources, file, err);
    if (!kept || table_set(&sources->files, kept->key, kept)) return kept;
    fail_memory(err);
    return NULL;
}

static const char *shown_name(Sources *sources, const char *prefix, const char *key) {
    return !key || key[0] == '/' ? key : concatenate(&sources->arena, prefix, key);
}

static SourceFile *add_row(Sources *sources, const char *prefix, const char *key,
                           const Manifest *home, const SourceRow *row, Error *err) {
    Source source = {.name = shown_name(sources, prefix, key),
                     .text = arena_copy(&sources->arena, row->text, row->length),
                     .length = row->length,
                     .is_stored = true};
    const char *home_key = arena_string(&sources->arena, row->name);
    return add_file(sources,
                    (SourceFile){.source = source,
                                 .key = home_key ? key : NULL,
                                 .prefix = prefix,
                                 .home = home,
                                 .home_key = home_key},
                    err);
}

// ---- The stdlib

const char *stdlib_key(Arena *arena, const char *name) {
    char *key = arena_copy(arena, name, strlen(name) - strlen(".nnl"));
    for (char *slash = key; slash && (slash = strchr(slash, '/'));) *slash = '.';
    return key;
}

static SourceFile *add_stdlib(Sources *sources, const StdlibFile *file, Error *err) {
    const char *key = stdlib_key(&sources->arena, file->name);
    Source source = {.name = key, .text = file->text, .length = file->length, .is_stdlib = true};
    return add_file(sources, (SourceFile){.source = source, .key = key, .prefix = ""}, err);
}

bool sources_add_prelude(Sources *sources, Vm *vm, Error *err) {
    for (const StdlibFile *file = stdlib_files; file->name; file++) {
        if (starts_with(file->name, "models/") || starts_with(file->name, "onnx/")) continue;
        SourceFile *added = add_stdlib(sources, file, err);
        if (!added || !vm_add_prelude(vm, &added->source)) return false;
        added->is_prelude = true;
    }
    return true;
}

static SourceFile *find_stdlib(Sources *sources, const char *name, const Manifest *home,
                               Error *err) {
    SourceFile *found = table_get(&sources->files, name);
    if (found) return found;
    const SourceRow *row = home && !sources->renews_stdlib ? manifest_source(home, name) : NULL;
    if (row) {
        found = add_row(sources, "", name, home, row, err);
        if (found) found->source.is_stdlib = true;
        return found;
    }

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

static bool is_in_stdlib(const Text *text) {
    for (const StdlibFile *file = stdlib_files; file->name; file++)
        if (strcmp(file->text, text_string(text)) == 0) return true;
    return false;
}

static SourceFile *add_from_disk(Sources *sources, const char *prefix, const char *key,
                                 Error *err) {
    Source source = {.name = shown_name(sources, prefix, key)};
    Text text = {0};
    bool reads = source.name && cluster_leads(sources->cluster);
    if ((reads && !read_script(source.name, &text, err)) ||
        !cluster_broadcast(sources->cluster, "reading a script", 0, &text, err)) {
        text_free(&text);
        return NULL;
    }
    source.text = arena_copy(&sources->arena, text.bytes, text.length);
    source.length = text.length;
    source.is_copy = is_in_stdlib(&text);
    text_free(&text);
    return add_file(sources, (SourceFile){.source = source, .key = key, .prefix = prefix}, err);
}

bool sources_open_store(Sources *sources, const char *name, Store **store, Manifest *manifest,
                        Error *err) {
    return (!cluster_leads(sources->cluster) || (*store = model_file_open(name, manifest, err))) &&
           replicate(sources->cluster, manifest, !sources->only_declares, err);
}

static SourceFile *add_base(Sources *sources, const char *prefix, const char *key, const char *path,
                            Error *err) {
    Base *base = arena_alloc(&sources->arena, sizeof *base);
    if (!base || !array_push(&sources->bases, base)) {
        fail_memory(err);
        return NULL;
    }
    if (!sources_open_store(sources, path, &base->store, &base->stored, err)) return NULL;
    SourceFile *file =
        add_row(sources, prefix, key, &base->stored, manifest_entry(&base->stored), err);
    if (file) file->base = base;
    return file;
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

static SourceFile *find_on_disk(Sources *sources, const SourceFile *from, const char *key,
                                const char *model_key, Error *err) {
    const char *path = shown_name(sources, from->prefix, key),
               *model_path = shown_name(sources, from->prefix, model_key);
    struct stat status;
    struct {
        bool is_model, is_exported;
    } found = {path && is_model_file(path), model_path && stat(model_path, &status) == 0};
    if (!cluster_tell(sources->cluster, "a `use`", &found, sizeof found, err)) return NULL;
    if (found.is_model) return add_base(sources, from->prefix, model_key, path, err);
    return add_from_disk(sources, from->prefix, found.is_exported ? model_key : key, err);
}

// `known` is the file that has the key already, if any: a `..` can lead out of a used model file.
static SourceFile *find_in_store(Sources *sources, const SourceFile *from, const char *name,
                                 const char *key, const char *model_key, SourceFile *known,
                                 Error *err) {
    const char *home_key = key_beside(sources, from->home_key, name);
    const char *home_model_key = concatenate(&sources->arena, home_key, MODEL_ENTRY);
    if (!home_model_key) {
        fail_memory(err);
        return NULL;
    }
    const SourceRow *script = manifest_source(from->home, home_key);
    const SourceRow *row = script ? script : manifest_source(from->home, home_model_key);
    if (known && (row ? strcmp(known->source.text, row->text) == 0 : known->source.is_stored))
        return known;
    if (row && !known)
        return add_row(sources, from->prefix, script ? key : model_key, from->home, row, err);
    if (row)
        fail(err, "two different sources have the name '%s'", key);
    else
        fail(err, "the model file holds no source '%s'", home_key);
    return NULL;
}

static SourceFile *find_file(Sources *sources, const char *name, const SourceFile *from,
                             Error *err) {
    const char *key = key_beside(sources, from->key, name);
    const char *model_key = concatenate(&sources->arena, key, MODEL_ENTRY);
    if (!model_key) {
        fail_memory(err);
        return NULL;
    }
    SourceFile *file = table_get(&sources->files, key);
    if (!file) file = table_get(&sources->files, model_key);
    if (from->home)
        file = find_in_store(sources, from, name, key, model_key, file, err);
    else if (sources->has_no_folder)
        fail(err, "no file can be used here");
    else if (!file)
        file = find_on_disk(sources, from, key, model_key, err);
    if (file && file->key == model_key) file->source.is_model = true;
    return file;
}

const Source *sources_find(Sources *sources, const char *name, bool is_file, const Source *from,
                           Error *err) {
    SourceFile *file = is_file ? find_file(sources, name, source_file(from), err)
                               : find_stdlib(sources, name, source_file(from)->home, err);
    return file ? &file->source : NULL;
}

// ---- The entry

static bool set_entry(Sources *sources, const SourceFile *file) {
    sources->entry = file ? &file->source : NULL;
    return file != NULL;
}

bool sources_open_script(Sources *sources, const char *path, Error *err) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *prefix = arena_copy(&sources->arena, path, (size_t)(name - path));
    return set_entry(sources,
                     add_from_disk(sources, prefix, arena_string(&sources->arena, name), err));
}

bool sources_open_stored(Sources *sources, const Manifest *stored, const char *file, Error *err) {
    const SourceRow *row = manifest_entry(stored);
    sources->stored = stored;
    return set_entry(sources, add_row(sources, concatenate(&sources->arena, file, "/"),
                                      arena_string(&sources->arena, row->name), stored, row, err));
}

static SourceFile file_of_text(Sources *sources, const char *name, const char *text) {
    Source source = {.name = arena_string(&sources->arena, name),
                     .text = arena_string(&sources->arena, text),
                     .length = strlen(text)};
    return (SourceFile){.source = source, .key = source.name, .prefix = ""};
}

bool sources_open_text(Sources *sources, const char *name, const char *text, Error *err) {
    return set_entry(sources, add_file(sources, file_of_text(sources, name, text), err));
}

// ---- Changes at the prompt

const Source *sources_typed(Sources *sources, const char *name, const char *text, Error *err) {
    const SourceFile *file = keep_file(sources, file_of_text(sources, name, text), err);
    return file ? &file->source : NULL;
}

const Source *sources_extended(Sources *sources, const char *more, Error *err) {
    SourceFile file = *source_file(sources->entry);
    file.source.text = concatenate(&sources->arena, file.source.text, more);
    file.source.length += strlen(more);
    const SourceFile *kept = keep_file(sources, file, err);
    return kept ? &kept->source : NULL;
}

void sources_set_entry(Sources *sources, const Source *entry) {
    ptrdiff_t at = table_index(&sources->files, source_file(entry)->key);
    sources->files.entries[at].value = (void *)entry;
    sources->entry = entry;
}

bool sources_forget(Sources *sources, Table *old, Error *err) {
    *old = sources->files;
    sources->files = (Table){0};
    for (size_t i = 0; i < old->count; i++) {
        SourceFile *file = old->entries[i].value;
        if (file->is_prelude && !table_set(&sources->files, file->key, file))
            return fail_memory(err);
    }
    return true;
}

void sources_free(Sources *sources) {
    for (size_t i = 0; i < sources->bases.count; i++) {
        manifest_free(&sources->bases.items[i]->stored);
        store_close(sources->bases.items[i]->store);
    }
    array_free(&sources->bases);
    table_free(&sources->files);
    arena_free(&sources->arena);
}
