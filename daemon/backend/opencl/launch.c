/* Passing each kind of argument to a kernel, and queuing it. */
#include "daemon/backend/opencl/launch.h"

#include "core/base/error.h"
#include "core/callable/signature.h"
#include "daemon/backend/opencl/error.h"
#include "daemon/backend/opencl/image.h"
#include "daemon/backend/opencl/kernel.h"
#include "daemon/backend/opencl/memory.h"
#include "daemon/backend/opencl/queue.h"

#include <inttypes.h>

/* One launch, and the objects that were made for it. */
struct launch_state {
    struct opencl_queue *queue;
    const chipd_signature *signature;
    const struct device_launch *launch;
    struct opencl_instance *instance;
    size_t passed; /* how many arguments have been reached, and so have an entry in `made` */
    bool has_images;
    cl_mem made[MAX_PARAMETERS]; /* for each argument that was passed: an image, a view or NULL */
};

/* Refuses a launch that needs more local memory than the device has. Each size is capped so that
 * the sum cannot overflow. */
static chipd_status check_local_memory(const struct opencl_device *device,
                                       const struct opencl_kernel *kernel,
                                       const struct device_argument *arguments) {
    const chipd_signature *signature = kernel->base.signature;
    uint64_t bytes = kernel->own_local_bytes;
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].direction == CHIPD_LOCAL)
            bytes += min_u64(arguments[i].given->value.word, UINT64_MAX / 2 / MAX_PARAMETERS);
    /* PoCL would abort rather than refuse. */
    if (bytes > device->local_memory_bytes)
        return FAIL(CHIPD_ERR_LIMIT,
                    "%" PRIu64 " bytes of local memory are over the device's limit of %" PRIu64,
                    bytes, device->local_memory_bytes);
    return CHIPD_OK;
}

static chipd_status check_passed(cl_int code) {
    return code ? opencl_failure(CHIPD_ERR_ARGUMENT, code, "cannot pass it") : CHIPD_OK;
}

static chipd_status pass_tensor(struct launch_state *self, cl_uint index) {
    const struct device_argument *argument = &self->launch->arguments[index];
    if (self->launch->by_address) {
        uint64_t address = argument->memory ? argument->memory->address + argument->offset : 0;
        const struct opencl_device *device = opencl_device_of(self->queue->base.device);
        return check_passed(device->pass_address(self->instance->kernel, index, address));
    }
    cl_mem buffer = argument->memory ? opencl_memory_whole(argument->memory) : NULL;
    if (buffer && argument->offset) {
        TRY(opencl_memory_view(argument->memory, argument->offset, argument->size, &buffer));
        self->made[index] = buffer;
    }
    return check_passed(clSetKernelArg(self->instance->kernel, index, sizeof(cl_mem), &buffer));
}

static chipd_status pass_argument(struct launch_state *self, cl_uint index) {
    const chipd_parameter *parameter = &self->signature->parameters[index];
    const struct device_argument *argument = &self->launch->arguments[index];
    const struct scalar *value = &argument->given->value;
    cl_sampler sampler;
    if (is_image(parameter)) {
        self->has_images = true;
        TRY(opencl_image_create(self->queue, parameter, argument, &self->made[index]));
        return check_passed(
            clSetKernelArg(self->instance->kernel, index, sizeof(cl_mem), &self->made[index]));
    }
    if (is_tensor(parameter->direction))
        return pass_tensor(self, index);
    if (parameter->direction == CHIPD_LOCAL)
        return check_passed(clSetKernelArg(self->instance->kernel, index, value->word, NULL));
    if (parameter->kind != CHIPD_SAMPLER)
        return check_passed(
            clSetKernelArg(self->instance->kernel, index, scalar_size(value), scalar_bytes(value)));
    TRY(opencl_sampler_get(opencl_device_of(self->queue->base.device), value->word, &sampler));
    return check_passed(
        clSetKernelArg(self->instance->kernel, index, sizeof(cl_sampler), &sampler));
}

/* Returns the argument's key. Images and sub-buffers come and go, and a record is too large for a
 * key, so those are always set. */
static struct argument_key key_of(const struct launch_state *self, cl_uint index) {
    const chipd_parameter *parameter = &self->signature->parameters[index];
    const struct device_argument *argument = &self->launch->arguments[index];
    struct argument_key key = {.is_known = false};
    if (is_tensor(parameter->direction)) {
        bool needs_view = !self->launch->by_address && argument->offset;
        key.words[0] = argument->memory ? opencl_memory_serial(argument->memory) : 0;
        key.words[1] = argument->offset;
        key.is_known = !is_image(parameter) && !needs_view;
    } else {
        memcpy(key.words, argument->given->value.bytes, sizeof key.words);
        key.is_known = argument->given->value.dtype != CHIPD_RECORD;
    }
    return key;
}

/* Sets the argument, unless the instance still holds it from an earlier launch. */
static chipd_status pass_unless_held(struct launch_state *self, cl_uint index) {
    struct argument_key key = key_of(self, index);
    struct argument_key *held = &self->instance->held[index];
    self->made[self->passed++] = NULL;
    if (key.is_known && held->is_known && memcmp(key.words, held->words, sizeof key.words) == 0)
        return CHIPD_OK;
    held->is_known = false;
    TRY(pass_argument(self, index));
    *held = key;
    return CHIPD_OK;
}

static chipd_status enqueue(struct launch_state *self) {
    const chipd_parameter *parameters = self->signature->parameters;
    for (cl_uint i = 0; i < self->signature->count; i++)
        TRY_IN(pass_unless_held(self, i), "argument '%s'", parameters[i].name);
    const chipd_launch *shape = self->launch->shape;
    /* If images are copied back after the kernel, the fence must come after those copies. */
    bool needs_mark = self->has_images || opencl_is_beside_slow_work(self->queue);
    TRY(ENQUEUE(self->queue, needs_mark ? NULL : self->launch->done, "cannot launch",
                clEnqueueNDRangeKernel, self->instance->kernel, shape->rank,
                launch_axes(shape->offset) ? shape->offset : NULL, shape->grid,
                shape->block[0] ? shape->block : NULL));
    if (!needs_mark)
        return CHIPD_OK;
    for (size_t i = 0; i < self->signature->count; i++)
        if (is_image(&parameters[i]))
            TRY(opencl_image_store(self->queue, &parameters[i], &self->launch->arguments[i],
                                   self->made[i]));
    return self->launch->done ? opencl_mark(&self->queue->base, self->launch->done) : CHIPD_OK;
}

chipd_status opencl_launch(struct device_queue *queue, struct device_kernel *compiled,
                           const struct device_launch *launch) {
    struct opencl_kernel *kernel = (struct opencl_kernel *)compiled;
    TRY(check_local_memory(opencl_device_of(queue->device), kernel, launch->arguments));
    /* An initializer would clear all of `made`, which is large. */
    struct launch_state self;
    self.queue = opencl_queue_of(queue);
    self.signature = compiled->signature;
    self.launch = launch;
    self.passed = 0;
    self.has_images = false;
    TRY(opencl_instance_take(kernel, launch->by_address, &self.instance));
    chipd_status status = enqueue(&self);
    opencl_instance_give(kernel, launch->by_address, self.instance);
    for (size_t i = 0; i < self.passed; i++)
        if (self.made[i])
            clReleaseMemObject(self.made[i]);
    return status;
}
