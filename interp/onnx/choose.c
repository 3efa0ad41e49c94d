// choose.c: reads the rows of operators.h. It checks a node against what its operator takes, finds
// the row that fits, and fills the holes that are not inputs.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "interp/onnx/operators.h"
#include "interp/onnx/passes.h"
#include "interp/onnx/spelling.h"

enum { MAX_WORD = 192, MAX_NODES_SHOWN = 3 };

typedef struct {
    ARRAY(const OnnxNode *) nodes;
    bool has_rows; // the operator is known, but not in this form
} Unsupported;

typedef struct {
    OnnxModel *model;
    Table rows; // the first of each operator
    Table *files;
    Table unsupported; // by name and opset
} Chooser;

// One attribute of a row's `takes`.
typedef struct {
    char name[MAX_WORD];
    const char *type, *otherwise; // these point into `name`
    bool is_required, is_ignored;
} Taken;

static bool next_word(const char **words, char word[MAX_WORD]) {
    if (!*words) return false;
    *words += strspn(*words, " ");
    size_t length = strcspn(*words, " ");
    snprintf(word, MAX_WORD, "%.*s", (int)length, *words);
    *words += length;
    return length > 0;
}

static bool next_taken(const char **takes, Taken *taken) {
    char *colon = NULL;
    while (!colon && next_word(takes, taken->name)) colon = strchr(taken->name, ':');
    if (!colon) return false;
    char *end = colon + strcspn(colon, "=!~");
    taken->type = colon + 1;
    taken->is_required = *end == '!';
    taken->is_ignored = *end == '~';
    taken->otherwise = *end == '=' ? end + 1 : "none";
    *colon = *end = '\0';
    return true;
}

static const char *takes_of(const OnnxOperator *row) {
    while (!row->takes) row--;
    return row->takes;
}

static bool find_taken(const OnnxOperator *row, const char *name, Taken *taken) {
    for (const char *takes = takes_of(row); next_taken(&takes, taken);)
        if (strcmp(taken->name, name) == 0) return true;
    return false;
}

// ---- Finding rows

static const char *full_name(Chooser *chooser, const OnnxNode *node) {
    return *node->domain ? onnx_format(chooser->model, "%s.%s", node->domain, node->op) : node->op;
}

// The next row of the same operator that is for the node's opset, from `row` on; or NULL.
static const OnnxOperator *row_for_opset(const OnnxOperator *row, const char *name, int opset) {
    for (; row && row->name && strcmp(row->name, name) == 0; row++)
        if (opset >= row->since && (!row->until || opset <= row->until)) return row;
    return NULL;
}

static bool index_rows(Chooser *chooser) {
    for (const OnnxOperator *const *family = onnx_operators; *family; family++)
        for (const OnnxOperator *row = *family; row->name; row++)
            if (!table_get(&chooser->rows, row->name) &&
                !onnx_set(chooser->model, &chooser->rows, row->name, (void *)row))
                return false;
    return true;
}

// ---- Checking a node

static bool has_type(const OnnxAttribute *attribute, const char *type) {
    static const char *const types[] = {
        [ATTRIBUTE_FLOAT] = "float",   [ATTRIBUTE_INT] = "int",
        [ATTRIBUTE_STRING] = "string", [ATTRIBUTE_TENSOR] = "tensor",
        [ATTRIBUTE_GRAPH] = "graph",   [ATTRIBUTE_FLOATS] = "floats",
        [ATTRIBUTE_INTS] = "ints",     [ATTRIBUTE_STRINGS] = "strings"};
    if (strcmp(type, "bool") == 0 || strcmp(type, "dtype") == 0) type = "int";
    if (strchr(type, '|')) type = "string";
    return strcmp(type, "any") == 0 ||
           (attribute->type >= ATTRIBUTE_FLOAT && attribute->type <= ATTRIBUTE_STRINGS &&
            strcmp(type, types[attribute->type]) == 0);
}

static bool is_among(const char *word, const char *choices) {
    for (size_t length = 0; *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        if (length == strlen(word) && strncmp(word, choices, length) == 0) return true;
    }
    return false;
}

