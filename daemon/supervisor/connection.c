#include "daemon/supervisor/connection.h"

#include "daemon/shared/log.h"
#include "daemon/supervisor/compiles.h"

#include <string.h>

/* A client that does not even read its refusals is cut off. */
#define MAX_UNREAD_REPLIES (4 * MAX_CONNECTION_REQUESTS)

/* Connections past a user's quota that are kept, to tell them so. */
#define MAX_REFUSED_CONNECTIONS 64

static struct supervisor *supervisor_of(struct listener *listener) {
    return CONTAINER_OF(listener, struct supervisor, listener);
}

struct connection *connection_of(const struct request *request) {
    return map_get(&supervisor_of(request->listener)->connections, request->event.pipe);
}

static void log_connection(const struct connection *connection, const char *event,
                           const char *why) {
    struct log_tenant about = {""};
    memcpy(about.user, connection->user->name, sizeof about.user);
    log_about(&about, *why ? LOG_NOTICE : LOG_INFO, event, "%s: %s%s%s%s%s", event, about.user,
              *connection->address ? " from " : "", connection->address, *why ? ": " : "", why);
}

static void on_opened(struct listener *listener, uint32_t pipe, const struct peer *peer) {
    struct supervisor *supervisor = supervisor_of(listener);
    uint64_t quota = supervisor->settings->quota_connections;
    struct user *user = NULL;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection || user_acquire(supervisor, peer, &user) ||
        user->connections >= quota + MAX_REFUSED_CONNECTIONS ||
        map_put(&supervisor->connections, pipe, connection)) {
        user_release(user);
        free(connection);
        listener_disconnect(pipe);
        return;
    }
    *connection = (struct connection){supervisor,   user,
                                      peer->gid,    .is_over_quota = ++user->connections > quota,
                                      .pipe = pipe, .upload.fd = -1};
    memcpy(connection->address, peer->address, sizeof peer->address);
    if (peer->kind == ENDPOINT_LOCAL)
        return;
    silence_watch(connection);
    chipd_status status = user_check_name(user);
    if (log_has_room())
        log_connection(connection, status ? "refused" : "connected", status ? chipd_error() : "");
}

chipd_status connection_check_operator(const struct connection *connection) {
    if (!user_is_operator(connection->user, connection->gid))
        return FAIL(CHIPD_ERR_DENIED,
                    "that is for operators: root, the worker's own user, and those "
                    "of its operator-group and operator-name");
    return CHIPD_OK;
}

static chipd_status find_other_user(const struct connection *connection, const char *name,
                                    struct user **out) {
    TRY(connection_check_operator(connection));
    *out = user_find(connection->supervisor, name);
    return *out ? CHIPD_OK : FAIL(CHIPD_ERR_NOT_FOUND, "the user %.64s has no tenant here", name);
}

chipd_status connection_bind(struct connection *connection, const char *name, const char *label) {
    struct user *user = connection->user;
    uint64_t quota = connection->supervisor->settings->quota_connections;
    if (connection->is_over_quota && user->connections > quota)
        return FAIL(CHIPD_ERR_BUSY, "over the user's quota of %" PRIu64 " connections", quota);
    connection->only_looks = *name && user_find(connection->supervisor, name) != user;
    TRY(connection->only_looks ? find_other_user(connection, name, &user)
                               : user_check_may_run(user));
    TRY(tenant_get(user, label, &connection->tenant));
    connection->tenant->connections++;
    return CHIPD_OK;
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
    drop_upload(connection);
    if (connection->tenant) {
        compiles_cancel(connection->tenant, pipe);
        connection->tenant->connections--;
    }
    connection->user->connections--;
    user_release(connection->user);
    supervisor_look_soon(connection->supervisor);
    free(connection);
}

static void cut_off(struct connection *connection) {
    log_connection(connection, "closed", chipd_error());
    listener_disconnect(connection->pipe);
    on_closed(&connection->supervisor->listener, connection->pipe);
}

void connections_close_if(struct supervisor *supervisor,
                          chipd_status (*reason)(struct connection *, void *data), void *data) {
    struct list doomed;
    list_init(&doomed);
    struct connection *connection;
    MAP_EACH(connection, &supervisor->connections)
        if (error_save(&connection->doom, reason(connection, data)))
            list_append(&doomed, &connection->among_doomed);
    while ((connection = LIST_POP(&doomed, struct connection, among_doomed))) {
        error_restore(&connection->doom);
        error_clear(&connection->doom);
        cut_off(connection);
    }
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
    connection->was_heard = true;
    if (++connection->requests > MAX_UNREAD_REPLIES) {
        error_set("it does not read its replies");
        cut_off(connection);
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
    connection->was_heard |= !connection->pings;
    connection->bytes -= request->charge;
}

const struct listener_events connection_events = {on_opened, on_closed, on_received, on_finished};
