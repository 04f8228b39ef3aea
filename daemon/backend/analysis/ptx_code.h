/* Reading the code in PTX, which both NVRTC and NVIDIA's OpenCL compiler put out. The text must end
 * with a zero byte, and every pointer that is returned points into it. This module is pure. */
#pragma once

#include "core/callable/kernel_traits.h"

#include <stddef.h>

/* A part of the text, from `start` up to `end`. */
struct ptx_range {
    const char *start, *end;
};

/* ptx_read_traits() finds the widest access that the kernel makes to memory that may be a tensor's,
 * and whether it can reach printf. It returns UNKNOWN_TRAITS if there is no such kernel. */
struct kernel_traits ptx_read_traits(const char *ptx, const char *symbol);

/* ptx_name_length() returns the length of the identifier at `at`, or 0. */
size_t ptx_name_length(const char *at);
/* ptx_past_space() skips white space. */
const char *ptx_past_space(const char *at);
/* ptx_after_directive() returns what follows the next ".NAME" outside comments, or NULL. */
const char *ptx_after_directive(const char *at, const char *name);
/* ptx_find_kernel() returns the kernel's parameters and body, or an empty range. */
struct ptx_range ptx_find_kernel(const char *ptx, const char *symbol);
/* ptx_find_name() returns where the name next stands as a whole identifier, or NULL. */
const char *ptx_find_name(struct ptx_range in, const char *name, size_t length);
/* ptx_reaches() says whether the kernel, or a function that it may call, uses the name. */
bool ptx_reaches(const char *ptx, struct ptx_range kernel, const char *name, size_t length);
