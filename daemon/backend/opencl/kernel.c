/* Building a kernel: making its program, choosing its entry, and reading its traits, signature and
 * limits. */
#include "daemon/backend/opencl/kernel.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/callable/callable.h"
#include "core/source/c_tokens.h"
#include "core/source/spirv.h"
#include "daemon/backend/analysis/type_name.h"
#include "daemon/backend/opencl/error.h"
#include "daemon/backend/opencl/padding.h"
#include "daemon/backend/opencl/program.h"
#include "daemon/backend/opencl/signature.h"
#include "daemon/backend/opencl/traits.h"

#include <string.h>

/* A CPU's driver compiles every kernel of a file to give its binary. */
#define MAX_KERNELS_WORTH_EXPORTING 8

/* Compiles the source's text, or loads the callable's binary if it has none. `standard` is an
 * option and a space, or "". */
static chipd_status build_program(struct opencl_source *source, const chipd_callable_info *callable,
                                  const char *standard, struct arena *scratch,
                                  cl_program *program) {
    size_t room = strlen(callable->options) + 64;
    struct text options = {arena_alloc(scratch, room), room, 0};
    if (!options.buffer)
        return FAIL_NO_MEMORY();
    text_add(&options, "-cl-kernel-arg-info %s%s", standard, callable->options);
    source->options = options.buffer;
    if (!source->text)
        return opencl_load_binary(source->device, callable, source->options, program);
    return opencl_compile_marked(source->device, *callable->name ? callable->name : "kernel",
                                 source->text, source->options, program);
}

/* Compiles OpenCL C, and tries again after the two errors that are the driver's fault. */
static chipd_status compile(struct opencl_source *source, const chipd_callable_info *callable,
                            struct arena *scratch, cl_program *program) {
    source->text = callable->binary;
    if (strlen(source->text) != callable->binary_size)
        return FAIL(CHIPD_ERR_BUILD, "the source holds a zero byte; OpenCL C must be UTF-8 text");
    source->text = past_byte_order_mark(source->text);
    const char *standard = "";
    chipd_status status = build_program(source, callable, standard, scratch, program);
    /* Drivers default to OpenCL C 1.2, which has no atomic types. */
    if (status && !strstr(callable->options, "-cl-std") &&
        strstr(chipd_error(), "type name 'atomic_")) {
        standard = source->device->newest_standard;
        status = build_program(source, callable, standard, scratch, program);
    }
    /* This is how NVIDIA's compiler fails on a kernel without parameters. */
    if (!status || !strstr(chipd_error(), "Parsing error near '}'"))
        return status;
    source->text = opencl_pad_kernels(source->text, scratch);
    if (!source->text)
        return FAIL_NO_MEMORY();
    return build_program(source, callable, standard, scratch, program);
}

static chipd_status require_extension(const struct opencl_device *device, bool needed,
                                      const char *name) {
    if (needed && !opencl_has_extension(device, name, strlen(name)))
        return FAIL(CHIPD_ERR_UNSUPPORTED, "the kernel needs %s, which %s lacks", name,
                    device->base.info->name);
    return CHIPD_OK;
}

/* Reads the kernel's entry and signature from SPIR-V, and refuses a module that the device cannot
 * run. */
static chipd_status read_spirv(const struct opencl_device *device,
                               const chipd_callable_info *callable, struct arena *arena,
                               struct device_kernel *out) {
    if (!strstr(device->spirv_versions, "SPIR-V"))
        return FAIL(CHIPD_ERR_UNSUPPORTED, "%s takes no SPIR-V; give it OpenCL C",
                    device->base.identity);
    struct spirv_kernel found;
    TRY(spirv_read(callable->binary, callable->binary_size, callable->entry, arena, &found));
    struct text version = TEXT_ON_STACK(32);
    text_add(&version, "SPIR-V_%u.%u", found.version >> 16 & 0xff, found.version >> 8 & 0xff);
    if (!strstr(device->spirv_versions, version.buffer))
        return FAIL(CHIPD_ERR_UNSUPPORTED, "the module is %s, and %s takes %s", version.buffer,
                    device->base.info->name, device->spirv_versions);
    TRY(require_extension(device, found.needs_f16, "cl_khr_fp16"));
    TRY(require_extension(device, found.needs_f64, "cl_khr_fp64"));
    TRY(require_extension(device, found.needs_atomics_of_64_bits, "cl_khr_int64_base_atomics"));
    out->signature = found.signature;
    out->entry = found.entry;
    out->prints = found.prints;
    return CHIPD_OK;
}

