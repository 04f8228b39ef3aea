/* Tapes as CUDA graphs. */
#include "daemon/backend/cuda/cuda_backend.h"

struct device_graph {
    CUgraph source; /* whose nodes name those of the other */
    CUgraphExec runnable;
    CUgraphNode nodes[];
};

/* It points into itself. */
struct node {
    CUDA_KERNEL_NODE_PARAMS parameters;
    size_t size;
    void *extra[5];
};

static const struct cuda_call *call_at(const struct tape *tape, uint32_t index) {
    return (const struct cuda_call *)tape_values(tape, index);
}

static const CUDA_KERNEL_NODE_PARAMS *describe(const struct tape *tape, uint32_t index,
                                               struct node *node) {
    const struct cuda_call *call = call_at(tape, index);
    *node = (struct node){{tape->commands[index].kernel, call->groups[0], call->groups[1],
                           call->groups[2], call->block[0], call->block[1], call->block[2],
                           call->shared_bytes, .extra = call->parameter_bytes ? node->extra : NULL},
                          call->parameter_bytes,
                          CUDA_PARAMETERS(call, &node->size)};
    return &node->parameters;
}

static CUresult add_node(struct device_graph *graph, const struct tape *tape, uint32_t index) {
    size_t count;
    const uint32_t *edges = tape_edges(tape, index, &count);
    CUgraphNode earlier[CHIPD_MAX_QUEUES], *made = &graph->nodes[index];
    if (count > COUNT_OF(earlier))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        earlier[i] = graph->nodes[edges[i]];
    if (!tape->commands[index].kernel)
        return cu.cuGraphAddEmptyNode(made, graph->source, earlier, count);
    struct node node;
    return cu.cuGraphAddKernelNode(made, graph->source, earlier, count,
                                   describe(tape, index, &node));
}

chipd_status cuda_graph_create(struct device *base, const struct tape *tape,
                               struct device_graph **out) {
    cuda_enter(base);
    struct device_graph *graph = calloc(1, sizeof *graph + tape->count * sizeof(CUgraphNode));
    if (!graph)
        return FAIL_NO_MEMORY();
    CUresult code = cu.cuGraphCreate(&graph->source, 0);
    for (uint32_t i = 0; i < tape->count && !code; i++)
        code = add_node(graph, tape, i);
    if (code || (code = cu.cuGraphInstantiateWithFlags(&graph->runnable, graph->source, 0))) {
        cuda_graph_destroy(base, graph);
        return cuda_failure(CHIPD_ERR_RUN, code, "cannot make a graph");
    }
    *out = graph;
    return CHIPD_OK;
}

chipd_status cuda_graph_patch(struct device *base, struct device_graph *graph,
                              const struct tape *tape, uint32_t index) {
    cuda_enter(base);
    struct node node;
    CUDA_TRY(CHIPD_ERR_RUN, "cannot patch a graph",
             cu.cuGraphExecKernelNodeSetParams(graph->runnable, graph->nodes[index],
                                               describe(tape, index, &node)));
    return CHIPD_OK;
}

chipd_status cuda_graph_launch(struct device_queue *base, struct device_graph *graph) {
    CUDA_TRY(CHIPD_ERR_RUN, "cannot launch a graph",
             cu.cuGraphLaunch(graph->runnable, cuda_enter_queue(base)->stream));
    return CHIPD_OK;
}

void cuda_graph_destroy(struct device *base, struct device_graph *graph) {
    cuda_enter(base);
    if (graph && graph->runnable)
        cu.cuGraphExecDestroy(graph->runnable);
    if (graph && graph->source)
        cu.cuGraphDestroy(graph->source);
    free(graph);
}

chipd_status cuda_tape_play(struct device_queue *base, const struct tape *tape) {
    for (uint32_t i = 0; i < tape->count; i++)
        if (tape->commands[i].kernel)
            TRY(cuda_start(cuda_enter_queue(base), tape->commands[i].kernel, call_at(tape, i),
                           NULL));
    return CHIPD_OK;
}
