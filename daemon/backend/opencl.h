/* What the files of the OpenCL backend share. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120

#include "daemon/backend/backend.h"

#include <CL/cl.h>
#include <string.h>

struct opencl_listing {
    chipd_device_info info;
    cl_platform_id platform;
    cl_device_id id;
    cl_device_type type;
};

struct opencl_device {
    struct device base;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    cl_command_queue pin_queue;    /* so that pinning does not wait for kernels */
    cl_command_queue timing_queue; /* made when it is first needed */
    const char *extensions, *spirv_versions;
    cl_sampler samplers[2 * CHIPD_SAMPLER_LINEAR];
    uint64_t local_memory_bytes;
    uint64_t max_block[3];
    const char *newest_standard; /* as an option and a space */
    bool is_cpu, is_pocl, memory_stays_put;
    struct {
        cl_kernel copy_rows, copy_transposed, locate;
        size_t block;
        cl_mem address;
    } builtins;
};

struct opencl_kernel {
    struct device_kernel base;
    cl_kernel kernel;
    uint64_t own_local_bytes;
};

static inline struct opencl_device *opencl_device_of(struct device *device) {
    return (struct opencl_device *)device;
}

/* PoCL's macros put this before every name that a built-in function has, such as `dot` or `step`.
 */
static inline const char *name_as_written(const char *name) {
    return strncmp(name, "_cl_", strlen("_cl_")) == 0 ? name + strlen("_cl_") : name;
}

/* opencl_error.c: sets the message. Running out of memory overrides `status`. */
chipd_status opencl_failure(chipd_status status, cl_int code, const char *doing);

/* opencl_list.c */
chipd_status opencl_list(struct arena *arena, struct device_list *out);

/* opencl_builtins.c */
chipd_status opencl_load_builtins(struct device *base);
chipd_status opencl_convert(struct device *base, struct device_memory *to,
                            struct device_memory *from, const struct copy_plan *plan);
chipd_status opencl_locate(struct device *base, void *to, struct device_memory *memory);

/* opencl_program.c. `name` is for the compiler's log. It replaces `*out`, which is to be released
 * after a failure too. */
chipd_status opencl_compile(struct opencl_device *device, const char *name, const char *text,
                            const char *options, cl_program *out);
/* Of SPIR-V or a device binary. */
chipd_status opencl_load_binary(struct opencl_device *device, const chipd_callable_info *callable,
                                const char *options, cl_program *out);
chipd_status opencl_kernel_export(struct device *device, struct device_kernel *kernel,
                                  struct arena *arena, const void **bytes, size_t *size);
bool opencl_has_extension(const struct opencl_device *device, const char *name, size_t length);
static inline void release_program(cl_program *program) {
    if (*program)
        clReleaseProgram(*program);
}

/* opencl_kernel.c */
chipd_status opencl_kernel_build(struct device *base, const chipd_callable *callable,
                                 struct arena *arena, struct device_kernel **out);
void opencl_kernel_destroy(struct device *device, struct device_kernel *kernel);

/* opencl_launch.c */
chipd_status opencl_launch(struct device *base, struct device_kernel *compiled,
                           const struct device_launch *launch);
uint64_t opencl_timer_read(struct device *device, struct fence *timer);

/* opencl_image.c. The first is the type that the kernel's calls on an image deal in, if its source
 * shows that. The image is to be released after a failure too. */
chipd_dtype opencl_image_type(const char *source, const char *entry, const char *name);
chipd_status opencl_image_create(struct opencl_device *device, const chipd_parameter *parameter,
                                 const struct device_argument *argument, cl_mem *out);
chipd_status opencl_image_store(struct opencl_device *device, const chipd_parameter *parameter,
                                const struct device_argument *argument, cl_mem image);
chipd_status opencl_sampler_get(struct opencl_device *device, uint64_t bits, cl_sampler *out);

/* What a kernel was built from. */
struct opencl_source {
    struct opencl_device *device;
    const char *text; /* NULL for a binary */
    const char *options, *entry;
};

/* opencl_signature.c */
chipd_status opencl_read_signature(cl_kernel kernel, const struct opencl_source *source,
                                   struct arena *arena, const chipd_signature **out);

/* opencl_padding.c: the source with this parameter in every kernel that has none, or NULL. */
#define PADDING_PARAMETER "chipd_no_parameters"
const char *opencl_pad_kernels(const char *source, struct arena *arena);

/* opencl_probe.c: fills in the types that are open, as far as the compiler will tell. */
void opencl_probe_types(const struct opencl_source *source, chipd_parameter *parameters,
                        size_t count, struct arena *arena);

/* opencl_memory.c */
chipd_status opencl_memory_create(struct device *device, uint64_t size, struct device_memory **out,
                                  uint8_t **host);
chipd_status opencl_memory_pin(struct device *device, void *host, uint64_t size,
                               struct device_memory **out);
void opencl_memory_destroy(struct device *device, struct device_memory *memory);
cl_mem opencl_memory_whole(const struct device_memory *memory);
/* A buffer that starts at `offset`, good until the next opencl_memory_trim(). */
chipd_status opencl_memory_view(struct device_memory *memory, uint64_t offset, uint64_t size,
                                cl_mem *out);
/* Drops the views if there are too many. */
void opencl_memory_trim(struct device_memory *memory);
