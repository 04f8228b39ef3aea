/* Opening the worker's sockets, and handling the listener's events. */
#include "daemon/supervisor/rpc/server.h"

#include "daemon/supervisor/net/socket_path.h"
#include "daemon/supervisor/rpc/handlers.h"

#include <sys/stat.h>

/* A connection with more than this unanswered or unread has further requests refused as busy. */
#define MAX_CONNECTION_REQUESTS 256
#define MAX_CONNECTION_BYTES (32 * MIB)
/* A client that does not even read those refusals is cut off. */
#define MAX_UNREAD_REPLIES (4 * MAX_CONNECTION_REQUESTS)

static struct server *server_of(struct listener *listener) {
    return CONTAINER_OF(listener, struct server, connections.listener);
}

static void on_opened(struct listener *listener, uint32_t pipe, const struct peer *peer) {
    struct server *server = server_of(listener);
    struct connection *connection = connection_create(&server->connections, pipe, peer);
    if (!connection) {
        listener_disconnect(pipe);
        return;
    }
    if (peer->kind == ENDPOINT_LOCAL)
        return;
    silence_timer_add(&server->silence, connection);
    if (!log_has_room())
        return;
    if (user_check_name(connection->user))
        connection_log(connection, "refused", chipd_error());
    else
        connection_log(connection, "connected", "");
}

static void on_closed(struct listener *listener, uint32_t pipe) {
    connection_destroy(map_get(&server_of(listener)->connections.by_pipe, pipe));
}

/* Decodes a request into the scratch arena, and charges it and its reply to the connection. */
static chipd_status admit(struct connection *connection, struct request *request,
                          Chipd__Request **message) {
    size_t size = nng_msg_len(request->message);
    TRY(codec_split(nng_msg_body(request->message), size, &request->frame));
    TRY(codec_check_size(request->frame.head_size, request->frame.payload_size));
    struct arena *scratch = &connection->table->scratch;
    arena_reset(scratch);
    TRY(codec_decode_request(scratch, request->frame.head, request->frame.head_size, message));
    TRY(codec_reply_payload(*message, &request->reply_payload_size));
    size += request->reply_payload_size;
    if (connection->requests > MAX_CONNECTION_REQUESTS ||
        connection->bytes + size > MAX_CONNECTION_BYTES)
        return FAIL(CHIPD_ERR_BUSY,
                    "a connection may have %d requests and %zu MiB in flight; read replies first",
                    MAX_CONNECTION_REQUESTS, MAX_CONNECTION_BYTES / MIB);
    request->charged_bytes = size;
    connection->bytes += size;
    return CHIPD_OK;
}

static void on_received(struct listener *listener, struct request *request) {
    worker_note_activity(server_of(listener)->connections.worker);
    struct connection *connection = connection_of(request);
    if (!connection) {
        request_drop(request);
        return;
    }
    connection->liveness.was_heard = true;
    connection->requests++;
    if (connection->requests > MAX_UNREAD_REPLIES) {
        error_set("it does not read its replies");
        connection_close(connection);
        request_drop(request);
        return;
    }
    Chipd__Request *message = NULL;
    chipd_status status = admit(connection, request, &message);
    if (!status)
        status = handle_request(connection, request, message);
    if (status)
        request_reply_status(request, status);
}

static void on_finished(struct listener *listener, struct request *request) {
    (void)listener;
    struct connection *connection = connection_of(request);
    if (!connection)
        return;
    connection->requests--;
    connection->bytes -= request->charged_bytes;
    /* The silence of a client that does not ping counts from its last reply. */
    if (!connection->liveness.pings)
        connection->liveness.was_heard = true;
}

void server_init(struct server *server, struct tenant_table *tenants,
                 struct device_handlers device_handlers) {
    *server = (struct server){.endpoints = tenants->worker->settings->endpoints};
    connection_table_init(&server->connections, tenants, device_handlers);
    silence_timer_init(&server->silence, &server->connections);
}

static chipd_status listen_locally(struct server *server, const struct endpoint *endpoint,
                                   struct attach_socket *attach_socket) {
    struct connection_table *connections = &server->connections;
    struct listener *listener = &connections->listener;
    const char *group = connections->worker->settings->socket_group;
    /* With a group, the sockets stay private until they have been given to it. */
    mode_t usual_mask = umask(0077);
    if (!group)
        umask(usual_mask);
    /* The attach socket comes first, since it finds a running worker without disturbing it. */
    chipd_status status = attach_socket_open(attach_socket, &connections->worker->loop, endpoint,
                                             &connections->open_grants);
    if (!status)
        status = listen_sockets_add(&listener->sockets, listener->socket, endpoint);
    umask(usual_mask);
    if (status || !group)
        return status;
    TRY(socket_path_share(endpoint->attach_path, group));
    return socket_path_share(endpoint->path, group);
}

chipd_status server_listen(struct server *server) {
    static const struct listener_events events = {
        .opened = on_opened, .closed = on_closed, .received = on_received, .finished = on_finished};
    struct worker *worker = server->connections.worker;
    struct listener *listener = &server->connections.listener;
    TRY(listener_open(listener, &worker->loop, &events));
    if (worker->settings->credentials.key)
        TRY(listen_sockets_set_credentials(&listener->sockets, &worker->settings->credentials));
    for (size_t i = 0; i < server->endpoints.count; i++) {
        const struct endpoint *endpoint = &server->endpoints.all[i];
        if (endpoint->kind == ENDPOINT_LOCAL)
            TRY(listen_locally(server, endpoint, &server->attach_sockets[i]));
        else
            TRY(listen_sockets_add(&listener->sockets, listener->socket, endpoint));
        if (endpoint->kind == ENDPOINT_TCP)
            log_line(LOG_WARNING, "config", "warning: anyone who can reach %s can run code here",
                     listener->sockets.all[i].endpoint.url);
    }
    return CHIPD_OK;
}

void server_close(struct server *server) {
    listener_close(&server->connections.listener);
    for (size_t i = 0; i < COUNT_OF(server->attach_sockets); i++)
        attach_socket_close(&server->attach_sockets[i]);
}

void server_trim(struct server *server) {
    listener_trim(&server->connections.listener);
    struct connection *connection;
    MAP_EACH(connection, &server->connections.by_pipe)
        relay_trim(connection->relay);
    arena_release(&server->connections.scratch);
}

bool server_has_replied_to_all(struct server *server) {
    /* This delivers the news of replies that have left, which does not wake the loop. */
    listener_trim(&server->connections.listener);
    const struct connection *connection;
    MAP_EACH(connection, &server->connections.by_pipe)
        if (connection->requests)
            return false;
    return true;
}
