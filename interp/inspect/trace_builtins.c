// trace_builtins.c: the builtin `trace`.
#include "interp/inspect/trace_builtins.h"

#include "interp/inspect/trace.h"
#include "interp/model/model.h"

static bool keep_output(void *context, const TracedOutput *output) {
    Call *call = context;
    return map_set_text(call->result.map, output->key, value_tensor(node_retain(output->node)),
                        call->err);
}

static bool trace(Call *call) {
    // By name, as there is no root until the top level has run.
    Value top = call->args[1].type == VALUE_NONE ? vm_find(call->vm, "model") : call->args[1];
    Tree tree = {0};
    TraceListener listener = {.context = call, .output = keep_output};
    bool ok = (is_module(top) ? tree_collect(call->vm, top, false, &tree)
                              : model_tree(call->host, false, &tree)) &&
              map_new(&call->result, call->err) &&
              trace_call(call->vm, &tree, &listener, call->args[0], NULL, 0);
    tree_free(&tree);
    return ok;
}

const Builtin trace_builtins[] = {
    {"trace(f: function, within: module = none) -> map",
     "Calls `f()` and gives what each module returned, by path, in the order of returning. The "
     "paths are those in `model`, or in the module `within`.",
     trace, NULL},
    {0},
};
