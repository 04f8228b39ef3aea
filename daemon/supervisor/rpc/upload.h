/* A callable on its way in. A large one comes in parts, each in a Register request of its own. */
#pragma once

#include "daemon/supervisor/tenant/store/registry.h"

/* A zeroed upload is idle. */
struct upload {
    struct registry *registry; /* It is NULL while the upload is idle. */
    int fd;
    uint8_t hash[CHIPD_HASH_BYTES];
    uint64_t size, received;
};

/* upload_add_part() takes the payload of one Register request. A part at offset 0 starts a new
 * upload in place of any other. After the last part, it adds the callable to the registry, as
 * registry_add() does, and returns it in `out`. Before that, `*out` is NULL. */
chipd_status upload_add_part(struct upload *upload, struct registry *registry,
                             const Chipd__Register *part, const struct frame *frame,
                             struct registered **out);

/* upload_cancel() drops what has been received. It accepts an idle upload. */
void upload_cancel(struct upload *upload);
