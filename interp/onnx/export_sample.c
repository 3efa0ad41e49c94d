// export_sample.c: a size at which the pass fails is one that the model does not take, and is
// passed over. Each free size is tried at every small value, at large ones, at the least and the
// most that the model takes, and at the numbers that it names, so that a condition goes both ways.
#include "interp/onnx/export_sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "interp/onnx/export_landmarks.h"

enum { USUAL_SIZE = 32, SMALL_SIZES = 40, SEARCHED_SIZES = 1024, LARGEST_SIZE = 1 << 17 };
enum { MIXTURES = 48 };

typedef struct {
    int64_t of[MAX_FREE_SIZES];
} Sizes;

typedef struct {
    const Pass *pass;
    Samples *samples;
    Function *function; // whose signature describes the inputs
    size_t input_count;
    Sizes first; // of the first walk that was accepted
    ARRAY(int64_t) accepted[MAX_FREE_SIZES];
    Error *err;
    bool failed;
} Sampler;

// ---- The signature

static const Ast *shape_type(const Ast *type, int rank) {
    if (!type || type->kind == AST_TYPE_TUPLE) return NULL;
    if (type->kind == AST_TYPE_UNION) {
        const Ast *found = NULL;
        for (const Ast *item = type->items; item && !found; item = item->next)
            found = shape_type(item, rank);
        return found;
    }
    if (type->type.checked->accepts != TYPE_BIT(VALUE_TENSOR)) return NULL;
    bool stretches = false;
    for (const Ast *size = type->type.items; size; size = size->next, rank--)
        stretches |= size->kind == AST_ELLIPSIS || size->kind == AST_ARGUMENT;
    return stretches || rank == 0 ? type : NULL;
}

// What the signature has for each axis, or NULL. Sizes after a `...` or a `*list` count from the
// end.
static void align_sizes(const Ast *type, int rank, const Ast **sizes) {
    int count = 0, before = 0, index = 0;
    const Ast *first = type ? type->type.items : NULL;
    for (const Ast *size = first; size; size = size->next) count++;
    for (const Ast *size = first; size && before < rank; size = size->next, index++) {
        if (size->kind == AST_ARGUMENT) before = -1;
        if (size->kind == AST_ELLIPSIS && before >= 0 && index < rank &&
            (rank >= count || (size->next && size->next->kind == AST_ARGUMENT)))
            sizes[index] = size;
        if (size->kind == AST_ELLIPSIS) before = -1;
        int axis = before >= 0 ? before++ : rank - (count - index);
        if (size->kind == AST_NAME && axis >= 0) sizes[axis] = size;
    }
}

static int find_size(const Samples *samples, const char *name) {
    for (int i = 0; i < samples->size_count; i++)
        if (strcmp(samples->size_names[i], name) == 0) return i;
    return -1;
}

// With no name, a first axis is the batch where the signature has `...`, and any other is named
// after its input.
static bool free_axis(Sampler *s, InputSizes *input, int axis, const char *name, const Ast *size) {
    Samples *samples = s->samples;
    char made_up[128];
    (void)snprintf(made_up, sizeof made_up, "%.100s_%d", input->name, axis);
    if (!name && size && size->kind == AST_NAME) name = size->name.text;
    if (!name && size && axis == 0) name = "batch";
    if (!name || strcmp(name, "_") == 0) name = made_up;
    if ((input->size[axis] = find_size(samples, name)) >= 0) return true;
    if (samples->size_count == MAX_FREE_SIZES)
        return fail(s->err, "there are more than %d free sizes; fix some with --input",
                    MAX_FREE_SIZES);
    input->size[axis] = samples->size_count;
    samples->size_names[samples->size_count] = arena_string(&samples->arena, name);
    return samples->size_names[samples->size_count++] || fail_memory(s->err);
}

static bool is_free_in_signature(const Samples *samples, const Ast *size) {
    return size && (size->kind == AST_ELLIPSIS || size->name.binds_size ||
                    find_size(samples, size->name.text) >= 0);
}

static bool find_free_sizes(Sampler *s, size_t index, int rank) {
    const Parameter *parameter = &s->function->code->parameters[index];
    const InputPattern *given = index < s->pass->input_count ? &s->pass->inputs[index] : NULL;
    InputSizes *input = &s->samples->inputs[index];
    const Ast *sizes[MAX_RANK] = {0};
    align_sizes(shape_type(parameter->type, rank), rank, sizes);
    for (int axis = 0; axis < rank; axis++) {
        bool is_free = given ? given->shape.size[axis] == FREE_SIZE
                             : is_free_in_signature(s->samples, sizes[axis]);
        input->size[axis] = -1;
        if (is_free && !free_axis(s, input, axis, given ? given->names[axis] : NULL, sizes[axis]))
            return false;
    }
    return true;
}

