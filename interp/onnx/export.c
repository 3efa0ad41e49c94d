// export.c: decides which recorded calls become nodes, which become constants and which are not
// needed, and declares the graph's inputs and outputs.
#include <inttypes.h>
#include <string.h>

#include "interp/builtins/files.h"
#include "interp/onnx/export_mapping.h"
#include "interp/onnx/export_sample.h"

enum { OPSET = 20, LARGEST_FOLDED = 1 << 16 };

typedef struct {
    bool changes;    // with the inputs, their sizes, or chance
    bool has_weight; // it is one, or is made from one
    bool is_needed;
    const char *path; // of a weight
} Facts;

typedef struct {
    Exporter e;
    const Pass *pass;
    const Samples *samples;
    Facts *facts; // for each tensor
} Export;

static const Mapping *find_mapping(const char *name) {
    static const Mapping *const families[] = {math_mappings, shape_mappings, index_mappings,
                                              layer_mappings, image_mappings};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const Mapping *mapping = families[i]; mapping->name; mapping++)
            if (strcmp(mapping->name, name) == 0) return mapping;
    return NULL;
}

static Item tensor_item(size_t index) {
    return (Item){.type = VALUE_TENSOR, .extent = 1, .integer = (int64_t)index};
}

// ---- What is needed

static bool find_weights(Export *x) {
    const Recording *recording = x->e.recording;
    const Tree *tree = x->pass->tree;
    Value entries = value_none();
    bool ok = map_new(&entries, x->e.sketch.err);
    for (size_t i = 0; ok && i < tree->entries.count; i++) {
        const TreeEntry *entry = &tree->entries.items[i];
        if (entry_is_tensor(entry) && entry->first == i)
            ok = map_set(entries.map, value_int((intptr_t)entry_node(entry)), value_int((int64_t)i),
                         x->e.sketch.err);
    }
    for (size_t i = 0; ok && i < recording->tensors.count; i++) {
        const Traced *tensor = &recording->tensors.items[i];
        const Value *found = map_find(entries.map, value_int((intptr_t)tensor->node));
        if (found) x->facts[i].path = tree->entries.items[found->integer].path;
        x->facts[i].has_weight = found != NULL;
        x->facts[i].changes = i < recording->input_count;
    }
    value_release(entries);
    return ok;
}

static void spread_facts(Export *x, const Step *step) {
    const Item *arguments = x->e.recording->items.items + step->arguments;
    Facts facts = {.changes = starts_with(step->name, "rand")};
    for (const Item *item = arguments; item < item_next(arguments); item++) {
        facts.changes |= item->series != NULL;
        if (item->type != VALUE_TENSOR) continue;
        facts.changes |= x->facts[item->integer].changes;
        facts.has_weight |= x->facts[item->integer].has_weight;
    }
    for (size_t i = 0; i < step->result_count; i++) x->facts[step->first + i] = facts;
}

// A result that never changes is stored, unless that would hide a weight or swell the file.
static bool is_folded(const Export *x, const Step *step) {
    if (x->facts[step->first].changes) return false;
    const Node *node = x->e.recording->tensors.items[step->first].node;
    return !find_mapping(step->name) ||
           (!x->facts[step->first].has_weight && shape_elements(&node->shape) <= LARGEST_FOLDED);
}

static bool is_step_needed(const Export *x, const Step *step) {
    for (size_t i = 0; i < step->result_count; i++)
        if (x->facts[step->first + i].is_needed) return true;
    return false;
}

static void mark_needed(Export *x, size_t at) {
    const Item *value = x->e.recording->items.items + at;
    for (const Item *item = value; item < item_next(value); item++)
        if (item->type == VALUE_TENSOR) x->facts[item->integer].is_needed = true;
}

static void find_needed(Export *x) {
    const Recording *recording = x->e.recording;
    for (size_t i = 0; i < recording->steps.count; i++) spread_facts(x, &recording->steps.items[i]);
    mark_needed(x, recording->result);
    for (size_t i = recording->steps.count; i-- > 0;) {
        const Step *step = &recording->steps.items[i];
        if (is_step_needed(x, step) && !is_folded(x, step)) mark_needed(x, step->arguments);
    }
}

// ---- Inputs and outputs

// The name of the free size that an int always equals, or NULL.
static const char *name_of_size(Export *x, const Item *size) {
    for (size_t i = 0; i < x->e.recording->input_count; i++) {
        Item input = tensor_item(i);
        for (int axis = 0; axis < rank_of(&x->e, &input); axis++) {
            int which = x->samples->inputs[i].size[axis];
            if (which >= 0 && are_equal(&x->e, size, size_of(&x->e, &input, axis)))
                return x->samples->size_names[which];
        }
    }
    return NULL;
}

static void declare(Export *x, bool is_input, const Item *tensor, Term term) {
    Shape shape = {.rank = rank_of(&x->e, tensor)};
    const char *names[MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        const Item *size = size_of(&x->e, tensor, axis);
        shape.size[axis] = size->series ? FREE_SIZE : size->integer;
        if (size->series) names[axis] = name_of_size(x, size);
    }
    sketch_port(&x->e.sketch, is_input, term, &shape, names);
}

