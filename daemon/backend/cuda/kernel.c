/* Building a kernel from CUDA C++, from a user's binary, or from one that chipd has exported. */
#include "daemon/backend/cuda/kernel.h"

#include "core/callable/callable.h"
#include "core/callable/signature.h"
#include "daemon/backend/analysis/ptx_code.h"
#include "daemon/backend/cuda/binary.h"
#include "daemon/backend/cuda/compile.h"
#include "daemon/backend/cuda/context.h"
#include "daemon/backend/cuda/symbols.h"

#include <string.h>

chipd_status cuda_module_load(const void *image, CUmodule *out) {
    char log[4 * KIB] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a number so
    void *values[] = {log, (void *)(sizeof log - 1)};
    CUresult code = cu.cuModuleLoadDataEx(out, image, COUNT_OF(options), options, values);
    if (!code)
        return CHIPD_OK;
    *out = NULL;
    chipd_status status = cuda_failure(CHIPD_ERR_BUILD, code, "cannot load the binary");
    return *log ? FAIL(status, "%s:\n%s", chipd_error(), log) : status;
}

/* Loads a copy of the image, since the driver wants it aligned, and wants PTX to end with a zero
 * byte. */
static chipd_status load_copy(const char *image, size_t size, struct arena *scratch,
                              CUmodule *out) {
    char *copy = arena_array(scratch, size + 1, 1);
    if (!copy)
        return FAIL_NO_MEMORY();
    memcpy(copy, image, size);
    return cuda_module_load(copy, out);
}

/* Keeps what cuda_kernel_export() will return. */
static chipd_status keep_image(struct cuda_kernel *kernel, const char *symbol, const void *module,
                               size_t size, struct arena *arena) {
    kernel->image_size = strlen(symbol) + 1 + size;
    char *image = arena_alloc(arena, kernel->image_size);
    if (!image)
        return FAIL_NO_MEMORY();
    char *symbol_end = stpcpy(image, symbol);
    memcpy(symbol_end + 1, module, size);
    kernel->image = image;
    return CHIPD_OK;
}

