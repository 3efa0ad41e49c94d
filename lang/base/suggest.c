// suggest.c: edit distance, in which case is free and swapping two neighbours is one edit.
#include "lang/base/suggest.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 200 };

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static bool alike(char a, char b) { return tolower((unsigned char)a) == tolower((unsigned char)b); }

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++) rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = above[j - 1] + !alike(a[i - 1], b[j - 1]);
            row[j] = smaller(replaced, 1 + smaller(above[j], row[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

Suggestion suggest_for(const char *wrong) {
    return (Suggestion){.wrong = wrong, .distance = strlen(wrong) / 3 + 1};
}

void suggest_consider(Suggestion *suggestion, const char *candidate) {
    size_t wrong = strlen(suggestion->wrong), length = strlen(candidate);
    if (wrong > LONGEST_NAME || length > LONGEST_NAME || !strcmp(suggestion->wrong, candidate))
        return;
    size_t distance = edit_distance(suggestion->wrong, wrong, candidate, length);

    // An abbreviation, such as `eps` for `epsilon`, is as near as the worst slip that counts.
    if (wrong >= 3 && starts_with(candidate, suggestion->wrong))
        distance = smaller(distance, wrong / 3);

    // Of two that are as near, such as `softmax` and `Softmax`, the first letter decides.
    const char *best = suggestion->best;
    bool wins_tie = best && *candidate == *suggestion->wrong && *best != *candidate;
    if (distance >= suggestion->distance + wins_tie) return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}

bool suggest_append(const Suggestion *suggestion, Error *err) {
    return suggestion->best && error_append(err, "; did you mean '%s'?", suggestion->best);
}
