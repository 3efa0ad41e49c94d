// gallery.h: a labelled heat map of each tensor under a module, in columns that read downwards.
#pragma once

#include "interp/inspect/canvas.h"
#include "interp/inspect/picture.h"

typedef struct {
    size_t entry;
    Box box; // of the heat map; the labels go above it
} Tile;

// Starts as all zeros but for the subject.
typedef struct {
    const Subject *subject;
    ARRAY(Tile) tiles; // in the tree's order, with a tie once
    int64_t width, height;
    int columns;
} Gallery;

// Leaves `room` pixels free between the heading and the tiles. Fails if there is no tensor.
bool gallery_arrange(Gallery *gallery, int room);
void gallery_free(Gallery *gallery);

// The part of that room above `count` of the columns, from the column `first` on.
Box gallery_room(int first, int count, int room);

Detail tile_detail(const Tile *tile);

void gallery_draw_heading(const Gallery *gallery, const char *caption, Canvas *canvas);

// `bright` is the size of a cell that gets the brightest shade. The digest is NULL for a tensor
// that is absent. Returns false when memory runs out.
bool gallery_draw_tile(const Gallery *gallery, const Tile *tile, const Digest *digest,
                       double bright, Canvas *canvas);
