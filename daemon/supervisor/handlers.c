/* The table of what a client may ask over nng. */
#include "daemon/supervisor/connection.h"

#include "core/clock.h"
#include "daemon/log.h"

#include <sys/random.h>

static chipd_status handle_hello(struct connection *connection, struct request *request,
                                 const Chipd__Request *message) {
    (void)message;
    Chipd__Welcome welcome = CHIPD__WELCOME__INIT;
    welcome.release = CHIPD_VERSION;
    TRY(devices_to_message(&connection->supervisor->scratch, &connection->tenant->devices,
                           &welcome.devices));
    connection->token_is_good =
        !connection->attachment &&
        getrandom(connection->token, sizeof connection->token, 0) == sizeof connection->token;
    if (connection->token_is_good)
        welcome.attach_token = (ProtobufCBinaryData){sizeof connection->token, connection->token};
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_WELCOME;
    reply.welcome = &welcome;
    request_reply(request, &reply);
    return CHIPD_OK;
}

static chipd_status handle_status(struct connection *connection, struct request *request,
                                  const Chipd__Request *message) {
    (void)message;
    Chipd__Stats stats = CHIPD__STATS__INIT;
    tenant_read_stats(connection->tenant, &stats);
    stats.uptime_ms = (clock_now() - connection->supervisor->started) / NS_PER_MS;
    stats.supervisor_pid = (uint64_t)getpid();
    stats.connections = connection->supervisor->connections.count;
    Chipd__Reply reply = CHIPD__REPLY__INIT;
    reply.body_case = CHIPD__REPLY__BODY_STATS;
    reply.stats = &stats;
    request_reply(request, &reply);
    return CHIPD_OK;
}

static chipd_status handle_cancel(struct connection *connection, struct request *request,
                                  const Chipd__Request *message) {
    if (message->cancel->only_own) {
        cancel_lane(connection->tenant, relay_lane(connection->relay));
        cancel_lane(connection->tenant, attachment_lane(connection->attachment));
    } else {
        cancel_admitted(connection->tenant);
    }
    request_reply(request, &(Chipd__Reply)CHIPD__REPLY__INIT);
    return CHIPD_OK;
}

static chipd_status handle_reset(struct connection *connection, struct request *request,
                                 const Chipd__Request *message) {
    (void)message;
    struct tenant *tenant = connection->tenant;
    if (tenant->executor && !tenant->ready)
        return FAIL(CHIPD_ERR_BUSY, "a new executor is opening the device just now");
    if (tenant->executor) {
        log_line("a client resets the executor");
        cancel_admitted(tenant);
        process_kill_as(tenant->executor, "was replaced by a reset");
    }
    request_reply(request, &(Chipd__Reply)CHIPD__REPLY__INIT);
    return CHIPD_OK;
}

static chipd_status handle_by_executor(struct connection *connection, struct request *request,
                                       const Chipd__Request *message) {
    (void)message;
    if (!connection->relay)
        TRY(relay_create(connection->tenant, connection->pipe, &connection->relay));
    relay_send(connection->relay, request);
    return CHIPD_OK;
}

static chipd_status (*const handlers[])(struct connection *, struct request *,
                                        const Chipd__Request *) = {
    [CHIPD__REQUEST__BODY_HELLO] = handle_hello,
    [CHIPD__REQUEST__BODY_STATUS] = handle_status,
    [CHIPD__REQUEST__BODY_REGISTER_CALLABLE] = handle_register,
    [CHIPD__REQUEST__BODY_UNREGISTER_CALLABLE] = handle_unregister,
    [CHIPD__REQUEST__BODY_CANCEL] = handle_cancel,
    [CHIPD__REQUEST__BODY_RESET] = handle_reset,
    [CHIPD__REQUEST__BODY_EXPORT_KERNEL] = handle_by_executor,
    [CHIPD__REQUEST__BODY_FETCH_PROFILE] = handle_by_executor,
    [CHIPD__REQUEST__BODY_RUN] = handle_by_executor,
    [CHIPD__REQUEST__BODY_COPY] = handle_by_executor,
    [CHIPD__REQUEST__BODY_CREATE_BUFFER] = handle_by_executor,
    [CHIPD__REQUEST__BODY_FREE_BUFFER] = handle_by_executor,
    [CHIPD__REQUEST__BODY_NAME_BUFFER] = handle_by_executor,
    [CHIPD__REQUEST__BODY_OPEN_BUFFER] = handle_by_executor,
    [CHIPD__REQUEST__BODY_REMOVE_NAME] = handle_by_executor,
    [CHIPD__REQUEST__BODY_LIST_NAMES] = handle_by_executor,
    [CHIPD__REQUEST__BODY_LOCATE_BUFFER] = handle_by_executor,
};

chipd_status handle_request(struct connection *connection, struct request *request,
                            const Chipd__Request *message) {
    if ((size_t)message->body_case >= COUNT_OF(handlers) || !handlers[message->body_case])
        return FAIL(CHIPD_ERR_PROTOCOL,
                    "the request asks for nothing that chipd " CHIPD_VERSION " does over nng");
    return handlers[message->body_case](connection, request, message);
}
