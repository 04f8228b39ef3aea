/* The texts that define the markers, and the reading of the markers' names. */
#include "daemon/backend/opencl/traits.h"

#include "core/base/error.h"
#include "core/source/cuda_formats.h"
#include "daemon/backend/analysis/ptx_code.h"

#include <assert.h>
#include <string.h>

#define MARKER_PREFIX "chipd_mark_"
#define PRINTS_MARKER MARKER_PREFIX "prints"
#define ALIGNMENT_MARKER MARKER_PREFIX "alignment_"

/* Each use of printf, however it is put together, advances __COUNTER__ and stays as it is. A driver
 * whose printf is a macro already keeps that. */
const char opencl_traits_prologue[] =
    "#line 1 \"" OPENCL_MARKERS_FILE "\"\n"
    "#pragma clang diagnostic ignored \"-Wmacro-redefined\"\n"
    "#define chipd_second_(a, b) b\n"
    "#define chipd_second(a, b) chipd_second_(a, b)\n"
    "#ifndef printf\n"
    "#define printf chipd_second(__COUNTER__, printf)\n"
    "#endif\n"
    "#define __builtin_printf chipd_second(__COUNTER__, __builtin_printf)\n";

/* The kernel is silent only if the counter has not moved, and our macro still moves it. */
const char opencl_traits_epilogue[] =
    "\n\n#line 1 \"" OPENCL_MARKERS_FILE "\"\n"
    "#if __COUNTER__ != 0 || chipd_second(printf, 0) || __COUNTER__ != 2\n"
    "__kernel void " PRINTS_MARKER "(int chipd_unused) {}\n"
    "#endif\n"
    "#ifdef CHIPD_ALIGNMENT\n"
    "#define chipd_join_(a, b) a##b\n"
    "#define chipd_join(a, b) chipd_join_(a, b)\n"
    "__kernel void chipd_join(" ALIGNMENT_MARKER ", CHIPD_ALIGNMENT)(int chipd_unused) {}\n"
    "#endif\n";

bool opencl_is_marker(const char *kernel_name) {
    return strncmp(kernel_name, MARKER_PREFIX, strlen(MARKER_PREFIX)) == 0;
}

chipd_status opencl_read_marker(const char *kernel_name, struct device_kernel *kernel) {
    assert(opencl_is_marker(kernel_name));
    if (strncmp(kernel_name, ALIGNMENT_MARKER, strlen(ALIGNMENT_MARKER)) != 0) {
        kernel->prints = true;
        return CHIPD_OK;
    }
    const char *value = kernel_name + strlen(ALIGNMENT_MARKER);
    char *rest;
    uint64_t bytes = strtoul(value, &rest, 0);
    if (*rest || !is_alignment(bytes))
        return FAIL(CHIPD_ERR_BUILD,
                    "CHIPD_ALIGNMENT is '%s'; it must be a power of two from 1 to %d", value,
                    FULL_ALIGNMENT);
    kernel->alignment = (uint32_t)bytes;
    return CHIPD_OK;
}

struct kernel_traits opencl_binary_traits(const void *binary, size_t size, const char *symbol) {
    if (cuda_format_of(binary, size) != CUDA_PTX)
        return UNKNOWN_TRAITS;
    CLEANUP(arena_release) struct arena scratch = {0};
    const char *ptx = arena_substring(&scratch, binary, size);
    return ptx ? ptx_read_traits(ptx, symbol) : UNKNOWN_TRAITS;
}
