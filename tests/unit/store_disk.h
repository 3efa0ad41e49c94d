// store_disk.h: a disk that fails, as SQLite's default VFS.
//
// Between disk_watch and disk_rest, each call that changes a file in the working folder is an
// event. An event can be made to fail, and before each the test may copy the folder as a kill or a
// power cut would leave it. For that the disk remembers what each file held when it was last
// synced.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "lang/base/table.h"
#include "tests/unit/store_fixture.h"

enum { SECTOR = 4096, MOST_FILES = 16 };

typedef enum { FAULT_NONE, FAULT_ONCE, FAULT_FULL, FAULT_GONE } Fault; // the last two last
typedef enum { CRASH_KILL, CRASH_ALL_LOST, CRASH_SOME_LOST, CRASH_COUNT } Crash;

typedef struct {
    ino_t inode; // 0 in a vacant slot, and for a deleted file
    Text synced;
    char ghost[NAME_MAX + 1]; // the name of a deleted file, until its folder is synced
} DiskFile;

static struct {
    sqlite3_vfs vfs, *real;
    bool is_watching;
    int events, syncs;
    Fault fault;
    int fault_at;
    void (*before_event)(bool is_sync);
    DiskFile files[MOST_FILES];
} disk;

// ---- What is on the platter

static inline void put_file(const char *place, const char *name, const Text *text) {
    char path[PATH_MAX + NAME_MAX + 2];
    snprintf(path, sizeof path, "%s/%s", place, name);
    write_bytes(path, text);
}

static inline DiskFile *disk_file(const char *path) {
    struct stat info;
    DiskFile *vacant = NULL;
    if (stat(path, &info) != 0) return NULL;
    for (DiskFile *file = disk.files; file < disk.files + MOST_FILES; file++) {
        if (file->inode == info.st_ino) return file;
        if (!file->inode && !*file->ghost) vacant = file;
    }
    ck_assert_ptr_nonnull(vacant);
    text_free(&vacant->synced);
    vacant->inode = info.st_ino;
    return vacant;
}

static inline void note_sync(const char *path) {
    DiskFile *file = disk.before_event ? disk_file(path) : NULL;
    if (!file) return;
    text_free(&file->synced);
    file->synced = content_of(path);
}

static inline void note_folder_sync(void) {
    for (int i = 0; i < MOST_FILES; i++) disk.files[i].ghost[0] = '\0';
}

// Each sector that was not synced is new, old or, past the old end, zeros.
static inline void lose_some(Text *now, const Text *synced, uint64_t seed) {
    for (size_t at = 0; at < now->length; at += SECTOR) {
        if (hash_mix(seed + at) % 3) continue;
        size_t count = now->length - at < SECTOR ? now->length - at : SECTOR;
        size_t old = at < synced->length ? synced->length - at : 0;
        memset(now->bytes + at, 0, count);
        if (old) memcpy(now->bytes + at, synced->bytes + at, old < count ? old : count);
    }
}

static inline void disk_copy(const char *place, Crash crash) {
    for (int i = 0; crash != CRASH_KILL && i < MOST_FILES; i++)
        if (*disk.files[i].ghost) put_file(place, disk.files[i].ghost, &disk.files[i].synced);
    DIR *entries = opendir(".");
    ck_assert_ptr_nonnull(entries);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (!is_visible(entry)) continue;
        Text now = content_of(entry->d_name);
        const Text *synced = &disk_file(entry->d_name)->synced;
        if (crash == CRASH_SOME_LOST) lose_some(&now, synced, hash_mix((uint64_t)disk.events));
        put_file(place, entry->d_name, crash == CRASH_ALL_LOST ? synced : &now);
        text_free(&now);
    }
    closedir(entries);
}

// ---- Events

// Returns whether the event fails, and then sets errno. A full disk refuses only what takes room.
static inline bool event_fails(bool takes_room, bool is_sync) {
    if (!disk.is_watching) return false;
    if (disk.before_event) {
        disk.is_watching = false;
        disk.before_event(is_sync);
        disk.is_watching = true;
    }
    int event = disk.events++;
    disk.syncs += is_sync;
    errno = disk.fault == FAULT_FULL ? ENOSPC : EIO;
    if (disk.fault == FAULT_NONE || event < disk.fault_at) return false;
    return disk.fault == FAULT_FULL ? takes_room
                                    : disk.fault == FAULT_GONE || event == disk.fault_at;
}

// Our part of a file follows the real VFS's.
typedef struct {
    const char *path;
    bool is_new; // so SQLite syncs its folder with it
    const sqlite3_io_methods *real;
    sqlite3_io_methods methods;
} Opened;

