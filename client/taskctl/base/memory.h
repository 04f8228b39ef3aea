/* Memory and other resources that last as long as the command.
 *
 * taskctl is a short process in which any failure exits, so callers free nothing. Each resource
 * goes on one stack of cleanups, which runs at exit. Only the main thread may call this module. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* allocate() returns `size` zeroed bytes. If there is no memory, it ends the command. */
__attribute__((returns_nonnull)) void *allocate(size_t size);
/* at_end() has `destroy` called with `object` when the command exits, whether it has failed or not.
 * The latest cleanup runs first. */
void at_end(void (*destroy)(void *), void *object);
/* memory_release() frees a large block from allocate() early. It ignores NULL. */
void memory_release(void *bytes);
/* memory_mark() returns the top of the stack of cleanups, for memory_rewind(). */
const void *memory_mark(void);
/* memory_rewind() runs the cleanups that were added since the mark. A loop that may run forever
 * needs this. */
void memory_rewind(const void *mark);
