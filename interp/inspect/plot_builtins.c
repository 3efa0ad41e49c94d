// plot_builtins.c: the builtin `plot`, which makes a figure of a tensor and sends it to the
// terminal or to a file.
#include "interp/inspect/plot_builtins.h"

#include <string.h>
#include <strings.h>

#include "interp/builtins/files.h"
#include "interp/inspect/canvas_file.h"
#include "interp/inspect/plot_canvas.h"
#include "interp/inspect/plot_terminal.h"
#include "interp/model/model.h"

enum { ARG_X, ARG_FILE, ARG_KIND, ARG_TITLE, ARG_AT, ARG_WIDTH, ARG_HEIGHT };
enum { MARGIN = 16 }; // pixels around a figure in a file

typedef struct {
    Call *call;
    Value values, places; // tensors; the places of a line's points may be none
    const char *file;     // NULL for the terminal
    Screen screen;        // in pixels, for a file
    Figure figure;
    Digest digest;
    Curve curve;
    Text caption;
} Request;

// ---- The arguments

static bool tensor_argument(Call *call, int index, Value *out) {
    Value value = call->args[index];
    if (value.type == VALUE_LIST) return vm_tensor(call->vm, value, out);
    *out = value_retain(value);
    return true;
}

static bool choose_kind(Request *request) {
    static const char *const names[] = {
        [FIGURE_LINE] = "line", [FIGURE_HEAT] = "heat", [FIGURE_HISTOGRAM] = "histogram"};
    Value kind = request->call->args[ARG_KIND];
    if (kind.type == VALUE_NONE) {
        bool is_vector = matrix_of(&request->values.node->shape).rows == 1;
        request->figure.kind = is_vector ? FIGURE_LINE : FIGURE_HEAT;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        request->figure.kind = (FigureKind)i;
        if (strcmp(kind.string->bytes, names[i]) == 0) return true;
    }
    return fail(request->call->err,
                "plot's kind is \"line\", \"heat\" or \"histogram\", got \"%s\"",
                kind.string->bytes);
}

static bool check_shapes(const Request *request) {
    Error *err = request->call->err;
    const Shape *shape = &request->values.node->shape;
    bool is_line = request->figure.kind == FIGURE_LINE;
    if (shape_elements(shape) == 0)
        return fail(err, "plot has nothing to draw: the shape is %s", shape_show(shape).text);
    if (is_line && matrix_of(shape).rows > 1)
        return fail(err, "a line needs a vector, got the shape %s", shape_show(shape).text);
    if (request->places.type == VALUE_NONE) return true;
    if (!is_line) return fail(err, "plot's 'at' goes only with a line");
    const Shape *places = &request->places.node->shape;
    return shape_elements(places) == shape_elements(shape) ||
           fail(err, "plot needs a place in 'at' for each value, got the shapes %s and %s",
                shape_show(places).text, shape_show(shape).text);
}

// Leaves the size alone when the argument is none.
static bool size_argument(const Request *request, int index, int least, int most, int *size) {
    Value value = request->call->args[index];
    if (value.type == VALUE_NONE) return true;
    if (value.integer < least || value.integer > most)
        return fail(request->call->err, "plot's %s is from %d to %d %s, got %lld",
                    index == ARG_WIDTH ? "width" : "height", least, most,
                    request->file ? "pixels" : "characters", (long long)value.integer);
    *size = (int)value.integer;
    return true;
}

static bool choose_file(Request *request) {
    Call *call = request->call;
    const char *extension = strrchr(request->file = call->args[ARG_FILE].string->bytes, '.');
    if (!extension || strcasecmp(extension, ".png") != 0)
        return fail(call->err, "cannot plot to %s; end the name with .png", request->file);
    request->screen = (Screen){.width = 880, .height = 520};
    return size_argument(request, ARG_WIDTH, 240, 8000, &request->screen.width) &&
           size_argument(request, ARG_HEIGHT, 160, 8000, &request->screen.height);
}

static bool choose_screen(Request *request) {
    enum { USUAL_WIDTH = 80, LEAST_WIDTH = 20 };
    const Console *console = &((Model *)request->call->host)->options.console;
    int width = console->width ? console->width(console->context) : 0;
    request->screen = (Screen){
        .width = width >= LEAST_WIDTH && width < USUAL_WIDTH ? width : USUAL_WIDTH,
        .height = request->figure.kind == FIGURE_HEAT ? 20 : 12,
        .colour = console->colour,
    };
    return size_argument(request, ARG_WIDTH, LEAST_WIDTH, 1000, &request->screen.width) &&
           size_argument(request, ARG_HEIGHT, 2, 1000, &request->screen.height);
}

// ---- The figure

