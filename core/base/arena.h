/* An arena hands out memory that is freed all at once. A zeroed arena is empty and has no limit.
 * Only one thread may use it at a time.
 *
 * The functions that allocate return NULL when memory or the limit runs out, and set no error. */
#pragma once

#include <stddef.h>

/* An arena owns all that was allocated from it. */
struct arena {
    struct arena_block *block; /* the newest block, or NULL */
    size_t used;               /* bytes handed out since the last reset */
    size_t limit;              /* the most that `used` may be, or 0 for no limit */
};

/* arena_alloc() returns `size` uninitialized bytes, aligned to 16. The size may be 0. */
void *arena_alloc(struct arena *arena, size_t size);
/* arena_array() returns a zeroed array of `count` elements of `size` bytes. */
void *arena_array(struct arena *arena, size_t count, size_t size);
/* arena_copy() returns a copy of the bytes. `bytes` may be NULL if `size` is 0. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* arena_string() returns a copy of a string. */
char *arena_string(struct arena *arena, const char *text);
/* arena_substring() returns a copy of `length` bytes, with a zero byte after them. */
char *arena_substring(struct arena *arena, const char *text, size_t length);

/* arena_reset() frees all allocations, but keeps the newest block unless it is large. An arena that
 * is filled and reset over and over thus soon stops calling malloc(). */
void arena_reset(struct arena *arena);
/* arena_release() frees all allocations and all blocks. The arena keeps its limit, and may be used
 * again. */
void arena_release(struct arena *arena);
