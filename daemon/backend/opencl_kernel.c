/* From a callable to a kernel. */
#include "core/error.h"
#include "core/text.h"
#include "daemon/backend/opencl.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static chipd_status compile_as(struct opencl_source *source, const chipd_callable_info *callable,
                               const char *standard, struct arena *scratch, cl_program *program) {
    size_t room = strlen(callable->options) + 64;
    struct text options = {arena_alloc(scratch, room), room, 0};
    if (!options.buffer)
        return FAIL_NO_MEMORY();
    text_add(&options, "-cl-kernel-arg-info %s%s", standard, callable->options);
    source->options = options.buffer;
    return opencl_compile(source->device, *callable->name ? callable->name : "kernel", source->text,
                          source->options, program);
}

static chipd_status compile(struct opencl_source *source, const chipd_callable_info *callable,
                            struct arena *scratch, cl_program *program) {
    source->text = callable->binary;
    if (strlen(source->text) != callable->binary_size)
        return FAIL(CHIPD_ERR_BUILD, "the source holds a zero byte; OpenCL C must be UTF-8 text");
    if (strncmp(source->text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        source->text += strlen(BYTE_ORDER_MARK);
    const char *standard = "";
    chipd_status status = compile_as(source, callable, standard, scratch, program);
    /* Drivers default to OpenCL C 1.2, which has no atomic types. */
    if (status && !strstr(callable->options, "-cl-std") &&
        strstr(chipd_error(), "type name 'atomic_")) {
        standard = source->device->newest_standard;
        status = compile_as(source, callable, standard, scratch, program);
    }
    if (!status || !strstr(chipd_error(), "Parsing error near '}'"))
        return status;
    source->text = opencl_pad_kernels(source->text, scratch);
    return source->text ? compile_as(source, callable, standard, scratch, program)
                        : FAIL_NO_MEMORY();
}

static chipd_status create_kernel(cl_program program, const char *entry, struct arena *scratch,
                                  cl_kernel *out) {
    size_t size = 0;
    clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    char *names = arena_array(scratch, size + 1, 1);
    if (!names)
        return FAIL_NO_MEMORY();
    clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, size, names, NULL);
    bool several = strchr(names, ';');
    for (char *at = strchr(names, ';'); at; at = strchr(at, ';'))
        *at = ' ';
    if (!*names)
        return FAIL(CHIPD_ERR_BUILD, "the source has no kernel");
    if (!*entry && several)
        return FAIL(CHIPD_ERR_ARGUMENT, "the source has several kernels, so name one: %s", names);
    cl_int code;
    *out = clCreateKernel(program, *entry ? entry : names, &code);
    if (code == CL_INVALID_KERNEL_NAME)
        return FAIL(CHIPD_ERR_ARGUMENT, "the source has no kernel '%s'; it has: %s", entry, names);
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot make the kernel") : CHIPD_OK;
}

static chipd_status read_limits(struct opencl_device *device, struct opencl_kernel *kernel) {
    struct launch_limits *limits = &kernel->base.limits;
    _Static_assert(sizeof(size_t) == sizeof(uint64_t), "the driver's sizes are read as ours");
    memcpy(limits->max_block, device->max_block, sizeof limits->max_block);
    cl_int code = clGetKernelWorkGroupInfo(kernel->kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                           sizeof(size_t), &limits->max_block_items, NULL);
    if (!code)
        code =
            clGetKernelWorkGroupInfo(kernel->kernel, device->id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                     sizeof limits->required_block, limits->required_block, NULL);
    if (!code)
        code = clGetKernelWorkGroupInfo(kernel->kernel, device->id, CL_KERNEL_LOCAL_MEM_SIZE,
                                        sizeof(cl_ulong), &kernel->own_local_bytes, NULL);
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot read the kernel's limits")
                : CHIPD_OK;
}

chipd_status opencl_kernel_build(struct device *base, const chipd_callable_info *callable,
                                 struct arena *arena, struct device_kernel **out) {
    struct opencl_device *device = opencl_device_of(base);
    struct opencl_kernel *kernel = arena_array(arena, 1, sizeof *kernel);
    if (!kernel)
        return FAIL_NO_MEMORY();
    CLEANUP(arena_release) struct arena scratch = {0};
    CLEANUP(release_program) cl_program program = NULL;
    struct opencl_source source = {.device = device};
    TRY(compile(&source, callable, &scratch, &program));
    TRY(create_kernel(program, callable->entry, &scratch, &kernel->kernel));
    chipd_status status =
        opencl_read_signature(kernel->kernel, &source, arena, &kernel->base.signature);
    if (!status)
        status = read_limits(device, kernel);
    if (status)
        clReleaseKernel(kernel->kernel);
    else
        *out = &kernel->base;
    return status;
}

void opencl_kernel_destroy(struct device *device, struct device_kernel *kernel) {
    (void)device;
    if (kernel)
        clReleaseKernel(((struct opencl_kernel *)kernel)->kernel);
}
