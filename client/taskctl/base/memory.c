#include "client/taskctl/base/memory.h"

#include "client/taskctl/base/outcome.h"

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
    for (struct cleanup *cleanup = latest; bytes && cleanup; cleanup = cleanup->earlier) {
        if (cleanup->object == bytes) {
            free(bytes);
            cleanup->object = bytes = NULL;
        }
    }
}
