/* The buffers that a local client shares with the worker through one channel. The supervisor keeps
 * each buffer's memfd and marks, to hand them to the next executor. */
#pragma once

#include "core/base/map.h"
#include "daemon/shared/buffer_metadata.h"
#include "daemon/supervisor/process/control.h"
#include "daemon/supervisor/tenant/account/user.h"

#define MAX_SHARED_BUFFERS 4096

/* A function of this type learns whether the executor has taken a new buffer. It may close the
 * buffer's channel. Unless `status` is CHIPD_OK, the thread's error is set. */
typedef void buffer_shared_fn(void *context, chipd_status status);

struct shared_buffers {
    struct user *user;
    struct control *control;
    uint64_t channel_id;
    struct map by_id; /* by the number that the client has chosen */
    uint64_t bytes;   /* It is the size of all buffers together. */
};

/* shared_buffers_init() sets up an empty set, which charges `user`. */
void shared_buffers_init(struct shared_buffers *buffers, struct user *user, struct control *control,
                         uint64_t channel_id);

/* shared_buffers_release() drops all buffers without telling the executor. No callback follows. */
void shared_buffers_release(struct shared_buffers *buffers);

/* shared_buffers_add() adds a buffer. It takes `fd` even if it fails. If it succeeds, `on_shared`
 * is called later, unless the buffer is removed first. */
chipd_status shared_buffers_add(struct shared_buffers *buffers, const Chipd__Buffer *share, int fd,
                                buffer_shared_fn *on_shared, void *context);

/* shared_buffers_remove() removes a buffer, if there is one with that id. */
void shared_buffers_remove(struct shared_buffers *buffers, uint64_t id);

/* shared_buffers_find() returns a buffer's metadata, or NULL. */
struct buffer_metadata *shared_buffers_find(const struct shared_buffers *buffers, uint64_t id);

/* shared_buffers_send_all() tells a new executor about all buffers and their marks. */
void shared_buffers_send_all(struct shared_buffers *buffers);
