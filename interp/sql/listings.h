// listings.h: the read-only tables whose rows are worked out as they are read: `vocabulary`, and
// for a live model those that stand in for its file's views.
#pragma once

#include "interp/sql/catalog.h"
#include "interp/tokenizer/tokenizer.h"

bool listings_register(Catalog *catalog);      // a failure is the connection's latest
void listings_free(struct Listings *listings); // accepts NULL

// ---- Between listings.c and listing_rows.c

typedef struct {
    size_t tensor, seq;
} Piece;

// What the rows keep from one call to the next.
typedef struct Listings {
    Tokenizer *tokenizer;
    Origin *tokenizer_source, *measured; // counted
    Measures measures;
    ARRAY(Piece) pieces;
    Text text; // of the last cell
} Listings;

typedef struct {
    const char *name, *columns;
    bool is_numbered; // the first column is the row's number, so a row can be found by it
    bool (*count)(Catalog *catalog, size_t *rows); // comes before any cell
    bool (*cell)(Catalog *catalog, size_t row, int column, Cell *cell);
} Listing;

extern const Listing vocabulary_listing, live_listings[]; // the list ends with an empty one
