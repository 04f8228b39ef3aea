/* What the CUDA backend tells its driver of recorded commands. The test takes the driver's place.
 */
#include "daemon/backend/cuda/graph.h"
#include "daemon/backend/cuda/kernel.h"
#include "daemon/backend/cuda/queue.h"
#include "tests/support/check.h"

/* One launch or node, as the driver has got it. */
struct heard {
    CUfunction function;
    unsigned groups, block;
    size_t size, edges;
    uint64_t words[8];
};

static struct heard heard[8];
static size_t heard_count;

static CUresult hear(CUfunction function, unsigned groups, unsigned block, void **extra,
                     size_t edges) {
    struct heard *next = &heard[heard_count++];
    *next = (struct heard){function, groups, block, extra ? *(size_t *)extra[3] : 0, edges};
    require(next->size <= sizeof next->words, "%zu bytes of parameters", next->size);
    if (extra)
        memcpy(next->words, extra[1], next->size);
    return CUDA_SUCCESS;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
static CUresult set_context(CUcontext context) {
    return CUDA_SUCCESS;
}

static CUresult launch_kernel(CUfunction function, unsigned groups, unsigned groups_y,
                              unsigned groups_z, unsigned block, unsigned block_y, unsigned block_z,
                              unsigned shared, CUstream stream, void **parameters, void **extra) {
    return hear(function, groups, block, extra, 0);
}

static CUresult create_graph(CUgraph *graph, unsigned flags) {
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *runnable, CUgraph graph, unsigned long long flags) {
    return CUDA_SUCCESS;
}

static CUresult add_kernel(CUgraphNode *made, CUgraph graph, const CUgraphNode *edges, size_t count,
                           const CUDA_KERNEL_NODE_PARAMS *node) {
    return hear(node->func, node->gridDimX, node->blockDimX, node->extra, count);
}

static CUresult add_empty(CUgraphNode *made, CUgraph graph, const CUgraphNode *edges,
                          size_t count) {
    return hear(NULL, 0, 0, NULL, count);
}

static CUresult patch_kernel(CUgraphExec runnable, CUgraphNode made,
                             const CUDA_KERNEL_NODE_PARAMS *node) {
    return hear(node->func, node->gridDimX, node->blockDimX, node->extra, 0);
}
// NOLINTEND(misc-unused-parameters)

/* The addresses of these serve as the driver's functions. */
static char own_function, move_function;

static const chipd_device_info info = {.compute_units = 4};
static struct cuda_device device = {.base.info = &info,
                                    .max_groups = {1000, 1000, 1000},
                                    .builtins.move = (CUfunction)&move_function};
static struct cuda_queue queue = {.base.device = &device.base};
static struct device_memory first = {0x10000}, second = {0x20000};

static const chipd_parameter parameters[] = {{.name = "x", .direction = CHIPD_INOUT},
                                             {.name = "n", .direction = CHIPD_SCALAR}};
static const chipd_signature signature = {.count = 2, .parameters = parameters};
static struct cuda_kernel kernel = {.base.signature = &signature,
                                    .function = (CUfunction)&own_function,
                                    .parameter_bytes = (const size_t[]){8, 4},
                                    .parameter_offsets = (const size_t[]){0, 8},
                                    .parameter_count = 2};

/* record_all() records a launch with the scalar `n`, a copy and a fill in a row. It then records a
 * join of the first and the last. */
static void record_all(struct command_buffer *buffer, uint32_t n) {
    const struct argument number = {.tag = CHIPD_SCALAR, .value = {CHIPD_U32, .word = n}};
    const struct device_argument arguments[] = {{&first, 16, 64}, {.given = &number}};
    const chipd_launch shape = {.rank = 1, .grid = {96, 1, 1}, .block = {32, 1, 1}};
    const struct device_command commands[] = {
        {DEVICE_LAUNCH, .launch = {&kernel.base, &shape, arguments}},
        {DEVICE_COPY, .copy = {&first, &second, 32, 48, 8192}},
        {DEVICE_FILL, .fill = {&second, 4, 12, "ab", 2}}};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        ok(cuda_record(&device.base, &commands[i], buffer));
    command_buffer_begin_sequence(buffer);
    ok(command_buffer_add_edge(buffer, 0));
    ok(command_buffer_add_edge(buffer, 2));
    ok(command_buffer_end_sequence(buffer));
    heard_count = 0;
}

static void check_commands(void) {
    const uint64_t pattern = 0x6261626162616261;
    const struct heard wanted[] = {
        {kernel.function, 3, 32, 12, .words = {0x10010, 7}},
        {device.builtins.move, 3, 256, 44, .words = {0, 0, 0x10020, 0x20030, 8192, 16}},
        {device.builtins.move, 1, 256, 44, .words = {pattern, pattern, 0x20004, 0, 12, 4}}};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        assert_ptr_equal(heard[i].function, wanted[i].function);
        assert_int_equal(heard[i].groups, wanted[i].groups);
        assert_int_equal(heard[i].block, wanted[i].block);
        assert_int_equal(heard[i].size, wanted[i].size);
        assert_memory_equal(heard[i].words, wanted[i].words, sizeof wanted[i].words);
    }
}

TEST(playing_launches_all_but_the_joins) {
    struct command_buffer buffer = {0};
    record_all(&buffer, 7);
    ok(cuda_play(&queue.base, &buffer));
    assert_int_equal(heard_count, 3);
    check_commands();
    command_buffer_release(&buffer);
}

TEST(a_graph_has_the_commands_and_their_edges_and_can_be_patched) {
    struct command_buffer buffer = {0}, changed = {0};
    struct device_graph *graph;
    record_all(&buffer, 7);
    ok(cuda_graph_create(&device.base, &buffer, &graph));
    assert_int_equal(heard_count, 4);
    check_commands();
    const size_t edges[] = {0, 1, 1, 2};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        assert_int_equal(heard[i].edges, edges[i]);
    assert_null(heard[3].function);

    record_all(&changed, 8);
    assert_true(command_buffer_same_shape(&buffer, &changed));
    for (uint32_t i = 0; i < buffer.count; i++)
        assert_int_equal(command_buffer_same_values_at(&buffer, &changed, i), i != 0);
    ok(cuda_graph_patch(&device.base, graph, &changed, 0));
    assert_int_equal(heard[0].words[1], 8);
    command_buffer_patch(&buffer, &changed, 0);
    assert_true(command_buffer_same_values(&buffer, &changed));

    cuda_graph_destroy(&device.base, graph);
    command_buffer_release(&buffer);
    command_buffer_release(&changed);
}

int main(void) {
    cu = (struct cuda_driver){.cuCtxSetCurrent = set_context,
                              .cuLaunchKernel = launch_kernel,
                              .cuGraphCreate = create_graph,
                              .cuGraphInstantiateWithFlags = instantiate,
                              .cuGraphAddKernelNode = add_kernel,
                              .cuGraphAddEmptyNode = add_empty,
                              .cuGraphExecKernelNodeSetParams = patch_kernel};
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(playing_launches_all_but_the_joins),
        cmocka_unit_test(a_graph_has_the_commands_and_their_edges_and_can_be_patched),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