// Each input in turn: the signature gives its fixed sizes, which may depend on earlier inputs.
static bool make_inputs(Sampler *s, const Sizes *sizes, Value *inputs) {
    Vm *vm = s->pass->vm;
    Shape shapes[MAX_INPUTS];
    for (size_t i = 0; i < s->input_count; i++) {
        InputSizes *input = &s->samples->inputs[i];
        if (i < s->pass->input_count) {
            shapes[i] = s->pass->inputs[i].shape;
        } else {
            value_replace(inputs, value_none());
            if (!vm_sample_arguments(vm, s->function, shapes, i, inputs)) return false;
            shapes[i] = inputs->list->items[i].node->shape;
        }
        if (!input->name) {
            input->name = s->function->code->parameters[i].name;
            if (!find_free_sizes(s, i, shapes[i].rank)) return false;
        }
        for (int axis = 0; axis < shapes[i].rank; axis++)
            if (input->size[axis] >= 0) shapes[i].size[axis] = sizes->of[input->size[axis]];
        if (!shape_check(&shapes[i], s->err)) return false;
    }
    value_replace(inputs, value_none());
    return vm_sample_arguments(vm, s->function, shapes, s->input_count, inputs);
}

static bool count_inputs(Sampler *s) {
    const Code *code = function_code(s->pass->vm, s->function);
    if (!code) return false;
    size_t most = (size_t)code->positional_count;
    s->input_count = s->pass->input_count;
    if (s->input_count > most)
        return fail(s->err, "%s takes at most %zu input%s, got %zu", code->name, most,
                    most == 1 ? "" : "s", s->input_count);
    while (s->input_count < most && !code->parameters[s->input_count].fallback) s->input_count++;
    return s->input_count <= MAX_INPUTS ||
           fail(s->err, "%s has more than the %d inputs that can be exported", code->name,
                MAX_INPUTS);
}

// ---- One walk

static void fail_parted(Sampler *s, const Sizes *sizes, Site site) {
    if (memcmp(sizes, &s->first, sizeof *sizes) == 0) {
        fail(s->err, "what is computed here changes from one call to the next, and ONNX keeps no "
                     "state between calls");
        error_locate(s->err, site);
        return;
    }
    fail(s->err, "what is computed here changes between");
    for (int other = 0; other < 2; other++)
        for (int i = 0, shown = 0; i < s->samples->size_count; i++)
            if (sizes->of[i] != s->first.of[i])
                error_append(s->err, "%s %s = %" PRId64,
                             shown++ ? ","
                             : other ? " and"
                                     : "",
                             s->samples->size_names[i], (other ? sizes : &s->first)->of[i]);
    error_append(s->err, ", so ONNX cannot leave that size free; fix it with --input");
    error_locate(s->err, site);
}

static bool keep_walk(Sampler *s, const Sizes *sizes, Recording *walk) {
    Recording *all = &s->samples->recording;
    Site site = {0};
    if (all->walks == 0) {
        *all = *walk;
        *walk = (Recording){0};
        s->first = *sizes;
    } else if (recordings_part(all, walk, &site)) {
        fail_parted(s, sizes, site);
        return false;
    } else if (!recording_merge(all, walk, s->err)) {
        return false;
    }
    for (int i = 0; i < s->samples->size_count; i++)
        if (sizes->of[i] != s->first.of[i] && !array_push(&s->accepted[i], sizes->of[i]))
            return fail_memory(s->err);
    return true;
}

// Returns whether the model takes these sizes.
static bool try_sizes(Sampler *s, const Sizes *sizes) {
    if (s->failed) return false;
    if (s->samples->recording.walks == MAX_WALKS) {
        s->failed = !fail(s->err, "there are too many free sizes; fix some with --input");
        return false;
    }
    Value inputs = value_none();
    Recording walk = {0};
    bool has_inputs = make_inputs(s, sizes, &inputs);
    bool is_taken = has_inputs && record_walk(s->pass, inputs.list, &walk);
    s->failed =
        is_taken ? !keep_walk(s, sizes, &walk) : walk.is_refused || s->err->kind != ERROR_FAILURE;
    if (!is_taken && s->err->kind == ERROR_NEEDS_VALUE) {
        (void)snprintf(s->err->text, sizeof s->err->text, "%s",
                       has_inputs ? "this depends on the values in a tensor, and only a pass that "
                                    "goes by shapes alone can be exported to ONNX"
                                  : "the signature does not give the shape of every input; give "
                                    "them with --input, such as --input batch,3,224,224");
    }
    recording_free(&walk);
    value_release(inputs);
    return is_taken && !s->failed;
}

// ---- Choosing sizes

static Sizes all_at(int64_t size) {
    Sizes sizes;
    for (int i = 0; i < MAX_FREE_SIZES; i++) sizes.of[i] = size;
    return sizes;
}

static bool try_changed(Sampler *s, Sizes sizes, int which, int64_t size) {
    sizes.of[which] = size;
    return try_sizes(s, &sizes);
}

