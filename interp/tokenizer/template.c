// template.c: reads each kind of post-processor as a list of slots.
#include "interp/tokenizer/template.h"

#include <string.h>

#include "interp/tokenizer/stage.h"
#include "interp/tokenizer/vocabulary.h"

static bool add_text(Template *template, int32_t text, int32_t type_id, Error *err) {
    return array_push(template, (Slot){-1, text, type_id}) || fail_memory(err);
}

static bool add_token(Template *template, const json_t *json, int32_t type_id, Error *err) {
    long long id = json_is_integer(json) ? json_integer_value(json) : -1;
    return check_token_id(id, err) &&
           (array_push(template, (Slot){(int32_t)id, -1, type_id}) || fail_memory(err));
}

static bool read_slot(Template *template, const json_t *slot, const json_t *tokens, Error *err) {
    const json_t *special = json_object_get(slot, "SpecialToken");
    const json_t *json = special ? special : json_object_get(slot, "Sequence");
    const char *name = json_text_at(json, "id");
    int32_t type_id = (int32_t)json_integer_value(json_object_get(json, "type_id"));
    if (!special) return add_text(template, strcmp(name, "B") == 0, type_id, err);
    const json_t *ids = json_object_get(json_object_get(tokens, name), "ids");
    if (!ids) return fail(err, "the post-processor has no id for '%s'", name);
    for (size_t i = 0; i < json_array_size(ids); i++)
        if (!add_token(template, json_array_get(ids, i), type_id, err)) return false;
    return true;
}

static bool read_template(Template *template, const json_t *json, const char *key, Error *err) {
    const json_t *slots = json_object_get(json, key);
    const json_t *tokens = json_object_get(json, "special_tokens");
    for (size_t i = 0; i < json_array_size(slots); i++)
        if (!read_slot(template, json_array_get(slots, i), tokens, err)) return false;
    return true;
}

// BERT has `cls A sep B sep`, with the type 1 from B on. RoBERTa has two `sep` between, and type 0.
static bool read_bert(Template *templates, const json_t *json, bool is_roberta, Error *err) {
    const json_t *cls = json_array_get(json_object_get(json, "cls"), 1);
    const json_t *sep = json_array_get(json_object_get(json, "sep"), 1);
    for (int i = 0; i < 2; i++)
        if (!add_token(&templates[i], cls, 0, err) || !add_text(&templates[i], 0, 0, err) ||
            !add_token(&templates[i], sep, 0, err))
            return false;
    Template *pair = &templates[1];
    return (!is_roberta || add_token(pair, sep, 0, err)) && add_text(pair, 1, !is_roberta, err) &&
           add_token(pair, sep, !is_roberta, err);
}

static size_t count_of_text(const Template *template, int32_t text) {
    size_t count = 0;
    for (size_t i = 0; i < template->count; i++) count += template->items[i].text == text;
    return count;
}

static bool read_stage(void *context, const json_t *json, Error *err) {
    Template *templates = context;
    if (stage_is(json, "ByteLevel")) return true; // that adds no token
    if (templates[0].count) return stage_refuse("second post-processor", json, err);
    if (stage_is(json, "BertProcessing")) return read_bert(templates, json, false, err);
    if (stage_is(json, "RobertaProcessing")) return read_bert(templates, json, true, err);
    if (!stage_is(json, "TemplateProcessing")) return stage_refuse("post-processor", json, err);
    if (!read_template(&templates[0], json, "single", err) ||
        !read_template(&templates[1], json, "pair", err))
        return false;
    return (count_of_text(&templates[0], 0) == 1 && count_of_text(&templates[1], 0) <= 1 &&
            count_of_text(&templates[1], 1) <= 1) ||
           fail(err, "the post-processor's template must hold the text once");
}

bool templates_read(const json_t *json, Template templates[2], Error *err) {
    static const StageRole role = {"post-processor", "processors", read_stage};
    return stages_read(&role, json, templates, err) &&
           (templates[0].count || add_text(&templates[0], 0, 0, err)) &&
           (templates[1].count ||
            (add_text(&templates[1], 0, 0, err) && add_text(&templates[1], 1, 1, err)));
}
