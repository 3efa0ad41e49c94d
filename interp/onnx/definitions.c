// definitions.c: writes the modules' definitions, with one for all blocks that are alike.
//
// A module's skeleton is its text with a slot for each argument of a child, each size of a tensor
// and each length of a run. Modules with one skeleton share a definition, and the slots in which
// they differ become its hyperparameters. Those are slots in turn for the modules above.
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "interp/onnx/passes.h"
#include "interp/onnx/spelling.h"

#define ARGUMENT "\1" // a slot that brings its own comma and name, or is left out
#define NUMBER "\2"   // a slot that is written as it is

typedef struct OnnxInstance {
    const OnnxScope *scope;
    int height;          // 1 more than the highest module within it
    OnnxArguments slots; // what it has in each
    const char *kind;    // the name of its definition
    OnnxArguments arguments;
} Instance;

typedef ARRAY(Instance *) Instances;

typedef struct {
    OnnxModel *model;
    KnownNames *is_known;
    const Table *reserved;
    Instances instances;
    Table names;  // that no definition may have
    Table layers; // the kinds that are in use
    Text *out;
} Definer;

// ---- Skeletons

static const char *kind_of(const OnnxScope *scope) {
    return !scope ? "Identity" : scope->layer ? scope->layer->kind : scope->instance->kind;
}

static OnnxArguments arguments_of(const OnnxScope *scope) {
    return !scope         ? (OnnxArguments){0}
           : scope->layer ? scope->layer->arguments
                          : scope->instance->arguments;
}

static bool are_alike(const OnnxScope *a, const OnnxScope *b) {
    if (a && b && a->is_list && b->is_list && a->children.count == b->children.count) {
        for (size_t i = 0; i < a->children.count; i++)
            if (!are_alike(a->children.items[i], b->children.items[i])) return false;
        return true;
    }
    if ((a && a->is_list) || (b && b->is_list) || strcmp(kind_of(a), kind_of(b)) != 0) return false;
    OnnxArguments x = arguments_of(a), y = arguments_of(b);
    for (size_t i = 0; i < x.count; i++)
        if (strcmp(x.items[i].text, y.items[i].text) != 0) return false;
    return true;
}

static bool add_number(OnnxModel *model, Instance *instance, const char *name, int64_t number,
                       Text *skeleton) {
    const char *text = onnx_format(model, "%" PRId64, number);
    text_add(skeleton, NUMBER);
    return text && onnx_push(model, &instance->slots, (OnnxArgument){name, text, NULL});
}

static bool add_constructor(OnnxModel *model, Instance *instance, const OnnxScope *scope,
                            Text *skeleton);

static size_t run_length(const OnnxScope *list, size_t first) {
    size_t end = first + 1;
    while (end < list->children.count &&
           are_alike(list->children.items[first], list->children.items[end]))
        end++;
    return end - first;
}

// A list that is mostly runs is a sum: [First()] + [Block() for _ in 0..5].
static bool add_list(OnnxModel *model, Instance *instance, const OnnxScope *list, Text *skeleton) {
    size_t runs = 0;
    for (size_t i = 0; i < list->children.count; i += run_length(list, i)) runs++;
    bool is_open = false, ok = true;
    for (size_t i = 0, length = 0; ok && i < list->children.count; i += length) {
        length = run_length(list, i);
        if (length == 2 && (runs > 2 || !list->children.items[i])) length = 1;
        text_add(skeleton, !i ? "[" : !is_open ? " + [" : length > 1 ? "] + [" : ", ");
        ok = add_constructor(model, instance, list->children.items[i], skeleton);
        is_open = length == 1;
        if (is_open) continue;
        text_add(skeleton, " for _ in 0..");
        ok = ok && add_number(model, instance, "count", (int64_t)length, skeleton);
        text_add(skeleton, "]");
    }
    if (is_open) text_add(skeleton, "]");
    return ok;
}

static bool add_constructor(OnnxModel *model, Instance *instance, const OnnxScope *scope,
                            Text *skeleton) {
    if (scope && scope->is_list) return add_list(model, instance, scope, skeleton);
    OnnxArguments arguments = arguments_of(scope);
    text_format(skeleton, "%s(", kind_of(scope));
    text_repeat(skeleton, ARGUMENT, arguments.count);
    text_add(skeleton, ")");
    for (size_t i = 0; i < arguments.count; i++)
        if (!onnx_push(model, &instance->slots, arguments.items[i])) return false;
    return true;
}

