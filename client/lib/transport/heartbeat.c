/* Over the network, a peer may vanish without a word. All of this runs on nng's threads. */
#include "client/lib/transport/link.h"

#define BEATS_PER_LIMIT 4
/* They may queue behind data. The worker must go on hearing from us meanwhile. */
#define PINGS (2 * BEATS_PER_LIMIT)
#define LONGEST_BEAT_MS (3600 * 1000)

struct heartbeat {
    struct link *link;
    uint64_t silence_ms;
    unsigned silent_beats; /* not the time, so that a pause of our own is not held against it */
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
    if (nng_aio_result(heartbeat->sleep) || link->lost)
        return;
    struct exchange *idle = NULL;
    pthread_mutex_lock(&link->lock);
    heartbeat->silent_beats = link->was_heard ? 0 : heartbeat->silent_beats + 1;
    link->was_heard = false;
    for (size_t i = 0; i < PINGS; i++)
        idle = heartbeat->pings[i].stage == EXCHANGE_IDLE ? &heartbeat->pings[i] : idle;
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

chipd_status heartbeat_start(struct link *link, uint64_t silence_ms) {
    struct heartbeat *heartbeat = link->heartbeat = calloc(1, sizeof *heartbeat);
    if (!heartbeat || nng_aio_alloc(&heartbeat->sleep, on_beat, heartbeat))
        return FAIL_NO_MEMORY();
    heartbeat->link = link;
    heartbeat->silence_ms = silence_ms;
    for (size_t i = 0; i < PINGS; i++)
        TRY(exchange_init(&heartbeat->pings[i], link, on_pong));
    sleep_for_a_beat(heartbeat);
    return CHIPD_OK;
}

void heartbeat_stop(struct link *link) {
    struct heartbeat *heartbeat = link->heartbeat;
    if (!heartbeat)
        return;
    nng_aio_free(heartbeat->sleep);
    for (size_t i = 0; i < PINGS; i++)
        exchange_release(&heartbeat->pings[i]);
    free(heartbeat);
    link->heartbeat = NULL;
}
