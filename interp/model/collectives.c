// collectives.c: a script's view of the cluster. stdlib/train/ranks.nnl builds the rest on these.
#include "interp/model/collectives.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "interp/cluster/parcel.h"
#include "interp/model/model.h"
#include "interp/ops/build.h"

static Cluster *cluster_of(const Call *call) { return ((Model *)call->host)->options.cluster; }

static bool rank(Call *call) {
    call->result = value_int(cluster_rank(cluster_of(call)));
    return true;
}

static bool world_size(Call *call) {
    call->result = value_int(cluster_size(cluster_of(call)));
    return true;
}

// A process that is alone packs and unpacks too, so that a script means the same there.
static bool broadcast(Call *call) {
    Cluster *cluster = cluster_of(call);
    int64_t root = call->args[1].integer;
    if (root < 0 || root >= cluster_size(cluster))
        return fail(call->err, "the root must be a rank from 0 to %d, got %" PRId64,
                    cluster_size(cluster) - 1, root);
    char what[64];
    snprintf(what, sizeof what, "broadcast from rank %d", (int)root);
    Parcel parcel = {0};
    bool ok =
        (cluster_rank(cluster) != root || parcel_put_value(&parcel, call->vm, call->args[0])) &&
        cluster_broadcast(cluster, what, (int)root, &parcel.text, call->err) &&
        parcel_take_value(&parcel, call->graph, &call->result, call->err);
    text_free(&parcel.text);
    return ok;
}

static bool gather(Call *call) {
    size_t ranks = (size_t)cluster_size(cluster_of(call));
    Parcel parcel = {0};
    bool ok =
        parcel_put_value(&parcel, call->vm, call->args[0]) &&
        cluster_gather(cluster_of(call), call->args[1].string->bytes, &parcel.text, call->err) &&
        list_new(ranks, &call->result, call->err);
    for (size_t i = 0; ok && i < ranks; i++)
        ok = list_push(call->result.list, value_none(), call->err) &&
             parcel_take_value(&parcel, call->graph, &call->result.list->items[i], call->err);
    text_free(&parcel.text);
    return ok;
}

// ---- Reducing

static bool bucket_run(Job *job) {
    if (!job_allocate(job)) return false;
    char *next = job->out->data;
    for (size_t i = 0; i < job->node->input_count; i++) {
        Tensor place = *job_input(job, i);
        place.data = next;
        tensor_set_row_major(&place);
        if (tensor_bytes(&place)) job_copy(job, &place, job_input(job, i));
        next += tensor_bytes(&place);
    }
    return true;
}

// Unlike concat's, its result never shares memory with an input, so it can be reduced in place.
static const Op op_bucket = {.name = "all_reduce", .run = bucket_run};

static Node *build_bucket(Builder *b, const List *tensors) {
    Node **nodes = (Node **)calloc(tensors->count + 1, sizeof(Node *));
    if (!nodes) return build_fail(b, "out of memory");
    Shape shape = {.rank = 1};
    for (size_t i = 0; i < tensors->count; i++) {
        nodes[i] = tensors->items[i].node;
        shape.size[0] += shape_elements(&nodes[i]->shape);
    }
    Node *bucket = build_node(b, &op_bucket, tensors->items[0].node->dtype, &shape, nodes,
                              tensors->count, NULL);
    free((void *)nodes);
    return build_constant(b, bucket);
}

static bool reduce_bucket(Call *call) {
    const char *op = call->args[1].string->bytes;
    Combination how = strcmp(op, "min") == 0   ? COMBINE_MIN
                      : strcmp(op, "max") == 0 ? COMBINE_MAX
                                               : COMBINE_SUM;
    Builder builder = {.graph = call->graph, .err = call->err, .name = op_bucket.name};
    Node *bucket = build_finish(&builder, build_bucket(&builder, call->args[0].list));
    if (!bucket) return false;
    call->result = value_tensor(bucket);
    const void *elements = NULL;
    return !cluster_of(call) ||
           (vm_elements(call->vm, bucket, &elements) &&
            cluster_reduce(cluster_of(call), call->args[2].string->bytes, bucket->value.data,
                           (size_t)bucket->shape.size[0], bucket->dtype, how, call->err));
}

const Builtin collective_builtins[] = {
    {"rank() -> int", "This process's number among those that run the script, from 0.", rank, NULL},
    {"world_size() -> int", "How many ranks run the script: 1, unless nnl-mpi runs it.", world_size,
     NULL},
    {"broadcast(x, root: int = 0)",
     "Returns a copy of the root's `x` on every rank: a number, text, a tensor, or a list or map "
     "of those. All ranks must call it.",
     broadcast, NULL},
    {"_gather(x, what: str) -> list", "A copy of each rank's `x`. `what` names the step.", gather,
     NULL},
    {"_reduce_bucket(tensors: list[tensor], op: str, what: str) -> tensor",
     "Joins one or more tensors, all f32, f64, i64 or u64, into a flat one, and combines that with "
     "those of the other ranks. `what` must tell its dtype and size.",
     reduce_bucket, NULL},
    {0},
};
