/* The packet socket beside each local nng socket. nng cannot pass descriptors, so a local client
 * attaches here, to get a channel of its own and to share buffers. It proves which connection it
 * belongs to with a token from its Hello. */
#pragma once

#include "daemon/supervisor/tenant/channel/client_channel.h"
#include "proto/net/endpoint.h"

#include <uv.h>

/* One connection's right to attach, and the attachment once it has. */
struct attach_grant {
    struct list link; /* It is in the list of open grants while its token is unused. */
    uint8_t token[ATTACH_TOKEN_BYTES];
    struct channel_set *channels;
    uint32_t pipe;
    struct attachment *attachment; /* It is NULL unless the client is attached. */
};

struct attach_socket {
    const char *path; /* It is NULL unless the socket is open. */
    int fd;
    uv_poll_t poll;
    uv_timer_t pause_timer;
    struct list *open_grants;
    struct list unverified; /* These peers have shown no token yet. The oldest comes first. */
    size_t unverified_count;
};

/* attach_socket_open() listens at an endpoint's attach path, and lets in the holders of the grants
 * in `open_grants`. It borrows the endpoint. It fails if another worker is listening there. */
chipd_status attach_socket_open(struct attach_socket *socket, uv_loop_t *loop,
                                const struct endpoint *endpoint, struct list *open_grants);

/* attach_socket_close() stops listening and removes the socket's file. It accepts a zeroed one. */
void attach_socket_close(struct attach_socket *socket);

/* attach_grant_init() sets up the grant of a connection, without a token. */
void attach_grant_init(struct attach_grant *grant, uint32_t pipe);

/* attach_grant_issue() replaces the grant's token with a new one, which is good for one channel in
 * `channels`. It returns false, and leaves no token, if the client is attached already or no random
 * bytes can be had. */
bool attach_grant_issue(struct attach_grant *grant, struct list *open_grants,
                        struct channel_set *channels);

/* attach_grant_release() withdraws the token, and closes the attachment if there is one. */
void attach_grant_release(struct attach_grant *grant);

/* attach_grant_channel() returns the channel of an attached client, or NULL. */
struct client_channel *attach_grant_channel(const struct attach_grant *grant);