// A member that is named like a layer, as BERT's LayerNorm is, must not hide that from the others.
static bool can_be_bare(const Definer *definer, const OnnxScope *child) {
    const OnnxScope *parent = child->parent;
    if (!is_identifier(child->name)) return false;
    for (size_t i = 0;
         table_index(&definer->layers, child->name) >= 0 && i < parent->children.count; i++) {
        const OnnxScope *other = parent->children.items[i];
        if (other != child && (other->is_list || strcmp(kind_of(other), child->name) == 0))
            return false;
    }
    return true;
}

static bool add_tensor(OnnxModel *model, Instance *instance, const OnnxValue *value,
                       Text *skeleton) {
    const Origin *origin = value->constant->origin;
    text_format(skeleton, is_identifier(value->member) ? "%s %s: %s[" : "%s \"%s\": %s[",
                value->is_learned ? "param" : "buffer", value->member,
                origin->dtype == DTYPE_F32 ? "" : dtype_name(origin->dtype));
    for (int axis = 0; axis < origin->shape.rank; axis++) {
        if (axis) text_add(skeleton, ", ");
        if (!add_number(model, instance, "size", origin->shape.size[axis], skeleton)) return false;
    }
    text_add(skeleton, origin->dtype == DTYPE_BOOL ? "] = false\n" : "] = 0\n");
    return true;
}

// Its members come a line each, and then after a tab its methods as they are to be written.
static const char *skeleton_of(Definer *definer, Instance *instance) {
    const OnnxScope *scope = instance->scope;
    Text skeleton = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < scope->tensors.count; i++)
        ok = add_tensor(definer->model, instance, scope->tensors.items[i], &skeleton);
    for (size_t i = 0; ok && i < scope->children.count; i++) {
        const OnnxScope *child = scope->children.items[i];
        text_format(&skeleton,
                    can_be_bare(definer, child) ? "%s = " : "self[\"%s\"] = ", child->name);
        ok = add_constructor(definer->model, instance, child, &skeleton);
        text_add(&skeleton, "\n");
    }
    text_add(&skeleton, "\t");
    for (size_t i = 0; i < scope->methods.count; i++) {
        text_add(&skeleton, skeleton.length > 1 ? "\n  fn forward" : "  fn forward");
        if (i) text_format(&skeleton, "_%zu", i + 1);
        text_add(&skeleton, scope->methods.items[i]);
    }
    const char *kept = onnx_keep(definer->model, &skeleton);
    return ok ? kept : NULL;
}

// Adds a line of a skeleton with its slots filled, and gives the next line.
static const char *fill_line(const char *at, const OnnxArguments *slots, size_t *next, Text *line) {
    for (; *at != '\n'; at++) {
        if ((*at != *ARGUMENT && *at != *NUMBER) || *next == slots->count) {
            text_add_bytes(line, at, 1);
            continue;
        }
        const OnnxArgument *slot = &slots->items[(*next)++];
        if (slot->otherwise && strcmp(slot->text, slot->otherwise) == 0) continue;
        if (*at == *ARGUMENT && line->length && line->bytes[line->length - 1] != '(')
            text_add(line, ", ");
        if (slot->otherwise) text_format(line, "%s = ", slot->name);
        text_add(line, slot->text);
    }
    return at + 1;
}

static void put_line(Definer *definer, int indent, Text *line) {
    spell_line(definer->out, indent, text_string(line));
    definer->out->failed |= line->failed;
    text_free(line);
}

// ---- Names

static void add_camel_case(Text *text, const OnnxScope *scope) {
    bool is_item = is_index(scope->name);
    while (scope->parent && is_index(scope->name)) scope = scope->parent;
    const char *name = scope->parent ? scope->name : "block";
    size_t length = strlen(name) - (is_item && ends_with(name, "s") && !ends_with(name, "ss"));
    for (size_t i = 0; i < length; i++) {
        char letter =
            (char)(i == 0 || name[i - 1] == '_' ? toupper((unsigned char)name[i]) : name[i]);
        if (letter != '_') text_add_bytes(text, &letter, 1);
    }
}

static bool is_free(const Definer *definer, const char *name) {
    return name && is_identifier(name) && isupper((unsigned char)*name) &&
           strcmp(name, "Self") != 0 && table_index(&definer->names, name) < 0 &&
           !definer->is_known(name);
}

