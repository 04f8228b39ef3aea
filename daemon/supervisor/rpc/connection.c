/* Creating a connection, binding it to a tenant, and releasing what it holds. */
#include "daemon/supervisor/rpc/connection.h"

#include <string.h>

/* This many connections past a user's quota are kept, to tell them that they are refused. */
#define MAX_REFUSED_CONNECTIONS 64

void connection_table_init(struct connection_table *table, struct tenant_table *tenants,
                           struct device_handlers device_handlers) {
    *table = (struct connection_table){.worker = tenants->worker,
                                       .tenants = tenants,
                                       .device_handlers = device_handlers,
                                       .scratch.limit = MAX_DECODED_BYTES};
    list_init(&table->open_grants);
}

struct connection *connection_of(const struct request *request) {
    const struct connection_table *table =
        CONTAINER_OF(request->listener, struct connection_table, listener);
    return map_get(&table->by_pipe, request->event.pipe);
}

void connection_log(const struct connection *connection, const char *event, const char *reason) {
    struct log_tenant about = {.label = ""};
    memcpy(about.user, connection->user->name, sizeof about.user);
    log_about(&about, *reason ? LOG_NOTICE : LOG_INFO, event, "%s: %s%s%s%s%s", event, about.user,
              *connection->address ? " from " : "", connection->address, *reason ? ": " : "",
              reason);
}

struct connection *connection_create(struct connection_table *table, uint32_t pipe,
                                     const struct peer *peer) {
    uint64_t quota = table->worker->settings->quota_connections;
    struct user *user = NULL;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection || user_table_get(&table->tenants->users, peer, &user) ||
        user->connections >= quota + MAX_REFUSED_CONNECTIONS ||
        map_put(&table->by_pipe, pipe, connection)) {
        user_unref(user);
        free(connection);
        return NULL;
    }
    user->connections++;
    *connection = (struct connection){.table = table,
                                      .pipe = pipe,
                                      .user = user,
                                      .gid = peer->gid,
                                      .is_over_quota = user->connections > quota};
    memcpy(connection->address, peer->address, sizeof peer->address);
    attach_grant_init(&connection->grant, pipe);
    return connection;
}

void connection_destroy(struct connection *connection) {
    if (!connection)
        return;
    struct connection_table *table = connection->table;
    /* This comes first, so that the requests which are dropped below find no connection. */
    map_remove(&table->by_pipe, connection->pipe);
    relay_destroy(connection->relay);
    attach_grant_release(&connection->grant);
    struct registered *callable;
    MAP_EACH(callable, &connection->callables)
        registered_unref(callable, true);
    map_release(&connection->callables);
    upload_cancel(&connection->upload);
    if (connection->tenant) {
        compiles_cancel(&connection->tenant->store.compiles, connection->pipe);
        connection->tenant->connections--;
    }
    connection->user->connections--;
    user_unref(connection->user);
    free(connection);
    worker_note_activity(table->worker);
    worker_request_tick(table->worker);
}

void connection_close(struct connection *connection) {
    connection_log(connection, "closed", chipd_error());
    listener_disconnect(connection->pipe);
    connection_destroy(connection);
}

void connection_table_close_if(struct connection_table *table, connection_check_fn *check,
                               void *context) {
    /* The map must not change while it is walked, so the closing comes afterwards. */
    struct list closing;
    list_init(&closing);
    struct connection *connection;
    MAP_EACH(connection, &table->by_pipe)
        if (error_save(&connection->closing_reason, check(connection, context)))
            list_append(&closing, &connection->closing_link);
    while (!list_empty(&closing)) {
        connection = LIST_POP(&closing, struct connection, closing_link);
        error_restore(&connection->closing_reason);
        error_clear(&connection->closing_reason);
        connection_close(connection);
    }
}

bool connection_is_operator(const struct connection *connection) {
    return user_is_operator(connection->user, connection->gid);
}

chipd_status connection_check_operator(const struct connection *connection) {
    if (!connection_is_operator(connection))
        return FAIL(CHIPD_ERR_DENIED,
                    "that is for operators: root, the worker's own user, and those "
                    "of its operator-group and operator-name");
    return CHIPD_OK;
}

chipd_status connection_bind(struct connection *connection, const char *user_name,
                             const char *label) {
    assert(!connection->tenant);
    struct tenant_table *tenants = connection->table->tenants;
    uint64_t quota = connection->table->worker->settings->quota_connections;
    if (connection->is_over_quota && connection->user->connections > quota)
        return FAIL(CHIPD_ERR_BUSY, "over the user's quota of %" PRIu64 " connections", quota);
    struct user *owner =
        *user_name ? user_table_find(&tenants->users, user_name) : connection->user;
    connection->is_observer = owner != connection->user;
    if (connection->is_observer)
        TRY(connection_check_operator(connection));
    else
        TRY(user_check_may_run(owner));
    if (!owner)
        return FAIL(CHIPD_ERR_NOT_FOUND, "the user %.64s has no tenant here", user_name);
    TRY(tenant_table_get(tenants, owner, label, &connection->tenant));
    connection->tenant->connections++;
    return CHIPD_OK;
}
