/* Learning whether an OpenCL kernel prints, and which alignment it needs. This module is pure.
 *
 * NVIDIA's binaries are PTX, which shows both. Other drivers' binaries cannot be read, so there the
 * preprocessor answers while it compiles the kernel. Text after the source defines an empty kernel,
 * called a marker, for each answer, and the driver lists the names of those. */
#pragma once

#include "daemon/backend/backend.h"

/* A source that is compiled between these two texts gets a marker if it prints, and one if it
 * declares its alignment. */
extern const char opencl_traits_prologue[], opencl_traits_epilogue[];
/* A compiler's log calls those texts by this name. */
#define OPENCL_MARKERS_FILE "chipd_marks"

/* opencl_is_marker() says whether a kernel of that name is a marker. */
bool opencl_is_marker(const char *kernel_name);
/* opencl_read_marker() stores in `kernel` what a marker says. It refuses an impossible alignment.
 */
chipd_status opencl_read_marker(const char *kernel_name, struct device_kernel *kernel);
/* opencl_binary_traits() reads the traits of one kernel from a driver's binary. It returns
 * UNKNOWN_TRAITS unless that is PTX. */
struct kernel_traits opencl_binary_traits(const void *binary, size_t size, const char *symbol);
