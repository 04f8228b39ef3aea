/* The worker's own kernels: OpenCL's for copy-and-cast, and one for the copies and fills of tapes.
 */
#include "core/base/embed.h"
#include "daemon/backend/copy_job.h"
#include "daemon/backend/cuda/compile.h"
#include "daemon/backend/cuda/cuda_backend.h"

#include <string.h>

EMBED(move_source, "kernels/builtin/move.ptx");

#define GROUPS_PER_UNIT 64
#define MOVE_BLOCK 256

static unsigned at_most_groups(const struct cuda_device *device, uint64_t wanted) {
    return (unsigned)min_u64(wanted, (uint64_t)GROUPS_PER_UNIT * device->base.info->compute_units);
}

static chipd_status load(struct cuda_device *device) {
    const char *doing = "cannot make the worker's own kernels";
    CLEANUP(arena_release) struct arena scratch = {0};
    struct cuda_program program;
    CUmodule module;
    TRY_IN(cuda_compile_builtins(device->architecture, &scratch, &program),
           "the worker's own kernels");
    TRY(cuda_module_load(program.cubin, &module));
    CUDA_TRY(CHIPD_ERR_BUILD, doing,
             cu.cuModuleGetFunction(&device->copy_transposed, module, "copy_transposed"));
    CUDA_TRY(CHIPD_ERR_BUILD, doing,
             cu.cuModuleGetFunction(&device->copy_rows, module, "copy_rows"));
    return CHIPD_OK;
}

chipd_status cuda_load_builtins(struct device *base) {
    struct cuda_device *device = cuda_enter(base);
    pthread_mutex_lock(&device->load_lock);
    chipd_status status = device->copy_rows ? CHIPD_OK : load(device);
    pthread_mutex_unlock(&device->load_lock);
    return status;
}

chipd_status cuda_convert(struct device_queue *base, struct device_memory *to,
                          struct device_memory *from, const struct copy_plan *plan) {
    struct cuda_device *device = cuda_enter(base->device);
    struct {
        struct cuda_call call;
        CUdeviceptr to, from;
        struct copy_job job;
    } whole = {.to = to->address, .from = from->address};
    TRY(copy_job_describe(plan, &whole.job));
    whole.call = (struct cuda_call){{at_most_groups(device, (uint64_t)whole.job.tiles), 1, 1},
                                    {COPY_BLOCK, 1, 1},
                                    .parameter_bytes = sizeof whole - sizeof whole.call};
    return cuda_start((struct cuda_queue *)base,
                      plan->transposed ? device->copy_transposed : device->copy_rows, &whole.call,
                      NULL);
}

static chipd_status load_move(struct cuda_device *device) {
    CUmodule module;
    CUfunction function;
    TRY(cuda_module_load(move_source, &module));
    CUDA_TRY(CHIPD_ERR_BUILD, "cannot make the worker's own kernels",
             cu.cuModuleGetFunction(&function, module, "move"));
    device->move = function;
    return CHIPD_OK;
}

chipd_status cuda_move(struct cuda_queue *queue, CUdeviceptr to, CUdeviceptr from, uint64_t size,
                       const void *pattern, size_t pattern_size) {
    struct cuda_device *device = cuda_enter(queue->base.device);
    if (!device->move) {
        pthread_mutex_lock(&device->load_lock);
        chipd_status status = device->move ? CHIPD_OK : load_move(device);
        pthread_mutex_unlock(&device->load_lock);
        TRY(status);
    }
    uint64_t bits = to | from | size, unit = bits % 16 == 0 ? 16 : bits % 4 == 0 ? 4 : 1;
    struct {
        struct cuda_call call;
        uint8_t pattern[MAX_PATTERN_BYTES];
        uint64_t to, from, size;
        uint32_t unit, unused;
    } whole = {{{at_most_groups(device, size / unit / MOVE_BLOCK + 1), 1, 1}, {MOVE_BLOCK, 1, 1}},
               .to = to,
               from,
               size,
               (uint32_t)unit};
    whole.call.parameter_bytes = sizeof whole - sizeof whole.call - sizeof whole.unused;
    for (size_t at = 0; !from && at < sizeof whole.pattern; at += pattern_size)
        memcpy(whole.pattern + at, pattern, pattern_size);
    return cuda_start(queue, device->move, &whole.call, NULL);
}
