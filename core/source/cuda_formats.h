/* Telling CUDA's binaries by their content. Pure. */
#pragma once

#include <stddef.h>

enum cuda_format {
    CUDA_NO_BINARY,
    CUDA_PTX,
    CUDA_CUBIN,
    CUDA_FATBIN
};

/* cuda_format_of() returns the format that the bytes start like. It does not check the rest of
 * them. */
enum cuda_format cuda_format_of(const void *bytes, size_t size);
