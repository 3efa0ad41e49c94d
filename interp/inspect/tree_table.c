// tree_table.c: the module tree as aligned columns.
//
//     module                    tensors                       params     bytes  settings
//     List                                                       168     672 B
//     ├─ 0-1: Linear ×2         weight [8, 8], bias [8]           72     288 B  d_input: 8, ...
//
// Where the terminal is too narrow for all that, the tensors lose their usual names, and then the
// settings give way, and then whole columns do.
#include <string.h>

#include "interp/inspect/sheet.h"
#include "interp/inspect/tree_view.h"

typedef enum { MODULE, TENSORS, PARAMS, BYTES, OUTPUT, FLOPS, SETTINGS, COLUMN_COUNT } Column;

static const SheetColumn columns[COLUMN_COUNT] = {
    [MODULE] = {"module", false, NULL},    [TENSORS] = {"tensors", false, "36"},
    [PARAMS] = {"params", true, NULL},     [BYTES] = {"bytes", true, NULL},
    [OUTPUT] = {"output", false, "32"},    [FLOPS] = {"FLOPs", true, NULL},
    [SETTINGS] = {"settings", false, "2"},
};

// A module with more tensors than this gives each a row.
enum { MOST_TENSORS_IN_A_CELL = 2 };

// In characters. Longer settings of the top module go below the table.
enum { LONG_SETTINGS = 60, AMPLE_ROOM = 40, LEAST_ROOM = 18, PROSE_WIDTH = 100 };

typedef struct {
    const TreeView *view;
    Sheet sheet;
    bool is_terse; // "[8, 8] + [8]" stands for a weight and a bias
    Text guides;   // the lines that run down the left of the rows to come
} Drawing;

// ---- Cells

static void add_flops(Text *out, double flops) {
    static const char *const units[] = {"", " k", " M", " G", " T", " P"};
    size_t unit = 0;
    for (; flops >= 999.95 && unit + 1 < COUNT_OF(units); unit++) flops /= 1000;
    if (flops > 0) text_format(out, "%.*f%s", unit ? 1 : 0, flops, units[unit]);
}

static void add_tensor(const TreeView *view, size_t index, Text *out) {
    const TreeEntry *entry = view_entry(view, index);
    const Weight *weight = entry->value.weight;
    if (entry->first != index) {
        text_add(out, "= ");
        text_add_printable(out, view_entry(view, entry->first)->path);
    } else {
        text_format(out, "%s%s", weight->dtype == DTYPE_F32 ? "" : dtype_name(weight->dtype),
                    shape_show(&weight->shape).text);
    }
}

static size_t count_tensors(const TreeView *view, size_t index) {
    size_t count = 0;
    for (size_t i = index + 1; i < view_entry(view, index)->end; i = view_entry(view, i)->end)
        count += entry_is_tensor(view_entry(view, i));
    return count;
}

static bool has_rows_below(const TreeView *view, size_t index) {
    bool is_deep_enough =
        view_entry(view, index)->depth - view_entry(view, view->top)->depth < view->depth;
    return view_opens(view, index) ||
           (is_deep_enough && count_tensors(view, index) > MOST_TENSORS_IN_A_CELL);
}

static void add_own_tensors(const Drawing *drawing, size_t index, Text *out) {
    const TreeView *view = drawing->view;
    if (has_rows_below(view, index) || count_tensors(view, index) > MOST_TENSORS_IN_A_CELL) return;
    for (size_t i = index + 1; i < view_entry(view, index)->end; i = view_entry(view, i)->end) {
        if (!entry_is_tensor(view_entry(view, i))) continue;
        const char *name = view_entry(view, i)->name;
        if (drawing->is_terse && strcmp(name, out->length ? "bias" : "weight") == 0)
            text_add(out, out->length ? " + " : "");
        else
            text_format(out, "%s%s ", out->length ? ", " : "", name);
        add_tensor(view, i, out);
    }
}

// Fills all but the first cell.
static bool fill_row(const Drawing *drawing, size_t index, Text *row) {
    const TreeView *view = drawing->view;
    TreeSize size = tree_size(view->tree, index);
    if (size.params > 0) text_add_count(&row[PARAMS], size.params);
    if (size.bytes > 0) text_add_size(&row[BYTES], size.bytes);
    if (!entry_is_module(view_entry(view, index))) {
        if (entry_is_tensor(view_entry(view, index))) add_tensor(view, index, &row[TENSORS]);
        return true;
    }
    add_own_tensors(drawing, index, &row[TENSORS]);
    if (view->survey) {
        const ModuleWork *work = &view->survey->work[index];
        text_add(&row[OUTPUT], work->output ? work->output : "");
        add_flops(&row[FLOPS], work->flops);
    }
    return view_settings(view, index, ", ", &row[SETTINGS]);
}

// ---- Folding

// Whether two siblings would give the same rows, at any depth, but for their own names.
static bool are_alike(const Drawing *drawing, size_t a, size_t b, bool *alike) {
    const TreeView *view = drawing->view;
    size_t count = view_entry(view, a)->end - a;
    bool ok = true;
    *alike = count == view_entry(view, b)->end - b;
    for (size_t i = 0; ok && *alike && i < count; i++) {
        const TreeEntry *x = view_entry(view, a + i), *y = view_entry(view, b + i);
        Text rows[2][COLUMN_COUNT] = {0};
        ok = fill_row(drawing, a + i, rows[0]) && fill_row(drawing, b + i, rows[1]);
        *alike = x->depth == y->depth && strcmp(entry_kind(x), entry_kind(y)) == 0 &&
                 (i == 0 || strcmp(x->name, y->name) == 0);
        for (int column = 0; column < COLUMN_COUNT; column++) {
            *alike &= strcmp(text_string(&rows[0][column]), text_string(&rows[1][column])) == 0;
            if (rows[0][column].failed || rows[1][column].failed)
                ok = fail_memory(vm_error(view->vm));
            text_free(&rows[0][column]);
            text_free(&rows[1][column]);
        }
    }
    return ok;
}

