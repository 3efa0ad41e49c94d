// gallery.c: the layout of the tiles, and the PNG that is nothing but those.
#include "interp/inspect/gallery.h"

#include "interp/inspect/canvas_file.h"
#include "interp/inspect/font.h"
#include "interp/inspect/sheet.h"

enum {
    MARGIN = 24,
    HEADING = 84,
    COLUMN = 336,
    GUTTER = 24,
    LABELS = 2 * LINE_HEIGHT + 2,
    GAP = 16
};
enum { TALLEST = 144, LARGEST_CELL = 24, STRIP = 14, SMALLEST_CELL = 2 };

// ---- Layout

// Cells are of whole pixels where they all fit, and are never taller than they are wide, unless
// there are too few rows to see.
static Box tile_size(const Shape *shape, int tallest) {
    Matrix matrix = matrix_of(shape);
    double rows = (double)matrix.rows, columns = (double)matrix.columns;
    double across = fmin(COLUMN / fmax(columns, 1), LARGEST_CELL),
           down = fmin(tallest / rows, across);
    if (across >= 2 * SMALLEST_CELL) across = floor(across);
    if (down >= SMALLEST_CELL) down = floor(down);
    double height = matrix.rows == 1 ? STRIP : fmax(down * rows, fmin(6 * rows, 3 * STRIP));
    return (Box){.width = (int)lround(across * columns), .height = (int)lround(height)};
}

static int64_t tile_room(const Tile *tile) { return LABELS + tile->box.height + GAP; }

static bool collect_tiles(Gallery *gallery) {
    enum { MANY = 400 };
    const Subject *subject = gallery->subject;
    const TreeEntry *top = subject_entry(subject, subject->top);
    for (size_t i = subject->top; i < top->end; i++)
        if (entry_is_tensor(subject_entry(subject, i)) && subject_first(subject, i) == i &&
            !array_push(&gallery->tiles, (Tile){.entry = i}))
            return fail_memory(subject->model->err);
    for (size_t i = 0; i < gallery->tiles.count; i++) {
        Tile *tile = &gallery->tiles.items[i];
        tile->box = tile_size(&subject_entry(subject, tile->entry)->value.weight->shape,
                              gallery->tiles.count > MANY ? TALLEST / 3 : TALLEST);
    }
    return gallery->tiles.count > 0 ||
           fail(subject->model->err, "%s has no tensor to draw", subject->title);
}

bool gallery_arrange(Gallery *gallery, int room) {
    if (!collect_tiles(gallery)) return false;
    double total = 0, above = 0;
    for (size_t i = 0; i < gallery->tiles.count; i++)
        total += (double)tile_room(&gallery->tiles.items[i]);
    gallery->columns = (int)fmax(round(sqrt(1.5 * total / (COLUMN + GUTTER))), 2); // about 3 by 2
    gallery->width = 2 * MARGIN + gallery->columns * (COLUMN + GUTTER) - GUTTER;

    // A tile goes to the column in whose equal share of the total its middle lies.
    int column = 0, y = HEADING + room;
    for (size_t i = 0; i < gallery->tiles.count; i++) {
        Tile *tile = &gallery->tiles.items[i];
        double middle = above + (double)tile_room(tile) / 2;
        if (i > 0 && middle > total * (column + 1) / gallery->columns) {
            column++;
            y = HEADING + room;
        }
        tile->box.x = MARGIN + column * (COLUMN + GUTTER);
        tile->box.y = y + LABELS;
        y += (int)tile_room(tile);
        above += (double)tile_room(tile);
        if (y - GAP + MARGIN > gallery->height) gallery->height = y - GAP + MARGIN;
    }
    return true;
}

void gallery_free(Gallery *gallery) { array_free(&gallery->tiles); }

Box gallery_room(int first, int count, int room) {
    return (Box){MARGIN + first * (COLUMN + GUTTER), HEADING - GAP / 2,
                 count * (COLUMN + GUTTER) - GUTTER, room - GAP};
}

