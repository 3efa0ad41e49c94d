// survey.c: arithmetic counts for the module that is innermost when its node is made.
#include "interp/inspect/survey.h"

typedef struct {
    Vm *vm;
    Survey *survey;
    const Tree *tree;
    ARRAY(size_t) active; // entries, the innermost last
    double counted;       // of Graph.flops
    bool out_of_memory;
} Surveyor;

static void describe(Value value, int depth, Text *out) {
    enum { MOST_ITEMS = 4 };
    if (value.type == VALUE_TENSOR) {
        DType dtype = value.node->dtype;
        text_format(out, "%s%s", dtype == DTYPE_F32 ? "" : dtype_name(dtype),
                    shape_show(&value.node->shape).text);
    } else if (value.type == VALUE_LIST && depth == 0 && value.list->count > 0) {
        for (size_t i = 0; i < value.list->count && i < MOST_ITEMS; i++) {
            text_add(out, i ? ", " : "");
            describe(value.list->items[i], depth + 1, out);
        }
        text_add(out, value.list->count > MOST_ITEMS ? ", ..." : "");
    } else {
        text_add(out, value_type_name(value));
    }
}

static char *described(Value value) {
    Text text = {0};
    describe(value, 0, &text);
    return text_take(&text);
}

static void count_flops(Surveyor *surveyor) {
    double flops = vm_graph(surveyor->vm)->flops;
    if (surveyor->active.count)
        surveyor->survey->work[surveyor->active.items[surveyor->active.count - 1]].flops +=
            flops - surveyor->counted;
    surveyor->counted = flops;
}

static void enter(void *context, Value module) {
    Surveyor *surveyor = context;
    size_t entry = 0;
    if (!tree_locate(surveyor->tree, module, &entry) || surveyor->out_of_memory) return;
    count_flops(surveyor);
    surveyor->out_of_memory = !array_push(&surveyor->active, entry);
}

static void leave(void *context, Value module, bool is_forward, const Value *result) {
    Surveyor *surveyor = context;
    size_t entry = 0;
    if (!tree_locate(surveyor->tree, module, &entry) || surveyor->out_of_memory) return;
    count_flops(surveyor);
    surveyor->active.count--;
    ModuleWork *work = &surveyor->survey->work[entry];
    if (is_forward && result && !work->output)
        surveyor->out_of_memory = !(work->output = described(*result));
}

static bool make_inputs(Vm *vm, const TreeEntry *top, const Shape *shapes, size_t count,
                        Value *inputs) {
    Value forward = value_none();
    bool ok = vm_find_method(vm, top->value, "forward", &forward);
    if (ok && forward.type == VALUE_UNSET) {
        fail(vm_error(vm), "%s has no 'forward'", entry_kind(top));
        ok = error_mark(vm_error(vm), ERROR_NEEDS_VALUE);
    }
    if (ok && !vm_sample_arguments(vm, forward.function, shapes, count, inputs)) {
        const Module *self = forward.function->self;
        ok = self && error_locate(vm_error(vm), (Site){self->made_at, self->path});
    }
    value_release(forward);
    return ok;
}

bool survey_forward(Vm *vm, const Tree *tree, size_t top, const Shape *shapes, size_t count,
                    Survey *survey) {
    Error *err = vm_error(vm);
    if (!(survey->work = calloc(tree->entries.count, sizeof *survey->work)))
        return fail_memory(err);
    survey->count = tree->entries.count;

    Surveyor surveyor = {.vm = vm, .tree = tree, .survey = survey};
    Observer observer = {&surveyor, enter, leave};
    Value inputs = value_none(), result = value_none();
    bool ok = make_inputs(vm, &tree->entries.items[top], shapes, count, &inputs) &&
              ((survey->inputs = described(inputs)) || fail_memory(err));
    if (ok && inputs.list->count && inputs.list->items[0].type == VALUE_TENSOR)
        survey->first_input = inputs.list->items[0].node->shape;
    const Observer *outer = vm_observe(vm, &observer);
    ok = ok &&
         vm_call(vm, tree->entries.items[top].value, inputs.list->items, inputs.list->count,
                 &result) &&
         (!surveyor.out_of_memory || fail_memory(err));
    vm_observe(vm, outer);
    for (size_t i = survey->count - 1; i > 0; i--)
        survey->work[tree->entries.items[i].parent].flops += survey->work[i].flops;

    value_release(result);
    value_release(inputs);
    array_free(&surveyor.active);
    return ok;
}

// A list of layers takes its signature from the first, which may leave free the sides of an image
// that a later one fixes. So after a failure this tries squares, and keeps the first that fits.
static bool try_other_sizes(Vm *vm, const Tree *tree, size_t top, Survey *survey) {
    static const int64_t usual[] = {28, 32, 224, 64, 96, 128, 256, 299, 384, 512, 1024, 16000};
    enum { FIRST_SIDE = 2, SMALL_SIDES = 255 };
    Error *err = vm_error(vm), first = *err;
    Shape shape = survey->first_input;
    for (size_t i = 0; shape.rank > FIRST_SIDE && i < COUNT_OF(usual) + SMALL_SIDES; i++) {
        for (int axis = FIRST_SIDE; axis < shape.rank; axis++)
            shape.size[axis] = i < COUNT_OF(usual) ? usual[i] : (int64_t)(i - COUNT_OF(usual) + 1);
        Survey other = {0};
        bool fits = shape_check(&shape, err) && survey_forward(vm, tree, top, &shape, 1, &other);
        survey_free(fits ? survey : &other);
        if (!fits) continue;
        *survey = other;
        return true;
    }
    *err = first;
    return false;
}

bool survey_samples(Vm *vm, const Tree *tree, size_t top, Survey *survey) {
    Value forward = value_none();
    bool ok = vm_find_method(vm, tree->entries.items[top].value, "forward", &forward);
    bool is_sized_loosely =
        forward.type == VALUE_FUNCTION && forward.function->code->span.source->is_stdlib;
    value_release(forward);
    return ok && (survey_forward(vm, tree, top, NULL, 0, survey) ||
                  (is_sized_loosely && vm_error(vm)->kind == ERROR_FAILURE &&
                   try_other_sizes(vm, tree, top, survey)));
}

void survey_free(Survey *survey) {
    for (size_t i = 0; i < survey->count; i++) free(survey->work[i].output);
    free(survey->work);
    free(survey->inputs);
}
