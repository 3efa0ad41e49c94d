// picture_page.c: one HTML file that needs no network. This writes the model as JSON into
// page/page.html, and page/page.js, which describes that JSON, makes the page from it.
#include <nettle/base64.h>
#include <string.h>

#include "interp/inspect/picture.h"
#include "interp/inspect/picture_page.h"
#include "interp/inspect/tree_view.h"
#include "lang/base/utf8.h"
#include "lang/eval/print.h"

// All the heat maps together have about ALL_CELLS, so a large model has coarser ones.
enum { ALL_CELLS = 600000, LEAST_SIDE = 8, MOST_SIDE = 160 };
enum { VECTOR_SIDES = 4 }; // how much longer than a side a vector's strip may be
enum { MOST_BINS = 48, CURVE_RUNS = 200 };

typedef struct {
    const Subject *subject;
    Vm *vm;
    Error *err;
    int side;                  // the most rows or columns of a heat map
    ARRAY(const Code *) kinds; // the constructors met so far
    Text json;
} Page;

// ---- JSON

// `<` is escaped too, so that nothing can end the script element or open a comment in it.
static void add_bytes(Text *json, const char *bytes, size_t length) {
    text_add(json, "\"");
    for (size_t at = 0, size = 0; at < length; at += size ? size : 1) {
        uint32_t character = 0;
        if (!(size = utf8_decode(bytes + at, length - at, &character)))
            character = REPLACEMENT_CHARACTER;
        if (character < ' ' || character == '"' || character == '\\' || character == '<')
            text_format(json, "\\u%04x", character);
        else
            text_add_code_point(json, character);
    }
    text_add(json, "\"");
}

static void add_string(Text *json, const char *key, const char *string) {
    text_format(json, "\"%s\":", key);
    add_bytes(json, string, strlen(string));
    text_add(json, ",");
}

static void add_item(Text *json, double number) {
    if (!isfinite(number))
        text_add(json, "null,");
    else
        text_format(json, number == floor(number) ? "%.15g," : "%.6g,", number);
}

static void add_number(Text *json, const char *key, double number) {
    text_format(json, "\"%s\":", key);
    add_item(json, number);
}

// Every value is written with a comma after it. This takes back the last, and closes the bracket.
static void add_end(Text *json, const char *bracket) {
    if (json->length > 0 && json->bytes[json->length - 1] == ',')
        text_truncate(json, json->length - 1);
    text_format(json, "%s,", bracket);
}

// ---- Tensors

static void add_heat(Text *json, const Grid *grid) {
    double bright = grid_bright_size(grid);
    text_format(json, "\"heat\":{\"rows\":%d,\"columns\":%d,\"block\":[%lld,%lld],", grid->rows,
                grid->columns, (long long)grid->block.rows, (long long)grid->block.columns);
    add_number(json, "bright", bright);
    text_add(json, "\"shades\":\"");
    struct base64_encode_ctx encoder;
    char digits[BASE64_ENCODE_FINAL_LENGTH];
    base64_encode_init(&encoder);
    for (int i = 0; i < grid->rows * grid->columns; i++) {
        int shade = shade_of(grid->cells[i], (Interval){-bright, bright});
        text_add_bytes(json, digits, base64_encode_single(&encoder, digits, MAX_SHADE + shade));
    }
    text_add_bytes(json, digits, base64_encode_final(&encoder, digits));
    text_add(json, "\"},");
}

static void add_digest(Text *json, const Digest *digest) {
    add_number(json, "min", digest->summary.min);
    add_number(json, "max", digest->summary.max);
    add_number(json, "mean", digest->summary.mean);
    add_number(json, "std", digest->summary.std);
    add_number(json, "zeros", (double)digest->statistics.zeros);
    add_number(json, "nans", (double)digest->statistics.nans);
    add_number(json, "infs", (double)digest->statistics.infs);
    add_number(json, "low", digest->histogram.low);
    add_number(json, "high", digest->histogram.high);
    text_add(json, "\"counts\":[");
    for (int i = 0; i < digest->histogram.bins; i++)
        add_item(json, (double)digest->histogram.counts[i]);
    add_end(json, "]");
    if (digest->grid.cells) add_heat(json, &digest->grid);
}

