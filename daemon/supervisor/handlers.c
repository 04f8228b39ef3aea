/* The table of what a client may ask over nng. */
#include "daemon/supervisor/connection.h"

#include "daemon/supervisor/compiles.h"

#include <string.h>
#include <sys/random.h>

static chipd_status handle_hello(struct connection *connection, struct request *request,
                                 const Chipd__Request *message) {
    Chipd__Welcome welcome = CHIPD__WELCOME__INIT;
    welcome.version = (uint32_t)min_u64(message->version, PROTOCOL_VERSION);
    welcome.silence_ms = connection->silence_limit_ms;
    connection->pings = message->hello->pings;
    welcome.account = (char *)user_account(connection->tenant->user);
    welcome.release = CHIPD_VERSION;
    struct supervisor *supervisor = connection->supervisor;
    TRY(devices_to_message(&supervisor->scratch, &supervisor->spares.devices, &welcome.devices));
    welcome.user = connection->tenant->user->name;
    welcome.is_operator = user_is_operator(connection->user, connection->gid);
    welcome.is_confined = !*supervisor->spares.unconfined;
    welcome.device_quota = connection->tenant->user->quota.limits[DEVICE_MEMORY];
    welcome.timeout_ms = supervisor->settings->deadline_ms;
    connection->token_is_good =
        connection->user->kind == ENDPOINT_LOCAL && !connection->attachment &&
        !connection->only_looks &&
        getrandom(connection->token, sizeof connection->token, 0) == sizeof connection->token;
    if (connection->token_is_good)
        welcome.attach_token = (ProtobufCBinaryData){sizeof connection->token, connection->token};
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_WELCOME;
    reply.welcome = &welcome;
    request_reply(request, &reply);
    return CHIPD_OK;
}

static chipd_status handle_release(struct connection *connection, struct request *request,
                                   const Chipd__Request *message) {
    TRY(connection_check_operator(connection));
    return lifecycle_release(connection->supervisor, request, message->release->timeout_ms);
}

static chipd_status handle_bind(struct connection *connection, struct request *request,
                                const Chipd__Request *message) {
    TRY(connection_check_operator(connection));
    return lifecycle_bind(connection->supervisor, request, message->bind->device);
}

static void cancel_own(struct connection *connection, uint64_t tag) {
    struct lane *lanes[] = {relay_lane(connection->relay), attachment_lane(connection->attachment)};
    if (tag && connection->relay)
        relay_cancel(connection->relay, tag);
    for (size_t i = 0; !tag && i < COUNT_OF(lanes); i++)
        if (lanes[i])
            lane_cancel_for_good(lanes[i]);
    if (!tag)
        compiles_cancel(connection->tenant, connection->pipe);
    watch_cancel(connection->tenant, false);
}

static chipd_status handle_cancel(struct connection *connection, struct request *request,
                                  const Chipd__Request *message) {
    const Chipd__Cancel *cancel = message->cancel;
    if (cancel->all_tenants) {
        TRY(connection_check_operator(connection));
        LIST_EACH(tenant, &connection->supervisor->tenants, struct tenant, link)
            tenant_cancel_all(tenant);
    } else if (cancel->only_own || cancel->tag) {
        cancel_own(connection, cancel->tag);
    } else {
        tenant_cancel_all(connection->tenant);
    }
    request_reply_status(request, CHIPD_OK);
    return CHIPD_OK;
}

static chipd_status handle_reset(struct connection *connection, struct request *request,
                                 const Chipd__Request *message) {
    (void)message;
    tenant_reset(connection->tenant, request);
    return CHIPD_OK;
}

static chipd_status handle_by_executor(struct connection *connection, struct request *request,
                                       const Chipd__Request *message) {
    if (!connection->relay)
        TRY(relay_create(connection->tenant, connection->pipe, &connection->relay));
    relay_send(connection->relay, request, message->envelope);
    return CHIPD_OK;
}

/* One who only looks gets the supervisor's own list, and so never reaches the executor. */
static chipd_status handle_list_names(struct connection *connection, struct request *request,
                                      const Chipd__Request *message) {
    if (!connection->only_looks)
        return handle_by_executor(connection, request, message);
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_RESIDENTS;
    TRY(names_list_after(&connection->tenant->inventory.names, message->list_names->name,
                         &connection->supervisor->scratch, &reply.residents));
    request_reply(request, &reply);
    return CHIPD_OK;
}

static const struct {
    chipd_status (*handle)(struct connection *, struct request *, const Chipd__Request *);
    bool is_for_operators; /* on another user's tenant too */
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
    /* It needs no tenant. */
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
    else if (hello && strcmp(hello->tenant, connection->tenant->about.label) != 0)
        return FAIL(CHIPD_ERR_PROTOCOL, "a connection keeps the tenant of its first request");
    if (connection->only_looks && !handlers[kind].is_for_operators)
        return FAIL(CHIPD_ERR_DENIED, "an operator may list, cancel and reset another user's work, "
                                      "and no more");
    return handlers[kind].handle(connection, request, message);
}
