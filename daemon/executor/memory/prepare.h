/* Making a buffer ready for commands. Pinning host memory and uploading a durable tensor's backing
 * take long, so a loader thread does them while the requests for the buffer wait.
 *
 * A durable tensor's backing is a memfd that the supervisor holds too. Every write goes through to
 * it before the write is answered, and a later executor uploads it when the tensor is first used.
 *
 * Only the event loop calls these functions. */
#pragma once

#include "daemon/executor/memory/buffer.h"

/* buffer_await() returns CHIPD_PENDING until commands can use the buffer, and starts to restore an
 * absent one. After a failure, the next call tries again. */
chipd_status buffer_await(struct buffer *buffer);

/* buffer_map_shared() maps the memfd of a new shared buffer or window, and starts to pin it. Once
 * that is done, it answers the supervisor's command. The caller keeps `fd`. */
chipd_status buffer_map_shared(struct buffer *buffer, int fd, uint64_t command_id);

/* buffer_create_backing() gives a new durable tensor its backing. The caller closes `*fd`. */
chipd_status buffer_create_backing(struct buffer *buffer, int *fd);
/* buffer_adopt_backing() maps the backing that an earlier executor made. The caller keeps `fd`. */
chipd_status buffer_adopt_backing(struct buffer *buffer, int fd);
/* buffer_pin_backing() starts to pin the backing of a durable tensor that is ready. */
void buffer_pin_backing(struct buffer *buffer);
