// archive.c: reads zip files through libzip, with one member open at a time.
#include "interp/formats/archive.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

struct Archive {
    int refs;
    Input *input;
    zip_t *zip;

    zip_file_t *file; // the member that was read last, or NULL
    size_t index;
    uint64_t position;
};

typedef struct {
    Input base;
    Archive *archive;
    size_t index;
    bool is_compressed;
    bool has_checksum; // PyTorch can be told to leave it out
} Member;

// ---- Members

static void close_file(Archive *archive) {
    if (archive->file) zip_fclose(archive->file);
    archive->file = NULL;
}

static bool fail_member(Member *member, const char *cause, Error *err) {
    fail(err, "%s is damaged: %s", member->base.name, cause);
    close_file(member->archive);
    return false;
}

static bool read_on(Member *member, size_t size, void *out, Error *err) {
    enum { MAX_READ = 1 << 30 };
    Archive *archive = member->archive;
    for (size_t done = 0; done < size;) {
        size_t wanted = size - done < MAX_READ ? size - done : MAX_READ;
        zip_int64_t got = zip_fread(archive->file, (char *)out + done, wanted);
        if (got < 0) return fail_member(member, zip_file_strerror(archive->file), err);
        if (got == 0) return fail_member(member, "it ends early", err);
        done += (size_t)got;
    }
    archive->position += size;
    return true;
}

static bool move_to(Member *member, uint64_t offset, Error *err) {
    Archive *archive = member->archive;
    if (!archive->file || archive->index != member->index || archive->position > offset) {
        close_file(archive);
        archive->file = zip_fopen_index(archive->zip, member->index, 0);
        archive->index = member->index;
        archive->position = 0;
        if (!archive->file)
            return fail(err, "cannot read %s: %s", member->base.name, zip_strerror(archive->zip));
    }
    // A short way, as over a header, is read even where it need not be: that keeps the checksum.
    char skipped[1 << 16];
    if (!member->is_compressed && offset - archive->position > sizeof skipped) {
        if (zip_fseek(archive->file, (zip_int64_t)offset, SEEK_SET) != 0)
            return fail_member(member, zip_file_strerror(archive->file), err);
        archive->position = offset;
    }
    while (archive->position < offset) {
        uint64_t left = offset - archive->position;
        if (!read_on(member, left < sizeof skipped ? left : sizeof skipped, skipped, err))
            return false;
    }
    return true;
}

static bool member_read(Input *input, uint64_t offset, size_t size, void *out, Error *err) {
    Member *member = (Member *)input;
    Archive *archive = member->archive;
    if (!move_to(member, offset, err) || !read_on(member, size, out, err)) return false;
    char beyond = 0; // libzip compares the checksum when it meets the end
    if (archive->position == input->size && member->has_checksum &&
        zip_fread(archive->file, &beyond, 1) != 0)
        return fail_member(member, "its checksum is wrong", err);
    return true;
}

static void member_close(Input *input) { archive_release(((Member *)input)->archive); }

Input *archive_member(Archive *archive, size_t index, Error *err) {
    zip_stat_t status;
    if (zip_stat_index(archive->zip, index, 0, &status) != 0) {
        fail(err, "%s is damaged: %s", archive->input->name, zip_strerror(archive->zip));
        return NULL;
    }
    char *name = format_string("%s (its member %s)", archive->input->name, status.name);
    if (!name) fail_memory(err);
    Member *member = name ? input_new(sizeof *member, name, err) : NULL;
    free(name);
    if (!member) return NULL;
    member->base.size = status.size;
    member->base.read = member_read;
    member->base.close = member_close;
    member->archive = archive;
    member->index = index;
    member->is_compressed = status.comp_method != ZIP_CM_STORE;
    member->has_checksum = status.crc != 0;
    archive->refs++;
    return &member->base;
}

// ---- The archive

size_t archive_count(const Archive *archive) {
    return (size_t)zip_get_num_entries(archive->zip, 0);
}

const char *archive_name(const Archive *archive, size_t index) {
    const char *name = zip_get_name(archive->zip, index, 0);
    return name ? name : "";
}

ptrdiff_t archive_find(const Archive *archive, const char *name) {
    return zip_name_locate(archive->zip, name, 0);
}

static bool open_zip(Archive *archive, Error *err) {
    const char *name = archive->input->name;
    int code = 0, descriptor = fcntl(archive->input->descriptor, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0) return fail_errno(err, "cannot open %s", name);
    archive->zip = zip_fdopen(descriptor, 0, &code);
    if (archive->zip) return true;
    close(descriptor);
    if (code == ZIP_ER_NOZIP) return fail(err, "%s is cut short: its zip archive has no end", name);
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    fail(err, "cannot read %s: %s", name, zip_error_strerror(&error));
    zip_error_fini(&error);
    return false;
}

// No read goes past the size that a member declares, so those sizes bound the work.
static bool check_growth(const Archive *archive, Error *err) {
    uint64_t total = 0;
    for (size_t i = 0; i < archive_count(archive); i++) {
        zip_stat_t status;
        if (zip_stat_index(archive->zip, i, 0, &status) == 0 &&
            __builtin_add_overflow(total, status.size, &total))
            total = UINT64_MAX;
    }
    return input_check_growth(archive->input, total, err);
}

Archive *archive_open(Input *input, Error *err) {
    Archive *archive = calloc(1, sizeof *archive);
    if (!archive) {
        fail_memory(err);
        return NULL;
    }
    *archive = (Archive){.refs = 1, .input = input_retain(input)};
    if (open_zip(archive, err) && check_growth(archive, err)) return archive;
    archive_release(archive);
    return NULL;
}

void archive_release(Archive *archive) {
    if (!archive || --archive->refs > 0) return;
    close_file(archive);
    if (archive->zip) zip_discard(archive->zip);
    input_release(archive->input);
    free(archive);
}