static bool add_tensor(Page *page, size_t index) {
    const TreeEntry *entry = subject_entry(page->subject, index);
    const Weight *weight = entry->value.weight;
    add_string(&page->json, "role", entry_kind(entry));
    add_string(&page->json, "dtype", dtype_name(weight->dtype));
    text_format(&page->json, "\"shape\":%s,", shape_show(&weight->shape).text);
    if (weight->is_frozen) text_add(&page->json, "\"frozen\":true,");
    size_t first = subject_first(page->subject, index);
    if (first != index) {
        add_number(&page->json, "tiedTo", (double)first);
        return true;
    }
    int columns = matrix_of(&weight->shape).rows == 1 ? VECTOR_SIDES * page->side : page->side;
    Detail detail = {page->side, columns, page->side < MOST_BINS ? page->side : MOST_BINS};
    Digest digest = {0};
    bool ok = subject_digest(page->subject, index, detail, &digest);
    if (ok) add_digest(&page->json, &digest);
    digest_free(&digest);
    return ok;
}

static int choose_side(const Subject *subject) {
    double matrices = 0, vectors = 0;
    for (size_t i = subject->top; i < subject_entry(subject, subject->top)->end; i++) {
        const TreeEntry *entry = subject_entry(subject, i);
        if (entry_is_tensor(entry))
            *(matrix_of(&entry->value.weight->shape).rows > 1 ? &matrices : &vectors) += 1;
    }
    int side = MOST_SIDE;
    while (side > LEAST_SIDE && (matrices * side + vectors * VECTOR_SIDES) * side > ALL_CELLS)
        side--;
    return side;
}

// ---- Modules

static bool add_hyperparams(Page *page, Value module) {
    Value map = value_none();
    bool ok = module_hyperparams(page->vm, module, &map);
    size_t at = 0;
    text_add(&page->json, "\"hyperparams\":[");
    for (const MapEntry *setting; ok && (setting = map_next(map.map, &at));) {
        Text value = {0};
        ok = print_source(page->vm, setting->value, &value) &&
             (!value.failed || fail_memory(page->err));
        text_add(&page->json, "{");
        add_string(&page->json, "name", setting->key.string->bytes);
        add_string(&page->json, "value", text_string(&value));
        add_end(&page->json, "}");
        text_free(&value);
    }
    add_end(&page->json, "]");
    value_release(map);
    return ok;
}

static bool add_module(Page *page, size_t index) {
    const TreeEntry *entry = subject_entry(page->subject, index);
    add_string(&page->json, "kind", entry_kind(entry));
    if (entry->value.type != VALUE_MODULE) return true;
    const Code *code = module_code(entry->value.module);
    size_t kind = 0;
    while (kind < page->kinds.count && page->kinds.items[kind] != code) kind++;
    add_number(&page->json, "definition", (double)kind);
    return (kind < page->kinds.count || array_push(&page->kinds, code) || fail_memory(page->err)) &&
           add_hyperparams(page, entry->value);
}

static bool add_entries(Page *page) {
    const Subject *subject = page->subject;
    bool ok = true;
    text_add(&page->json, "\"entries\":[");
    for (size_t i = subject->top; ok && i < subject_entry(subject, subject->top)->end; i++) {
        const TreeEntry *entry = subject_entry(subject, i);
        if (!entry_is_module(entry) && !entry_is_tensor(entry)) continue;
        TreeSize size = tree_size(subject->tree, i);
        text_format(&page->json, "\n{\"id\":%zu,\"parent\":%zu,", i, entry->parent);
        add_string(&page->json, "name", i == subject->top ? entry->path : entry->name);
        add_number(&page->json, "params", size.params);
        add_number(&page->json, "bytes", size.bytes);
        ok = entry_is_module(entry) ? add_module(page, i) : add_tensor(page, i);
        add_end(&page->json, "}");
    }
    add_end(&page->json, "]");
    return ok;
}

