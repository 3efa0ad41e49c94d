// pytorch.c: finds the tensors in a checkpoint's pickle.
//
// The zip format has FOLDER/data.pkl, and FOLDER/data/KEY for each storage. The legacy format is
// five pickles (a signature, a version, the system, the object, the storages' keys) and the
// storages.
#include "interp/formats/pytorch.h"

#include <string.h>

#include "interp/formats/pytorch_tensor.h"

#define PICKLE_NAME "data.pkl"

// Work is counted in steps over plain values and bytes of names. This allows 500,000 tensors.
enum { MAX_DEPTH = 100, MAX_WORK = 100000000, WORK_OF_VISIT = 100 };

typedef struct {
    const Storages *storages;
    TensorSet *set; // NULL only counts them
    Text name;
    size_t found, work;
    uint64_t bytes;
    Error *err;
} Walk;

// ---- Walking

// The dict that holds a torch.nn.Module's members, or NULL for any other value.
static Pickled *module_state(const Pickled *value) {
    return pickled_find(value->state, "_modules") ? value->state : NULL;
}

static bool is_dict(const Pickled *value) {
    const Pickled *first = pickled_item(value, 0);
    return value->type == PICKLED_DICT ||
           (value->type == PICKLED_OBJECT && first && first->type != PICKLED_OBJECT);
}

static bool add_tensor(Walk *walk, const Pickled *tensor) {
    const Input *input = walk->storages->input;
    const char *name = text_string(&walk->name);
    walk->found++;
    walk->work += walk->name.length;
    if (!walk->set) return true;
    if (walk->name.failed) return fail_memory(walk->err);
    Origin *origin = pickled_tensor(walk->storages, tensor, walk->err);
    if (!origin) return error_prefix(walk->err, "%s: tensor '%s'", input->name, name);
    walk->bytes += origin_bytes(origin);
    return tensor_set_add(walk->set, name, origin, walk->err) &&
           input_check_growth(input, walk->bytes, walk->err);
}

static bool visit(Walk *walk, Pickled *value, int depth);

// A NULL key stands for the index.
static bool visit_item(Walk *walk, const Pickled *key, size_t index, Pickled *value, int depth) {
    walk->work++;
    if (value->type != PICKLED_OBJECT && value->count == 0) return true;
    size_t length = walk->name.length;
    if (length) text_add(&walk->name, ".");
    if (key && key->type == PICKLED_TEXT)
        text_add(&walk->name, key->text);
    else
        text_format(&walk->name, "%jd",
                    key && key->type == PICKLED_INT ? (intmax_t)key->integer : (intmax_t)index);
    walk->work += walk->name.length - length;
    size_t found = walk->found;
    bool ok = visit(walk, value, depth + 1);
    text_truncate(&walk->name, length);
    if (ok && key && key->type == PICKLED_LONG_TEXT && walk->found > found)
        return fail(walk->err, "%s has a tensor whose name is over %d bytes long",
                    walk->storages->input->name, MAX_PICKLED_TEXT);
    return ok;
}

static bool visit_members(Walk *walk, const Pickled *state, int depth) {
    static const char *const groups[] = {"_parameters", "_buffers", "_modules"};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        Pickled *group = pickled_find(state, groups[i]);
        if (group && !visit(walk, group, depth + 1)) return false;
    }
    return true;
}

static bool visit(Walk *walk, Pickled *value, int depth) {
    walk->work += WORK_OF_VISIT + (value->state ? value->state->count : 0);
    const char *file = walk->storages->input->name;
    if (depth > MAX_DEPTH)
        return fail(walk->err, "%s nests its values over %d deep", file, MAX_DEPTH);
    if (walk->work > MAX_WORK)
        return fail(walk->err, "%s has or repeats its values past the limit of about 500,000",
                    file);
    if (is_pickled_tensor(value)) return add_tensor(walk, value);
    if (value->is_visited) return true;
    value->is_visited = true;
    bool ok = !module_state(value) || visit_members(walk, value->state, depth);
    size_t width = is_dict(value) ? 2 : 1;
    for (size_t i = 0; ok && i + width <= value->count; i += width)
        ok = visit_item(walk, width == 2 ? value->items[i] : NULL, i / width,
                        value->items[i + width - 1], depth);
    value->is_visited = false;
    return ok;
}

// ---- Training checkpoints

