// setting.c: a hyperparameter as a script's value, and as a model file holds it.
#include "interp/model/setting.h"

#include <string.h>

#include "interp/builtins/json.h"
#include "lang/base/utf8.h"

bool setting_of_value(Vm *vm, Value value, Arena *arena, Setting *setting) {
    *setting = (Setting){.type = value_type_name(value), .kind = SETTING_TEXT};
    Text json = {0};
    bool ok = true;
    switch (value.type) {
    case VALUE_NONE: setting->kind = SETTING_NULL; return true;
    case VALUE_BOOL:
    case VALUE_INT:
        setting->kind = SETTING_INTEGER;
        setting->integer = value_integer(value);
        return true;
    case VALUE_FLOAT:
        setting->kind = SETTING_REAL;
        setting->real = value.real;
        return true;
    case VALUE_DTYPE: setting->text = dtype_name(value.dtype); break;
    case VALUE_STR:
    case VALUE_PATH: setting->text = arena_string(arena, value.string->bytes); break;
    default:
        ok = value_to_json(vm, value, (JsonStyle){.keep_nan = true}, &json);
        setting->text = json.failed ? NULL : arena_string(arena, text_string(&json));
        text_free(&json);
    }
    return ok && (setting->text || fail_memory(vm_error(vm)));
}

static bool is_of_type(const Setting *setting, const char *type) {
    return strcmp(setting->type, type) == 0;
}

static bool text_to_value(const Setting *setting, Value *value, Error *err) {
    size_t length = strlen(setting->text);
    DType dtype = DTYPE_F32;
    if (is_of_type(setting, "path"))
        return string_new(VALUE_PATH, setting->text, length, value, err);
    if (utf8_valid_length(setting->text, length) < length)
        return fail(err, "its text is not UTF-8");
    if (is_of_type(setting, "list") || is_of_type(setting, "map"))
        return value_from_json(setting->text, length, value, err);
    if (!is_of_type(setting, "dtype") || !dtype_from_name(setting->text, &dtype))
        return str_new(setting->text, value, err);
    *value = value_dtype(dtype);
    return true;
}

bool setting_to_value(const Setting *setting, Value *value, Error *err) {
    switch (setting->kind) {
    case SETTING_NULL: *value = value_none(); break;
    case SETTING_INTEGER:
        *value = is_of_type(setting, "bool") ? value_bool(setting->integer != 0)
                                             : value_int(setting->integer);
        break;
    case SETTING_REAL: *value = value_float(setting->real); break;
    case SETTING_TEXT: return text_to_value(setting, value, err);
    }
    return true;
}
