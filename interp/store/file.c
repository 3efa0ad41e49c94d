// file.c: opening and closing a model file, and turning its reader into its writer.
//
// At rest the file has a rollback journal, so that reading it makes no other file. A writer puts it
// in WAL mode, so that readers can go on meanwhile, and puts it back when it closes.
#include "interp/store/file.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interp/store/schema.h"

// ---- The header ----

enum { HEADER_BYTES = 100 };

// What SQLite's header says, which is enough to refuse a file before SQLite acts on it.
typedef struct {
    bool is_database, in_wal_mode;
    uint32_t application_id, version;
    int64_t expected_bytes; // 0 if the header does not know
} Header;

static uint32_t big_endian(const unsigned char *bytes, int count) {
    uint32_t value = 0;
    for (int i = 0; i < count; i++) value = value << 8 | bytes[i];
    return value;
}

static Header parse_header(const unsigned char *bytes) {
    int64_t page_bytes = big_endian(bytes + 16, 2);
    if (page_bytes == 1) page_bytes = 65536;
    bool knows_pages = memcmp(bytes + 24, bytes + 92, 4) == 0;
    return (Header){
        .is_database = memcmp(bytes, "SQLite format 3", 16) == 0,
        .in_wal_mode = bytes[19] == 2,
        .version = big_endian(bytes + 60, 4),
        .application_id = big_endian(bytes + 68, 4),
        .expected_bytes = knows_pages ? page_bytes * big_endian(bytes + 28, 4) : 0,
    };
}

// Reads through SQLite's own descriptor, which it closes only when that drops nobody's lock.
static bool read_header(const char *path, const char *name, Header *header, Error *err) {
    Database db;
    if (!database_open(&db, path, name, DATABASE_READ, err)) return false;
    unsigned char bytes[HEADER_BYTES] = {0};
    sqlite3_file *file = NULL;
    int status = sqlite3_file_control(db.sqlite, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (status == SQLITE_OK) status = file->pMethods->xRead(file, bytes, sizeof bytes, 0);
    database_close(&db);
    *header = parse_header(bytes);
    if (status == SQLITE_OK || status == SQLITE_IOERR_SHORT_READ) return true;
    return fail(err, "cannot read %s: %s", name, sqlite3_errstr(status));
}

bool store_recognizes(const char *path) {
    struct stat info;
    char resolved[PATH_MAX];
    Header header;
    Error ignored;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && realpath(path, resolved) &&
           read_header(resolved, path, &header, &ignored) && header.is_database;
}

// ---- The files beside it ----

// The size of the file named by `path` and `suffix` together, or -1 if there is none.
static int64_t size_of(const char *path, const char *suffix) {
    char name[PATH_MAX + 16];
    snprintf(name, sizeof name, "%s%s", path, suffix);
    struct stat info;
    return stat(name, &info) == 0 ? info.st_size : -1;
}

static bool has_companions(const char *path) {
    return size_of(path, "-wal") >= 0 || size_of(path, "-journal") >= 0;
}

static bool has_journal(const char *path) {
    return size_of(path, "-wal") > 0 || size_of(path, "-journal") > 0;
}

// Whether we may write both the file at an absolute path and its folder.
static bool is_writable(const char *path) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') + 1 - path), path);
    return access(path, W_OK) == 0 && access(folder, W_OK) == 0;
}

// ---- Opening ----

static bool check_version(const Store *store, int64_t version, Error *err) {
    if (version > STORE_FORMAT_VERSION)
        return fail(err,
                    "%s has format version %lld, newer than the version %d that this nnl reads",
                    store->name, (long long)version, STORE_FORMAT_VERSION);
    return version >= 1 || fail(err, "%s is damaged: it has no format version", store->name);
}

