// replica.c: the rows go in one parcel, and then the bytes of each origin in pieces.
//
// One walk serves both ends: `carry` packs a field on rank 0, and fills it in on the others.
#include "interp/cluster/replica.h"

#include <string.h>

#include "interp/cluster/parcel.h"
#include "interp/formats/input.h"
#include "lang/graph/encoding.h"

#define STEP "reading a model file"
enum { PIECE_BYTES = 4 << 20 };

typedef struct {
    Cluster *cluster;
    Manifest *manifest;
    bool sends;
    Parcel parcel;
    Input *file; // where the bytes are received
    char *piece;
    Error *err;
} Carrier;

// ---- Rows

static void carry(Carrier *c, void *field, size_t size) {
    if (c->sends)
        parcel_put(&c->parcel, field, size);
    else
        parcel_take(&c->parcel, field, size);
}
#define CARRY(c, field) carry(c, &(field), sizeof(field))

static void carry_bytes(Carrier *c, const char **bytes, size_t *length) {
    CARRY(c, *length);
    if (c->sends) {
        parcel_put(&c->parcel, *bytes, *length);
        return;
    }
    const char *sent = parcel_skip(&c->parcel, *length);
    *bytes = sent ? arena_copy(&c->manifest->arena, sent, *length) : NULL;
    c->parcel.text.failed |= !*bytes;
}

static void carry_string(Carrier *c, const char **string) {
    bool is_present = *string != NULL;
    size_t length = is_present ? strlen(*string) : 0;
    CARRY(c, is_present);
    if (is_present) carry_bytes(c, string, &length);
}

// Carries the length of an array, whose rows the receiver makes, all zeros.
#define CARRY_ROWS(c, rows)                                                                        \
    do {                                                                                           \
        size_t wanted = (rows).count;                                                              \
        CARRY(c, wanted);                                                                          \
        while ((rows).count < wanted && array_push(&(rows), (__typeof__(*(rows).items)){0})) {     \
        }                                                                                          \
        (c)->parcel.text.failed |= (rows).count < wanted;                                          \
    } while (0)

static void carry_setting(Carrier *c, Setting *setting) {
    carry_string(c, &setting->type);
    CARRY(c, setting->kind);
    CARRY(c, setting->integer);
    CARRY(c, setting->real);
    carry_string(c, &setting->text);
}

static void carry_definitions(Carrier *c, Manifest *manifest) {
    CARRY(c, manifest->checkpoint.id);
    CARRY_ROWS(c, manifest->sources);
    for (size_t i = 0; i < manifest->sources.count; i++) {
        SourceRow *row = &manifest->sources.items[i];
        carry_string(c, &row->name);
        carry_bytes(c, &row->text, &row->length);
        CARRY(c, row->is_entry);
    }
    CARRY_ROWS(c, manifest->modules);
    for (size_t i = 0; i < manifest->modules.count; i++) {
        ModuleRow *row = &manifest->modules.items[i];
        carry_string(c, &row->path);
        carry_string(c, &row->parent);
        carry_string(c, &row->kind);
        CARRY(c, row->n_params);
    }
    CARRY_ROWS(c, manifest->hyperparams);
    for (size_t i = 0; i < manifest->hyperparams.count; i++) {
        HyperparamRow *row = &manifest->hyperparams.items[i];
        carry_string(c, &row->path);
        carry_string(c, &row->name);
        carry_setting(c, &row->value);
        CARRY(c, row->pinned);
        carry_setting(c, &row->unpinned);
    }
}

static void carry_data_rows(Carrier *c, Manifest *manifest) {
    CARRY_ROWS(c, manifest->assets);
    for (size_t i = 0; i < manifest->assets.count; i++) {
        carry_string(c, &manifest->assets.items[i].name);
        carry_string(c, &manifest->assets.items[i].kind);
    }
    CARRY_ROWS(c, manifest->tensors);
    for (size_t i = 0; i < manifest->tensors.count; i++) {
        TensorRow *row = &manifest->tensors.items[i];
        carry_string(c, &row->path);
        carry_string(c, &row->module);
        carry_string(c, &row->name);
        carry_string(c, &row->tied_to);
        CARRY(c, row->role);
        CARRY(c, row->frozen);
        CARRY(c, row->dtype);
    }
    carry_string(c, &manifest->state.json);
    CARRY_ROWS(c, manifest->state.tensors);
    for (size_t i = 0; i < manifest->state.tensors.count; i++)
        carry_string(c, &manifest->state.tensors.items[i].name);
}

