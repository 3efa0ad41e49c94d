// pickle.h: a Python pickle as inert data. Nothing that it names is looked up or called.
//
// Values may be shared and may form cycles, so a walk over them must bound its own work.
#pragma once

#include "interp/formats/input.h"
#include "lang/base/arena.h"
#include "lang/base/array.h"

enum { MAX_PICKLED_TEXT = 1024 }; // bytes

typedef enum {
    PICKLED_OTHER,     // none, a float, or an integer of more than 64 bits
    PICKLED_INT,       // or a bool
    PICKLED_TEXT,      // or bytes
    PICKLED_LONG_TEXT, // which is not kept, so that no work on one value is long
    PICKLED_LIST,      // or a tuple or a set
    PICKLED_DICT,
    PICKLED_NAME,   // of a class or a function, as "module.name"
    PICKLED_OBJECT, // what a call would have made
} PickledType;

typedef struct Pickled {
    PickledType type;
    bool is_visited; // for the caller's walk
    int64_t integer;
    const char *text;         // of text or a name, or the name of what makes an object; else ""
    struct Pickled *args;     // of an object, or NULL
    struct Pickled *state;    // of an object, or NULL
    struct Pickled **items;   // for a dict, or an object that is filled as one, keys and values
    uint32_t count, capacity; // in turn
} Pickled;

// What makes the object that stands for data outside the pickle. Its `args` are the id.
#define PERSISTENT_ID "persistent id"

// Starts as all zeros.
typedef struct {
    Arena arena;
    ARRAY(Pickled *) persistent_ids; // in all that has been read
    size_t steps;                    // likewise
} Pickle;

// Reads the pickle at `*offset`, and moves past it. The value lives until pickle_free().
Pickled *pickle_read(Pickle *pickle, Input *input, uint64_t *offset, Error *err);
void pickle_free(Pickle *pickle);

// These accept NULL, and give NULL when there is no such thing.
Pickled *pickled_item(const Pickled *list, size_t index);
Pickled *pickled_find(const Pickled *dict, const char *key);

static inline const char *pickled_text(const Pickled *value) { return value ? value->text : ""; }