static bool check_header(const Store *store, const Header *header, Error *err) {
    if (!header->is_database) return fail(err, "%s is not a model file", store->name);
    // With a journal beside it, a short file may be in the middle of a write.
    bool at_rest = !has_journal(store->path);
    int64_t size = size_of(store->path, "");
    if (size < HEADER_BYTES) return fail(err, "%s is cut short, within its header", store->name);
    if (header->application_id != APPLICATION_ID)
        return fail(err, "%s is an SQLite database, but not a model file", store->name);
    if (!check_version(store, header->version, err)) return false;
    if (at_rest && size < header->expected_bytes)
        return fail(err, "%s is cut short: it has %lld of its %lld bytes", store->name,
                    (long long)size, (long long)header->expected_bytes);
    return true;
}

static bool resolve(Store *store, Error *err) {
    struct stat info;
    if (stat(store->name, &info) != 0) return fail_errno(err, "cannot open %s", store->name);
    if (S_ISDIR(info.st_mode)) return fail(err, "%s is a directory, not a model file", store->name);
    if (!S_ISREG(info.st_mode))
        return fail(err, "%s is a pipe or a device, not a model file", store->name);
    return realpath(store->name, store->path) || fail_errno(err, "cannot open %s", store->name);
}

// In WAL mode even a reader makes files, which it cannot or should not do here.
static DatabaseMode reading_mode(const Store *store, const Header *header) {
    bool immutable =
        header->in_wal_mode && size_of(store->path, "-wal") < 0 && !is_writable(store->path);
    return immutable ? DATABASE_READ_IMMUTABLE : DATABASE_READ;
}

static bool connect_reader(Store *store, Error *err) {
    Header header;
    if (!read_header(store->path, store->name, &header, err) || !check_header(store, &header, err))
        return false;
    store->reading_mode = reading_mode(store, &header);
    int64_t version; // the WAL may hold a later header than the file does
    if (store_connect(store, false, &store->db, err) && database_configure(&store->db, err) &&
        database_integer(&store->db, "PRAGMA user_version", NULL, &version, err) &&
        check_version(store, version, err) && store_note_edits(store, err))
        return true;
    database_close(&store->db);
    return false;
}

// A read that fails may make SQLite roll back, and that releases origins while the read holds it.
static bool init_mutex(pthread_mutex_t *mutex) {
    pthread_mutexattr_t kind;
    if (pthread_mutexattr_init(&kind) != 0) return false;
    bool ok = pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE) == 0 &&
              pthread_mutex_init(mutex, &kind) == 0;
    pthread_mutexattr_destroy(&kind);
    return ok;
}

static Store *new_store(const char *name, Error *err) {
    Store *store = malloc(sizeof *store);
    if (store) *store = (Store){.refs = 1, .name = strdup(name)};
    if (store && store->name && init_mutex(&store->mutex)) return store;
    if (store) free(store->name);
    free(store);
    fail_memory(err);
    return NULL;
}

Store *store_open(const char *path, Error *err) {
    Store *store = new_store(path, err);
    if (!store || (resolve(store, err) && connect_reader(store, err))) return store;
    store_release(store);
    return NULL;
}

bool store_connect(const Store *store, bool to_write, Database *db, Error *err) {
    bool writes = to_write && !store->sealed && is_writable(store->path);
    DatabaseMode mode = writes ? DATABASE_WRITE : store->reading_mode;
    if (!database_open(db, store->path, store->name, mode, err)) return false;
    db->recovers = !writes;
    return true;
}

