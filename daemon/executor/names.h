/* The device buffers that have names, and so outlive their connections. Dispatch loop only. */
#pragma once

#include "core/arena.h"
#include "worker.pb-c.h"

#include <chipd/types.h>

#define MAX_NAMES 65536

struct named {
    struct buffer *buffer;
    Chipd__Resident description;
    struct arena arena;
};

/* Zeroed, it is empty. */
struct names {
    struct named **sorted;
    size_t count, capacity;
};

/* Copies the description and adds a reference to the buffer. One of the same name goes. */
chipd_status names_put(struct names *names, const Chipd__Resident *description,
                       struct buffer *buffer, struct named **out);
chipd_status names_find(const struct names *names, const char *name, struct named **out);
chipd_status names_remove(struct names *names, const char *name);
/* The index of the first that sorts after the name. */
size_t names_after(const struct names *names, const char *name);
