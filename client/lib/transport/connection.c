/* Choosing a transport, closing a connection, and requests for the supervisor. */
#include "client/lib/transport/connection.h"

#include "client/lib/transport/channel_transport.h"
#include "client/lib/transport/heartbeat.h"
#include "client/lib/transport/nng_transport.h"

#define REPLY_TIMEOUT_MS 10000

void connection_init(struct connection *connection) {
    *connection = (struct connection){.attach_socket = -1};
}

chipd_status connection_open_transport(struct connection *connection, chipd_transport wanted,
                                       const ProtobufCBinaryData *token) {
    assert(!connection->transport);
    bool is_local = connection->endpoint.kind == ENDPOINT_LOCAL;
    if (wanted == CHIPD_TRANSPORT_CHANNEL && !is_local)
        return FAIL(CHIPD_ERR_UNSUPPORTED, "there is no channel over the network");
    if (wanted != CHIPD_TRANSPORT_NNG && is_local) {
        chipd_status status = channel_transport_create(
            &connection->endpoint, token, &connection->attach_socket, &connection->transport);
        if (!status || wanted == CHIPD_TRANSPORT_CHANNEL)
            return status;
    }
    return nng_transport_create(&connection->link, &connection->transport);
}

void connection_close_link(struct connection *connection) {
    link_drain(&connection->link);
    heartbeat_destroy(connection->heartbeat);
    connection->heartbeat = NULL;
    link_close(&connection->link);
}

void connection_close(struct connection *connection) {
    connection_close_link(connection);
    if (connection->transport)
        connection->transport->ops->destroy(connection->transport);
    connection->transport = NULL;
    close_fd(&connection->attach_socket);
    private_worker_stop(&connection->private_worker);
}

int connection_reply_timeout_ms(const struct connection *connection) {
    /* Over a slow network the request may be behind much data. The heartbeat bounds the wait. */
    return connection->heartbeat ? CHIPD_FOREVER : REPLY_TIMEOUT_MS;
}

chipd_status connection_ask(struct connection *connection, Chipd__Request__BodyCase kind,
                            void *body, struct arena *arena, Chipd__Reply **out) {
    Chipd__Request request = codec_request(kind, body);
    return link_call(&connection->link, &request, connection_reply_timeout_ms(connection), arena,
                     out);
}

chipd_status connection_tell(struct connection *connection, Chipd__Request__BodyCase kind,
                             void *body) {
    return connection_tell_within(connection, kind, body, connection_reply_timeout_ms(connection));
}

chipd_status connection_tell_within(struct connection *connection, Chipd__Request__BodyCase kind,
                                    void *body, int timeout_ms) {
    CLEANUP(arena_release) struct arena scratch = {0};
    Chipd__Request request = codec_request(kind, body);
    Chipd__Reply *reply;
    return link_call(&connection->link, &request, timeout_ms, &scratch, &reply);
}
