/* A connection is all that joins this process to one worker. Requests for the supervisor go over
 * its link, and requests for the executor over its transport. */
#pragma once

#include "client/lib/transport/link.h"
#include "client/lib/transport/private_worker.h"
#include "client/lib/transport/transport.h"

struct connection {
    struct endpoint endpoint;
    struct private_worker private_worker;
    struct link link;
    struct heartbeat *heartbeat; /* NULL unless the worker is remote */
    struct transport *transport;
    int attach_socket; /* it passes shared buffers to the worker; -1 unless there is a channel */
    _Atomic uint64_t last_buffer_id;
};

/* connection_init() makes a connection that leads nowhere yet. */
void connection_init(struct connection *connection);

/* connection_open_transport() attaches to a channel if it may and can, and else falls back on nng
 * if it may. The link must be open, and `token` is from the worker's welcome. */
chipd_status connection_open_transport(struct connection *connection, chipd_transport wanted,
                                       const ProtobufCBinaryData *token);

/* connection_close_link() ends all exchanges and the heartbeat. The link can be opened again. */
void connection_close_link(struct connection *connection);

/* connection_close() closes whatever is open, and blocks until a private worker has exited. */
void connection_close(struct connection *connection);

/* connection_has_channel() says whether the transport is a channel. Only then can the worker map
 * this process's shared buffers. */
static inline bool connection_has_channel(const struct connection *connection) {
    return connection->attach_socket >= 0;
}

/* connection_new_buffer_id() returns an id that no other buffer of the connection has had, whether
 * resident, temporary or shared. Any thread may call it. */
static inline uint64_t connection_new_buffer_id(struct connection *connection) {
    return ++connection->last_buffer_id;
}

/* connection_reply_timeout_ms() returns how long to wait for a request that the supervisor answers
 * by itself. */
int connection_reply_timeout_ms(const struct connection *connection);

/* connection_ask() sends such a request, and blocks as link_call() does. `body` is of the type that
 * `kind` calls for. The reply lives in the arena. Any thread may call it. */
chipd_status connection_ask(struct connection *connection, Chipd__Request__BodyCase kind,
                            void *body, struct arena *arena, Chipd__Reply **out);

/* connection_tell() is connection_ask() for a request whose reply has no body. */
chipd_status connection_tell(struct connection *connection, Chipd__Request__BodyCase kind,
                             void *body);

/* connection_tell_within() is connection_tell() with a timeout, which may be CHIPD_FOREVER. */
chipd_status connection_tell_within(struct connection *connection, Chipd__Request__BodyCase kind,
                                    void *body, int timeout_ms);
