/* The stack of cleanups, and the memory that it frees. */
#include "client/taskctl/base/memory.h"

#include "client/taskctl/base/outcome.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

struct cleanup {
    struct cleanup *earlier;
    void (*destroy)(void *);
    void *object;
};

static struct cleanup *latest;

const void *memory_mark(void) {
    return latest;
}

void memory_rewind(const void *mark) {
    while (latest != mark) {
        assert(latest); /* The mark must still be on the stack. */
        struct cleanup *cleanup = latest;
        latest = cleanup->earlier;
        cleanup->destroy(cleanup->object);
        free(cleanup);
    }
}

static void release_all(void) {
    memory_rewind(NULL);
}

void at_end(void (*destroy)(void *), void *object) {
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    /* fail() needs memory itself, so it cannot report this. */
    if (!cleanup || (!latest && atexit(release_all))) {
        fputs("taskctl: out of memory\n", stderr);
        _Exit(exit_status_of(CHIPD_ERR_NO_MEMORY));
    }
    *cleanup = (struct cleanup){latest, destroy, object};
    latest = cleanup;
}

void *allocate(size_t size) {
    void *bytes = calloc(1, size ? size : 1);
    if (!bytes)
        fail(CHIPD_ERR_NO_MEMORY, "cannot get %zu bytes of memory", size);
    at_end(free, bytes);
    return bytes;
}

void memory_release(void *bytes) {
    if (!bytes)
        return;
    for (struct cleanup *cleanup = latest; cleanup; cleanup = cleanup->earlier) {
        if (cleanup->object != bytes)
            continue;
        assert(cleanup->destroy == free);
        free(bytes);
        cleanup->object = NULL;
        return;
    }
}
