/* Compiling OpenCL C. */
#include "core/error.h"
#include "core/text.h"
#include "daemon/backend/opencl.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void release_program(cl_program *program) {
    if (*program)
        clReleaseProgram(*program);
}

/* Makes the compiler's log speak of the user's file instead of its own temporary one. */
static void add_line_directive(struct text *text, const char *name) {
    text_add(text, "#line 1 \"");
    for (const char *at = name; *at; at++)
        text_add(text, "%s%c", strchr("\"\\?", *at) ? "\\" : "", *at);
    text_add(text, "\"\n");
}

/* NVIDIA's compiler ignores the directive, except to count it as a line. */
static void add_log(struct text *text, const char *log, const char *name) {
    static const char unnamed[] = "<kernel>:";
    for (const char *at; (at = strstr(log, unnamed));) {
        char *rest;
        long line = strtol(at + strlen(unnamed), &rest, 10);
        text_add(text, "%.*s%s:%ld", (int)(at - log), log, name, line - 1);
        log = rest;
    }
    text_add(text, "%s", log);
}

static chipd_status report_build_log(struct opencl_device *device, cl_program program, cl_int code,
                                     const char *name, struct arena *scratch) {
    size_t size = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = arena_array(scratch, size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    size_t length = log ? strlen(log) : 0;
    while (length && strchr(" \r\n", log[length - 1]))
        log[--length] = '\0';
    if (!length)
        return opencl_failure(CHIPD_ERR_BUILD, code, "the build failed");
    struct text text = TEXT_ON_STACK(ERROR_MESSAGE_BYTES);
    add_log(&text, log, name);
    return FAIL(CHIPD_ERR_BUILD, "the build failed:\n%s", text.buffer);
}

static chipd_status compile(struct opencl_device *device, const chipd_callable_info *source,
                            struct arena *scratch, cl_program *program) {
    struct text directive = TEXT_ON_STACK(2 * CHIPD_MAX_NAME + 16);
    const char *name = *source->name ? source->name : "kernel";
    add_line_directive(&directive, name);
    const char *text = source->binary;
    if (strlen(text) != source->binary_size)
        return FAIL(CHIPD_ERR_BUILD, "the source holds a zero byte; OpenCL C must be UTF-8 text");
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);

    cl_int code;
    *program = clCreateProgramWithSource(device->context, 2,
                                         (const char *[]){directive.buffer, text}, NULL, &code);
    if (code)
        return opencl_failure(CHIPD_ERR_BUILD, code, "cannot make a program");
    size_t room = strlen(source->options) + 32;
    struct text options = {arena_alloc(scratch, room), room, 0};
    if (!options.buffer)
        return FAIL_NO_MEMORY();
    text_add(&options, "-cl-kernel-arg-info %s", source->options);
    code = clBuildProgram(*program, 1, &device->id, options.buffer, NULL, NULL);
    return code ? report_build_log(device, *program, code, name, scratch) : CHIPD_OK;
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

chipd_status opencl_kernel_build(struct device *base, const chipd_callable_info *source,
                                 struct arena *arena, struct device_kernel **out) {
    struct opencl_device *device = opencl_device_of(base);
    struct opencl_kernel *kernel = arena_array(arena, 1, sizeof *kernel);
    if (!kernel)
        return FAIL_NO_MEMORY();
    CLEANUP(arena_release) struct arena scratch = {0};
    CLEANUP(release_program) cl_program program = NULL;
    TRY(compile(device, source, &scratch, &program));
    TRY(create_kernel(program, source->entry, &scratch, &kernel->kernel));
    chipd_status status = opencl_read_signature(kernel->kernel, arena, &kernel->base.signature);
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
