/* Compiling and launching the kernels of kernels/builtin/copy.cl and locate.cl. */
#include "daemon/backend/opencl/builtins.h"

#include "core/base/embed.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/tensor/copy.h"
#include "daemon/backend/copy_job.h"
#include "daemon/backend/opencl/error.h"
#include "daemon/backend/opencl/memory.h"
#include "daemon/backend/opencl/program.h"
#include "daemon/backend/opencl/queue.h"

#include <pthread.h>
#include <string.h>

EMBED(copy_job_source, "kernels/builtin/copy_job.h");
EMBED(copy_source, "kernels/builtin/copy.cl");
EMBED(locate_source, "kernels/builtin/locate.cl");

/* A conversion has at most this many work-groups for each compute unit. They share its tiles. */
#define GROUPS_PER_UNIT 64

struct opencl_builtins {
    pthread_mutex_t load_lock;
    pthread_mutex_t launch_lock; /* held from setting a kernel's arguments until it is queued */
    cl_kernel copy_rows, copy_transposed, locate;
    size_t block; /* a size of work-group that all three kernels take */
    bool are_loaded;
};

_Static_assert(sizeof(struct copy_job) + 2 * sizeof(uint64_t) <= 1024, "too large to pass");

chipd_status opencl_builtins_open(struct opencl_device *device) {
    device->builtins = calloc(1, sizeof *device->builtins);
    if (!device->builtins)
        return FAIL_NO_MEMORY();
    pthread_mutex_init(&device->builtins->load_lock, NULL);
    pthread_mutex_init(&device->builtins->launch_lock, NULL);
    return CHIPD_OK;
}

/* Makes the kernel, unless an earlier attempt has, and lowers the common block to what it takes. */
static cl_int make_kernel(struct opencl_device *device, cl_program program, const char *name,
                          cl_kernel *kernel) {
    cl_int code = CL_SUCCESS;
    if (!*kernel)
        *kernel = clCreateKernel(program, name, &code);
    size_t most = COPY_BLOCK;
    if (!code)
        code = clGetKernelWorkGroupInfo(*kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                                        &most, NULL);
    device->builtins->block = min_u64(device->builtins->block, most);
    return code;
}

static chipd_status load(struct opencl_device *device) {
    CLEANUP(arena_release) struct arena scratch = {0};
    size_t room = strlen(copy_job_source) + strlen(copy_source) + strlen(locate_source) + 1;
    struct text source = {arena_alloc(&scratch, room), room, 0};
    if (!source.buffer)
        return FAIL_NO_MEMORY();
    text_add(&source, "%s%s%s", copy_job_source, copy_source, locate_source);
    CLEANUP(opencl_program_release) cl_program program = NULL;
    TRY_IN(opencl_compile(device, "builtins", source.buffer, "", &program),
           "the worker's own kernels");

    device->builtins->block = min_u64(COPY_BLOCK, device->max_block[0]);
    cl_int code = make_kernel(device, program, "copy_rows", &device->builtins->copy_rows);
    if (!code)
        code = make_kernel(device, program, "copy_transposed", &device->builtins->copy_transposed);
    if (!code)
        code = make_kernel(device, program, "locate", &device->builtins->locate);
    device->builtins->are_loaded = !code;
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot make the worker's own kernels")
                : CHIPD_OK;
}

chipd_status opencl_load_builtins(struct device *base) {
    struct opencl_device *device = opencl_device_of(base);
    pthread_mutex_lock(&device->builtins->load_lock);
    chipd_status status = CHIPD_OK;
    if (!base->uses_host_memory && !device->builtins->are_loaded)
        status = load(device);
    pthread_mutex_unlock(&device->builtins->load_lock);
    return status;
}

/* ---- Converting in host memory ---- */

/* The driver calls this on one of its threads, with its own copy of the plan. */
static void CL_CALLBACK run_plan(void *data) {
    struct copy_plan plan;
    memcpy(&plan, data, sizeof plan);
    copy_plan_run(&plan, COPY_IS_LAST);
}

static chipd_status convert_on_host(struct opencl_queue *queue, struct device_memory *to,
                                    struct device_memory *from, const struct copy_plan *plan) {
    struct copy_plan placed = *plan;
    placed.to -= (uintptr_t)VIEW_ORIGIN - to->address;
    placed.from -= (uintptr_t)VIEW_ORIGIN - from->address;
    return ENQUEUE(queue, NULL, "cannot convert", clEnqueueNativeKernel, run_plan, &placed,
                   sizeof placed, 0, NULL, NULL);
}

/* ---- Converting with kernels ---- */

/* Queues a built-in kernel on two buffers. `job` is its third argument, or NULL for `locate`. */
static chipd_status launch(struct opencl_queue *queue, cl_kernel kernel, const cl_mem buffers[2],
                           const struct copy_job *job, size_t grid, size_t block) {
    pthread_mutex_t *lock = &opencl_device_of(queue->base.device)->builtins->launch_lock;
    pthread_mutex_lock(lock);
    cl_int code = clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]);
    if (!code)
        code = clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[1]);
    if (!code && job)
        code = clSetKernelArg(kernel, 2, sizeof *job, job);
    const char *doing = job ? "cannot convert" : "cannot find the address";
    chipd_status status;
    if (code)
        status = opencl_failure(CHIPD_ERR_RUN, code, doing);
    else
        status =
            ENQUEUE(queue, NULL, doing, clEnqueueNDRangeKernel, kernel, 1, NULL, &grid, &block);
    pthread_mutex_unlock(lock);
    return status;
}

chipd_status opencl_convert(struct device_queue *base, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan) {
    struct opencl_device *device = opencl_device_of(base->device);
    if (device->base.uses_host_memory)
        return convert_on_host(opencl_queue_of(base), to, from, plan);
    struct copy_job job;
    TRY(copy_job_describe(plan, &job));
    size_t groups = min_u64((uint64_t)job.tiles,
                            GROUPS_PER_UNIT * max_u64(device->base.info->compute_units, 1));
    const struct opencl_builtins *builtins = device->builtins;
    cl_kernel kernel = plan->transposed ? builtins->copy_transposed : builtins->copy_rows;
    const cl_mem buffers[] = {opencl_memory_whole(to), opencl_memory_whole(from)};
    return launch(opencl_queue_of(base), kernel, buffers, &job, groups * builtins->block,
                  builtins->block);
}

/* ---- Addresses ---- */

chipd_status opencl_locate(struct device_queue *base, void *to, struct device_memory *memory) {
    struct opencl_device *device = opencl_device_of(base->device);
    struct opencl_queue *queue = opencl_queue_of(base);
    if (!device->has_stable_addresses)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "a tensor has no lasting address on %s",
                    device->base.info->name);
    uint64_t address = memory->address;
    if (address) {
        memcpy(to, &address, sizeof address);
        return CHIPD_OK;
    }
    cl_int code = CL_SUCCESS;
    if (!queue->address)
        queue->address =
            clCreateBuffer(device->context, CL_MEM_READ_WRITE, sizeof address, NULL, &code);
    if (code)
        return opencl_failure(CHIPD_ERR_RUN, code, "cannot find the address");
    TRY(launch(queue, device->builtins->locate,
               (cl_mem[]){queue->address, opencl_memory_whole(memory)}, NULL, 1, 1));
    return ENQUEUE(queue, NULL, "cannot find the address", clEnqueueReadBuffer, queue->address,
                   CL_FALSE, 0, sizeof address, to);
}
