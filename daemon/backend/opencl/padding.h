/* Giving a parameter to the kernels that have none. NVIDIA's compiler cannot describe the
 * parameters of such a kernel, and fails the whole file. No user sees the added one. This module is
 * pure. */
#pragma once

#include "core/base/arena.h"

#define PADDING_PARAMETER "chipd_no_parameters"

/* opencl_pad_kernels() returns a copy of the source, in the arena, with PADDING_PARAMETER in every
 * kernel that has no parameter. It returns NULL if memory runs out. */
const char *opencl_pad_kernels(const char *source, struct arena *arena);