/* Builds the callable's program, and fills in what is known of the kernel without the driver. */
static chipd_status make_program(struct opencl_source *source, const chipd_callable *callable,
                                 struct arena *arena, struct arena *scratch,
                                 struct device_kernel *kernel, cl_program *program) {
    const chipd_callable_info *info = &callable->info;
    const char *identity = source->device->base.identity;
    *kernel = (struct device_kernel){.entry = info->entry};
    device_kernel_set_traits(kernel, UNKNOWN_TRAITS);
    if (info->format == CHIPD_OPENCL_C) {
        kernel->prints = false; /* unless a marker or the PTX says that it does */
        return compile(source, info, scratch, program);
    }
    if (info->format == CHIPD_SPIRV) {
        TRY(read_spirv(source->device, info, arena, kernel));
    } else if (callable_check_device(callable, identity)) {
        return CHIPD_ERR_UNSUPPORTED;
    } else if (callable->compiled) {
        device_kernel_set_traits(kernel, callable->traits);
        TRY(signature_create(arena, callable->compiled->parameters, callable->compiled->count,
                             &kernel->signature));
    }
    return build_program(source, info, "", scratch, program);
}

/* Finds the callable's entry among the program's kernels, and reads the markers among them. */
static chipd_status choose_entry(const struct opencl_device *device, struct arena *arena,
                                 struct opencl_kernel *kernel) {
    size_t size = 0, count = 0, index = 0;
    clGetProgramInfo(kernel->program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    char *list = arena_array(arena, size + 1, 1);
    const char **names = arena_array(arena, size / 2 + 1, sizeof(void *));
    if (!list || !names)
        return FAIL_NO_MEMORY();
    clGetProgramInfo(kernel->program, CL_PROGRAM_KERNEL_NAMES, size, list, NULL);
    char *rest = list;
    while (rest) {
        const char *name = strsep(&rest, ";");
        if (opencl_is_marker(name))
            TRY(opencl_read_marker(name, &kernel->base));
        else if (*name)
            names[count++] = name_as_written(name);
    }
    TRY(callable_choose_entry(names, count, kernel->base.entry, &index));
    kernel->base.entry = names[index];
    /* The driver's name starts with the prefix, if any, that name_as_written() has skipped. */
    kernel->symbol = names[index];
    while (kernel->symbol > list && kernel->symbol[-1])
        kernel->symbol--;
    kernel->base.is_slow_to_export = device->is_cpu && count > MAX_KERNELS_WORTH_EXPORTING;
    return CHIPD_OK;
}

static chipd_status create_handle(const struct opencl_kernel *kernel, cl_kernel *out) {
    cl_int code;
    *out = clCreateKernel(kernel->program, kernel->symbol, &code);
    if (!code && kernel->is_padded) {
        code = clSetKernelArg(*out, 0, sizeof(cl_int), &(cl_int){0});
        if (code)
            clReleaseKernel(*out);
    }
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot make the kernel") : CHIPD_OK;
}

static struct opencl_instance **idle_list(struct opencl_kernel *kernel, bool by_address) {
    return by_address ? &kernel->idle_by_address : &kernel->idle_by_buffer;
}

static chipd_status instance_create(const struct opencl_kernel *kernel,
                                    struct opencl_instance **out) {
    struct opencl_instance *instance =
        calloc(1, sizeof *instance + kernel->base.signature->count * sizeof *instance->held);
    if (!instance)
        return FAIL_NO_MEMORY();
    chipd_status status = create_handle(kernel, &instance->kernel);
    if (status)
        free(instance);
    else
        *out = instance;
    return status;
}

static void instances_destroy(struct opencl_instance *instance) {
    while (instance) {
        struct opencl_instance *next = instance->next;
        clReleaseKernel(instance->kernel);
        free(instance);
        instance = next;
    }
}

chipd_status opencl_instance_take(struct opencl_kernel *kernel, bool by_address,
                                  struct opencl_instance **out) {
    struct opencl_instance **idle = idle_list(kernel, by_address);
    pthread_mutex_lock(&kernel->lock);
    *out = *idle;
    if (*out)
        *idle = (*out)->next;
    pthread_mutex_unlock(&kernel->lock);
    return *out ? CHIPD_OK : instance_create(kernel, out);
}

void opencl_instance_give(struct opencl_kernel *kernel, bool by_address,
                          struct opencl_instance *instance) {
    struct opencl_instance **idle = idle_list(kernel, by_address);
    pthread_mutex_lock(&kernel->lock);
    instance->next = *idle;
    *idle = instance;
    pthread_mutex_unlock(&kernel->lock);
}

static chipd_status check_parameter_count(struct opencl_kernel *kernel, cl_kernel instance) {
    cl_uint count = 0;
    size_t known = kernel->base.signature->count;
    cl_int code = clGetKernelInfo(instance, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (code)
        return opencl_failure(CHIPD_ERR_BUILD, code, "cannot count the kernel's parameters");
    /* A lone parameter that the signature lacks is the one that opencl_pad_kernels() has added. */
    kernel->is_padded = count == 1 && !known;
    if (count != known && !kernel->is_padded)
        return FAIL(CHIPD_ERR_BUILD, "the kernel has %u parameters, and its description has %zu",
                    count, known);
    return CHIPD_OK;
}

/* Says whether the kernel's tensors may be passed by address. A GPU binds constant memory to a
 * bank, so a plain address will not do for that. */
static bool takes_addresses(const struct opencl_device *device, const struct opencl_kernel *kernel,
                            cl_kernel instance) {
    for (cl_uint i = 0; !device->is_cpu && i < kernel->base.signature->count; i++) {
        cl_kernel_arg_address_qualifier space = CL_KERNEL_ARG_ADDRESS_CONSTANT;
        clGetKernelArgInfo(instance, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                           NULL);
        if (space == CL_KERNEL_ARG_ADDRESS_CONSTANT)
            return false;
    }
    return device->pass_address != NULL;
}

static chipd_status read_limits(struct opencl_device *device, struct opencl_kernel *kernel,
                                cl_kernel instance) {
    struct launch_limits *limits = &kernel->base.limits;
    _Static_assert(sizeof(size_t) == sizeof(uint64_t), "the driver's sizes are read as ours");
    memcpy(limits->max_block, device->max_block, sizeof limits->max_block);
    kernel->base.takes_addresses = takes_addresses(device, kernel, instance);
    cl_int code = clGetKernelWorkGroupInfo(instance, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                           sizeof(size_t), &limits->max_block_items, NULL);
    if (!code)
        code =
            clGetKernelWorkGroupInfo(instance, device->id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                     sizeof limits->required_block, limits->required_block, NULL);
    if (!code)
        code = clGetKernelWorkGroupInfo(instance, device->id, CL_KERNEL_LOCAL_MEM_SIZE,
                                        sizeof(cl_ulong), &kernel->own_local_bytes, NULL);
    return code ? opencl_failure(CHIPD_ERR_BUILD, code, "cannot read the kernel's limits")
                : CHIPD_OK;
}

static struct kernel_traits read_ptx_traits(const struct opencl_device *device,
                                            const struct opencl_kernel *kernel) {
    CLEANUP(arena_release) struct arena scratch = {0};
    const void *binary;
    size_t size;
    if (opencl_program_export(device, kernel->program, &scratch, &binary, &size))
        return UNKNOWN_TRAITS;
    return opencl_binary_traits(binary, size, kernel->symbol);
}

static chipd_status build(struct opencl_device *device, const chipd_callable *callable,
                          struct arena *arena, struct opencl_kernel *kernel) {
    CLEANUP(arena_release) struct arena scratch = {0};
    struct opencl_source source = {.device = device};
    cl_kernel instance;
    TRY(make_program(&source, callable, arena, &scratch, &kernel->base, &kernel->program));
    TRY(choose_entry(device, arena, kernel));
    if (device->compiles_to_ptx)
        device_kernel_set_traits(&kernel->base, read_ptx_traits(device, kernel));
    TRY(create_handle(kernel, &instance));
    source.entry = kernel->base.entry;
    chipd_status status = CHIPD_OK;
    if (!kernel->base.signature)
        status = opencl_read_signature(instance, &source, arena, &kernel->base.signature);
    if (!status)
        status = check_parameter_count(kernel, instance);
    if (!status)
        status = read_limits(device, kernel, instance);
    clReleaseKernel(instance);
    return status;
}

chipd_status opencl_kernel_build(struct device *base, const chipd_callable *callable,
                                 struct arena *arena, struct device_kernel **out) {
    struct opencl_kernel *kernel = arena_copy(
        arena, &(struct opencl_kernel){.lock = PTHREAD_MUTEX_INITIALIZER}, sizeof *kernel);
    if (!kernel)
        return FAIL_NO_MEMORY();
    chipd_status status = build(opencl_device_of(base), callable, arena, kernel);
    if (status)
        opencl_program_release(&kernel->program);
    else
        *out = &kernel->base;
    return status;
}

chipd_status opencl_kernel_export(struct device *device, struct device_kernel *compiled,
                                  struct arena *arena, const void **bytes, size_t *size) {
    const struct opencl_kernel *kernel = (struct opencl_kernel *)compiled;
    return opencl_program_export(opencl_device_of(device), kernel->program, arena, bytes, size);
}

void opencl_kernel_destroy(struct device *device, struct device_kernel *compiled) {
    (void)device;
    struct opencl_kernel *kernel = (struct opencl_kernel *)compiled;
    if (!kernel)
        return;
    instances_destroy(kernel->idle_by_buffer);
    instances_destroy(kernel->idle_by_address);
    opencl_program_release(&kernel->program);
}