// Whether the value is a dict or a module with tensors in it, and not the state of an optimizer.
static bool holds_weights(Walk *search, Pickled *value) {
    if (!value || search->work > MAX_WORK) return false;
    search->work += value->count + (value->state ? value->state->count : 0);
    if (!(is_dict(value) || module_state(value)) || pickled_find(value, "param_groups"))
        return false;
    search->found = 0;
    return visit(search, value, 0) && search->found > 0; // the real walk reports any failure
}

// The key under which the weights are: a usual one, or the only one that has any. Or NULL.
static const char *weights_key(Walk *search, const Pickled *dict) {
    static const char *const usual[] = {
        "state_dict", "model_state_dict", "model_state", "model", "module", "net", "network"};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (holds_weights(search, pickled_find(dict, usual[i]))) return usual[i];
    const char *only = NULL;
    for (size_t i = 0; is_dict(dict) && i + 1 < dict->count; i += 2) {
        if (is_pickled_tensor(dict->items[i + 1])) return NULL;
        if (!holds_weights(search, dict->items[i + 1])) continue;
        if (only) return NULL;
        only = dict->items[i]->text;
    }
    return only;
}

static Pickled *find_weights(Walk search, Pickled *root, Text *notes) {
    enum { MAX_NESTING = 4 };
    int depth = 0;
    search.set = NULL;
    for (const char *key; depth < MAX_NESTING && (key = weights_key(&search, root)); depth++) {
        text_format(notes, "%s['%s']", depth ? "" : "took the weights from the checkpoint's ", key);
        root = pickled_find(root, key);
    }
    if (depth) text_add(notes, "\n");
    text_free(&search.name);
    return root;
}

// ---- The two formats

static ptrdiff_t find_pickle(const Archive *archive) {
    for (size_t i = 0; i < archive_count(archive); i++)
        if (ends_with(archive_name(archive, i), "/" PICKLE_NAME)) return (ptrdiff_t)i;
    return -1;
}

bool is_pytorch_archive(const Archive *archive) { return find_pickle(archive) >= 0; }

static bool read_side_files(Storages *storages, Error *err) {
    Archive *archive = storages->archive;
    for (size_t i = 0; i < archive_count(archive); i++) {
        if (ends_with(archive_name(archive, i), "/constants.pkl"))
            return fail(err, "%s is a TorchScript program; save its state_dict() with torch.save",
                        storages->input->name);
        if (!ends_with(archive_name(archive, i), "/byteorder")) continue;
        char first = 0; // of "big" or "little"
        Input *member = archive_member(archive, i, err);
        bool ok = member && input_read(member, 0, 1, &first, err);
        input_release(member);
        if (!ok) return false;
        storages->big_endian = first == 'b';
    }
    return true;
}

static Pickled *open_zip(Storages *storages, Pickle *pickle, Error *err) {
    size_t index = (size_t)find_pickle(storages->archive);
    const char *name = archive_name(storages->archive, index);
    storages->folder = strndup(name, strlen(name) - strlen(PICKLE_NAME));
    bool ok = storages->folder ? read_side_files(storages, err) : fail_memory(err);
    Input *member = ok ? archive_member(storages->archive, index, err) : NULL;
    uint64_t offset = 0;
    Pickled *root = member ? pickle_read(pickle, member, &offset, err) : NULL;
    input_release(member);
    return root;
}

static Pickled *open_legacy(Storages *storages, Pickle *pickle, Error *err) {
    enum { OBJECT = 3, KEYS, PICKLE_COUNT };
    Pickled *pickles[PICKLE_COUNT];
    uint64_t offset = 0;
    for (size_t i = 0; i < PICKLE_COUNT; i++)
        if (!(pickles[i] = pickle_read(pickle, storages->input, &offset, err))) return NULL;
    return storages_locate(storages, pickle, pickles[KEYS], offset, err) ? pickles[OBJECT] : NULL;
}

bool pytorch_read(Input *input, Archive *archive, TensorSet *set, Text *notes, Error *err) {
    Storages storages = {.input = input, .archive = archive};
    Pickle pickle = {0};
    Walk walk = {.storages = &storages, .set = set, .err = err};
    Pickled *root =
        archive ? open_zip(&storages, &pickle, err) : open_legacy(&storages, &pickle, err);
    if (root && notes) root = find_weights(walk, root, notes);
    bool ok = root && visit(&walk, root, 0) &&
              (walk.found > 0 ||
               fail(err, "%s holds no tensors in its dicts, lists or modules", input->name));
    text_free(&walk.name);
    table_free(&storages.places);
    free(storages.folder);
    pickle_free(&pickle);
    return ok;
}
