// export_onnx.c: hands a model's forward pass to the ONNX exporter.
#include "interp/model/export.h"
#include "lang/base/output.h"

bool export_onnx(Model *model, const ExportedPass *wanted, const char *path, Text *notes) {
    Tree tree = {0};
    Value root = vm_root(model->vm);
    Pass pass = {.vm = model->vm,
                 .tree = &tree,
                 .callee = wanted->callee.type == VALUE_NONE ? root : wanted->callee,
                 .inputs = wanted->inputs.items,
                 .input_count = wanted->inputs.count};
    bool needs_no_tree = root.type == VALUE_UNSET && wanted->callee.type != VALUE_NONE;
    bool ok = output_check(path, true, model->err) &&
              (needs_no_tree || model_tree(model, false, &tree)) && onnx_export(&pass, path, notes);
    tree_free(&tree);
    return ok;
}
