/* The table of handlers, and the handlers that are too short for a file of their own. */
#include "daemon/supervisor/rpc/handlers.h"

#include "daemon/supervisor/rpc/registration.h"
#include "daemon/supervisor/rpc/status.h"

#include <string.h>

static chipd_status handle_hello(struct connection *connection, struct request *request,
                                 const Chipd__Request *message) {
    struct connection_table *table = connection->table;
    const struct worker *worker = table->worker;
    struct user *owner = connection->tenant->account.user;
    connection->liveness.pings = message->hello->pings;
    Chipd__Welcome welcome = CHIPD__WELCOME__INIT;
    welcome.version = (uint32_t)min_u64(message->version, PROTOCOL_VERSION);
    welcome.release = CHIPD_VERSION;
    welcome.user = owner->name;
    welcome.account = (char *)user_account(owner);
    welcome.is_operator = connection_is_operator(connection);
    welcome.is_confined = !*worker->unconfined_reason;
    welcome.device_quota = owner->quota.limits[DEVICE_MEMORY];
    welcome.timeout_ms = worker->settings->deadline_ms;
    welcome.silence_ms = connection->liveness.limit_ms;
    TRY(devices_to_message(&table->scratch, &worker->devices, &welcome.devices));
    struct attach_grant *grant = &connection->grant;
    bool may_attach = connection->user->kind == ENDPOINT_LOCAL && !connection->is_observer;
    if (may_attach &&
        attach_grant_issue(grant, &table->open_grants, &connection->tenant->slot.channels))
        welcome.attach_token = (ProtobufCBinaryData){sizeof grant->token, grant->token};
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_WELCOME;
    reply.welcome = &welcome;
    request_reply(request, &reply);
    return CHIPD_OK;
}

static chipd_status handle_release(struct connection *connection, struct request *request,
                                   const Chipd__Request *message) {
    TRY(connection_check_operator(connection));
    const struct device_handlers *device = &connection->table->device_handlers;
    return device->release(device->context, request, message->release->timeout_ms);
}

static chipd_status handle_bind(struct connection *connection, struct request *request,
                                const Chipd__Request *message) {
    TRY(connection_check_operator(connection));
    const struct device_handlers *device = &connection->table->device_handlers;
    return device->bind(device->context, request, message->bind->device);
}

/* Cancels one of the connection's relayed requests. */
static void cancel_tagged(struct connection *connection, uint64_t tag) {
    if (connection->relay)
        relay_cancel(connection->relay, tag);
    watch_cancel(&connection->tenant->slot.watch);
}

/* Cancels all that the connection has sent, and all that its present channels will send. */
static void cancel_own(struct connection *connection) {
    struct client_channel *channels[] = {relay_channel(connection->relay),
                                         attach_grant_channel(&connection->grant)};
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        if (channels[i])
            client_channel_cancel_forever(channels[i]);
    compiles_cancel(&connection->tenant->store.compiles, connection->pipe);
    watch_cancel(&connection->tenant->slot.watch);
}

static chipd_status handle_cancel(struct connection *connection, struct request *request,
                                  const Chipd__Request *message) {
    const Chipd__Cancel *cancel = message->cancel;
    if (cancel->all_tenants) {
        TRY(connection_check_operator(connection));
        LIST_EACH(tenant, &connection->table->tenants->all, struct tenant, link)
            slot_cancel_all(&tenant->slot);
    } else if (cancel->tag) {
        cancel_tagged(connection, cancel->tag);
    } else if (cancel->only_own) {
        cancel_own(connection);
    } else {
        slot_cancel_all(&connection->tenant->slot);
    }
    request_reply_status(request, CHIPD_OK);
    return CHIPD_OK;
}

static chipd_status handle_reset(struct connection *connection, struct request *request,
                                 const Chipd__Request *message) {
    (void)message;
    slot_reset(&connection->tenant->slot, request);
    return CHIPD_OK;
}

static chipd_status handle_by_executor(struct connection *connection, struct request *request,
                                       const Chipd__Request *message) {
    if (!connection->relay)
        TRY(relay_create(&connection->table->worker->loop, &connection->tenant->slot.channels,
                         connection->pipe, &connection->relay));
    relay_send(connection->relay, request, message->envelope);
    return CHIPD_OK;
}

/* An observer gets the supervisor's own list, and so never reaches another user's executor. */
static chipd_status handle_list_names(struct connection *connection, struct request *request,
                                      const Chipd__Request *message) {
    if (!connection->is_observer)
        return handle_by_executor(connection, request, message);
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_RESIDENTS;
    TRY(names_list_after(&connection->tenant->store.tensors.names, message->list_names->name,
                         &connection->table->scratch, &reply.residents));
    request_reply(request, &reply);
    return CHIPD_OK;
}

static const struct {
    chipd_status (*handle)(struct connection *, struct request *, const Chipd__Request *);
    bool allows_observers; /* An operator may send the request to another user's tenant too. */
} handlers[] = {
    [CHIPD__REQUEST__BODY_HELLO] = {handle_hello, true},
    [CHIPD__REQUEST__BODY_STATUS] = {handle_status, true},
    [CHIPD__REQUEST__BODY_LIST_TENANTS] = {handle_list_tenants, true},
    [CHIPD__REQUEST__BODY_LIST_NAMES] = {handle_list_names, true},
    [CHIPD__REQUEST__BODY_CANCEL] = {handle_cancel, true},
    [CHIPD__REQUEST__BODY_RESET] = {handle_reset, true},
    [CHIPD__REQUEST__BODY_RELEASE] = {handle_release, true},
    [CHIPD__REQUEST__BODY_BIND] = {handle_bind, true},
    [CHIPD__REQUEST__BODY_REGISTER_CALLABLE] = {handle_register},
    [CHIPD__REQUEST__BODY_UNREGISTER_CALLABLE] = {handle_unregister},
    [CHIPD__REQUEST__BODY_EXPORT_KERNEL] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_FETCH_PROFILE] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_RUN] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_COPY] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_CREATE_BUFFER] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_FREE_BUFFER] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_NAME_BUFFER] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_OPEN_BUFFER] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_REMOVE_NAME] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_LOCATE_BUFFER] = {handle_by_executor},
    [CHIPD__REQUEST__BODY_CLEAR_MARK] = {handle_by_executor},
};

chipd_status handle_request(struct connection *connection, struct request *request,
                            const Chipd__Request *message) {
    size_t kind = message->body_case;
    if (!connection->tenant)
        TRY(user_check_name(connection->user));
    /* A ping needs no tenant. */
    if (kind == CHIPD__REQUEST__BODY_PING) {
        request_reply_status(request, CHIPD_OK);
        return CHIPD_OK;
    }
    if (kind >= COUNT_OF(handlers) || !handlers[kind].handle)
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "the request asks for nothing that chipd " CHIPD_VERSION " does over nng");
    const Chipd__Hello *hello = kind == CHIPD__REQUEST__BODY_HELLO ? message->hello : NULL;
    if (!connection->tenant)
        TRY(connection_bind(connection, hello ? hello->user : "", hello ? hello->tenant : ""));
    else if (hello && strcmp(hello->tenant, connection->tenant->account.about.label) != 0)
        return FAIL(CHIPD_ERR_PROTOCOL, "a connection keeps the tenant of its first request");
    if (connection->is_observer && !handlers[kind].allows_observers)
        return FAIL(CHIPD_ERR_DENIED, "an operator may list, cancel and reset another user's work, "
                                      "and no more");
    return handlers[kind].handle(connection, request, message);
}
