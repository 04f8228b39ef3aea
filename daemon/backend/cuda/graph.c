#include "daemon/backend/cuda/graph.h"

#include "daemon/backend/cuda/builtins.h"
#include "daemon/backend/cuda/call.h"
#include "daemon/backend/cuda/launch.h"

struct device_graph {
    CUgraph source; /* it is kept, since a patch names a node of it */
    CUgraphExec runnable;
    CUgraphNode nodes[]; /* one for each command */
};

/* What the driver is told of a kernel's node. It points into itself, so it must not be copied. */
struct node {
    CUDA_KERNEL_NODE_PARAMS parameters;
    size_t size;
    void *extra[5];
};

chipd_status cuda_record(struct device *base, const struct device_command *command,
                         struct command_buffer *buffer) {
    struct cuda_device *device = cuda_enter(base);
    switch (command->kind) {
    case DEVICE_LAUNCH:
        return cuda_record_launch(device, &command->launch, buffer);
    case DEVICE_COPY:
        return cuda_record_copy(device, &command->copy, buffer);
    case DEVICE_FILL:
        return cuda_record_fill(device, &command->fill, buffer);
    case DEVICE_CONVERT:
        return cuda_record_convert(device, &command->convert, buffer);
    case DEVICE_JOIN: /* the buffer makes its own */
        break;
    }
    abort();
}

static const struct cuda_call *call_at(const struct command_buffer *buffer, uint32_t index) {
    return (const struct cuda_call *)command_buffer_values(buffer, index);
}

chipd_status cuda_play(struct device_queue *base, const struct command_buffer *buffer) {
    struct cuda_queue *queue = cuda_enter_queue(base);
    for (uint32_t i = 0; i < buffer->count; i++)
        if (buffer->commands[i].kind != DEVICE_JOIN)
            TRY(cuda_call_issue(queue, buffer->commands[i].function, call_at(buffer, i), NULL));
    return CHIPD_OK;
}

static const CUDA_KERNEL_NODE_PARAMS *describe(const struct command_buffer *buffer, uint32_t index,
                                               struct node *node) {
    const struct cuda_call *call = call_at(buffer, index);
    *node = (struct node){.parameters = {.func = buffer->commands[index].function,
                                         .gridDimX = call->groups[0],
                                         .gridDimY = call->groups[1],
                                         .gridDimZ = call->groups[2],
                                         .blockDimX = call->block[0],
                                         .blockDimY = call->block[1],
                                         .blockDimZ = call->block[2],
                                         .sharedMemBytes = call->shared_bytes,
                                         .extra = call->parameter_bytes ? node->extra : NULL},
                          .size = call->parameter_bytes,
                          .extra = CUDA_PARAMETERS(call, &node->size)};
    return &node->parameters;
}

static CUresult add_node(struct device_graph *graph, const struct command_buffer *buffer,
                         uint32_t index) {
    size_t count;
    const uint32_t *edges = command_buffer_edges(buffer, index, &count);
    CUgraphNode earlier[CHIPD_MAX_QUEUES], *made = &graph->nodes[index];
    if (count > COUNT_OF(earlier))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        earlier[i] = graph->nodes[edges[i]];
    if (buffer->commands[index].kind == DEVICE_JOIN)
        return cu.cuGraphAddEmptyNode(made, graph->source, earlier, count);
    struct node node;
    return cu.cuGraphAddKernelNode(made, graph->source, earlier, count,
                                   describe(buffer, index, &node));
}

chipd_status cuda_graph_create(struct device *base, const struct command_buffer *buffer,
                               struct device_graph **out) {
    cuda_enter(base);
    struct device_graph *graph = calloc(1, sizeof *graph + buffer->count * sizeof(CUgraphNode));
    if (!graph)
        return FAIL_NO_MEMORY();
    CUresult code = cu.cuGraphCreate(&graph->source, 0);
    for (uint32_t i = 0; i < buffer->count && !code; i++)
        code = add_node(graph, buffer, i);
    if (!code)
        code = cu.cuGraphInstantiateWithFlags(&graph->runnable, graph->source, 0);
    if (code) {
        cuda_graph_destroy(base, graph);
        return cuda_failure(CHIPD_ERR_RUN, code, "cannot make a graph");
    }
    *out = graph;
    return CHIPD_OK;
}

chipd_status cuda_graph_patch(struct device *base, struct device_graph *graph,
                              const struct command_buffer *buffer, uint32_t index) {
    cuda_enter(base);
    struct node node;
    CUDA_TRY(CHIPD_ERR_RUN, "cannot patch a graph",
             cu.cuGraphExecKernelNodeSetParams(graph->runnable, graph->nodes[index],
                                               describe(buffer, index, &node)));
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