// PyTorch's class, or the member's name, or that with its holder's in front, or else a number.
static const char *name_definition(Definer *definer, const OnnxScope *scope) {
    OnnxModel *model = definer->model;
    Text own = {0}, longer = {0};
    if (!scope->parent) return onnx_unique(model, &definer->names, "Model");
    const OnnxScope *holder = scope->parent;
    while (holder->is_list && holder->parent) holder = holder->parent;
    add_camel_case(&own, scope);
    if (holder->parent) add_camel_case(&longer, holder);
    if (strcmp(text_string(&own), text_string(&longer)) == 0) text_truncate(&longer, 0);
    text_format(&longer, "%s%s", text_string(&own),
                longer.length || is_index(scope->name) ? "" : "Block");
    bool has_class = scope->kind && is_identifier(scope->kind) &&
                     isupper((unsigned char)*scope->kind) &&
                     strcmp(scope->kind, "Sequential") != 0 && !definer->is_known(scope->kind);
    const char *first = onnx_keep(model, &own), *second = onnx_keep(model, &longer);
    if (!first || !second) return NULL;
    return onnx_unique(model, &definer->names,
                       has_class                                                       ? scope->kind
                       : is_free(definer, first)                                       ? first
                       : isupper((unsigned char)*second) && !definer->is_known(second) ? second
                                                                                       : "Block");
}

// ---- Hyperparameters

typedef struct {
    size_t slot; // the first that it fills
    const char *name;
} Parameter;

typedef struct {
    const Instances *instances;
    ARRAY(Parameter) parameters;
    OnnxArguments slots; // as the definition writes them
} Definition;

// The texts that a slot has in all the instances, as one key; or "" if they are all the same.
static const char *column_of(OnnxModel *model, const Instances *instances, size_t slot) {
    Text column = {0};
    bool differs = false;
    for (size_t i = 1; i < instances->count; i++)
        differs |= strcmp(instances->items[i]->slots.items[slot].text,
                          instances->items[0]->slots.items[slot].text) != 0;
    for (size_t i = 0; differs && i < instances->count; i++)
        text_format(&column, "%s\n", instances->items[i]->slots.items[slot].text);
    return differs ? onnx_keep(model, &column) : "";
}

static const char *name_parameter(Definer *definer, Table *taken, const char *wanted) {
    const char *name = NULL, *suffix = strrchr(wanted, '_');
    if (suffix && is_index(suffix + 1))
        wanted = onnx_format(definer->model, "%.*s", (int)(suffix - wanted), wanted);
    do name = onnx_unique(definer->model, taken, wanted);
    while (name && table_index(definer->reserved, name) >= 0);
    return name;
}

static bool find_parameters(Definer *definer, Definition *definition) {
    OnnxModel *model = definer->model;
    const Instance *first = definition->instances->items[0];
    const OnnxScope *scope = first->scope;
    Table taken = {0}, by_column = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < scope->children.count; i++)
        ok = onnx_set(model, &taken, scope->children.items[i]->name, NULL);
    for (size_t i = 0; ok && i < scope->tensors.count; i++)
        ok = onnx_set(model, &taken, scope->tensors.items[i]->member, NULL);
    for (size_t i = 0; ok && i < first->slots.count; i++) {
        OnnxArgument slot = first->slots.items[i];
        const char *column = column_of(model, definition->instances, i);
        ok = column != NULL;
        if (ok && *column && !(slot.text = table_get(&by_column, column)))
            ok = (slot.text = name_parameter(definer, &taken, slot.name)) &&
                 onnx_set(model, &by_column, column, (void *)slot.text) &&
                 onnx_push(model, &definition->parameters, (Parameter){i, slot.text});
        ok = ok && onnx_push(model, &definition->slots, slot);
    }
    table_free(&taken);
    table_free(&by_column);
    return ok;
}

static const char *type_of(const Instances *instances, size_t slot) {
    for (size_t i = 0; i < instances->count; i++) {
        const char *text = instances->items[i]->slots.items[slot].text;
        if (*text == 't' || *text == 'f') return "bool";
        if (*text == '[') return "int | list[int]";
        if (strpbrk(text, ".en")) return "float";
    }
    return "int";
}

