/* The few language helpers that every file uses. */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* CONTAINER_OF() returns the struct of which `pointer` points to the named member. */
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
/* CLEANUP() has the function called with a variable's address when the variable leaves its
 * scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
/* PRINTF_LIKE() has the compiler check a format, which is parameter number `at`, counted from 1. */
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* min_u64() returns the smaller number. */
static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* max_u64() returns the larger number. */
static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* align_up() rounds `value` up to a multiple of `alignment`, which is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

/* range_inside() says whether [offset, offset + size) lies in [0, total). It cannot overflow, so it
 * is safe on untrusted numbers. */
static inline _Bool range_inside(uint64_t offset, uint64_t size, uint64_t total) {
    return offset <= total && size <= total - offset;
}

/* ranges_overlap() says whether two ranges share a byte. Their ends must not overflow. */
static inline _Bool ranges_overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size) {
    return a_size && b_size && a < b + b_size && b < a + a_size;
}

/* close_fd() closes the descriptor unless it is negative, and sets it to -1. It suits CLEANUP(). */
static inline void close_fd(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* take_fd() moves a descriptor out of a variable that would close it. */
static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
