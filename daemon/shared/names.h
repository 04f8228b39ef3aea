/* The resident tensors that have names, and so outlive their connections. The executor and the
 * supervisor each keep such a table. One thread at a time may use a table. */
#pragma once

#include "core/base/arena.h"
#include "daemon/shared/buffer_metadata.h"

#include <chipd/types.h>

#define MAX_NAMES 65536
/* One connection may have this many resident tensors open, with or without names. */
#define MAX_DEVICE_BUFFERS 131072

/* One name, and the tensor that it stands for. */
struct named {
    struct buffer_metadata *tensor;
    Chipd__Resident description;
    struct arena arena; /* holds the description's texts and shape */
};

/* A table that is zeroed, except for `release`, is empty. */
struct names {
    void (*release)(struct buffer_metadata *); /* drops the reference of a name that is removed */
    struct named **sorted;                     /* by name */
    size_t count, capacity;
};

/* names_put() gives the tensor the description's name, and copies the description. If it succeeds,
 * the table takes over one of the caller's references to the tensor, and any earlier tensor of that
 * name is released. */
chipd_status names_put(struct names *names, const Chipd__Resident *description,
                       struct buffer_metadata *tensor);
/* names_find() lends a name's entry until that is replaced or removed. It fails with
 * CHIPD_ERR_NOT_FOUND if there is none. */
chipd_status names_find(const struct names *names, const char *name, struct named **out);
/* names_remove() removes a name, and releases its tensor. It fails like names_find(). */
chipd_status names_remove(struct names *names, const char *name);
/* names_clear() removes all names, and leaves the table empty and usable. */
void names_clear(struct names *names);

/* names_list_after() lists the names that sort after `name`, as many as fit in a reply. The list is
 * in the arena, and borrows the table's descriptions. */
chipd_status names_list_after(const struct names *names, const char *name, struct arena *arena,
                              Chipd__Residents **out);
/* names_list_one() makes such a list of one entry. */
chipd_status names_list_one(struct named *named, struct arena *arena, Chipd__Residents **out);
