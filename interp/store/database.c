// database.c: opening SQLite safely, running statements, and putting its failures into words.
#include "interp/store/database.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lang/base/array.h"

enum { BUSY_MILLISECONDS = 5000 };

static const char disk_full[] = "the disk is full (no space left on device)";

bool database_damaged(const Database *db, Error *err, const char *format, ...) {
    char cause[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    return fail(err, "%s is damaged: %s", db->name, cause);
}

// What the system said to the last call that failed. SQLite notes it for only some of its errors.
static int system_error(const Database *db) {
    int number = sqlite3_system_errno(db->sqlite);
    if (!number) sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_LAST_ERRNO, &number);
    return number;
}

static bool is_half_written(const Database *db) {
    return sqlite3_extended_errcode(db->sqlite) == SQLITE_READONLY_ROLLBACK;
}

bool database_fail(const Database *db, Error *err) {
    const char *verb = db->writable ? "write" : "read";
    const char *cause = sqlite3_errmsg(db->sqlite);
    switch (sqlite3_errcode(db->sqlite)) {
    case SQLITE_NOMEM: return fail_memory(err);
    case SQLITE_ERROR: // our SQL is sound, so the tables are not
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: return database_damaged(db, err, "%s", cause);
    case SQLITE_INTERRUPT: return fail(err, "interrupted") || error_mark(err, ERROR_INTERRUPTED);
    case SQLITE_BUSY: cause = "it is locked by another process"; break;
    case SQLITE_FULL: cause = disk_full; break;
    case SQLITE_READONLY:
        cause = is_half_written(db) ? "a write was cut short, and only a program that may write "
                                      "the file and its folder can undo that"
                                    : "the file or its folder is read-only";
        break;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        if (system_error(db)) cause = strerror(system_error(db));
        break;
    default: break;
    }
    return fail(err, "cannot %s %s: %s", verb, db->name, cause);
}

// SQLite may be built to take any name for a URI, so every path is spelt as one.
static char *uri_of(const char *path, DatabaseMode mode) {
    Text uri = {0};
    text_add(&uri, "file://");
    for (const char *c = path; *c; c++) {
        if (strchr("%?#", *c))
            text_format(&uri, "%%%02X", (unsigned)*c);
        else
            text_add_bytes(&uri, c, 1);
    }
    if (mode == DATABASE_READ_IMMUTABLE) text_add(&uri, "?immutable=1");
    return text_take(&uri);
}

bool database_open(Database *db, const char *path, const char *name, DatabaseMode mode,
                   Error *err) {
    *db = (Database){.name = name, .writable = mode == DATABASE_WRITE};
    char *uri = uri_of(path, mode);
    if (!uri) return fail_memory(err);
    int access = db->writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    int status =
        sqlite3_open_v2(uri, &db->sqlite, access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    free(uri);
    if (status == SQLITE_OK) return true;
    database_fail(db, err);
    database_close(db);
    return false;
}

bool remove_companions(const char *path, Error *err) {
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char name[PATH_MAX + 16];
        snprintf(name, sizeof name, "%s%s", path, suffixes[i]);
        if (unlink(name) != 0 && errno != ENOENT) return fail_errno(err, "cannot remove %s", name);
    }
    return true;
}

// SQLite would ignore for ever a journal that is still there once we hold the lock, and in rollback
// mode a WAL too.
void database_tidy(const char *path) {
    Database db;
    Error ignored;
    if (!database_open(&db, path, path, DATABASE_WRITE, &ignored)) return;
    if (database_script(&db, "BEGIN IMMEDIATE", &ignored)) {
        unlink(sqlite3_filename_journal(sqlite3_db_filename(db.sqlite, "main")));
        Query mode = query_start(&db, "PRAGMA journal_mode", NULL, &ignored);
        if (query_next(&mode) && strcmp(query_word(&mode, 0), "delete") == 0)
            remove_companions(path, &ignored);
        query_end(&mode);
    }
    database_close(&db);
}

// A writer may be killed at any time in a reader's life. Returns whether to try again.
static bool recover(const Database *db) {
    if (!db->recovers || !is_half_written(db)) return false;
    database_tidy(sqlite3_db_filename(db->sqlite, "main"));
    return true;
}

