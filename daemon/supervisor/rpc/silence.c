/* The periodic check of how long each remote client has been silent. */
#include "daemon/supervisor/rpc/silence.h"

#define CHECKS_PER_LIMIT 4
/* A client that has not promised to ping, and waits for no reply, gets this many times the
 * limit. */
#define FACTOR_WITHOUT_PINGS 20

struct silence_check {
    uint64_t interval_ms;
    bool has_remote_connections;
};

/* This counts checks and not the time, so that a pause of the worker's is held against no
 * client. */
static chipd_status check_heard(struct connection *connection, void *context) {
    struct silence_check *check = context;
    if (connection->user->kind == ENDPOINT_LOCAL)
        return CHIPD_OK;
    check->has_remote_connections = true;
    struct liveness *liveness = &connection->liveness;
    bool waits_without_pings = !liveness->pings && connection->requests;
    if (liveness->was_heard || waits_without_pings)
        liveness->silent_ms = 0;
    else
        liveness->silent_ms += check->interval_ms;
    liveness->was_heard = false;
    uint64_t limit_ms = liveness->limit_ms * (liveness->pings ? 1 : FACTOR_WITHOUT_PINGS);
    if (liveness->silent_ms < limit_ms)
        return CHIPD_OK;
    struct text time = TEXT_ON_STACK(32);
    text_add_duration(&time, limit_ms);
    return FAIL(CHIPD_ERR_UNREACHABLE, "it has been silent for %s", time.buffer);
}

static void on_timer(uv_timer_t *timer) {
    struct silence_timer *silence = CONTAINER_OF(timer, struct silence_timer, timer);
    struct silence_check check = {.interval_ms = uv_timer_get_repeat(timer)};
    connection_table_close_if(silence->connections, check_heard, &check);
    if (!check.has_remote_connections)
        uv_timer_stop(timer);
}

void silence_timer_init(struct silence_timer *silence, struct connection_table *connections) {
    silence->connections = connections;
    uv_timer_init(&connections->worker->loop, &silence->timer);
}

void silence_timer_add(struct silence_timer *silence, struct connection *connection) {
    uv_timer_t *timer = &silence->timer;
    connection->liveness.limit_ms = silence->connections->worker->settings->silence_ms;
    connection->liveness.was_heard = true;
    uint64_t interval = connection->liveness.limit_ms / CHECKS_PER_LIMIT;
    if (!uv_is_active((uv_handle_t *)timer) || interval < uv_timer_get_repeat(timer))
        uv_timer_start(timer, on_timer, interval, interval);
}
