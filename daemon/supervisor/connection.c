#include "daemon/supervisor/connection.h"

#include "daemon/log.h"

/* A client that does not even read its refusals is cut off. */
#define MAX_UNREAD_REPLIES (4 * MAX_CONNECTION_REQUESTS)

static struct supervisor *supervisor_of(struct listener *listener) {
    return CONTAINER_OF(listener, struct supervisor, listener);
}

struct connection *connection_of(const struct request *request) {
    return map_get(&supervisor_of(request->listener)->connections, request->event.pipe);
}

static void on_opened(struct listener *listener, uint32_t pipe) {
    struct supervisor *supervisor = supervisor_of(listener);
    struct connection *connection = malloc(sizeof *connection);
    if (!connection || map_put(&supervisor->connections, pipe, connection)) {
        free(connection);
        listener_disconnect(pipe);
        return;
    }
    *connection = (struct connection){
        .supervisor = supervisor, .tenant = &supervisor->tenant, .pipe = pipe, .upload.fd = -1};
}

static void on_closed(struct listener *listener, uint32_t pipe) {
    struct connection *connection = map_remove(&supervisor_of(listener)->connections, pipe);
    if (!connection)
        return;
    supervisor_note_activity(connection->supervisor);
    relay_destroy(connection->relay);
    attachment_destroy(connection->attachment);
    struct registered *callable;
    MAP_EACH(callable, &connection->callables)
        registry_release(callable, true);
    map_release(&connection->callables);
    close_fd(&connection->upload.fd);
    free(connection);
}

static chipd_status admit(struct connection *connection, struct request *request,
                          Chipd__Request **message) {
    size_t size = nng_msg_len(request->message);
    TRY(codec_split(nng_msg_body(request->message), size, &request->frame));
    TRY(codec_check_size(request->frame.head_size, request->frame.payload_size));
    struct arena *scratch = &connection->supervisor->scratch;
    arena_reset(scratch);
    TRY(codec_decode_request(scratch, request->frame.head, request->frame.head_size, message));
    TRY(codec_reply_payload(*message, &request->reply_payload_size));
    size += request->reply_payload_size;
    if (connection->requests > MAX_CONNECTION_REQUESTS ||
        connection->bytes + size > MAX_CONNECTION_BYTES)
        return FAIL(CHIPD_ERR_BUSY,
                    "a connection may have %d requests and %zu MiB in flight; read replies first",
                    MAX_CONNECTION_REQUESTS, MAX_CONNECTION_BYTES / MIB);
    request->charge = size;
    connection->bytes += size;
    return CHIPD_OK;
}

static void on_received(struct listener *listener, struct request *request) {
    supervisor_note_activity(supervisor_of(listener));
    struct connection *connection = connection_of(request);
    if (!connection) {
        request_drop(request);
        return;
    }
    if (++connection->requests > MAX_UNREAD_REPLIES) {
        log_line("closing a connection that does not read its replies");
        listener_disconnect(connection->pipe);
        on_closed(listener, connection->pipe);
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
    connection->bytes -= request->charge;
}

const struct listener_events connection_events = {on_opened, on_closed, on_received, on_finished};
