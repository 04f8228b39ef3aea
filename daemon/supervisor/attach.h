/* The packet socket beside each nng socket. nng cannot pass descriptors, so a local client comes
 * here, with the token of its connection, for a channel of its own and to share buffers. */
#pragma once

#include "core/base/list.h"
#include "proto/net/endpoint.h"

#include <uv.h>

struct attachment;
struct supervisor;

struct attach_socket {
    struct supervisor *supervisor;
    const char *path; /* NULL unless it is open */
    int fd;
    uv_poll_t poll;
    uv_timer_t pause;
    struct list strangers; /* peers that have shown no token, the oldest first */
    size_t stranger_count;
};

chipd_status attach_socket_open(struct attach_socket *socket, struct supervisor *supervisor,
                                const struct endpoint *endpoint);
/* Stops listening, and removes the socket's file. Harmless on a zeroed one. */
void attach_socket_close(struct attach_socket *socket);
/* Accepts NULL. */
void attachment_destroy(struct attachment *attachment);
/* NULL for NULL. */
struct lane *attachment_lane(struct attachment *attachment);
