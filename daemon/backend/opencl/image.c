/* Choosing the format of an image from its tensor, and keeping a device's samplers. */
#include "daemon/backend/opencl/image.h"

#include "core/base/error.h"
#include "core/callable/parameter.h"
#include "daemon/backend/opencl/error.h"
#include "daemon/backend/opencl/memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

struct opencl_samplers {
    pthread_mutex_t lock;
    cl_sampler by_bits[2 * CHIPD_SAMPLER_LINEAR]; /* NULL until it is first needed */
};

static cl_channel_order channel_order(uint64_t channels) {
    if (channels == 1)
        return CL_R;
    return channels == 2 ? CL_RG : CL_RGBA;
}

/* Returns how the device is to interpret elements of `dtype`. Integers are normalized if the kernel
 * takes the image's elements as floats. */
static cl_channel_type channel_type(const chipd_parameter *parameter, chipd_dtype dtype) {
    static const struct {
        cl_channel_type as_integers, as_floats;
    } types[] = {
        [CHIPD_I8] = {CL_SIGNED_INT8, CL_SNORM_INT8},
        [CHIPD_U8] = {CL_UNSIGNED_INT8, CL_UNORM_INT8},
        [CHIPD_I16] = {CL_SIGNED_INT16, CL_SNORM_INT16},
        [CHIPD_U16] = {CL_UNSIGNED_INT16, CL_UNORM_INT16},
        [CHIPD_I32] = {CL_SIGNED_INT32},
        [CHIPD_U32] = {CL_UNSIGNED_INT32},
        [CHIPD_F16] = {CL_HALF_FLOAT, CL_HALF_FLOAT},
        [CHIPD_F32] = {CL_FLOAT, CL_FLOAT},
    };
    return parameter->dtype == CHIPD_F32 ? types[dtype].as_floats : types[dtype].as_integers;
}

static bool lacks_format(const struct opencl_device *device, cl_mem_flags access,
                         cl_mem_object_type kind, cl_image_format format) {
    cl_image_format supported[512];
    cl_uint count = 0;
    if (clGetSupportedImageFormats(device->context, access, kind, COUNT_OF(supported), supported,
                                   &count))
        return false;
    for (size_t i = 0; i < min_u64(count, COUNT_OF(supported)); i++)
        if (memcmp(&supported[i], &format, sizeof format) == 0)
            return false;
    return true;
}

chipd_status opencl_image_create(struct opencl_queue *queue, const chipd_parameter *parameter,
                                 const struct device_argument *argument, cl_mem *out) {
    const struct opencl_device *device = opencl_device_of(queue->base.device);
    uint64_t sizes[4]; /* width, height, depth and channels */
    image_sizes(parameter, argument->given, sizes);
    cl_image_format format = {
        .image_channel_order = channel_order(sizes[3]),
        .image_channel_data_type = channel_type(parameter, argument->given->type.dtype),
    };
    cl_image_desc shape = {
        .image_type =
            parameter->kind == CHIPD_IMAGE_2D ? CL_MEM_OBJECT_IMAGE2D : CL_MEM_OBJECT_IMAGE3D,
        .image_width = sizes[0],
        .image_height = sizes[1],
        .image_depth = sizes[2],
    };
    cl_int code;
    cl_mem_flags access = parameter->direction == CHIPD_IN ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    *out = clCreateImage(device->context, access, &format, &shape, NULL, &code);
    /* Drivers give various codes for a format that they lack. */
    if (code && lacks_format(device, access, shape.image_type, format))
        return FAIL(
            CHIPD_ERR_UNSUPPORTED, "%s has no %dD images with %" PRIu64 " channel%s of %s%s",
            device->base.info->name, parameter->kind == CHIPD_IMAGE_2D ? 2 : 3, sizes[3],
            sizes[3] == 1 ? "" : "s", type_label(argument->given->type),
            sizes[3] == 4 ? "" : "; pad it to 4 channels, which every device with images has");
    if (code == CL_INVALID_IMAGE_SIZE)
        return FAIL(CHIPD_ERR_LIMIT, "%s has no images of that size", device->base.info->name);
    if (code)
        return opencl_failure(CHIPD_ERR_RUN, code, "cannot make the image");
    return ENQUEUE(queue, NULL, "cannot fill the image", clEnqueueCopyBufferToImage,
                   opencl_memory_whole(argument->memory), *out, argument->offset, (size_t[3]){0},
                   sizes);
}

chipd_status opencl_image_store(struct opencl_queue *queue, const chipd_parameter *parameter,
                                const struct device_argument *argument, cl_mem image) {
    if (parameter->direction == CHIPD_IN || !is_written(argument->given->tag))
        return CHIPD_OK;
    uint64_t sizes[4];
    image_sizes(parameter, argument->given, sizes);
    return ENQUEUE(queue, NULL, "cannot read the image", clEnqueueCopyImageToBuffer, image,
                   opencl_memory_whole(argument->memory), (size_t[3]){0}, sizes, argument->offset);
}

chipd_status opencl_samplers_open(struct opencl_device *device) {
    device->samplers = calloc(1, sizeof *device->samplers);
    if (!device->samplers)
        return FAIL_NO_MEMORY();
    pthread_mutex_init(&device->samplers->lock, NULL);
    return CHIPD_OK;
}

chipd_status opencl_sampler_get(struct opencl_device *device, uint64_t bits, cl_sampler *out) {
    static const cl_addressing_mode modes[] = {CL_ADDRESS_NONE, CL_ADDRESS_CLAMP_TO_EDGE,
                                               CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT,
                                               CL_ADDRESS_MIRRORED_REPEAT};
    struct opencl_samplers *samplers = device->samplers;
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&samplers->lock);
    if (!samplers->by_bits[bits])
        samplers->by_bits[bits] = clCreateSampler(
            device->context, bits & CHIPD_SAMPLER_NORMALIZED,
            modes[bits % CHIPD_SAMPLER_LINEAR / 2],
            bits & CHIPD_SAMPLER_LINEAR ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &code);
    *out = samplers->by_bits[bits];
    pthread_mutex_unlock(&samplers->lock);
    return code ? opencl_failure(CHIPD_ERR_UNSUPPORTED, code, "cannot make the sampler") : CHIPD_OK;
}
