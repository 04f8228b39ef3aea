/* The commands that need code of ours on the device. Where the device's memory is the host's, the
 * host's own code runs in the queue instead, which is faster and needs no compiling. */
#include "core/copy.h"
#include "core/error.h"
#include "core/text.h"
#include "daemon/backend/opencl.h"
#include "embed.h"
#include "kernels/copy_job.h"

#include <string.h>

EMBED(copy_job_source, "kernels/copy_job.h");
EMBED(copy_source, "kernels/copy.cl");
EMBED(locate_source, "kernels/locate.cl");

#define BLOCK 256
#define GROUPS_PER_UNIT 64

_Static_assert(sizeof(struct copy_job) + 2 * sizeof(uint64_t) <= 1024, "too large to pass");

static cl_int make_kernel(struct opencl_device *device, cl_program program, const char *name,
                          cl_kernel *kernel) {
    cl_int code = CL_SUCCESS;
    if (!*kernel)
        *kernel = clCreateKernel(program, name, &code);
    size_t most = BLOCK;
    if (!code)
        code = clGetKernelWorkGroupInfo(*kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                                        &most, NULL);
    device->builtins.block = min_u64(device->builtins.block, most);
    return code;
}

static chipd_status load(struct opencl_device *device) {
    CLEANUP(arena_release) struct arena scratch = {0};
    size_t room = strlen(copy_job_source) + strlen(copy_source) + strlen(locate_source) + 1;
    struct text source = {arena_alloc(&scratch, room), room, 0};
    if (!source.buffer)
        return FAIL_NO_MEMORY();
    text_add(&source, "%s%s%s", copy_job_source, copy_source, locate_source);
    CLEANUP(release_program) cl_program program = NULL;
    TRY_IN(opencl_compile(device, "builtins", source.buffer, "", &program),
           "the worker's own kernels");

    device->builtins.block = min_u64(BLOCK, device->max_block[0]);
    cl_int code = make_kernel(device, program, "copy_rows", &device->builtins.copy_rows);
    if (!code)
        code = make_kernel(device, program, "copy_transposed", &device->builtins.copy_transposed);
    if (!code)
        code = make_kernel(device, program, "locate", &device->builtins.locate);
    device->builtins.are_loaded = !code;
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot make the worker's own kernels")
                : CHIPD_OK;
}

chipd_status opencl_load_builtins(struct device *base) {
    struct opencl_device *device = opencl_device_of(base);
    pthread_mutex_lock(&device->load_lock);
    chipd_status status =
        base->uses_host_memory || device->builtins.are_loaded ? CHIPD_OK : load(device);
    pthread_mutex_unlock(&device->load_lock);
    return status;
}

/* ---- Converting in host memory ---- */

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

/* `addresses` has the bits of the first address and of every stride. */
static struct copy_side describe_side(chipd_dtype dtype, bool swapped, int64_t addresses) {
    static const unsigned char kinds[] = {[DTYPE_BOOL] = COPY_BOOL,
                                          [DTYPE_SIGNED] = COPY_SIGNED,
                                          [DTYPE_UNSIGNED] = COPY_UNSIGNED,
                                          [DTYPE_FLOAT] = COPY_FLOAT};
    const struct dtype *whole = dtype_of(dtype),
                       *part = whole->part ? dtype_of(whole->part) : whole;
    return (struct copy_side){.parts = whole->part ? 2 : 1,
                              .kind = kinds[part->kind],
                              .bytes = part->size,
                              .exponent_bits = part->exponent_bits,
                              .fraction_bits = part->fraction_bits,
                              .swapped = swapped,
                              .aligned = addresses % part->size == 0};
}

static unsigned bits_to_count(int64_t size) {
    return size > 1 ? 64 - (unsigned)__builtin_clzll((uint64_t)size - 1) : 0;
}

