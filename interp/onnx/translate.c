// translate.c: takes a model through the passes.
#include "interp/onnx/translate.h"

#include "interp/onnx/passes.h"

// After this, every node has a source.
static bool understand(OnnxModel *model, Table *files) {
    return onnx_lift_constants(model) && onnx_check_nodes(model) && onnx_name_sizes(model) &&
           onnx_fold_shapes(model) && onnx_join_quantized(model, files) &&
           onnx_find_patterns(model) && onnx_make_layers(model) &&
           onnx_choose_sources(model, files);
}

static bool write_source(OnnxModel *model, const Table *files, KnownNames *is_known, Text *source,
                         TensorSet *tensors) {
    OnnxTree tree = {0};
    Table reserved = {0};
    for (size_t i = 0; i < files->count; i++)
        text_format(source, "use onnx.%s\n", files->entries[i].key);
    if (files->count) text_add(source, "\n");
    bool ok = onnx_name_inputs(model, &reserved) && onnx_tree_start(&tree, model) &&
              onnx_find_scopes(&tree) && onnx_arrange_scopes(&tree) && onnx_share_sizes(model) &&
              onnx_place_tensors(&tree) && onnx_build_tree(&tree) &&
              onnx_outline(&tree, &reserved) &&
              onnx_write_definitions(&tree, &reserved, is_known, source) &&
              onnx_list_tensors(&tree, tensors, source);
    onnx_tree_free(&tree);
    table_free(&reserved);
    return ok && (!source->failed || fail_memory(model->err));
}

bool onnx_translate(const char *path, KnownNames *is_known, Text *source, TensorSet *tensors,
                    Error *err) {
    OnnxModel model = {.err = err};
    Table files = {0};
    bool ok =
        onnx_read(&model, path) &&
        ((understand(&model, &files) && write_source(&model, &files, is_known, source, tensors)) ||
         error_prefix(err, "%s", path));
    table_free(&files);
    onnx_free(&model);
    return ok;
}