// A run of like items in a list.
typedef struct {
    size_t first, last, count;
} Run;

static bool find_run(const Drawing *drawing, size_t first, Run *run) {
    const TreeView *view = drawing->view;
    const TreeEntry *parent = view_entry(view, view_entry(view, first)->parent);
    *run = (Run){first, first, 1};
    bool alike = parent->value.type == VALUE_LIST;
    for (size_t next; alike && (next = view_entry(view, run->last)->end) < parent->end;) {
        if (!are_alike(drawing, first, next, &alike)) return false;
        if (alike) *run = (Run){first, next, run->count + 1};
    }
    return true;
}

// ---- Rows

static bool add_children(Drawing *drawing, size_t index);

static bool add_run(Drawing *drawing, Run run, const char *branch, const char *guide) {
    const TreeView *view = drawing->view;
    const TreeEntry *entry = view_entry(view, run.first);
    Text *row = sheet_add_row(&drawing->sheet, vm_error(view->vm));
    if (!row) return false;
    Text *cell = &row[MODULE];
    text_format(cell, "%s%s", text_string(&drawing->guides), branch);
    text_add_printable(cell, run.first == view->top ? entry->path : entry->name);
    if (run.count > 1) text_format(cell, "-%s", view_entry(view, run.last)->name);
    text_format(cell, "%s%s", *entry->path ? ": " : "", entry_kind(entry));
    if (run.count > 1) text_format(cell, " ×%zu", run.count);
    if (!fill_row(drawing, run.first, row)) return false;
    if (!entry_is_module(entry) || !has_rows_below(view, run.first)) return true;

    size_t outer = drawing->guides.length;
    text_add(&drawing->guides, guide);
    bool ok = add_children(drawing, run.first);
    text_truncate(&drawing->guides, outer);
    return ok;
}

// The first entry from `index` on, before `end`, that is not an asset.
static size_t skip_assets(const TreeView *view, size_t index, size_t end) {
    while (index < end && !entry_is_module(view_entry(view, index)) &&
           !entry_is_tensor(view_entry(view, index)))
        index++;
    return index;
}

static bool add_children(Drawing *drawing, size_t index) {
    const TreeView *view = drawing->view;
    size_t end = view_entry(view, index)->end;
    for (size_t child = skip_assets(view, index + 1, end); child < end;) {
        Run run;
        if (!find_run(drawing, child, &run)) return false;
        child = skip_assets(view, view_entry(view, run.last)->end, end);
        if (!add_run(drawing, run, child < end ? "├─ " : "└─ ", child < end ? "│  " : "   "))
            return false;
    }
    return true;
}

static bool draw(Drawing *drawing) {
    const TreeView *view = drawing->view;
    sheet_free(&drawing->sheet);
    return add_run(drawing, (Run){view->top, view->top, 1}, "", "") &&
           (!drawing->guides.failed || fail_memory(vm_error(view->vm)));
}

// ---- Fitting the terminal

static bool leaves_room(const Drawing *drawing, size_t room) {
    size_t width = (size_t)drawing->view->width;
    return width == 0 || sheet_width(&drawing->sheet, SETTINGS) + room <= width ||
           sheet_width(&drawing->sheet, COLUMN_COUNT) <= width;
}

// Adds a list, with a new line after a comma wherever the next item would not fit.
static void add_wrapped(Text *out, const char *list, size_t width) {
    size_t used = 0;
    while (*list) {
        const char *comma = strstr(list, ", ");
        size_t length = comma ? (size_t)(comma + 1 - list) : strlen(list);
        bool wraps = used && used + 1 + length > width;
        text_add(out, wraps ? "\n" : used ? " " : "");
        text_add_bytes(out, list, length);
        used = (wraps || !used ? 0 : used + 1) + length;
        list += length + (comma != NULL);
    }
    text_add(out, "\n");
}

static bool print_fitted(Drawing *drawing, Text *out) {
    static const size_t spare[] = {SETTINGS, BYTES, TENSORS};
    const TreeView *view = drawing->view;
    SheetStyle style = {view->width, view->colour};
    Text *top = &drawing->sheet.cells.items[SETTINGS], below = {0};
    if (top->length > LONG_SETTINGS || (top->length && !leaves_room(drawing, top->length + 2))) {
        text_format(&below, "%s has %s", entry_kind(view_entry(view, view->top)), top->bytes);
        text_truncate(top, 0);
    }
    if (!leaves_room(drawing, LEAST_ROOM))
        sheet_fit(&drawing->sheet, style, spare, COUNT_OF(spare));
    bool ok = sheet_print(&drawing->sheet, style, out, vm_error(view->vm));
    if (below.length) {
        text_add(out, "\n");
        add_wrapped(out, below.bytes, view->width ? (size_t)view->width : PROSE_WIDTH);
    }
    ok = ok && (!(below.failed || out->failed) || fail_memory(vm_error(view->vm)));
    text_free(&below);
    return ok;
}

bool tree_view_table(const TreeView *view, Text *out) {
    Drawing drawing = {.view = view,
                       .sheet = {.columns = columns, .column_count = COLUMN_COUNT, .spills = true}};
    bool ok = draw(&drawing);
    drawing.is_terse = ok && !leaves_room(&drawing, AMPLE_ROOM);
    ok = ok && (!drawing.is_terse || draw(&drawing)) && print_fitted(&drawing, out);
    sheet_free(&drawing.sheet);
    text_free(&drawing.guides);
    return ok;
}
