#include "daemon/supervisor/connection.h"

#define LOOKS_PER_LIMIT 4
/* For a client that has not promised to ping, and waits for no reply. */
#define LENIENCE 20

/* It counts looks and not the time, so that a pause of our own is held against nobody. */
static chipd_status check_heard(struct connection *connection, void *any) {
    if (connection->user->kind == ENDPOINT_LOCAL)
        return CHIPD_OK;
    *(bool *)any = true;
    bool is_excused = connection->was_heard || (!connection->pings && connection->requests);
    uint64_t interval = uv_timer_get_repeat(&connection->supervisor->silence_timer);
    uint64_t limit = connection->silence_limit_ms * (connection->pings ? 1 : LENIENCE);
    connection->silent_ms = is_excused ? 0 : connection->silent_ms + interval;
    connection->was_heard = false;
    if (connection->silent_ms < limit)
        return CHIPD_OK;
    struct text time = TEXT_ON_STACK(32);
    text_add_duration(&time, limit);
    return FAIL(CHIPD_ERR_UNREACHABLE, "it has been silent for %s", time.buffer);
}

static void look(uv_timer_t *timer) {
    bool any = false;
    connections_close_if(timer->loop->data, check_heard, &any);
    if (!any)
        uv_timer_stop(timer);
}

void silence_watch(struct connection *connection) {
    uv_timer_t *timer = &connection->supervisor->silence_timer;
    connection->silence_limit_ms = connection->supervisor->settings->silence_ms;
    connection->was_heard = true;
    uint64_t interval = connection->silence_limit_ms / LOOKS_PER_LIMIT;
    if (!uv_is_active((uv_handle_t *)timer) || interval < uv_timer_get_repeat(timer))
        uv_timer_start(timer, look, interval, interval);
}
