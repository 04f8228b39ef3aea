/* Memory that is freed all at once. A zeroed arena is empty and has no limit. One that is reset and
 * filled again with as much soon stops calling malloc. Not thread-safe. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *block;
    size_t used;  /* bytes handed out since the last reset */
    size_t limit; /* on `used`, if not 0 */
};

/* These return NULL when memory or the limit runs out, and set no error. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_array(struct arena *arena, size_t count, size_t size); /* zeroed */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_substring(struct arena *arena, const char *text, size_t length);

void arena_reset(struct arena *arena);
void arena_release(struct arena *arena);