// ---- The rest

static void add_source(Text *json, const char *name, const char *doc, Span span) {
    text_add(json, "\n{");
    add_string(json, "name", name);
    if (doc) add_string(json, "doc", doc);
    text_add(json, "\"text\":");
    add_bytes(json, span.source->text + span.begin, span.end - span.begin);
    add_end(json, "}");
}

static void add_sources(Page *page) {
    text_add(&page->json, "\"definitions\":[");
    for (size_t i = 0; i < page->kinds.count; i++) {
        const Code *code = page->kinds.items[i];
        add_source(&page->json, code->name, code->doc, code->span);
    }
    add_end(&page->json, "]");
    text_add(&page->json, "\"files\":[");
    const Table *files = &page->subject->model->sources.files;
    for (size_t i = 0; i < files->count; i++) {
        const SourceFile *file = files->entries[i].value;
        Span whole = {&file->source, 0, (uint32_t)file->source.length};
        if (!file->is_prelude) add_source(&page->json, file->key, NULL, whole);
    }
    add_end(&page->json, "]");
}

static bool add_metrics(Page *page) {
    Text *json = &page->json;
    Logbook logbook = {0};
    bool ok = logbook_read(page->subject, &logbook);
    text_add(json, "\"metrics\":[");
    for (size_t i = 0; ok && i < logbook.series.count; i++) {
        Series *series = logbook.series.entries[i].value;
        curve_thin(&series->curve, CURVE_RUNS);
        text_add(json, "\n{");
        add_string(json, "name", series->name);
        text_add(json, "\"points\":[");
        for (size_t at = 0; at < series->curve.count; at++) {
            text_add(json, "[");
            add_item(json, series->curve.items[at].x);
            add_item(json, series->curve.items[at].y);
            add_end(json, "]");
        }
        add_end(json, "]");
        add_end(json, "}");
    }
    add_end(json, "]");
    logbook_free(&logbook);
    return ok;
}

static bool add_model(Page *page) {
    const Model *model = page->subject->model;
    Text *json = &page->json;
    text_add(json, "{");
    add_string(json, "title", page->subject->title);
    if (model->store) add_number(json, "checkpoint", (double)model->stored.checkpoint.id);
    text_add(json, "\"palette\":[");
    for (int shade = -MAX_SHADE; shade <= SHADE_NOT_FINITE; shade++) {
        Colour colour = shade_colour(shade);
        text_format(json, "[%d,%d,%d],", colour.red, colour.green, colour.blue);
    }
    add_end(json, "]");
    if (!add_entries(page) || !add_metrics(page)) return false;
    add_sources(page);
    add_end(json, "}");
    if (!json->failed) text_truncate(json, json->length - 1);
    return !json->failed || fail_memory(page->err);
}

// Copies the template up to a marker, and then the text that stands for the marker.
static void fill_in(const char **rest, const char *marker, const char *filling, Text *out) {
    const char *place = strstr(*rest, marker);
    text_add_bytes(out, *rest, (size_t)(place - *rest));
    text_add(out, filling);
    *rest = place + strlen(marker);
}

bool picture_page(const Subject *subject, Output *out) {
    Page page = {subject, subject->model->vm, subject->model->err, .side = choose_side(subject)};
    Text html = {0};
    bool ok = add_model(&page);
    if (ok) {
        const char *rest = page_html;
        fill_in(&rest, "/* page.css */", page_css, &html);
        fill_in(&rest, "/* the model */", page.json.bytes, &html);
        fill_in(&rest, "/* page.js */", page_js, &html);
        text_add(&html, rest);
    }
    text_free(&page.json);
    array_free(&page.kinds);
    return ok && output_text(out, &html, page.err);
}
