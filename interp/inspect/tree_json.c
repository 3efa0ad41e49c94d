// tree_json.c: the module tree as JSON, for programs.
#include "interp/builtins/json.h"
#include "interp/inspect/tree_view.h"

// Adds an empty list to a map, and lends it.
static bool set_list(Value map, const char *key, Value *list, Error *err) {
    return list_new(0, list, err) && map_set_text(map.map, key, *list, err);
}

// Adds a map with an entry's path and name to a list, and lends it.
static bool push_entry(Value list, const TreeEntry *entry, Value *map, Error *err) {
    return map_new(map, err) && list_push(list.list, *map, err) &&
           map_set_str(map->map, "path", entry->path, err) &&
           map_set_str(map->map, "name", entry->name, err);
}

static bool push_tensor(const TreeView *view, size_t index, Value list) {
    Error *err = vm_error(view->vm);
    const TreeEntry *entry = view_entry(view, index);
    const Weight *weight = entry->value.weight;
    Value map = value_none(), shape = value_none();
    return push_entry(list, entry, &map, err) &&
           map_set_str(map.map, "role", entry_kind(entry), err) &&
           map_set_str(map.map, "dtype", dtype_name(weight->dtype), err) &&
           list_of_shape(&weight->shape, &shape, err) &&
           map_set_text(map.map, "shape", shape, err) &&
           map_set_str(map.map, "tied_to",
                       entry->first == index ? NULL : view_entry(view, entry->first)->path, err);
}

static Value count_value(double count) {
    return count < 0x1p63 ? value_int((int64_t)count) : value_float(count);
}

static bool push_module(const TreeView *view, size_t index, Value list) {
    Error *err = vm_error(view->vm);
    const TreeEntry *entry = view_entry(view, index);
    const ModuleWork *work = view->survey ? &view->survey->work[index] : NULL;
    TreeSize size = tree_size(view->tree, index);
    Value map = value_none(), hyperparams = value_none(), tensors = value_none(),
          children = value_none();
    bool ok = push_entry(list, entry, &map, err) &&
              map_set_str(map.map, "kind", entry_kind(entry), err) &&
              module_hyperparams(view->vm, entry->value, &hyperparams) &&
              map_set_text(map.map, "hyperparams", value_retain(hyperparams), err) &&
              map_set_text(map.map, "n_params", count_value(size.params), err) &&
              map_set_text(map.map, "bytes", count_value(size.bytes), err) &&
              (!work || (map_set_str(map.map, "output", work->output, err) &&
                         map_set_text(map.map, "flops", count_value(work->flops), err))) &&
              set_list(map, "tensors", &tensors, err) && set_list(map, "children", &children, err);
    value_release(hyperparams);

    bool opens = view_opens(view, index);
    for (size_t i = index + 1; ok && i < entry->end; i = view_entry(view, i)->end) {
        if (entry_is_tensor(view_entry(view, i)))
            ok = push_tensor(view, i, tensors);
        else if (opens && entry_is_module(view_entry(view, i)))
            ok = push_module(view, i, children);
    }
    return ok;
}

bool tree_view_json(const TreeView *view, Text *out) {
    Error *err = vm_error(view->vm);
    Value holder = value_none();
    bool ok = list_new(1, &holder, err) && push_module(view, view->top, holder) &&
              value_to_json(view->vm, holder.list->items[0], (JsonStyle){.indent = 2}, out);
    text_add(out, "\n");
    value_release(holder);
    return ok && (!out->failed || fail_memory(err));
}
