// picture_run.c: a film of training. Each frame is the gallery at one checkpoint, under the curves
// of the metrics as far as they had come. A tensor keeps one scale throughout, so its growth shows.
#include <string.h>

#include "interp/inspect/canvas_file.h"
#include "interp/inspect/gallery.h"
#include "interp/inspect/plot_canvas.h"
#include "interp/store/history.h"

enum { MAX_FRAMES = 100, MAX_CHARTS = 4, CHART_HEIGHT = 190 };

typedef struct {
    Gallery gallery;
    Model *model;
    History history;
    size_t kept, frames; // checkpoints up to the model's own, and how many of those are shown
    double *bright;      // for each tile
    Logbook logbook;
    const Series *charts[MAX_CHARTS];
    int chart_count;
} Run;

static const CheckpointRow *frame_checkpoint(const Run *run, size_t frame) {
    return &run->history.checkpoints.items[frame * (run->kept - 1) / (run->frames - 1)];
}

// ---- Weights

// Measures each tile at a checkpoint if `canvas` is NULL, and otherwise draws it.
static bool visit_tiles(Run *run, const CheckpointRow *checkpoint, Canvas *canvas) {
    Error *err = run->model->err;
    Manifest manifest = {0};
    bool ok = store_load(run->model->store, checkpoint->id, &manifest, err);
    for (size_t i = 0; ok && i < run->gallery.tiles.count; i++) {
        const Tile *tile = &run->gallery.tiles.items[i];
        const TreeEntry *entry = subject_entry(run->gallery.subject, tile->entry);
        const TensorRow *row = manifest_tensor(&manifest, entry->path);
        bool fits = row && shape_equal(&row->origin->shape, &entry->value.weight->shape);
        Digest digest = {0};
        ok = !fits || digest_tensor(row->origin, tile_detail(tile), &digest, err);
        if (ok && canvas)
            ok = gallery_draw_tile(&run->gallery, tile, fits ? &digest : NULL, run->bright[i],
                                   canvas);
        else if (ok)
            run->bright[i] = fmax(run->bright[i], grid_bright_size(&digest.grid));
        digest_free(&digest);
    }
    manifest_free(&manifest);
    return ok;
}

static bool choose_scales(Run *run) {
    if (!(run->bright = calloc(run->gallery.tiles.count, sizeof *run->bright)))
        return fail_memory(run->model->err);
    return visit_tiles(run, frame_checkpoint(run, 0), NULL) &&
           visit_tiles(run, frame_checkpoint(run, run->frames / 2), NULL) &&
           visit_tiles(run, frame_checkpoint(run, run->frames - 1), NULL);
}

// ---- Curves

static void add_charts(Run *run, bool of_losses) {
    const Table *all = &run->logbook.series;
    int most = run->gallery.columns < MAX_CHARTS ? run->gallery.columns : MAX_CHARTS;
    for (size_t i = 0; i < all->count && run->chart_count < most; i++)
        if (ends_with(all->entries[i].key, "loss") == of_losses)
            run->charts[run->chart_count++] = all->entries[i].value;
}

// The losses come first, and then as many others as there are columns for.
static void choose_charts(Run *run) {
    add_charts(run, true);
    add_charts(run, false);
}

static size_t points_logged(const Series *series, int64_t checkpoint) {
    const int64_t *followers = series->checkpoints.items;
    size_t count = series->curve.count;
    while (count > 0 && (followers[count - 1] == 0 || followers[count - 1] > checkpoint)) count--;
    return count;
}

static bool thinned_start(const Series *series, size_t count, int width, Curve *out) {
    if (!array_reserve(out, count)) return false;
    if (count) memcpy(out->items, series->curve.items, count * sizeof(Point));
    out->count = count;
    curve_thin(out, (size_t)width);
    return true;
}

static bool draw_chart(const Run *run, int index, int64_t checkpoint, Canvas *canvas) {
    const Series *series = run->charts[index];
    int columns = run->gallery.columns, count = run->chart_count;
    int first = (columns * index + count - 1) / count,
        end = (columns * (index + 1) + count - 1) / count;
    Box box = gallery_room(first, end - first, CHART_HEIGHT);
    Curve whole = {0}, reached = {0};
    bool ok = thinned_start(series, series->curve.count, box.width, &whole) &&
              thinned_start(series, points_logged(series, checkpoint), box.width, &reached);
    if (ok) {
        NumberText latest = {""};
        if (reached.count) latest = number_show(reached.items[reached.count - 1].y);
        Figure figure = {FIGURE_LINE, series->name, latest.text, .curve = &whole};
        plot_canvas(&figure, &reached, canvas, box);
    }
    array_free(&whole);
    array_free(&reached);
    return ok || fail_memory(run->model->err);
}

// ---- The film

static bool draw_frame(void *context, size_t frame, Canvas *canvas) {
    Run *run = context;
    const CheckpointRow *checkpoint = frame_checkpoint(run, frame);
    Text caption = {0};
    text_format(&caption, "checkpoint %lld", (long long)checkpoint->id);
    if (checkpoint->has_step) text_format(&caption, ", step %lld", (long long)checkpoint->step);
    if (checkpoint->label) text_format(&caption, ", %s", checkpoint->label);
    gallery_draw_heading(&run->gallery, text_string(&caption), canvas);
    bool ok = !caption.failed || fail_memory(run->model->err);
    text_free(&caption);
    for (int i = 0; ok && i < run->chart_count; i++)
        ok = draw_chart(run, i, checkpoint->id, canvas);
    return ok && visit_tiles(run, checkpoint, canvas);
}

static bool choose_frames(Run *run, const char *title) {
    Model *model = run->model;
    if (!model->store)
        return fail(model->err, "a .gif shows the checkpoints of a model file, and %s is a script",
                    model->sources.entry->name);
    if (!store_history(model->store, &run->history, model->err)) return false;
    while (run->kept < run->history.checkpoints.count &&
           run->history.checkpoints.items[run->kept].id <= model->stored.checkpoint.id)
        run->kept++;
    run->frames = run->kept < MAX_FRAMES ? run->kept : MAX_FRAMES;
    return run->frames >= 2 || fail(model->err,
                                    "a .gif needs two checkpoints or more, and %s has one; "
                                    "fit(..., keep = N) keeps N of them",
                                    title);
}

bool picture_run(const Subject *subject, Output *out) {
    Error *err = subject->model->err;
    Run run = {.gallery = {.subject = subject}, .model = subject->model};
    Canvas canvas = {0};
    bool ok = choose_frames(&run, subject->title) && logbook_read(subject, &run.logbook) &&
              gallery_arrange(&run.gallery, run.logbook.series.count ? CHART_HEIGHT : 0) &&
              (canvas_new(&canvas, run.gallery.width, run.gallery.height, err) ||
               error_append(err, "; give the PATH of a part of the model")) &&
              choose_scales(&run);
    if (ok) choose_charts(&run);
    ok = ok && canvas_write_gif(&canvas, run.frames, draw_frame, &run, out, err);
    canvas_free(&canvas);
    free(run.bright);
    gallery_free(&run.gallery);
    logbook_free(&run.logbook);
    history_free(&run.history);
    return ok;
}