static bool has_moved(const Store *store) {
    int moved = 0;
    sqlite3_file_control(store->db.sqlite, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

bool store_check_own(const Store *store, Error *err) {
    return !has_moved(store) || !has_journal(store->path) ||
           fail(err, "cannot read %s: it was replaced meanwhile", store->name);
}

static bool check_borrowed(Store *store, Error *err) {
    int64_t application_id, version;
    return database_integer(&store->db, "PRAGMA main.application_id", NULL, &application_id, err) &&
           (application_id == APPLICATION_ID ||
            fail(err, "%s is an SQLite database, but not a model file", store->name)) &&
           database_integer(&store->db, "PRAGMA main.user_version", NULL, &version, err) &&
           check_version(store, version, err);
}

Store *store_borrow(sqlite3 *sqlite, const char *name, Error *err) {
    Store *store = new_store(name, err);
    if (!store) return NULL;
    const char *path = sqlite3_db_filename(sqlite, "main");
    snprintf(store->path, sizeof store->path, "%s", path ? path : "");
    store->db = (Database){.sqlite = sqlite, .name = store->name, .is_borrowed = true};
    if (check_borrowed(store, err)) return store;
    store_release(store);
    return NULL;
}

const char *store_name(const Store *store) { return store->name; }

bool store_note_edits(Store *store, Error *err) {
    return database_integer(&store->db, "SELECT value FROM nnl_meta WHERE name = 'edits'", NULL,
                            &store->session.edits_seen, err);
}

// ---- Writing ----

// The WAL is emptied once it has 4 MiB, which spares small checkpoints all syncs but one.
static bool connect_writer(const Store *store, Database *db, Error *err) {
    static const char settings[] = "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL;"
                                   "PRAGMA wal_autocheckpoint = 256;";
    if (has_moved(store))
        return fail(err, "cannot write %s: it was replaced or removed meanwhile", store->name);
    return database_open(db, store->path, store->name, DATABASE_WRITE, err) &&
           database_configure(db, err) && database_script(db, settings, err);
}

bool store_seal(Store *store, const char *reason, Error *err) {
    free(store->sealed);
    return (store->sealed = strdup(reason)) != NULL || fail_memory(err);
}

bool store_check_unsealed(const Store *store, Error *err) {
    return !store->sealed || fail(err, "%s", store->sealed);
}

bool store_claim(Store *store, Error *err) {
    if (store->lock.path) return true;
    if (!store_check_unsealed(store, err)) return false;
    if (!writer_lock_take(&store->lock, store->path, store->name, err)) return false;
    Database db = {0};
    if (!connect_writer(store, &db, err)) {
        database_close(&db);
        writer_lock_drop(&store->lock);
        return false;
    }
    database_close(&store->db);
    store->db = db;
    return true;
}

// Leaving WAL mode needs the file to ourselves, so wait a little for readers that come and go. If
// one stays, at least move everything into the main file. Nothing is lost should that fail too.
static void leave_wal_mode(Database *db) {
    enum { ATTEMPTS = 20, PAUSE_MILLISECONDS = 25 };
    Error ignored;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (database_script(db, "PRAGMA journal_mode = DELETE", &ignored)) return;
        if (sqlite3_errcode(db->sqlite) != SQLITE_BUSY) return;
        sqlite3_sleep(PAUSE_MILLISECONDS);
    }
    database_script(db, "PRAGMA wal_checkpoint(TRUNCATE)", &ignored);
}

bool store_is_claimed(const Store *store) { return store->lock.path != NULL; }

void store_unclaim(Store *store) {
    if (store->lock.path && !store->db.is_borrowed) leave_wal_mode(&store->db);
    store->db.writable = false;
    writer_lock_drop(&store->lock);
}

// ---- Closing ----

Store *store_retain(Store *store) {
    atomic_fetch_add(&store->refs, 1);
    return store;
}

// Leaves one file of what killed writers and other readers left, unless that is still in use.
static void clear_up(const char *path) {
    if (!is_writable(path)) return;
    if (writer_lock_sweep(path) && has_companions(path)) database_tidy(path);
}

void store_release(Store *store) {
    if (atomic_fetch_sub(&store->refs, 1) > 1) return;
    bool was_connected = store->db.sqlite && !store->db.is_borrowed;
    database_close(&store->db);
    if (was_connected) clear_up(store->path);
    pthread_mutex_destroy(&store->mutex);
    array_free(&store->cache.bytes);
    free(store->sealed);
    free(store->name);
    free(store);
}

void store_close(Store *store) {
    if (!store) return;
    store_unclaim(store);
    store_release(store);
}
