// call.c: every builtin, on awkward arguments, with its gradient.
//
// An input is one call with a line for each parameter. The mutator makes arguments of the types in
// the builtin's signature, so a new builtin is fuzzed with no change here.
#include <string.h>

#include "tests/fuzz/target.h"

// `t` makes tensors, of which the floats depend on `w`.
static const char script[] =
    "w = tensor(1.0)\n"
    "fn t(shape, dtype = f32) {\n"
    "  x = (arange(zeros(shape).numel()) %% 3).reshape(shape)\n"
    "  return (x * w if dtype in [f32, f16, bf16, f64] else x).cast(dtype)\n"
    "}\n"
    "fn f() { return %s }\n"
    "y = f()\n"
    "print(y)\n"
    "value, grad = value_and_grad(fn() { return sum(f() * w) }, w)\n"
    "print(grad)\n";

static bool run(const char *call, size_t size, Error *err) {
    (void)size;
    char *text = format_string(script, call);
    bool ok = text ? model_load_text(shared_model(), "input", text) : fail_memory(err);
    free(text);
    return ok;
}

// ---- Arguments

static void add_value(Dice *dice, const char *type, int depth, Text *out);

static const char *const dtypes[] = {"f32", "f16", "bf16", "f64", "i8",  "i16", "i32",
                                     "i64", "i64", "u8",   "u16", "u32", "u64", "bool"};

static void add_integer(Dice *dice, Text *out) {
    int64_t integer = roll(dice, 2) ? (int64_t)roll(dice, 4) : edgy_integer(dice);
    if (integer == INT64_MIN) // which has no literal
        text_format(out, "(%jd - 1)", (intmax_t)(integer + 1));
    else
        text_format(out, "%jd", (intmax_t)integer);
}

static void add_subscript(Dice *dice, Text *out) {
    text_add(out, roll(dice, 2) ? "[" : "[..., ");
    for (size_t colons = roll(dice, 3); colons > 0; colons--) {
        if (roll(dice, 2)) add_integer(dice, out);
        text_add(out, ":");
    }
    add_value(dice, ends_with(out->bytes, ":") ? "int" : "int | tensor | list | none", 1, out);
    text_add(out, "]");
}

static void add_tensor(Dice *dice, int depth, Text *out) {
    static const int sizes[] = {0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 8, 17};
    static const char *const changes[] = {".mT", " * -1", " / 0", " * 1e30", " - 1", " * 255"};
    text_add(out, "t([");
    for (size_t rank = roll(dice, 6); rank > 0; rank--)
        text_format(out, "%d%s", PICK(dice, sizes), rank > 1 ? ", " : "");
    text_format(out, "], %s)", roll(dice, 2) ? "f32" : PICK(dice, dtypes));
    size_t choice = roll(dice, 8);
    if (choice == 0 && depth == 0) add_subscript(dice, out);
    if (choice == 1) text_add(out, PICK(dice, changes));
}

static void add_items(Dice *dice, const char *type, int depth, Text *out) {
    static const char *const types[] = {"int", "int", "int", "tensor", "str", "float", "list", ""};
    const char *item = strstr(type, "[str]") ? "str" : PICK(dice, types);
    for (size_t count = depth < 2 ? roll(dice, 5) : 0; count > 0; count--) {
        add_value(dice, item, depth + 1, out);
        text_add(out, count > 1 ? ", " : "");
    }
}

// One of the types that `type` names, or any if it names none.
static const char *pick_type(Dice *dice, const char *type) {
    static const char *const types[] = {"tensor",   "int",  "float", "list",  "bool",
                                        "str",      "path", "none",  "dtype", "range",
                                        "function", "map",  "module"};
    const char *picked = PICK(dice, types);
    for (size_t i = 0, seen = 0; i < COUNT_OF(types); i++)
        if (strstr(type, types[i]) && roll(dice, ++seen) == 0) picked = types[i];
    return starts_with(type, "tensor") && roll(dice, 4) ? "tensor" : picked;
}