static bool try_all_at(Sampler *s, int64_t size) { return try_changed(s, all_at(size), 0, size); }

// If the model takes none, the error is that of the usual sizes.
static bool find_first(Sampler *s) {
    if (try_all_at(s, USUAL_SIZE)) return true;
    if (s->failed || s->samples->size_count == 0) return false;
    Error usual = *s->err;
    for (int64_t size = 2; size <= SEARCHED_SIZES; size++)
        if (try_all_at(s, size)) return true;
    for (int i = 0; i < s->samples->size_count; i++)
        for (int64_t size = 1; size <= SEARCHED_SIZES; size++)
            if (try_changed(s, all_at(USUAL_SIZE), i, size)) return true;
    if (s->failed) return false;
    *s->err = usual;
    return error_append(s->err, " (with %d for each free size; --input gives others)", USUAL_SIZE);
}

// Halves the gap between a size that the model takes and one that it does not.
static void find_limit(Sampler *s, int which, int64_t taken, int64_t refused) {
    while (llabs(refused - taken) > 1) {
        int64_t middle = (taken + refused) / 2;
        *(try_changed(s, s->first, which, middle) ? &taken : &refused) = middle;
    }
}

static void vary(Sampler *s, int which) {
    int64_t first = s->first.of[which], least = first, most = first;
    for (int64_t size = 1; size <= SMALL_SIZES; size++) {
        if (size == first || !try_changed(s, s->first, which, size)) continue;
        if (size < least) least = size;
        if (size > most) most = size;
    }
    for (int64_t size = 2 * first; size <= LARGEST_SIZE; size *= 2) {
        int64_t near[] = {size - 1, size, size + 1, size + size / 2};
        for (size_t i = 0; i < COUNT_OF(near); i++)
            if (near[i] > SMALL_SIZES && try_changed(s, s->first, which, near[i]) && near[i] > most)
                most = near[i];
    }
    if (least > SMALL_SIZES) find_limit(s, which, least, SMALL_SIZES);
    if (most <= LARGEST_SIZE / 2) find_limit(s, which, most, 2 * most);
}

// Sizes that the model takes only together, and formulas that join several.
static void vary_together(Sampler *s) {
    uint64_t draw = 0;
    for (int64_t size = 1; size <= SEARCHED_SIZES; size += size / 4 + 1) try_all_at(s, size);
    for (int mixture = 0; mixture < MIXTURES; mixture++) {
        Sizes sizes = s->first;
        for (int i = 0; i < s->samples->size_count; i++)
            if (s->accepted[i].count)
                sizes.of[i] = s->accepted[i].items[hash_mix(++draw) % s->accepted[i].count];
        try_sizes(s, &sizes);
    }
}

// These come last, and get what is left of the walks.
static void visit_landmarks(Sampler *s) {
    const Recording *all = &s->samples->recording;
    Landmarks marks = {.least = SMALL_SIZES + 1, .most = LARGEST_SIZE};
    s->failed = s->failed || !landmarks_find(s->pass, s->function->code, all, &marks);
    for (size_t k = 0; k < marks.sizes.count; k++)
        for (int i = 0; i < s->samples->size_count && all->walks < MAX_WALKS; i++)
            try_changed(s, s->first, i, marks.sizes.items[k]);
    array_free(&marks.sizes);
}

// The first walk is made twice, to find a pass that keeps state, and may compute what the script
// asks of its weights. The others, whose masks and positions can be vast, compute nothing large.
static bool walk_at_all_sizes(Sampler *s) {
    if (!count_inputs(s) || !find_first(s) || !try_sizes(s, &s->first)) return false;
    Graph *graph = vm_graph(s->pass->vm);
    bool shapes_only = graph->shapes_only;
    graph->shapes_only = true;
    for (int i = 0; i < s->samples->size_count; i++) vary(s, i);
    if (s->samples->size_count > 1) vary_together(s);
    visit_landmarks(s);
    graph->shapes_only = shapes_only;
    return !s->failed;
}

bool samples_take(const Pass *pass, Samples *samples) {
    Sampler s = {.pass = pass, .samples = samples, .err = vm_error(pass->vm)};
    Value function = value_retain(pass->callee);
    bool ok = true;
    if (function.type != VALUE_FUNCTION) {
        value_replace(&function, value_none());
        ok = vm_find_method(pass->vm, pass->callee, "forward", &function) &&
             (function.type == VALUE_FUNCTION ||
              fail(s.err, "the module has no 'forward'; name one that has, or a method"));
    }
    s.function = function.function;
    ok = ok && walk_at_all_sizes(&s);
    for (int i = 0; i < MAX_FREE_SIZES; i++) array_free(&s.accepted[i]);
    value_release(function);
    return ok;
}

void samples_free(Samples *samples) {
    recording_free(&samples->recording);
    arena_free(&samples->arena);
}