static bool check_attributes(const OnnxNode *node, const OnnxOperator *row, Error *err) {
    Taken taken;
    for (size_t i = 0; i < node->attributes.count; i++) {
        const OnnxAttribute *attribute = &node->attributes.items[i];
        if (!find_taken(row, attribute->name, &taken))
            return fail(err, "the %s has an attribute '%s', which opset %d does not give it",
                        onnx_label(node).text, attribute->name, node->opset);
        if (!has_type(attribute, taken.type))
            return fail(err, "the attribute '%s' of the %s must be of type %s", attribute->name,
                        onnx_label(node).text, strchr(taken.type, '|') ? "string" : taken.type);
        if (strchr(taken.type, '|') && !is_among(attribute->strings.items[0], taken.type))
            return fail(err, "the attribute '%s' of the %s must be one of %s, got '%.40s'",
                        attribute->name, onnx_label(node).text, taken.type,
                        attribute->strings.items[0]);
    }
    for (const char *takes = takes_of(row); next_taken(&takes, &taken);)
        if (taken.is_required && !onnx_attribute(node, taken.name))
            return fail(err, "the %s needs the attribute '%s'", onnx_label(node).text, taken.name);
    return true;
}

static bool check_inputs(const OnnxNode *node, const OnnxOperator *row, Error *err) {
    char counts[MAX_WORD] = "", *end = NULL;
    const char *takes = takes_of(row);
    next_word(&takes, counts);
    size_t least = strtoul(counts, &end, 10);
    size_t most = !*end ? least : end[2] ? strtoul(end + 2, NULL, 10) : SIZE_MAX;
    if (node->inputs.count < least || node->inputs.count > most)
        return fail(err, "the %s has %zu inputs, but takes %s", onnx_label(node).text,
                    node->inputs.count, counts);
    return true;
}

static bool check_node(void *context, OnnxNode *node) {
    Chooser *chooser = context;
    const char *name = full_name(chooser, node);
    if (!name) return false;
    const OnnxOperator *row = row_for_opset(table_get(&chooser->rows, name), name, node->opset);
    return !row || (check_inputs(node, row, chooser->model->err) &&
                    check_attributes(node, row, chooser->model->err));
}

bool onnx_check_nodes(OnnxModel *model) {
    Chooser chooser = {.model = model};
    bool ok = index_rows(&chooser) && onnx_walk(model->graph, check_node, &chooser);
    table_free(&chooser.rows);
    return ok;
}

// ---- Writing attributes. These give false for a type that nnl does not have.

static void spell_items(Text *out, const OnnxAttribute *attribute, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (i) text_add(out, ", ");
        if (attribute->type == ATTRIBUTE_FLOAT || attribute->type == ATTRIBUTE_FLOATS)
            spell_real(out, attribute->floats.items[i], DTYPE_F32);
        else if (attribute->type == ATTRIBUTE_STRING || attribute->type == ATTRIBUTE_STRINGS)
            spell_string(out, attribute->strings.items[i]);
        else
            spell_integer(out, attribute->ints.items[i]);
    }
}

static bool spell_attribute(Text *out, const OnnxAttribute *attribute, const char *type) {
    DType dtype = DTYPE_F32;
    if (strcmp(type, "bool") == 0) {
        text_add(out, attribute->ints.items[0] ? "true" : "false");
    } else if (strcmp(type, "dtype") == 0) {
        if (!onnx_dtype(attribute->ints.items[0], &dtype)) return false;
        text_add(out, dtype_name(dtype));
    } else if (attribute->type == ATTRIBUTE_TENSOR) {
        if (!attribute->tensor->reals) return false;
        spell_tensor(out, attribute->tensor);
    } else if (attribute->type >= ATTRIBUTE_FLOAT && attribute->type <= ATTRIBUTE_STRING) {
        spell_items(out, attribute, 1);
    } else if (attribute->type >= ATTRIBUTE_FLOATS && attribute->type <= ATTRIBUTE_STRINGS) {
        text_add(out, "[");
        spell_items(out, attribute,
                    attribute->type == ATTRIBUTE_FLOATS ? attribute->floats.count
                    : attribute->type == ATTRIBUTE_INTS ? attribute->ints.count
                                                        : attribute->strings.count);
        text_add(out, "]");
    } else {
        return false;
    }
    return true;
}

static bool spell_setting(Text *out, const OnnxNode *node, const OnnxOperator *row,
                          const char *name) {
    const OnnxAttribute *attribute = onnx_attribute(node, name);
    Taken taken;
    if (!find_taken(row, name, &taken)) return false;
    bool is_undefined = attribute && !taken.is_required && strcmp(taken.type, "dtype") == 0 &&
                        attribute->ints.items[0] == 0;
    if (!attribute || is_undefined) {
        text_add(out, taken.otherwise);
    } else if (attribute->graph) { // onnx_add_closure will put it after the inputs
        size_t input = node->inputs.count;
        for (const OnnxAttribute *other = node->attributes.items; other < attribute; other++)
            input += other->graph != NULL;
        text_format(out, "$%zu", input);
    } else {
        return spell_attribute(out, attribute, taken.type);
    }
    return true;
}