static void add_value(Dice *dice, const char *type, int depth, Text *out) {
    // clang-format off
    static const char *const literals[][24] = {
        {"none", "none"},
        {"bool", "true", "false"},
        {"float", "0.0", "-0.0", "0.5", "1.0", "-1.5", "2.5", "1e-300", "1e19", "1e308", "inf",
         "-inf", "nan"},
        {"str", "\"\"", "\"a\"", "\" a,b\\n\"", "\"é😀ß\"", "\"\\0\"", "\"same\"", "\"reflect\"",
         "\"replicate\"", "\"circular\"", "\"linear\"", "\"bilinear\"", "\"bicubic\"", "\"area\"",
         "\"border\"", "\"reflection\"", "\"tanh\"", "\"-12\"", "\"*^+9,.3e\"", "\"(a*)|$\"",
         "\"[1, {}]\"", "\"SELECT ?\"", "\"ij,jk\""},
        {"path", "\"\"", "\".\"", "\"a/b.c\"", "\"x.npy\"", "\"x.npz\"", "\"x.json\"", "\"x.png\"",
         "\"x.wav\"", "\"x.csv\"", "\"x.safetensors\""},
        {"function", "fn() { return w }", "fn(x) { return x }", "fn(x) { return t([2]) }", "len"},
        {"module", "Linear(2, 3)", "[Relu(), Linear(0, 1)]", "BatchNorm1d(2)"},
    };
    // clang-format on
    type = pick_type(dice, type);
    for (size_t i = 0; i < COUNT_OF(literals); i++) {
        size_t count = 1;
        while (literals[i][count + 1]) count++;
        if (strcmp(type, literals[i][0]) == 0) text_add(out, literals[i][1 + roll(dice, count)]);
    }
    if (strcmp(type, "int") == 0) add_integer(dice, out);
    if (strcmp(type, "dtype") == 0) text_add(out, PICK(dice, dtypes));
    if (strcmp(type, "tensor") == 0) add_tensor(dice, depth, out);
    if (strcmp(type, "map") == 0) {
        text_add(out, "{\"a\": ");
        add_value(dice, depth < 2 ? "" : "int", depth + 1, out);
        text_add(out, "}");
    }
    if (strcmp(type, "list") == 0 || strcmp(type, "range") == 0) {
        text_add(out, *type == 'l' ? "[" : "range(");
        add_items(dice, type, depth, out);
        text_add(out, *type == 'l' ? "]" : ")");
    }
}

// ---- Calls

static ARRAY(const char *) signatures;

static void list_signatures(void) {
    Error err;
    Model *model = confined_model(MODE_RUN, &err);
    require(model);
    for (size_t i = 0; i < model->host.library_count; i++)
        for (const Builtin *const *family = model->libraries[i].families; *family; family++)
            for (const Builtin *builtin = *family; builtin->signature; builtin++)
                if (*builtin->signature != '_')
                    require(array_push(&signatures, builtin->signature));
    model_free(model);
}

// One with the name that the call has; or any.
static const char *pick_signature(Dice *dice, const char *call) {
    const char *picked = signatures.items[roll(dice, signatures.count)];
    for (size_t i = 0, seen = 0; *call && i < signatures.count; i++)
        if (strncmp(signatures.items[i], call, strcspn(call, "\n")) == 0 && !roll(dice, ++seen))
            picked = signatures.items[i];
    return picked;
}

// One with a default goes by keyword, or is left out.
static void add_argument(Dice *dice, const char *parameter, Text *out) {
    const char *type = strstr(parameter, ": ");
    bool is_optional = strchr(parameter, '=');
    if (strcmp(parameter, "*") == 0 || (is_optional && roll(dice, 2))) return;
    if (is_optional) text_format(out, "%.*s = ", (int)strcspn(parameter, ": "), parameter);
    add_value(dice, type ? type + 2 : "", 0, out);
    text_add(out, ",");
}

static const char *next_line(const char *at) {
    return strchr(at, '\n') ? strchr(at, '\n') + 1 : "";
}

// Most arguments stay as they were, even when the function is another.
static void mutate(Dice *dice, const Text *old, Text *out) {
    const char *line = text_string(old);
    const char *at = pick_signature(dice, roll(dice, 6) ? line : "");
    text_format(out, "%.*s(\n", (int)strcspn(at, "("), at);
    bool is_same = starts_with(line, out->bytes);
    for (at = strchr(at, '('); *at != ')' && at[1] != ')';) {
        char parameter[256] = {0};
        at += strspn(at, "(, ");
        size_t length = strcspn(at, ",)");
        memcpy(parameter, at, length < sizeof parameter ? length : 0);
        at += length;
        line = next_line(line);
        bool fits = is_same || (starts_with(line, "t(") && strstr(parameter, "tensor") &&
                                !strchr(parameter, '='));
        if (fits && *line != ')' && roll(dice, 4))
            text_add_bytes(out, line, strcspn(line, "\n"));
        else
            add_argument(dice, parameter, out);
        text_add(out, "\n");
    }
    text_add(out, ")");
}

const Target call_target = {"call", run, mutate, .keeps_form = true, .prepare = list_signatures};
