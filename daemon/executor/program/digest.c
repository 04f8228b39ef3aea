#include "daemon/executor/program/digest.h"

#include "core/base/embed.h"
#include "core/callable/selector.h"
#include "proto/callable_file.h"

#include <string.h>

EMBED(digest_source, "kernels/builtin/digest.cl");

#define BLOCK_ITEMS 256
/* A GPU's compute unit needs this many blocks at once to hide the latency of its memory. */
#define GPU_BLOCKS_PER_UNIT 8
/* A CPU runs work-items one after the other, so each reads whole pages. On a GPU, neighbouring
 * work-items read neighbouring words. */
#define CPU_STRETCH_WORDS 4096

chipd_status digest_compile(struct kernel_cache *cache, struct kernel **out) {
    bool is_cuda = strcmp(selector_backend(cache->device->info->selector), "cuda") == 0;
    Chipd__Callable message = CHIPD__CALLABLE__INIT;
    message.format = is_cuda ? CHIPD__FORMAT__FORMAT_CUDA_C : CHIPD__FORMAT__FORMAT_OPENCL_C;
    message.name = "digest.cl";
    message.entry = "digest";
    message.binary = (ProtobufCBinaryData){EMBEDDED_SIZE(digest_source), (uint8_t *)digest_source};
    chipd_callable *source;
    TRY(callable_from_message(&message, &source));
    chipd_status status = kernel_cache_get(cache, source, out);
    chipd_callable_destroy(source);
    return status;
}

/* stretch_for() returns how many words in a row one work-item reads. */
static uint64_t stretch_for(const struct device *device) {
    return device->uses_host_memory ? CPU_STRETCH_WORDS : 1;
}

static chipd_launch shape_for(const struct digest *digest, const struct device *device) {
    uint64_t bytes = digest->tensor.size;
    uint64_t block = min_u64(BLOCK_ITEMS, digest->kernel->compiled->limits.max_block_items);
    uint64_t wanted = bytes / (sizeof(uint64_t) * stretch_for(device) * block) + 1;
    uint64_t most = device->info->compute_units;
    if (!device->uses_host_memory)
        most *= GPU_BLOCKS_PER_UNIT;
    return (chipd_launch){
        .rank = 1, .grid = {block * min_u64(wanted, most), 1, 1}, .block = {block, 1, 1}};
}

static struct argument number(chipd_dtype dtype, uint64_t word) {
    return (struct argument){.tag = CHIPD_SCALAR, .value = {dtype, .word = word}};
}

/* launch() stores the sums if `slot` is negative, and otherwise compares with them. */
static chipd_status launch(const struct digest *digest, const struct encoder *encoder, int64_t slot,
                           struct fence **done) {
    const struct device_context *context = encoder->queue->context;
    chipd_launch shape = shape_for(digest, context->device);
    const struct argument given[] = {{.tag = CHIPD_IN},
                                     number(CHIPD_U64, digest->tensor.size),
                                     number(CHIPD_U64, stretch_for(context->device)),
                                     {.tag = CHIPD_INOUT},
                                     {.tag = CHIPD_INOUT},
                                     number(CHIPD_I64, (uint64_t)slot)};
    struct device_argument arguments[COUNT_OF(given)] = {
        [0] = digest->tensor,
        [3] = {digest->sums->memory, 0, shape.grid[0] * sizeof(uint64_t)},
        [4] = digest->flags};
    for (size_t i = 0; i < COUNT_OF(given); i++)
        arguments[i].given = &given[i];
    struct device_command command = {DEVICE_LAUNCH,
                                     .launch = {digest->kernel->compiled, &shape, arguments}};
    return encoder_add(encoder, &command, done);
}

chipd_status digest_take(struct digest *digest, const struct encoder *encoder) {
    struct device_context *context = encoder->queue->context;
    uint64_t size = shape_for(digest, context->device).grid[0] * sizeof(uint64_t);
    TRY(pool_take(&context->device_pool, size, encoder->queue, &digest->sums));
    return launch(digest, encoder, -1, NULL);
}

chipd_status digest_compare(const struct digest *digest, const struct encoder *encoder, size_t slot,
                            struct fence **done) {
    return launch(digest, encoder, (int64_t)slot, done);
}