static bool is_written(const OnnxNode *node, const OnnxOperator *row, const char *name,
                       const char *wanted) {
    Text text = {0};
    bool is_same = spell_setting(&text, node, row, name);
    for (const char *c = text_string(&text); is_same && *c; c++)
        if (*c != ' ') is_same = *wanted && *c == *wanted++;
    text_free(&text);
    return is_same && !*wanted;
}

static bool spell_keywords(Text *out, const OnnxNode *node, const OnnxOperator *row) {
    Taken taken;
    for (const char *takes = takes_of(row); next_taken(&takes, &taken);) {
        if (taken.is_ignored || is_written(node, row, taken.name, taken.otherwise)) continue;
        text_format(out, ", %s = ", taken.name);
        if (!spell_setting(out, node, row, taken.name)) return false;
    }
    return true;
}

static bool fill_hole(Text *out, const OnnxNode *node, const OnnxOperator *row, const char *hole) {
    if (strcmp(hole, "inputs") == 0) {
        for (size_t i = 0; i < node->inputs.count; i++)
            text_format(out, "%s$%zu", i ? ", " : "", i);
    } else if (strcmp(hole, "attributes") == 0) {
        return spell_keywords(out, node, row);
    } else if (strcmp(hole, "outputs") == 0) {
        text_format(out, "%zu", node->outputs.count);
    } else if (strcmp(hole, "opset") == 0) {
        text_format(out, "%d", node->opset);
    } else {
        return spell_setting(out, node, row, hole);
    }
    return true;
}

// The length of the argument at `source`, if it is an input past the node's last; or 0.
static size_t absent_argument(const OnnxNode *node, const char *source) {
    char *end = NULL;
    if (!starts_with(source, ", $") || !isdigit((unsigned char)source[3]) ||
        strtoul(source + 3, &end, 10) < node->inputs.count)
        return 0;
    return (size_t)(end - source) + strcspn(end, ",)$");
}

static bool fill(Text *out, const OnnxNode *node, const OnnxOperator *row, const char *source) {
    while (*source) {
        size_t absent = absent_argument(node, source);
        source += absent;
        if (absent) continue;
        if (*source != '$' || isdigit((unsigned char)source[1])) {
            text_add_bytes(out, source++, 1);
            continue;
        }
        char hole[MAX_WORD];
        size_t length = 0;
        for (source++; isalnum((unsigned char)*source) || *source == '_'; source++)
            if (length < MAX_WORD - 1) hole[length++] = *source;
        hole[length] = '\0';
        if (!fill_hole(out, node, row, hole)) return false;
    }
    return true;
}

// ---- Conditions

static bool holds(const OnnxNode *node, const OnnxOperator *row, char *word) {
    char *equals = strchr(word, '=');
    long number = equals ? strtol(equals + 1, NULL, 10) : 0;
    if (equals) *equals = '\0';
    char *subject = strchr(word, ':');
    if (!subject && strcmp(word, "outputs") == 0) return onnx_outputs_used(node) <= (size_t)number;
    if (!subject) return equals && is_written(node, row, word, equals + 1);
    *subject++ = '\0';
    if (!isdigit((unsigned char)*subject)) return onnx_attribute(node, subject) != NULL;

    const OnnxValue *input = onnx_input(node, strtoul(subject, NULL, 10));
    DType dtype = DTYPE_F32;
    if (!input) return false;
    if (strcmp(word, "const") == 0) return input->constant && input->constant->reals;
    if (strcmp(word, "float") == 0) return onnx_is_float(input);
    if (strcmp(word, "bool") == 0) return input->type.element == ONNX_BOOL;
    if (strcmp(word, "rank") == 0) return onnx_rank(input) == number;
    if (strcmp(word, "integer") == 0)
        return onnx_dtype(input->type.element, &dtype) && dtype_is_integer(dtype);
    return strcmp(word, "has") == 0;
}

static bool fits(const OnnxNode *node, const OnnxOperator *row) {
    char word[MAX_WORD];
    Error ignored;
    if (row->results != EACH_OUTPUT &&
        onnx_outputs_used(node) > (size_t)(row->results ? row->results : 1))
        return false;
    if (!check_inputs(node, row, &ignored) || !check_attributes(node, row, &ignored)) return false;
    for (const char *words = row->when; next_word(&words, word);)
        if (holds(node, row, word + (*word == '!')) == (*word == '!')) return false;
    return !row->applies || row->applies(node);
}