static bool carry_rows(Carrier *c, bool with_data) {
    if (!c->sends && !cluster_broadcast(c->cluster, STEP, 0, &c->parcel.text, c->err)) return false;
    carry_definitions(c, c->manifest);
    if (with_data) carry_data_rows(c, c->manifest);
    if (c->sends) return cluster_broadcast(c->cluster, STEP, 0, &c->parcel.text, c->err);
    return !c->parcel.text.failed || fail_memory(c->err);
}

// ---- Origins

typedef struct {
    TensorEncoding encoding;
    DType stored_dtype;
    Shape shape, stored_shape;
} Form;

// `stored` is NULL on the ranks that receive.
static bool carry_pieces(Carrier *c, Origin *stored, size_t bytes) {
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        size_t size = bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES;
        if ((stored && !stored->read(stored, done, size, c->piece, c->err)) ||
            !cluster_tell(c->cluster, STEP, c->piece, size, c->err) ||
            (!stored && !input_append(c->file, c->piece, size, c->err)))
            return false;
    }
    return true;
}

static bool send_origin(Carrier *c, const Origin *origin) {
    Origin *stored = origin_stored(origin);
    Form form = {origin_encoding(origin), stored->dtype, origin->shape, stored->shape};
    return cluster_tell(c->cluster, STEP, &form, sizeof form, c->err) &&
           carry_pieces(c, stored, origin_bytes(stored));
}

static Origin *receive_origin(Carrier *c) {
    Form form = {0};
    uint64_t offset = c->file->size;
    if (!cluster_tell(c->cluster, STEP, &form, sizeof form, c->err)) return NULL;
    size_t bytes = (size_t)shape_elements(&form.stored_shape) * dtype_size(form.stored_dtype);
    if (!carry_pieces(c, NULL, bytes)) return NULL;
    Origin *stored = input_origin(c->file, offset, form.stored_dtype, &form.stored_shape, c->err);
    if (!stored || form.encoding == ENCODING_PLAIN) return stored;
    Origin *decoded = origin_decode(stored, form.encoding, &form.shape, c->err);
    origin_release(stored);
    return decoded;
}

static bool carry_origin(Carrier *c, Origin **origin) {
    return c->sends ? send_origin(c, *origin) : (*origin = receive_origin(c)) != NULL;
}

static bool carry_origins(Carrier *c, Manifest *manifest) {
    bool ok = ((c->piece = malloc(PIECE_BYTES)) || fail_memory(c->err)) &&
              (c->sends || (c->file = input_temporary("rank 0's model file", c->err)));
    for (size_t i = 0; ok && i < manifest->assets.count; i++)
        ok = carry_origin(c, &manifest->assets.items[i].data);
    for (size_t i = 0; ok && i < manifest->tensors.count; i++)
        ok = manifest->tensors.items[i].tied_to ||
             carry_origin(c, &manifest->tensors.items[i].origin);
    for (size_t i = 0; ok && i < manifest->state.tensors.count; i++)
        ok = carry_origin(c, &manifest->state.tensors.items[i].origin);
    return ok;
}

bool replicate(Cluster *cluster, Manifest *manifest, bool with_data, Error *err) {
    if (!cluster) return true;
    Carrier c = {
        .cluster = cluster, .manifest = manifest, .sends = cluster_leads(cluster), .err = err};
    bool ok = carry_rows(&c, with_data) && (!with_data || carry_origins(&c, manifest)) &&
              (c.sends || manifest_index(manifest, err));
    if (ok && !c.sends) manifest_share_ties(manifest);
    text_free(&c.parcel.text);
    input_release(c.file);
    free(c.piece);
    return ok;
}