bool database_open_memory(Database *db, const char *name, Error *err) {
    *db = (Database){.name = name};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(":memory:", &db->sqlite, flags, NULL) == SQLITE_OK) return true;
    database_close(db);
    return fail_memory(err);
}

// A foreign trigger could delete chunks, and a view or a virtual table in the place of one of our
// tables might never end. Mapped pages would count as our memory, and crash us if the file shrank.
static bool configure(Database *db, bool is_for_user, Error *err) {
    static const char *harmless_modules[] = {"json_each", "json_tree", NULL};
    const struct {
        int option, value;
    } guards[] = {
        {SQLITE_DBCONFIG_DEFENSIVE, 1},
        {SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0},
        {SQLITE_DBCONFIG_ENABLE_VIEW, is_for_user},
        {SQLITE_DBCONFIG_ENABLE_TRIGGER, 0},
        {SQLITE_DBCONFIG_DQS_DML, 0},
    };
    bool ok = sqlite3_busy_timeout(db->sqlite, BUSY_MILLISECONDS) == SQLITE_OK &&
              (is_for_user || sqlite3_drop_modules(db->sqlite, harmless_modules) == SQLITE_OK);
    for (size_t i = 0; ok && i < COUNT_OF(guards); i++)
        ok = sqlite3_db_config(db->sqlite, guards[i].option, guards[i].value, NULL) == SQLITE_OK;
    if (!ok)
        return fail(err, "cannot open %s: SQLite %s is too old", db->name, sqlite3_libversion());
    return database_script(db,
                           "PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0;"
                           "PRAGMA secure_delete = OFF; PRAGMA cache_size = -512;",
                           err);
}

bool database_configure(Database *db, Error *err) { return configure(db, false, err); }
bool database_configure_for_user(Database *db, Error *err) { return configure(db, true, err); }

void database_close(Database *db) {
    for (size_t i = 0; i < db->statements.count; i++)
        sqlite3_finalize(db->statements.entries[i].value);
    table_free(&db->statements);
    if (!db->is_borrowed) sqlite3_close(db->sqlite);
    *db = (Database){0};
}

Cell cell_null(void) { return (Cell){.type = SQLITE_NULL}; }
Cell cell_integer(int64_t integer) { return (Cell){.type = SQLITE_INTEGER, .integer = integer}; }

Cell cell_real(double real) {
    return isnan(real) ? cell_null() : (Cell){.type = SQLITE_FLOAT, .real = real};
}

Cell cell_text(const char *text) {
    return text ? (Cell){.type = SQLITE_TEXT, .bytes = text, .size = strlen(text)} : cell_null();
}

Cell cell_blob(const void *bytes, size_t size) {
    return (Cell){.type = SQLITE_BLOB, .bytes = bytes, .size = size};
}

