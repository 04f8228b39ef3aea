/* Whole pages of zeros, for a driver to pin or to use in place. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* pages_map() maps zeroed pages, huge ones if it can. It returns NULL if there is no memory. The
 * caller frees them with munmap(). */
static inline void *pages_map(size_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, size, MADV_HUGEPAGE);
    return start;
}
