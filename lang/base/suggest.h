// suggest.h: finds the name that a misspelt one was meant to be.
//
//     Suggestion guess = suggest_for("lenght");
//     for (...) suggest_consider(&guess, name);
//     fail(err, "unknown name 'lenght'");
//     return suggest_append(&guess, err);
#pragma once

#include "lang/base/error.h"

typedef struct {
    const char *wrong;
    const char *best; // borrowed from the candidates; NULL while none is near enough
    size_t distance;  // what a candidate has to beat
} Suggestion;

Suggestion suggest_for(const char *wrong);
void suggest_consider(Suggestion *suggestion, const char *candidate);

// Adds "; did you mean 'best'?" to the error when there is a best. Returns false.
bool suggest_append(const Suggestion *suggestion, Error *err);