/* Loads the kernel's function from its module, and asks the driver where its parameters lie. */
static chipd_status find_function(struct cuda_kernel *kernel, const char *symbol,
                                  struct arena *arena) {
    CUDA_TRY(CHIPD_ERR_BUILD, "cannot make the kernel",
             cu.cuModuleGetFunction(&kernel->function, kernel->module, symbol));
    CUDA_TRY(CHIPD_ERR_BUILD, "cannot load the kernel", cu.cuFuncLoad(kernel->function));
    size_t bytes[MAX_PARAMETERS + 1], offsets[MAX_PARAMETERS + 1], count = 0;
    while (count < COUNT_OF(bytes) &&
           !cu.cuFuncGetParamInfo(kernel->function, count, &offsets[count], &bytes[count])) {
        if (!range_inside(offsets[count], bytes[count], MAX_PARAMETER_BYTES))
            return FAIL(CHIPD_ERR_LIMIT, "a kernel's parameters have at most %d bytes",
                        MAX_PARAMETER_BYTES);
        count++;
    }
    if (count > MAX_PARAMETERS)
        return FAIL(CHIPD_ERR_LIMIT, "a kernel has at most %d parameters", MAX_PARAMETERS);
    kernel->parameter_count = count;
    kernel->parameter_bytes = arena_copy(arena, bytes, count * sizeof *bytes);
    kernel->parameter_offsets = arena_copy(arena, offsets, count * sizeof *offsets);
    return kernel->parameter_bytes && kernel->parameter_offsets ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status from_source(const struct cuda_device *device, const chipd_callable_info *info,
                                struct arena *arena, struct arena *scratch,
                                struct cuda_kernel *kernel) {
    struct cuda_compiled compiled;
    TRY(cuda_compile_kernel(info, device->architecture, scratch, &compiled));
    const struct cuda_program *program = &compiled.program;
    device_kernel_set_traits(&kernel->base, ptx_read_traits(program->ptx, compiled.symbol));
    kernel->base.entry = arena_string(arena, compiled.entry);
    if (!kernel->base.entry)
        return FAIL_NO_MEMORY();
    TRY(signature_create(arena, compiled.parameters, compiled.count, &kernel->base.signature));
    TRY(keep_image(kernel, compiled.symbol, program->cubin, program->cubin_size, arena));
    TRY(cuda_module_load(program->cubin, &kernel->module));
    return find_function(kernel, compiled.symbol, arena);
}

static chipd_status from_export(const struct cuda_device *device, const chipd_callable *callable,
                                struct arena *arena, struct arena *scratch,
                                struct cuda_kernel *kernel) {
    const chipd_callable_info *info = &callable->info;
    const char *symbol = info->binary;
    size_t skipped = strlen(symbol) + 1;
    TRY(callable_check_device(callable, device->base.identity));
    if (!callable->compiled || skipped >= info->binary_size)
        return FAIL(CHIPD_ERR_CALLABLE, "corrupt callable: its binary is not one that chipd made");
    device_kernel_set_traits(&kernel->base, callable->traits);
    kernel->base.entry = arena_string(arena, info->entry);
    if (!kernel->base.entry)
        return FAIL_NO_MEMORY();
    TRY(signature_create(arena, callable->compiled->parameters, callable->compiled->count,
                         &kernel->base.signature));
    const char *module = symbol + skipped;
    size_t module_size = info->binary_size - skipped;
    TRY(keep_image(kernel, symbol, module, module_size, arena));
    TRY(cuda_binary_check(module, module_size));
    TRY(load_copy(module, module_size, scratch, &kernel->module));
    return find_function(kernel, symbol, arena);
}

static chipd_status list_symbols(CUmodule module, struct arena *arena, struct symbols *out) {
    const char *doing = "cannot list the binary's kernels";
    unsigned count = 0;
    CUDA_TRY(CHIPD_ERR_BUILD, doing, cu.cuModuleGetFunctionCount(&count, module));
    CUfunction *functions = arena_array(arena, count, sizeof(CUfunction));
    *out = (struct symbols){arena_array(arena, count, sizeof(void *)), count};
    if (!functions || !out->all)
        return FAIL_NO_MEMORY();
    if (count)
        CUDA_TRY(CHIPD_ERR_BUILD, doing, cu.cuModuleEnumerateFunctions(functions, count, module));
    for (unsigned i = 0; i < count; i++)
        CUDA_TRY(CHIPD_ERR_BUILD, doing, cu.cuFuncGetName(&out->all[i], functions[i]));
    return CHIPD_OK;
}

static chipd_status from_binary(const chipd_callable_info *info, struct arena *arena,
                                struct arena *scratch, struct cuda_kernel *kernel) {
    struct symbols symbols;
    const char *symbol;
    TRY(cuda_binary_check(info->binary, info->binary_size));
    TRY(load_copy(info->binary, info->binary_size, scratch, &kernel->module));
    TRY(list_symbols(kernel->module, scratch, &symbols));
    TRY(symbols_choose(&symbols, info->entry, arena, &symbol, &kernel->base.entry));
    TRY(find_function(kernel, symbol, arena));
    TRY(keep_image(kernel, symbol, info->binary, info->binary_size, arena));
    device_kernel_set_traits(&kernel->base,
                             cuda_binary_traits(info->binary, info->binary_size, symbol));
    return cuda_binary_signature(info, symbol, kernel->parameter_bytes, kernel->parameter_count,
                                 arena, &kernel->base.signature);
}

/* Refuses a signature that differs from the driver's parameters. The driver would read past what a
 * launch passes. */
static chipd_status check_parameters(const struct cuda_kernel *kernel) {
    const chipd_signature *signature = kernel->base.signature;
    size_t count = signature->count;
    if (count && signature->parameters[count - 1].direction == CHIPD_LOCAL)
        count--;
    if (count != kernel->parameter_count)
        return FAIL(CHIPD_ERR_BUILD, "the kernel has %zu parameters, and its description has %zu",
                    kernel->parameter_count, count);
    for (size_t i = 0; i < count; i++)
        if (is_tensor(signature->parameters[i].direction) &&
            kernel->parameter_bytes[i] != sizeof(CUdeviceptr))
            return FAIL(CHIPD_ERR_BUILD, "parameter '%s' is not a pointer",
                        signature->parameters[i].name);
    return CHIPD_OK;
}

/* Reads the kernel's limits. If it has dynamic shared memory, this also lets it use all that the
 * device has. */
static chipd_status read_limits(const struct cuda_device *device, struct cuda_kernel *kernel) {
    const char *doing = "cannot read the kernel's limits";
    int threads;
    CUDA_TRY(
        CHIPD_ERR_BUILD, doing,
        cu.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->function));
    CUDA_TRY(CHIPD_ERR_BUILD, doing,
             cu.cuFuncGetAttribute(&kernel->own_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                   kernel->function));
    if (kernel->base.signature->count > kernel->parameter_count)
        CUDA_TRY(CHIPD_ERR_BUILD, doing,
                 cu.cuFuncSetAttribute(kernel->function,
                                       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                       device->max_shared_bytes - kernel->own_shared_bytes));
    kernel->base.takes_addresses = true;
    kernel->base.limits.max_block_items = (uint64_t)threads;
    for (size_t i = 0; i < 3; i++)
        kernel->base.limits.max_block[i] = (uint64_t)device->max_block[i];
    return CHIPD_OK;
}

static chipd_status build(const struct cuda_device *device, const chipd_callable *callable,
                          struct arena *arena, struct cuda_kernel *kernel) {
    CLEANUP(arena_release) struct arena scratch = {0};
    const chipd_callable_info *info = &callable->info;
    if (info->format == CHIPD_CUDA_C)
        TRY(from_source(device, info, arena, &scratch, kernel));
    else if (info->format == CHIPD_CUDA_BINARY)
        TRY(from_binary(info, arena, &scratch, kernel));
    else
        TRY(from_export(device, callable, arena, &scratch, kernel));
    TRY(check_parameters(kernel));
    return read_limits(device, kernel);
}

chipd_status cuda_kernel_build(struct device *base, const chipd_callable *callable,
                               struct arena *arena, struct device_kernel **out) {
    struct cuda_kernel *kernel = arena_array(arena, 1, sizeof *kernel);
    if (!kernel)
        return FAIL_NO_MEMORY();
    chipd_status status = build(cuda_enter(base), callable, arena, kernel);
    if (status)
        cuda_kernel_destroy(base, &kernel->base);
    else
        *out = &kernel->base;
    return status;
}

chipd_status cuda_kernel_export(struct device *base, struct device_kernel *compiled,
                                struct arena *arena, const void **bytes, size_t *size) {
    (void)base;
    (void)arena;
    const struct cuda_kernel *kernel = (struct cuda_kernel *)compiled;
    *bytes = kernel->image;
    *size = kernel->image_size;
    return CHIPD_OK;
}

void cuda_kernel_destroy(struct device *base, struct device_kernel *compiled) {
    struct cuda_kernel *kernel = (struct cuda_kernel *)compiled;
    cuda_enter(base);
    if (kernel && kernel->module)
        cu.cuModuleUnload(kernel->module);
}
