/* An arena is a chain of blocks from malloc(). Only the newest block is allocated from. */
#include "core/base/arena.h"

#include "core/base/base.h"

#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

#define ALIGNMENT 16
#define FIRST_BLOCK_BYTES (2 * KIB)
/* Blocks double up to this size, and a larger one is not kept over a reset. */
#define LARGE_BLOCK_BYTES MIB

struct arena_block {
    struct arena_block *older;
    size_t size, used;
    _Alignas(ALIGNMENT) char bytes[];
};

static struct arena_block *add_block(struct arena *arena, size_t needed) {
    size_t size = FIRST_BLOCK_BYTES;
    if (arena->block)
        size = min_u64(arena->block->size * 2, LARGE_BLOCK_BYTES);
    size = max_u64(size, needed);
    struct arena_block *block = malloc(sizeof *block + size);
    if (!block)
        return NULL;
    *block = (struct arena_block){.older = arena->block, .size = size};
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    arena->block = block;
    return block;
}

void *arena_alloc(struct arena *arena, size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    size_t padded = align_up(size, ALIGNMENT);
    if (arena->limit && !range_inside(arena->used, padded, arena->limit))
        return NULL;
    struct arena_block *block = arena->block;
    if (!block || padded > block->size - block->used)
        block = add_block(arena, padded);
    if (!block)
        return NULL;
    char *bytes = block->bytes + block->used;
    block->used += padded;
    arena->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(bytes, size);
    return bytes;
}

void *arena_array(struct arena *arena, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        return NULL;
    void *bytes = arena_alloc(arena, total);
    return bytes ? memset(bytes, 0, total) : NULL;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_substring(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1);
    if (copy) {
        if (length)
            memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

static void free_blocks(struct arena_block *block) {
    while (block) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
}

void arena_reset(struct arena *arena) {
    struct arena_block *block = arena->block;
    if (!block || block->size > LARGE_BLOCK_BYTES) {
        arena_release(arena);
        return;
    }
    free_blocks(block->older);
    block->older = NULL;
    block->used = arena->used = 0;
    ASAN_POISON_MEMORY_REGION(block->bytes, block->size);
}

void arena_release(struct arena *arena) {
    free_blocks(arena->block);
    arena->block = NULL;
    arena->used = 0;
}
