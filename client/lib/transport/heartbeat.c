/* Pinging a remote worker, and counting the beats in which nothing has come from it. */
#include "client/lib/transport/heartbeat.h"

#define BEATS_PER_LIMIT 4
/* Replies to pings may queue behind data. The worker must go on hearing from the client meanwhile,
 * so several pings can be in flight. */
#define PINGS (2 * BEATS_PER_LIMIT)
#define LONGEST_BEAT_MS (3600 * 1000)

struct heartbeat {
    struct link *link;
    uint64_t silence_ms;
    /* Beats are counted instead of time, so that a pause of this process is not held against the
     * worker. */
    unsigned silent_beats;
    nng_aio *sleep;
    struct exchange pings[PINGS];
};

static void sleep_for_a_beat(struct heartbeat *heartbeat) {
    uint64_t ms = min_u64(heartbeat->silence_ms / BEATS_PER_LIMIT + 1, LONGEST_BEAT_MS);
    nng_sleep_aio((nng_duration)ms, heartbeat->sleep);
}

static void on_pong(struct exchange *ping) {
    if (ping->reply)
        nng_msg_free(ping->reply);
    ping->reply = NULL;
}

static void on_beat(void *data) {
    struct heartbeat *heartbeat = data;
    struct link *link = heartbeat->link;
    if (nng_aio_result(heartbeat->sleep) || link->is_lost)
        return;
    struct exchange *idle = NULL;
    pthread_mutex_lock(&link->lock);
    heartbeat->silent_beats = link->was_heard ? 0 : heartbeat->silent_beats + 1;
    link->was_heard = false;
    for (size_t i = 0; i < PINGS; i++)
        if (heartbeat->pings[i].state == EXCHANGE_IDLE)
            idle = &heartbeat->pings[i];
    pthread_mutex_unlock(&link->lock);
    if (heartbeat->silent_beats == BEATS_PER_LIMIT) {
        link->silent_ms = heartbeat->silence_ms;
        link_lose(link);
        return;
    }
    Chipd__Request ping =
        codec_request(CHIPD__REQUEST__BODY_PING, &(Chipd__Empty)CHIPD__EMPTY__INIT);
    nng_msg *message = idle ? request_to_message(&ping) : NULL;
    if (message)
        exchange_start(idle, message);
    sleep_for_a_beat(heartbeat);
}

chipd_status heartbeat_create(struct link *link, uint64_t silence_ms, struct heartbeat **out) {
    struct heartbeat *heartbeat = calloc(1, sizeof *heartbeat);
    *out = heartbeat;
    if (!heartbeat || nng_aio_alloc(&heartbeat->sleep, on_beat, heartbeat))
        return FAIL_NO_MEMORY();
    heartbeat->link = link;
    heartbeat->silence_ms = silence_ms;
    for (size_t i = 0; i < PINGS; i++)
        TRY(exchange_init(&heartbeat->pings[i], link, on_pong));
    sleep_for_a_beat(heartbeat);
    return CHIPD_OK;
}

void heartbeat_destroy(struct heartbeat *heartbeat) {
    if (!heartbeat)
        return;
    nng_aio_free(heartbeat->sleep);
    for (size_t i = 0; i < PINGS; i++)
        exchange_release(&heartbeat->pings[i]);
    free(heartbeat);
}