Detail tile_detail(const Tile *tile) {
    return (Detail){tile->box.height / SMALLEST_CELL, tile->box.width / SMALLEST_CELL, 0};
}

// ---- Drawing

static void draw_legend(int x, Canvas *canvas) {
    Lettering left = {INK_MUTED, .size = 1}, right = {INK_MUTED, 1, .align = 1};
    int y = MARGIN + 2 + LINE_HEIGHT + 3;
    canvas_scale(canvas, (Box){x, MARGIN + 2, COLUMN, 11}, (Interval){-1, 1});
    canvas_text(canvas, x, y, left, "negative");
    canvas_text(canvas, x + COLUMN / 2, y, (Lettering){INK_MUTED, 1, .align = 0.5}, "0");
    canvas_text(canvas, x + COLUMN, y, right, "positive");
}

void gallery_draw_heading(const Gallery *gallery, const char *caption, Canvas *canvas) {
    int legend = canvas->width - MARGIN - COLUMN, room = legend - GUTTER - MARGIN;
    canvas_text(canvas, MARGIN, MARGIN - 2, (Lettering){INK_TEXT, 2, .room = room},
                gallery->subject->title);
    canvas_text(canvas, MARGIN, MARGIN + 25, (Lettering){INK_MUTED, 1, .room = room}, caption);
    draw_legend(legend, canvas);
}

bool gallery_draw_tile(const Gallery *gallery, const Tile *tile, const Digest *digest,
                       double bright, Canvas *canvas) {
    const TreeEntry *entry = subject_entry(gallery->subject, tile->entry);
    Box box = tile->box;
    Text range = {0};
    if (digest) {
        digest_describe(digest, &range);
        canvas_grid(canvas, box, &digest->grid, (Interval){-bright, bright});
    }
    bool is_odd = digest && digest->statistics.nans + digest->statistics.infs > 0;
    int y = box.y - LABELS;
    canvas_text(canvas, box.x, y, (Lettering){INK_TEXT, 1, .room = COLUMN}, entry->path);
    int taken = canvas_text(canvas, box.x + COLUMN, y + LINE_HEIGHT,
                            (Lettering){is_odd ? INK_ORANGE : INK_MUTED, 1, 1, COLUMN * 3 / 4},
                            digest ? text_string(&range) : "absent");
    canvas_text(canvas, box.x, y + LINE_HEIGHT,
                (Lettering){INK_MUTED, 1, .room = COLUMN - taken - GLYPH_ADVANCE},
                shape_show(&entry->value.weight->shape).text);
    bool ok = !range.failed || fail_memory(gallery->subject->model->err);
    text_free(&range);
    return ok;
}

// ---- The PNG

static bool draw_weights(const Gallery *gallery, Canvas *canvas) {
    const Subject *subject = gallery->subject;
    Text caption = {0};
    text_format(&caption, "%s, ", entry_kind(subject_entry(subject, subject->top)));
    text_add_counted(&caption, tree_size(subject->tree, subject->top).params, "param");
    gallery_draw_heading(gallery, text_string(&caption), canvas);
    bool ok = !caption.failed || fail_memory(subject->model->err);
    text_free(&caption);

    for (size_t i = 0; ok && i < gallery->tiles.count; i++) {
        const Tile *tile = &gallery->tiles.items[i];
        Digest digest = {0};
        ok = subject_digest(subject, tile->entry, tile_detail(tile), &digest) &&
             gallery_draw_tile(gallery, tile, &digest, grid_bright_size(&digest.grid), canvas);
        digest_free(&digest);
    }
    return ok;
}

bool picture_weights(const Subject *subject, Output *out) {
    Error *err = subject->model->err;
    Gallery gallery = {.subject = subject};
    Canvas canvas = {0};
    bool ok = gallery_arrange(&gallery, 0) &&
              (canvas_new(&canvas, gallery.width, gallery.height, err) ||
               error_append(err, "; give the PATH of a part of the model")) &&
              draw_weights(&gallery, &canvas) && canvas_write_png(&canvas, out, err);
    canvas_free(&canvas);
    gallery_free(&gallery);
    return ok;
}
