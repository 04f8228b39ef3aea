/* The resident tensors that have names, and so outlive their connections. The executor and the
 * supervisor each keep such a table. Not thread-safe. */
#pragma once

#include "core/base/arena.h"
#include "daemon/shared/buffer_metadata.h"

#include <chipd/types.h>

#define MAX_NAMES 65536
/* That one connection has open, with or without names. */
#define MAX_DEVICE_BUFFERS 131072

struct named {
    struct buffer_metadata *tensor;
    Chipd__Resident description;
    struct arena arena;
};

/* Zeroed but for `release`, it is empty. */
struct names {
    void (*release)(struct buffer_metadata *); /* called when a name goes */
    struct named **sorted;
    size_t count, capacity;
};

/* Copies the description, and takes a reference to the tensor if it succeeds. One of the same name
 * goes. */
chipd_status names_put(struct names *names, const Chipd__Resident *description,
                       struct buffer_metadata *tensor);
chipd_status names_find(const struct names *names, const char *name, struct named **out);
chipd_status names_remove(struct names *names, const char *name);
void names_clear(struct names *names);

/* These two borrow from the names. The first lists those after one, as many as fit in a reply. */
chipd_status names_list_after(const struct names *names, const char *name, struct arena *arena,
                              Chipd__Residents **out);
chipd_status names_list_one(struct named *named, struct arena *arena, Chipd__Residents **out);