int cell_bind(sqlite3_stmt *statement, int index, const Cell *cell) {
    switch (cell->type) {
    case SQLITE_INTEGER: return sqlite3_bind_int64(statement, index, cell->integer);
    case SQLITE_FLOAT: return sqlite3_bind_double(statement, index, cell->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(statement, index, cell->bytes, cell->size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, index, cell->bytes, cell->size, SQLITE_STATIC);
    default: return sqlite3_bind_null(statement, index);
    }
}

static sqlite3_stmt *prepare(Database *db, const char *sql, Error *err) {
    sqlite3_stmt *statement = table_get(&db->statements, sql);
    if (statement) return statement;
    int status = sqlite3_prepare_v2(db->sqlite, sql, -1, &statement, NULL);
    if (status != SQLITE_OK && recover(db))
        status = sqlite3_prepare_v2(db->sqlite, sql, -1, &statement, NULL);
    if (status != SQLITE_OK) {
        database_fail(db, err);
        return NULL;
    }
    if (db->is_borrowed || table_set(&db->statements, sql, statement)) return statement;
    sqlite3_finalize(statement);
    fail_memory(err);
    return NULL;
}

Query query_start(Database *db, const char *sql, const Cell *cells, Error *err) {
    Query query = {.db = db, .statement = prepare(db, sql, err), .err = err};
    query.failed = !query.statement;
    int count = cells ? sqlite3_bind_parameter_count(query.statement) : 0;
    for (int i = 0; i < count && !query.failed; i++)
        if (cell_bind(query.statement, i + 1, &cells[i]) != SQLITE_OK)
            query.failed = !database_fail(db, err);
    return query;
}

bool query_next(Query *query) {
    if (query->failed) return false;
    int status = sqlite3_step(query->statement);
    if (status == SQLITE_READONLY && recover(query->db)) status = sqlite3_step(query->statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        query->failed = !database_fail(query->db, query->err);
    return status == SQLITE_ROW;
}

bool query_end(Query *query) {
    sqlite3_stmt *statement = query->statement;
    int status = query->db->is_borrowed ? sqlite3_finalize(statement) : sqlite3_reset(statement);
    if (status != SQLITE_OK && !query->failed) return database_fail(query->db, query->err);
    return !query->failed;
}

void query_reject(Query *query, int column) {
    if (query->failed) return;
    query->failed = true;
    const char *name = sqlite3_column_name(query->statement, column);
    if (name)
        database_damaged(query->db, query->err, "a row has a missing or invalid '%s'", name);
    else
        fail_memory(query->err);
}

bool query_allocated(Query *query, bool allocated) {
    if (!allocated && !query->failed) query->failed = !fail_memory(query->err);
    return allocated;
}

int query_type(const Query *query, int column) {
    return sqlite3_column_type(query->statement, column);
}

int64_t query_integer(Query *query, int column) {
    if (query_type(query, column) == SQLITE_INTEGER)
        return sqlite3_column_int64(query->statement, column);
    query_reject(query, column);
    return 0;
}

bool query_flag(Query *query, int column) {
    int64_t flag = query_integer(query, column);
    if (flag != 0 && flag != 1) query_reject(query, column);
    return flag == 1;
}

const char *query_word(Query *query, int column) {
    if (query_type(query, column) == SQLITE_TEXT) {
        const char *text = (const char *)sqlite3_column_text(query->statement, column);
        query_allocated(query, text);
        if (text && strlen(text) == (size_t)sqlite3_column_bytes(query->statement, column))
            return text;
    }
    query_reject(query, column);
    return "";
}

const char *query_text(Query *query, int column, Arena *arena) {
    const char *copy = arena_string(arena, query_word(query, column));
    return query_allocated(query, copy) ? copy : "";
}

const char *query_text_or_null(Query *query, int column, Arena *arena) {
    return query_type(query, column) == SQLITE_NULL ? NULL : query_text(query, column, arena);
}

bool database_run(Database *db, const char *sql, const Cell *cells, Error *err) {
    Query query = query_start(db, sql, cells, err);
    query_next(&query);
    return query_end(&query);
}

bool database_integer(Database *db, const char *sql, const Cell *cells, int64_t *result,
                      Error *err) {
    Query query = query_start(db, sql, cells, err);
    bool found = query_next(&query) && query_type(&query, 0) != SQLITE_NULL;
    *result = found ? query_integer(&query, 0) : 0;
    return query_end(&query);
}

bool database_script(Database *db, const char *sql, Error *err) {
    int status = sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL);
    if (status != SQLITE_OK && recover(db))
        status = sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL);
    return status == SQLITE_OK || database_fail(db, err);
}

void database_rollback(Database *db) {
    if (!sqlite3_get_autocommit(db->sqlite)) sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
}

bool database_check_room(Database *db, Error *err) {
    enum { MARGIN_BYTES = 1 << 20 }; // for the pages that are still in the cache
    int64_t pages, page_bytes;
    if (!database_integer(db, "PRAGMA page_count", NULL, &pages, err) ||
        !database_integer(db, "PRAGMA page_size", NULL, &page_bytes, err))
        return false;
    const char *path = sqlite3_db_filename(db->sqlite, "main");
    struct stat file;
    struct statvfs disk;
    if (stat(path, &file) != 0 || statvfs(path, &disk) != 0 || disk.f_blocks == 0)
        return true; // there is no telling
    int64_t growth = pages * page_bytes - file.st_size;
    uint64_t room = (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    return growth <= MARGIN_BYTES || (uint64_t)growth + MARGIN_BYTES <= room ||
           fail(err, "cannot write %s: %s", db->name, disk_full);
}