// Those that are given by position come first. Each instance gets its arguments in that order.
static bool write_header(Definer *definer, const Definition *definition, const char *kind) {
    const Instances *instances = definition->instances;
    Text line = {0};
    bool ok = true;
    text_format(&line, "module %s(", kind);
    for (int by_name = 0, count = 0; by_name < 2; by_name++) {
        for (size_t i = 0; i < definition->parameters.count; i++) {
            const Parameter *parameter = &definition->parameters.items[i];
            const char *otherwise = definition->slots.items[parameter->slot].otherwise;
            if (otherwise && !*otherwise) otherwise = NULL;
            if ((otherwise != NULL) != by_name) continue;
            text_format(&line, "%s%s: %s", count++ ? ", " : "", parameter->name,
                        type_of(instances, parameter->slot));
            if (otherwise) text_format(&line, " = %s", otherwise);
            for (size_t j = 0; ok && j < instances->count; j++) {
                Instance *instance = instances->items[j];
                ok = onnx_push(definer->model, &instance->arguments,
                               (OnnxArgument){parameter->name,
                                              instance->slots.items[parameter->slot].text,
                                              otherwise});
            }
        }
    }
    text_add(&line, ") {");
    put_line(definer, 0, &line);
    return ok;
}

static bool write_definition(Definer *definer, const char *skeleton, const Instances *instances) {
    Definition definition = {.instances = instances};
    const char *kind = name_definition(definer, instances->items[0]->scope);
    if (!kind || !find_parameters(definer, &definition) ||
        !write_header(definer, &definition, kind))
        return false;
    for (size_t i = 0; i < instances->count; i++) instances->items[i]->kind = kind;
    for (size_t next = 0; *skeleton != '\t';) {
        Text line = {0};
        skeleton = fill_line(skeleton, &definition.slots, &next, &line);
        put_line(definer, 1, &line);
    }
    text_format(definer->out, "%s}\n\n", skeleton + 1);
    return true;
}

// ---- The whole tree

// Gives the height of the highest module at or under the scope, or -1 if memory runs out.
static int collect(Definer *definer, OnnxScope *scope) {
    OnnxModel *model = definer->model;
    int height = 0;
    if (!onnx_set(model, &definer->names, scope->name, NULL)) return -1;
    if (scope->layer) return onnx_set(model, &definer->layers, scope->layer->kind, NULL) ? 0 : -1;
    for (size_t i = 0; i < scope->children.count; i++) {
        int below = scope->children.items[i] ? collect(definer, scope->children.items[i]) : 0;
        if (below < 0) return -1;
        if (below > height) height = below;
    }
    if (scope->is_list) return height;
    if (!(scope->instance = onnx_alloc(model, sizeof *scope->instance))) return -1;
    *scope->instance = (Instance){scope, .height = height + 1};
    return onnx_push(model, &definer->instances, scope->instance) ? height + 1 : -1;
}

static bool define_height(Definer *definer, int height) {
    OnnxModel *model = definer->model;
    Table by_skeleton = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < definer->instances.count; i++) {
        Instance *instance = definer->instances.items[i];
        if (instance->height != height) continue;
        const char *skeleton = skeleton_of(definer, instance);
        Instances *alike = skeleton ? table_get(&by_skeleton, skeleton) : NULL;
        ok = (alike || (skeleton && (alike = onnx_alloc(model, sizeof *alike)) &&
                        onnx_set(model, &by_skeleton, skeleton, alike))) &&
             onnx_push(model, alike, instance);
    }
    for (size_t i = 0; ok && i < by_skeleton.count; i++)
        ok = write_definition(definer, by_skeleton.entries[i].key, by_skeleton.entries[i].value);
    table_free(&by_skeleton);
    return ok;
}

static bool write_root(Definer *definer, const OnnxScope *root) {
    Instance top = {0};
    Text skeleton = {0}, line = {0};
    text_add(&skeleton, "model = ");
    bool ok = add_constructor(definer->model, &top, root, &skeleton);
    text_add(&skeleton, "\n");
    const char *kept = onnx_keep(definer->model, &skeleton);
    if (!ok || !kept) return false;
    fill_line(kept, &top.slots, &(size_t){0}, &line);
    put_line(definer, 0, &line);
    return true;
}

bool onnx_write_definitions(OnnxTree *tree, const Table *reserved, KnownNames *is_known,
                            Text *out) {
    Definer definer = {tree->model, is_known, reserved, .out = out};
    int top = collect(&definer, tree->root);
    bool ok = top >= 0 && onnx_set(tree->model, &definer.layers, "Identity", NULL);
    for (int height = 1; ok && height <= top; height++) ok = define_height(&definer, height);
    ok = ok && write_root(&definer, tree->root);
    table_free(&definer.names);
    table_free(&definer.layers);
    return ok;
}
