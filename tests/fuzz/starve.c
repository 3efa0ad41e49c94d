// starve.c: fails a program's allocations in turn, its own and SQLite's. It is linked around
// `main`:
//
//     starved_nnl init m.nnl -o m.db + tree m.db + ...
//
// The command must then stop with an error, or else print and write just what it does when nothing
// fails. Whether it frees everything is for LeakSanitizer to say. An error that does not speak of
// memory gets a note. Every run starts from the files that the command before left in the folder.
//
// With $STARVE_ALL, each allocation fails once alone and once along with all that follow it.
// Without, those two take turns, and one is passed over if an earlier one had the same callers.
#include <dirent.h>
#include <execinfo.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "interp/store/store.h"
#include "tests/fuzz/fixture.h"
#include "tests/fuzz/ration.h"

int program_main(int count, char **words) __asm__("__real_main");
int starve_main(int count, char **words) __asm__("__wrap_main");
extern const char program_start[] __asm__("__executable_start"), program_end[] __asm__("etext");

enum { CALLERS = 7, MOST_ALLOCATIONS = 1 << 20, PLACES = 1 << 20, MOST_WORDS = 32 };

// ---- Allocations

static size_t made, first_refused, last_refused;
static bool is_thorough, is_chosen[MOST_ALLOCATIONS], is_seen[PLACES];

// The callers that count are the program's, of which the first few are this machinery.
static bool choose(size_t size) {
    (void)size;
    void *callers[40];
    uint64_t place = 0;
    int depth = backtrace(callers, COUNT_OF(callers));
    for (int i = 0, own = 0; i < depth && own < CALLERS; i++) {
        uintptr_t offset = (uintptr_t)callers[i] - (uintptr_t)program_start;
        if (offset >= (uintptr_t)program_end - (uintptr_t)program_start) continue;
        place = hash_mix(place + offset);
        own++;
    }
    require(made < MOST_ALLOCATIONS);
    is_chosen[made++] = !is_seen[place % PLACES] || is_thorough;
    is_seen[place % PLACES] = true;
    return true;
}

static bool refuse(size_t size) {
    (void)size;
    size_t index = made++;
    return index < first_refused || index > last_refused;
}

// ---- Files

typedef struct {
    char name[256];
    Text bytes;
} File;

static ARRAY(File) kept;

static void each_file(void (*visit)(const char *name)) {
    DIR *folder = opendir(".");
    require(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(entry->d_name);
    closedir(folder);
}

static void keep_file(const char *name) {
    File file = {0};
    snprintf(file.name, sizeof file.name, "%s", name);
    get_file(name, &file.bytes);
    require(array_push(&kept, file));
}

static void remove_file(const char *name) { require(unlink(name) == 0); }

static void restore_files(void) {
    each_file(remove_file);
    for (const File *file = kept.items; file < kept.items + kept.count; file++)
        put_file(file->name, text_string(&file->bytes), file->bytes.length);
}

static uint64_t digest; // of the output and the files, in any order

static int digest_row(void *context, int count, char **cells, char **names) {
    (void)context, (void)names;
    for (int i = 0; i < count; i++) digest += cells[i] ? hash_bytes(cells[i], strlen(cells[i])) : 1;
    return 0;
}

static void digest_file(const char *name) {
    Text bytes = {0};
    sqlite3 *db = NULL;
    if (store_recognizes(name)) { // its bytes tell the time
        sqlite3_open(name, &db);
        require(sqlite3_exec(db,
                             "SELECT * FROM tensor_history; SELECT * FROM hyperparams;"
                             "SELECT * FROM sources; SELECT * FROM assets; SELECT * FROM nnl_state",
                             digest_row, NULL, NULL) == SQLITE_OK);
        sqlite3_close(db);
    } else if (!strstr(name, ".db-")) {
        get_file(name, &bytes);
        digest += hash_bytes(text_string(&bytes), bytes.length);
    }
    text_free(&bytes);
}

// ---- Runs

static FILE *report;
static char complaint[2048]; // the end of what the last run wrote to standard error

static int run(int count, char **words, Ration *ration) {
    char *copy[MOST_WORDS] = {0};
    require(count < MOST_WORDS);
    memcpy((void *)copy, (void *)words, (size_t)count * sizeof *words);
    restore_files();
    int terminal = dup(STDERR_FILENO), errors = memfd_create("errors", 0);
    require(freopen("output", "w", stdout) && dup2(errors, STDERR_FILENO) >= 0);
    made = 0;
    ration_memory(ration);
    int status = program_main(count, copy);
    ration_memory(NULL);
    require(fflush(stdout) == 0 && dup2(terminal, STDERR_FILENO) >= 0);

    off_t start = lseek(errors, 0, SEEK_END) - (off_t)sizeof complaint + 1;
    memset(complaint, 0, sizeof complaint);
    require(pread(errors, complaint, sizeof complaint - 1, start > 0 ? start : 0) >= 0);
    close(errors);
    close(terminal);
    digest = 0;
    if (status == 0) each_file(digest_file);
    return status;
}

static bool survives(int count, char **words, size_t last, uint64_t expected) {
    last_refused = last;
    int descriptor = lowest_free_descriptor(), status = run(count, words, refuse);
    const char *fault = NULL;
    if (status == 0 && digest != expected) fault = "the result differs\n";
    if (status != 0 && !strstr(complaint, "error: ")) fault = "it fails without an error\n";
    if (lowest_free_descriptor() != descriptor) fault = "a file was left open\n";
    if (fault || (status != 0 && !strstr(complaint, "memory")))
        fprintf(report, "%s: %s without allocation %zu%s: %s", fault ? "FAULT" : "note", words[1],
                first_refused, last > first_refused ? " and the rest" : "",
                fault ? fault : complaint);
    return !fault;
}

static bool starve(int count, char **words) {
    each_file(keep_file);
    bool ok = run(count, words, NULL) == 0 && run(count, words, choose) == 0;
    if (!ok) fprintf(report, "%s fails with all the memory it wants: %s", words[1], complaint);
    uint64_t expected = digest;
    size_t total = ok ? made : 0, tried = 0;
    for (first_refused = 0; first_refused < total; first_refused++) {
        if (!is_chosen[first_refused]) continue;
        if (is_thorough || tried % 2 == 0) ok &= survives(count, words, first_refused, expected);
        if (is_thorough || tried % 2 == 1) ok &= survives(count, words, SIZE_MAX, expected);
        tried++;
    }
    fprintf(report, "%s: failed %zu of %zu allocations\n", words[1], tried, total);
    run(count, words, NULL);
    while (kept.count > 0) text_free(&kept.items[--kept.count].bytes);
    return ok;
}

int starve_main(int count, char **words) {
    bool ok = true;
    require((report = fdopen(dup(STDOUT_FILENO), "w")) && setvbuf(report, NULL, _IOLBF, 0) == 0);
    is_thorough = getenv("STARVE_ALL") != NULL;
    ration_sqlite();
    for (int start = 0, end = 1; start + 1 < count; start = end++) {
        while (end < count && strcmp(words[end], "+") != 0) end++;
        words[start] = words[0];
        ok &= starve(end - start, words + start);
    }
    fclose(report);
    return !ok;
}
