// normal_form.c: normalizes one cluster at a time: a character, and those that may combine with it.
//
// utf8proc has the tables. Its own functions for whole strings would lose the extents, and take
// quadratic time on a long run of marks.
#include "interp/tokenizer/normal_form.h"

#include <utf8proc.h>

enum { MAX_DECOMPOSITION = 18 };

typedef struct {
    int32_t code;
    uint32_t order; // of arrival
} Mark;

typedef struct {
    ARRAY(int32_t) codes;
    ARRAY(Mark) marks; // room to sort in
} Cluster;

static int class_of(int32_t code) { return utf8proc_get_property(code)->combining_class; }

static int compare_marks(const void *first, const void *second) {
    const Mark *a = first, *b = second;
    int difference = class_of(a->code) - class_of(b->code);
    return difference ? difference : (a->order > b->order) - (a->order < b->order);
}

// Puts each run of marks in the order of their combining classes.
static void sort_marks(Cluster *cluster) {
    int32_t *codes = cluster->codes.items;
    Mark *marks = cluster->marks.items;
    for (size_t first = 0, count = 0; first < cluster->codes.count; first += count + 1) {
        for (count = 0; first + count < cluster->codes.count && class_of(codes[first + count]);
             count++)
            marks[count] = (Mark){codes[first + count], (uint32_t)count};
        if (count < 2) continue;
        qsort(marks, count, sizeof *marks, compare_marks);
        for (size_t i = 0; i < count; i++) codes[first + i] = marks[i].code;
    }
}

static void flush(Cluster *cluster, NormalForm form, Extent extent, Draft *out) {
    ptrdiff_t count = (ptrdiff_t)cluster->codes.count;
    if (count > 1) sort_marks(cluster);
    if (count > 1 && form.composes)
        count = utf8proc_normalize_utf32(cluster->codes.items, count,
                                         UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    for (ptrdiff_t i = 0; i < count; i++)
        draft_add_code(out, (uint32_t)cluster->codes.items[i], extent);
    cluster->codes.count = 0;
}

// Marks do, and the vowels and final consonants of Hangul.
static bool may_combine(int32_t code) {
    if (code < 0x300) return false;
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
           (code >= 0x1161 && code <= 0x11C2 && code != 0x11A7);
}

void normal_form_apply(NormalForm form, Piece piece, Draft *out) {
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (form.is_compatible ? UTF8PROC_COMPAT : 0);
    Cluster cluster = {0};
    size_t begin = 0;
    for (size_t at = 0, end = 0; at < piece.length && !out->text.failed; at = end) {
        uint32_t code = 0;
        int32_t parts[MAX_DECOMPOSITION];
        end = piece_next(piece, at, &code);
        ptrdiff_t count =
            utf8proc_decompose_char((int32_t)code, parts, MAX_DECOMPOSITION, options, NULL);
        if (at > 0 && !may_combine(parts[0])) {
            flush(&cluster, form, piece_extent(piece, begin, at), out);
            begin = at;
        }
        for (ptrdiff_t i = 0; i < count && i < MAX_DECOMPOSITION; i++)
            if (!array_reserve(&cluster.marks, cluster.codes.count + 1) ||
                !array_push(&cluster.codes, parts[i]))
                out->text.failed = true;
    }
    if (cluster.codes.count) flush(&cluster, form, piece_extent(piece, begin, piece.length), out);
    array_free(&cluster.codes);
    array_free(&cluster.marks);
}
