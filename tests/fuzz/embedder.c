// embedder.c: `embedder MODEL` makes every kind of call in nnl.h, and stops at the first failure.
#include <stdio.h>

#include "interp/api/nnl.h"

static bool show(NnlValue *value) {
    const char *text = nnl_to_text(value);
    return text && puts(text) >= 0;
}

static bool use(Nnl *nnl) {
    float y[2];
    double number = 0;
    NnlValue *x = nnl_tensor(nnl, NNL_F32, 2, (int64_t[]){1, 2}, (float[]){1, 2});
    NnlValue *items[] = {nnl_none(nnl), nnl_bool(nnl, true), nnl_int(nnl, 3), nnl_text(nnl, "a")};
    NnlValue *list = nnl_list(nnl, items, 4);
    NnlValue *map = nnl_map(nnl, (const char *[]){"items"}, &list, 1);
    return show(nnl_key(map, 0)) && show(nnl_item(map, 0)) &&
           nnl_set(nnl, "0.weight", nnl_float(nnl, 0.5)) && show(nnl_get(nnl, "0.weight")) &&
           nnl_read(nnl_call_named(nnl, "0", &x, (const char *[]){"x"}, 1), NNL_F32, y, 2) &&
           nnl_to_float(nnl_get(nnl, "0.d_input"), &number) &&
           printf("%g %g %g\n", y[0], y[1], number) > 0 && nnl_allow(nnl, ".") &&
           nnl_checkpoint(nnl, "set") && nnl_save(nnl, "copy.db", true);
}

int main(int count, char **words) {
    Nnl *nnl = nnl_new();
    bool ok = count == 2 && nnl_open(nnl, words[1]) && use(nnl);
    if (!ok) fputs(nnl_error(nnl), stderr);
    nnl_free(nnl);
    return !ok;
}
