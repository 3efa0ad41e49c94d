// stage.h: what the stages of a tokenizer.json share: their sequences, and their patterns.
#pragma once

#include "interp/formats/json.h"

enum { MAX_STAGES = 32 }; // of each role

typedef struct {
    const char *role;     // for messages: "pre-tokenizer"
    const char *sequence; // the key of a Sequence's list: "pretokenizers"
    bool (*read)(void *context, const json_t *stage, Error *err);
} StageRole;

// Reads each stage in order, through any Sequence. Null is no stage.
bool stages_read(const StageRole *role, const json_t *json, void *context, Error *err);

bool stage_is(const json_t *stage, const char *type);
bool stage_flag(const json_t *stage, const char *key, bool otherwise);
bool stage_refuse(const char *role, const json_t *stage, Error *err); // names its type

// When the stage Metaspace puts its mark before a piece.
typedef enum { PREPEND_NEVER, PREPEND_FIRST, PREPEND_ALWAYS } Prepend;
bool stage_prepend(const json_t *stage, Prepend *prepend, Error *err);

typedef struct Matcher Matcher;

Matcher *matcher_of_regex(const char *regex, Error *err);
Matcher *matcher_of_text(const char *text, Error *err);
Matcher *matcher_of_stage(const json_t *stage, Error *err); // its {"Regex": …} or {"String": …}
void matcher_free(Matcher *matcher);                        // accepts NULL

typedef struct {
    size_t begin, end;
} Match;

// Finds the first match at or after `from`, in well-formed UTF-8. When there is none, the match is
// empty and lies at the end.
bool matcher_find(Matcher *matcher, const char *text, size_t length, size_t from, Match *match,
                  Error *err);