static bool read_doubles(Vm *vm, Node *node, double *out) {
    const void *elements = NULL;
    if (!vm_elements(vm, node, &elements)) return false;
    dtype_convert(DTYPE_F64, out, node->dtype, elements, (size_t)shape_elements(&node->shape));
    return true;
}

static bool make_curve(Request *request) {
    Call *call = request->call;
    Curve *curve = &request->curve;
    size_t count = (size_t)shape_elements(&request->values.node->shape);
    double *values = calloc(2 * count, sizeof *values);
    if (!values) return fail_memory(call->err);
    double *places = values + count;
    bool has_places = request->places.type != VALUE_NONE;
    bool ok = (array_reserve(curve, count) || fail_memory(call->err)) &&
              read_doubles(call->vm, request->values.node, values) &&
              (!has_places || read_doubles(call->vm, request->places.node, places));
    for (size_t i = 0; ok && i < count; i++)
        curve->items[curve->count++] = (Point){has_places ? places[i] : (double)i, values[i]};
    curve_thin(curve, 4 * (size_t)request->screen.width);
    free(values);
    return ok;
}

static void write_caption(Request *request) {
    const Digest *digest = &request->digest;
    Text *caption = &request->caption;
    text_format(caption, "%s, ", shape_show(&request->values.node->shape).text);
    digest_describe(digest, caption);
    if (request->figure.kind == FIGURE_HISTOGRAM && digest->statistics.finite > 0)
        text_format(caption, ", mean %s, std %s", number_show(digest->summary.mean).text,
                    number_show(digest->summary.std).text);
    if (digest->grid.block.rows * digest->grid.block.columns > 1)
        text_format(caption, ", as means of %lld×%lld", (long long)digest->grid.block.rows,
                    (long long)digest->grid.block.columns);
}

static Box figure_box(Screen screen) {
    return (Box){MARGIN, MARGIN, screen.width - 2 * MARGIN, screen.height - 2 * MARGIN};
}

static bool make_figure(Request *request) {
    Call *call = request->call;
    Figure *figure = &request->figure;
    Detail detail =
        request->file ? box_detail(figure_box(request->screen)) : screen_detail(request->screen);
    if (figure->kind != FIGURE_HEAT) detail.rows = 0;
    if (figure->kind != FIGURE_HISTOGRAM) detail.bins = 0;
    Origin *origin = origin_of_node(call->vm, request->values.node);
    bool ok = origin && digest_tensor(origin, detail, &request->digest, call->err) &&
              (figure->kind != FIGURE_LINE || make_curve(request));
    origin_release(origin);
    if (!ok) return false;
    write_caption(request);
    figure->title = call->args[ARG_TITLE].string->bytes;
    figure->caption = text_string(&request->caption);
    figure->curve = &request->curve;
    figure->digest = &request->digest;
    return !request->caption.failed || fail_memory(call->err);
}

// ---- Drawing

static bool print_figure(const Request *request) {
    Text text = {0};
    bool ok = plot_terminal(&request->figure, request->screen, &text, request->call->err) &&
              vm_write(request->call->vm, STREAM_OUTPUT, text.bytes, text.length);
    text_free(&text);
    return ok;
}

static bool save_figure(const Request *request) {
    Error *err = request->call->err;
    Canvas canvas = {0};
    if (!access_check_write(&((Model *)request->call->host)->access, request->file, err) ||
        !canvas_new(&canvas, request->screen.width, request->screen.height, err))
        return false;
    plot_canvas(&request->figure, NULL, &canvas, figure_box(request->screen));
    Output *out = output_open(request->file, true, err);
    bool ok = out && canvas_write_png(&canvas, out, err);
    canvas_free(&canvas);
    if (ok) return output_commit(out, err);
    output_abandon(out);
    return false;
}

static bool plot(Call *call) {
    Request request = {.call = call};
    bool ok =
        tensor_argument(call, ARG_X, &request.values) &&
        tensor_argument(call, ARG_AT, &request.places) && choose_kind(&request) &&
        check_shapes(&request) &&
        (call->args[ARG_FILE].type == VALUE_NONE ? choose_screen(&request) : choose_file(&request));
    if (ok && ((Model *)call->host)->options.mode == MODE_RUN)
        ok = make_figure(&request) &&
             (request.file ? save_figure(&request) : print_figure(&request));
    value_release(request.values);
    value_release(request.places);
    digest_free(&request.digest);
    array_free(&request.curve);
    text_free(&request.caption);
    return ok;
}

const Builtin plot_builtins[] = {
    {"plot(x: tensor | list, file: path = none, *, kind: str = none, title: str = \"\", "
     "at: tensor | list = none, width: int = none, height: int = none)",
     "Draws a vector as a line and any other tensor as a heat map, in the terminal or in a .png "
     "file. `kind` is \"line\", \"heat\" or \"histogram\", and `at` places a line's points.",
     plot, NULL},
    {0},
};