// ---- Choosing

static bool check_elements(const OnnxNode *node, Error *err) {
    DType dtype = DTYPE_F32;
    for (size_t i = 0; i < node->inputs.count + node->outputs.count; i++) {
        const OnnxValue *value = i < node->inputs.count
                                     ? node->inputs.items[i]
                                     : node->outputs.items[i - node->inputs.count];
        if (value && value->type.element && !onnx_dtype(value->type.element, &dtype))
            return fail(err, "the type %s is not supported, which '%s' of the %s has",
                        onnx_element_name(value->type.element), value->name, onnx_label(node).text);
    }
    return true;
}

static bool take_row(Chooser *chooser, OnnxNode *node, const OnnxOperator *row) {
    OnnxModel *model = chooser->model;
    Text written = {0}, source = {0};
    if (row->write) row->write(node, &written);
    bool ok = (!written.failed || fail_memory(model->err)) &&
              (fill(&source, node, row, row->write ? text_string(&written) : row->source) ||
               fail(model->err, "an attribute of the %s has a type that is not supported",
                    onnx_label(node).text)) &&
              (node->source = onnx_keep(model, &source)) &&
              (!row->file || onnx_set(model, chooser->files, row->file, NULL));
    node->results = row->results == EACH_OUTPUT ? (int)node->outputs.count : row->results;
    for (size_t i = 0; ok && i < node->attributes.count; i++)
        ok = !node->attributes.items[i].graph ||
             onnx_add_closure(model, node, &node->attributes.items[i]);
    text_free(&written);
    text_free(&source);
    return ok;
}

static bool note_unsupported(Chooser *chooser, const OnnxNode *node, const char *name,
                             bool has_rows) {
    OnnxModel *model = chooser->model;
    const char *key = onnx_format(model, "%.80s (opset %d)", name, node->opset);
    if (!key) return false;
    Unsupported *entry = table_get(&chooser->unsupported, key);
    if (!entry && !((entry = onnx_alloc(model, sizeof *entry)) &&
                    onnx_set(model, &chooser->unsupported, key, entry)))
        return false;
    entry->has_rows = has_rows;
    return onnx_push(model, &entry->nodes, node);
}

static bool choose(void *context, OnnxNode *node) {
    Chooser *chooser = context;
    if (node->source) return true;
    if (onnx_is_control(node)) return onnx_lower_control(chooser->model, node, chooser->files);
    const char *name = full_name(chooser, node);
    if (!name) return false;
    const OnnxOperator *first = row_for_opset(table_get(&chooser->rows, name), name, node->opset);
    for (const OnnxOperator *row = first; row; row = row_for_opset(row + 1, name, node->opset))
        if (fits(node, row))
            return check_elements(node, chooser->model->err) && take_row(chooser, node, row);
    return note_unsupported(chooser, node, name, first != NULL);
}

// The more operators there are, the fewer nodes of each fit in the message.
static bool fail_unsupported(const Table *unsupported, Error *err) {
    size_t shown = unsupported->count <= 4 ? MAX_NODES_SHOWN : unsupported->count <= 10;
    fail(err, "%zu of its operators %s not supported:", unsupported->count,
         unsupported->count == 1 ? "is" : "are");
    for (size_t i = 0; i < unsupported->count; i++) {
        const Unsupported *entry = unsupported->entries[i].value;
        error_append(err, "\n  %s%s", unsupported->entries[i].key,
                     entry->has_rows ? " in this form" : "");
        for (size_t j = 0; j < shown && j < entry->nodes.count; j++) {
            const OnnxNode *node = entry->nodes.items[j];
            error_append(err, "%s'%.60s'", j ? ", " : " at ",
                         *node->name ? node->name : node->output_names.items[0]);
        }
        if (shown && entry->nodes.count > shown)
            error_append(err, " and %zu more", entry->nodes.count - shown);
    }
    return false;
}

bool onnx_choose_sources(OnnxModel *model, Table *files) {
    Chooser chooser = {.model = model, .files = files};
    bool ok = index_rows(&chooser) && onnx_walk(model->graph, choose, &chooser) &&
              (!chooser.unsupported.count || fail_unsupported(&chooser.unsupported, model->err)) &&
              onnx_tidy(model);
    table_free(&chooser.rows);
    table_free(&chooser.unsupported);
    return ok;
}
