// Opens a model, lists its tensors, and calls it on a row of numbers.
//
//     cc embed.c $(pkg-config --cflags --libs nnl) -o embed
//     ./embed model.db 0.5 1 -2
#include <nnl.h>
#include <stdio.h>
#include <stdlib.h>

static void list_tensors(Nnl *nnl) {
    for (size_t i = 0; i < nnl_entry_count(nnl); i++) {
        NnlValue *value = nnl_get(nnl, nnl_entry_path(nnl, i));
        if (nnl_type(value) == NNL_TENSOR)
            printf("%s %s: %zu\n", nnl_entry_kind(nnl, i), nnl_entry_path(nnl, i), nnl_size(value));
        nnl_release(value);
    }
}

static bool predict(Nnl *nnl, const float *row, int count) {
    NnlValue *input = nnl_tensor(nnl, NNL_F32, 2, (int64_t[]){1, count}, row);
    NnlValue *output = nnl_call(nnl, "", &input, 1);
    size_t size = nnl_size(output);
    float *scores = calloc(size + 1, sizeof *scores);
    bool ok = scores && nnl_read(output, NNL_F32, scores, size);
    for (size_t i = 0; ok && i < size; i++) printf("%g%s", scores[i], i + 1 < size ? " " : "\n");
    free(scores);
    nnl_release(output);
    nnl_release(input);
    return ok;
}

int main(int argc, char **argv) {
    enum { MOST_NUMBERS = 1024 };
    float row[MOST_NUMBERS];
    if (argc < 3 || argc - 2 > MOST_NUMBERS) {
        fputs("usage: embed MODEL NUMBER...\n", stderr);
        return 2;
    }
    for (int i = 2; i < argc; i++) row[i - 2] = strtof(argv[i], NULL);

    Nnl *nnl = nnl_new();
    bool ok = nnl_open(nnl, argv[1]);
    list_tensors(nnl);
    ok = ok && predict(nnl, row, argc - 2);
    if (!ok) fputs(nnl_error(nnl), stderr);
    nnl_free(nnl);
    return !ok;
}