static inline Opened *opened(sqlite3_file *file) {
    return (Opened *)((char *)file + disk.real->szOsFile);
}

// A write goes in two parts, so that it can be cut.
static inline int disk_write(sqlite3_file *file, const void *bytes, int count, sqlite3_int64 at) {
    sqlite3_int64 size = 0;
    opened(file)->real->xFileSize(file, &size);
    int head = count > SECTOR ? SECTOR : 0;
    int status = head ? opened(file)->real->xWrite(file, bytes, head, at) : SQLITE_OK;
    if (event_fails(at + count > size, false))
        return disk.fault == FAULT_FULL ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    if (status != SQLITE_OK) return status;
    return opened(file)->real->xWrite(file, (const char *)bytes + head, count - head, at + head);
}

static inline int disk_truncate(sqlite3_file *file, sqlite3_int64 size) {
    return event_fails(false, false) ? SQLITE_IOERR_TRUNCATE
                                     : opened(file)->real->xTruncate(file, size);
}

static inline int disk_sync(sqlite3_file *file, int flags) {
    (void)flags;
    if (event_fails(false, true)) return SQLITE_IOERR_FSYNC;
    if (!disk.is_watching) return SQLITE_OK;
    note_sync(opened(file)->path);
    if (opened(file)->is_new) note_folder_sync();
    opened(file)->is_new = false;
    return SQLITE_OK;
}

static inline int disk_map(sqlite3_file *file, int region, int size, int extends,
                           void volatile **out) {
    *out = NULL;
    return extends && event_fails(true, false)
               ? SQLITE_IOERR_SHMSIZE
               : opened(file)->real->xShmMap(file, region, size, extends, out);
}

static inline int disk_open(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                            int *out_flags) {
    (void)vfs;
    bool is_new = path && (flags & SQLITE_OPEN_CREATE) && access(path, F_OK) != 0;
    file->pMethods = NULL;
    if (is_new && event_fails(true, false)) return SQLITE_CANTOPEN;
    int status = disk.real->xOpen(disk.real, path, file, flags, out_flags);
    if (status != SQLITE_OK || !path) return status;
    Opened *ours = opened(file);
    *ours = (Opened){path, is_new, file->pMethods, *file->pMethods};
    ours->methods.xWrite = disk_write;
    ours->methods.xTruncate = disk_truncate;
    ours->methods.xSync = disk_sync;
    if (ours->real->xShmMap) ours->methods.xShmMap = disk_map;
    file->pMethods = &ours->methods;
    return SQLITE_OK;
}

static inline int disk_delete(sqlite3_vfs *vfs, const char *path, int syncs_folder) {
    (void)vfs;
    if (event_fails(false, false)) return SQLITE_IOERR_DELETE;
    DiskFile *file = disk.is_watching && disk.before_event ? disk_file(path) : NULL;
    if (file) {
        file->inode = 0;
        snprintf(file->ghost, sizeof file->ghost, "%s", strrchr(path, '/') + 1);
        if (syncs_folder) note_folder_sync();
    }
    return disk.real->xDelete(disk.real, path, false);
}

// A new file is synced outside SQLite, so this takes the place of the C library's.
int fsync(int descriptor) { // NOLINT(readability-inconsistent-declaration-parameter-name)
    char path[32];
    struct stat info;
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    if (fstat(descriptor, &info) != 0 || event_fails(false, true)) return -1;
    if (disk.is_watching) S_ISDIR(info.st_mode) ? note_folder_sync() : note_sync(path);
    return 0;
}

// ---- Control

static inline void disk_install(void) {
    disk.vfs = *(disk.real = sqlite3_vfs_find(NULL));
    disk.vfs.zName = "faulty";
    disk.vfs.szOsFile += (int)sizeof(Opened);
    disk.vfs.xOpen = disk_open;
    disk.vfs.xDelete = disk_delete;
    sqlite3_vfs_register(&disk.vfs, true);
}

// MODEL starts out synced.
static inline void disk_watch(Fault fault, int fault_at, void (*before_event)(bool is_sync)) {
    for (int i = 0; i < MOST_FILES; i++) {
        text_free(&disk.files[i].synced);
        disk.files[i] = (DiskFile){0};
    }
    disk.fault = fault;
    disk.fault_at = fault_at;
    disk.before_event = before_event;
    disk.events = disk.syncs = 0;
    note_sync(MODEL);
    disk.is_watching = true;
}

static inline void disk_rest(void) { disk.is_watching = false; }