static void describe_job(const struct copy_plan *plan, struct copy_job *job) {
    *job = (struct copy_job){.to_offset = plan->to - VIEW_ORIGIN,
                             .from_offset = plan->from - VIEW_ORIGIN,
                             .tiles = 1,
                             .outer_count = (unsigned char)(plan->rank - 2)};
    int64_t to_addresses = job->to_offset, from_addresses = job->from_offset;
    for (uint32_t i = 0; i < plan->rank; i++) {
        struct copy_axis axis = plan->axes[plan->rank - 1 - i];
        *(i == 0   ? &job->columns
          : i == 1 ? &job->rows
                   : &job->outer[i - 2]) = (struct copy_step){axis.size, axis.to, axis.from};
        job->tiles *= i < 2 ? 1 : axis.size;
        to_addresses |= axis.to;
        from_addresses |= axis.from;
    }
    job->to = describe_side(plan->to_type, plan->to_swap, to_addresses);
    job->from = describe_side(plan->from_type, plan->from_swap, from_addresses);
    job->casts = job->to.kind != job->from.kind || job->to.bytes != job->from.bytes ||
                 job->to.fraction_bits != job->from.fraction_bits;

    uint64_t least_row_bits =
        plan->transposed ? min_u64(bits_to_count(job->rows.size), COPY_TILE_BITS / 2) : 0;
    job->column_bits =
        (unsigned char)min_u64(bits_to_count(job->columns.size), COPY_TILE_BITS - least_row_bits);
    job->row_bits = COPY_TILE_BITS - job->column_bits;
    job->tiles *= (((job->rows.size - 1) >> job->row_bits) + 1) *
                  (((job->columns.size - 1) >> job->column_bits) + 1);
}

/* `job` may be NULL. */
static chipd_status launch(struct opencl_queue *queue, cl_kernel kernel, const cl_mem buffers[2],
                           const struct copy_job *job, size_t grid, size_t block) {
    pthread_mutex_t *lock = &opencl_device_of(queue->base.device)->lock;
    pthread_mutex_lock(lock);
    cl_int code = clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]);
    if (!code)
        code = clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[1]);
    if (!code && job)
        code = clSetKernelArg(kernel, 2, sizeof *job, job);
    const char *doing = job ? "cannot convert" : "cannot find the address";
    chipd_status status =
        code ? opencl_failure(CHIPD_ERR_RUN, code, doing)
             : ENQUEUE(queue, NULL, doing, clEnqueueNDRangeKernel, kernel, 1, NULL, &grid, &block);
    pthread_mutex_unlock(lock);
    return status;
}

chipd_status opencl_convert(struct device_queue *base, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan) {
    struct opencl_device *device = opencl_device_of(base->device);
    if (device->base.uses_host_memory)
        return convert_on_host(opencl_queue_of(base), to, from, plan);
    if (plan->rank > COPY_OUTER_AXES + 2)
        return opencl_failure(CHIPD_ERR_RUN, CL_INVALID_WORK_DIMENSION, "cannot convert");
    struct copy_job job;
    describe_job(plan, &job);
    size_t groups = min_u64((uint64_t)job.tiles,
                            GROUPS_PER_UNIT * max_u64(device->base.info->compute_units, 1));
    return launch(opencl_queue_of(base),
                  plan->transposed ? device->builtins.copy_transposed : device->builtins.copy_rows,
                  (cl_mem[]){opencl_memory_whole(to), opencl_memory_whole(from)}, &job,
                  groups * device->builtins.block, device->builtins.block);
}

/* ---- Addresses ---- */

chipd_status opencl_locate(struct device_queue *base, void *to, struct device_memory *memory) {
    struct opencl_device *device = opencl_device_of(base->device);
    struct opencl_queue *queue = opencl_queue_of(base);
    if (!device->memory_stays_put)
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
    TRY(launch(queue, device->builtins.locate,
               (cl_mem[]){queue->address, opencl_memory_whole(memory)}, NULL, 1, 1));
    return ENQUEUE(queue, NULL, "cannot find the address", clEnqueueReadBuffer, queue->address,
                   CL_FALSE, 0, sizeof address, to);
}
