// statement.c: runs statements.
#include "lang/eval/eval.h"

// How many nodes a loop may add to the graph before they are computed. That many fit an L2 cache.
enum { MAX_PENDING_NODES = 1024 };

static Flow flow_of(bool ok) { return ok ? FLOW_NEXT : FLOW_ERROR; }

// Ends one turn of a loop. Gives FLOW_NEXT to go round again, or how the loop ends.
static Flow end_turn(Vm *vm, Flow flow) {
    if (flow != FLOW_NEXT && flow != FLOW_CONTINUE) return flow;
    if (!interrupt_check(vm->graph.interrupt, vm->err)) return FLOW_ERROR;
    return flow_of(vm->graph.pending < MAX_PENDING_NODES || vm_flush(vm));
}

// A range is counted through and a list is read as it grows. Anything else is listed first.
static bool evaluate_sequence(Frame *frame, const Ast *ast, Value *sequence) {
    if (!evaluate(frame, ast, sequence)) return false;
    if (sequence->type == VALUE_RANGE || sequence->type == VALUE_LIST) return true;
    Value items = value_none();
    set_site(frame->vm, ast->span);
    bool ok = vm_items(frame->vm, *sequence, &items);
    value_replace(sequence, items);
    return ok || blame(frame->vm, ast->span);
}

static bool item_at(Value sequence, int64_t i, Value *item) {
    if (sequence.type == VALUE_LIST) {
        if ((size_t)i >= sequence.list->count) return false;
        *item = value_retain(sequence.list->items[i]);
    } else {
        if (i >= sequence.range->count) return false;
        *item = value_int(sequence.range->start + i * sequence.range->step);
    }
    return true;
}

Flow iterate(Frame *frame, const Ast *loop, LoopBody body, void *context) {
    Value sequence = value_none(), item = value_none();
    Flow flow = flow_of(evaluate_sequence(frame, loop->loop.iterable, &sequence));
    for (int64_t i = 0; flow == FLOW_NEXT && item_at(sequence, i, &item); i++) {
        flow = assign(frame, loop->loop.target, item) ? body(frame, loop, context) : FLOW_ERROR;
        flow = end_turn(frame->vm, flow);
    }
    value_release(sequence);
    return flow == FLOW_BREAK ? FLOW_NEXT : flow;
}

static Flow run_loop_body(Frame *frame, const Ast *loop, void *context) {
    (void)context;
    return execute(frame, loop->loop.body);
}

static Flow run_while(Frame *frame, const Ast *ast) {
    Flow flow = FLOW_NEXT;
    while (flow == FLOW_NEXT) {
        bool holds = false;
        if (!evaluate_truth(frame, ast->branch.condition, &holds)) return FLOW_ERROR;
        flow = holds ? end_turn(frame->vm, execute(frame, ast->branch.then)) : FLOW_BREAK;
    }
    return flow == FLOW_BREAK ? FLOW_NEXT : flow;
}

static Flow run_if(Frame *frame, const Ast *ast) {
    for (;; ast = else_if(ast)) {
        bool holds = false;
        if (!evaluate_truth(frame, ast->branch.condition, &holds)) return FLOW_ERROR;
        if (holds) return execute(frame, ast->branch.then);
        if (!else_if(ast)) return execute(frame, ast->branch.otherwise);
    }
}

static Flow run_return(Frame *frame, const Ast *ast) {
    frame->returned_at = ast->span;
    return !ast->value || evaluate(frame, ast->value, &frame->result) ? FLOW_RETURN : FLOW_ERROR;
}

static bool run_definition(Frame *frame, const Ast *ast) {
    Value function = value_none();
    return !ast->definition.name || (function_new(frame, ast->definition.code, &function) &&
                                     assign_binding(frame, ast->definition.binding, function));
}

static bool run_expression(Frame *frame, const Ast *ast) {
    Value value = value_none();
    bool ok = evaluate(frame, ast, &value);
    value_release(value);
    return ok;
}

static Flow run_statement(Frame *frame, const Ast *ast) {
    switch (ast->kind) {
    case AST_ASSIGN: return flow_of(run_assignment(frame, ast));
    case AST_IF: return run_if(frame, ast);
    case AST_FOR: return iterate(frame, ast, run_loop_body, NULL);
    case AST_WHILE: return run_while(frame, ast);
    case AST_BREAK: return FLOW_BREAK;
    case AST_CONTINUE: return FLOW_CONTINUE;
    case AST_RETURN: return run_return(frame, ast);
    case AST_FUNCTION:
    case AST_MODULE: return flow_of(run_definition(frame, ast));
    case AST_USE: return flow_of(run_use(frame->vm, frame->code->scope, ast));
    case AST_DECLARE: return flow_of(run_declaration(frame, ast));
    case AST_SHOW: frame->show = ast; return FLOW_NEXT;
    default: return flow_of(run_expression(frame, ast));
    }
}

Flow execute_one(Frame *frame, const Ast *statement) {
    Flow flow = run_statement(frame, statement);
    if (flow == FLOW_ERROR) blame(frame->vm, statement->span);
    return flow;
}

Flow execute(Frame *frame, const Ast *statements) {
    Flow flow = FLOW_NEXT;
    for (const Ast *ast = statements; ast && flow == FLOW_NEXT; ast = ast->next)
        flow = execute_one(frame, ast);
    return flow;
}
