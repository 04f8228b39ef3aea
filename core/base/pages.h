/* Whole pages of zeros, for a driver to pin or to use in place. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* NULL if there is no memory. munmap() frees them. */
static inline void *pages_map(size_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, size, MADV_HUGEPAGE);
    return start;
}
