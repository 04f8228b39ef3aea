/* What PTX declares: its kernels, their parameters, and their shared memory. The text must end with
 * a zero byte. This module is pure. */
#pragma once

#include "daemon/backend/cuda/symbols.h"

#include <chipd/chipd.h>

/* ptx_list_kernels() lists the symbols of all kernels, in the arena. */
chipd_status ptx_list_kernels(const char *ptx, struct arena *arena, struct symbols *out);
/* ptx_shared_array() returns the name of the dynamic shared memory that the kernel uses, in the
 * arena, or NULL. */
const char *ptx_shared_array(const char *ptx, const char *symbol, struct arena *arena);
/* ptx_describe_parameter() fills in what the PTX shows of a parameter that has `bytes` bytes: that
 * it is a pointer, or else its type. It leaves the rest as it is. */
void ptx_describe_parameter(const char *ptx, const char *symbol, size_t index, size_t bytes,
                            chipd_parameter *parameter);