static void add_input(Export *x, size_t index, Text *notes) {
    Exporter *e = &x->e;
    const InputSizes *input = &x->samples->inputs[index];
    Item tensor = tensor_item(index);
    e->terms[index] = (Term){sketch_name(&e->sketch, input->name), dtype_of(e, &tensor)};
    declare(x, true, &tensor, e->terms[index]);
    learn_sizes(e, &tensor);
    for (int axis = 0; axis < rank_of(e, &tensor); axis++)
        if (input->size[axis] >= 0 && !size_of(e, &tensor, axis)->series)
            text_format(notes, "%s of %s is fixed at %" PRId64 ": the model took no other size\n",
                        x->samples->size_names[input->size[axis]], input->name,
                        size_of(e, &tensor, axis)->integer);
}

// Lists and maps are laid flat. A key names its value, and an index is added to its list's name.
static size_t add_outputs(Export *x, const Item *value, const char *name) {
    Exporter *e = &x->e;
    bool is_map = value->type == VALUE_MAP;
    if (value->type == VALUE_NONE || e->sketch.failed) return 0;
    if (value->type == VALUE_TENSOR) {
        Term output = {sketch_name(&e->sketch, name), dtype_of(e, value)};
        sketch_node(&e->sketch, "Identity", &e->terms[value->integer], 1, &output, 1);
        declare(x, false, value, output);
        return 1;
    }
    if (!is_map && value->type != VALUE_LIST)
        return sketch_check(&e->sketch, fail(e->sketch.err,
                                             "ONNX gives only tensors, and the pass "
                                             "returns something else as %s",
                                             name));
    size_t count = 0, index = 0;
    for (const Item *item = value + 1; item < item_next(value); item = item_next(item), index++) {
        char *inner = is_map && item->type == VALUE_STR && *item->text
                          ? strdup(item->text)
                          : format_string("%s_%zu", name, index);
        if (is_map) item = item_next(item);
        if (sketch_check(&e->sketch, inner || fail_memory(e->sketch.err)))
            count += add_outputs(x, item, inner);
        free(inner);
    }
    return count;
}

// ---- Nodes

static void add_constant(Export *x, size_t index) {
    const Facts *facts = &x->facts[index];
    if (!facts->is_needed || x->e.sketch.failed) return;
    Origin *origin = origin_of_node(x->pass->vm, x->e.recording->tensors.items[index].node);
    x->e.terms[index] =
        sketch_initializer(&x->e.sketch, facts->path ? facts->path : "constant", origin);
}

static void add_step(Export *x, const Step *step) {
    Exporter *e = &x->e;
    e->step = step;
    e->mapping = find_mapping(step->name);
    e->arguments = e->recording->items.items + step->arguments;
    e->result = tensor_item(step->first);
    e->results = e->terms + step->first;
    e->sketch.scope = step->site.module;
    e->results[0] = e->mapping ? e->mapping->map(e) : refuse(e, "");
    for (size_t i = 0; i < step->result_count; i++) {
        Item result = tensor_item(step->first + i);
        e->results[i] = sketch_cast(&e->sketch, e->results[i], dtype_of(e, &result));
        learn_sizes(e, &result);
    }
    if (e->sketch.failed) error_locate(e->sketch.err, step->site);
    e->sketch.scope = NULL;
}

static bool make_graph(Export *x, Text *notes) {
    const Recording *recording = x->e.recording;
    Sketch *sketch = &x->e.sketch;
    for (size_t i = 0; i < recording->tensors.count; i++) {
        if (i < recording->input_count)
            add_input(x, i, notes);
        else if (!recording->tensors.items[i].is_made)
            add_constant(x, i);
    }
    for (size_t i = 0; i < recording->steps.count && !sketch->failed; i++) {
        const Step *step = &recording->steps.items[i];
        if (!is_step_needed(x, step)) continue;
        if (!is_folded(x, step)) add_step(x, step);
        for (size_t k = 0; is_folded(x, step) && k < step->result_count; k++)
            add_constant(x, step->first + k);
    }
    size_t outputs = add_outputs(x, recording->items.items + recording->result, "output");
    return !sketch->failed && (outputs > 0 || fail(sketch->err, "the pass returns no tensor"));
}

// ---- The whole

// The sum of the serial numbers of a tree's tensors, which grows when one is assigned.
static uint64_t tree_age(const Tree *tree) {
    uint64_t age = 0;
    for (size_t i = 0; i < tree->entries.count; i++)
        if (entry_is_tensor(&tree->entries.items[i]))
            age += entry_node(&tree->entries.items[i])->serial;
    return age;
}

static bool sample_pass(const Pass *pass, Samples *samples) {
    uint64_t age = tree_age(pass->tree);
    bool ok = samples_take(pass, samples);
    if (tree_age(pass->tree) == age) return ok;
    return fail(vm_error(pass->vm), "the pass assigns to a tensor of the model, and ONNX keeps no "
                                    "state between calls");
}

bool onnx_export(const Pass *pass, const char *path, Text *notes) {
    Error *err = vm_error(pass->vm);
    Samples samples = {0};
    Export x = {.e = {.sketch = {.opset = OPSET, .err = err}, .recording = &samples.recording},
                .pass = pass,
                .samples = &samples};
    bool ok = sample_pass(pass, &samples);
    if (ok) {
        x.facts = calloc(samples.recording.tensors.count + 1, sizeof *x.facts);
        x.e.terms = calloc(samples.recording.tensors.count + 1, sizeof *x.e.terms);
        ok = x.facts && x.e.terms ? find_weights(&x) : fail_memory(err);
    }
    if (ok) find_needed(&x);
    ok = ok && make_graph(&x, notes) && sketch_write(&x.e.sketch, "model", path, notes);
    free(x.facts);
    free(x.e.terms);
    array_free(&x.e.sizes);
    sketch_free(&x.e.sketch);
    samples_free(&samples);
    return ok;
}
