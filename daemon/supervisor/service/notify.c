/* The messages of systemd's notify protocol, and the probe that feeds its watchdog. */
#include "daemon/supervisor/service/notify.h"

#include <nng/protocol/reqrep0/req.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#define PROBES_PER_INTERVAL 5
/* systemd is asked for this much beyond the drain time, in which the executors exit. */
#define AFTER_DRAINING_MS 15000

void notifier_init(struct notifier *notifier, const struct slot_pool *slots) {
    *notifier = (struct notifier){.worker = slots->worker, .slots = slots};
}

void notifier_close_probe(struct notifier *notifier) {
    nng_aio *aio = notifier->probe_aio;
    if (!aio)
        return;
    nng_close(notifier->probe);
    nng_aio_stop(aio);
    if (nng_aio_result(aio) && nng_aio_get_msg(aio))
        nng_msg_free(nng_aio_get_msg(aio));
    nng_aio_free(aio);
    notifier->probe_aio = NULL;
}

static void send_probe(struct notifier *notifier, const char *url) {
    Chipd__Request ping =
        codec_request(CHIPD__REQUEST__BODY_PING, &(Chipd__Empty)CHIPD__EMPTY__INIT);
    nng_msg *message;
    if (nng_aio_alloc(&notifier->probe_aio, NULL, NULL) || nng_req0_open(&notifier->probe) ||
        nng_dial(notifier->probe, url, NULL, NNG_FLAG_NONBLOCK) ||
        nng_msg_alloc(&message, chipd__request__get_packed_size(&ping)))
        return;
    chipd__request__pack(&ping, nng_msg_body(message));
    nng_aio_set_msg(notifier->probe_aio, message);
    nng_send_aio(notifier->probe, notifier->probe_aio);
}

static bool probe_was_answered(const struct notifier *notifier) {
    nng_msg *reply;
    if (!notifier->probe_aio || nng_recvmsg(notifier->probe, &reply, NNG_FLAG_NONBLOCK))
        return false;
    nng_msg_free(reply);
    return true;
}

/* Returns NULL if the worker listens only on the network. */
static const char *last_local_url(const struct endpoints *endpoints) {
    const char *url = NULL;
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->all[i].kind == ENDPOINT_LOCAL)
            url = endpoints->all[i].url;
    return url;
}

/* That this timer fires proves too little. A new client must get in, and get a reply. */
static void on_watchdog(uv_timer_t *timer) {
    struct notifier *notifier = CONTAINER_OF(timer, struct notifier, watchdog_timer);
    const char *url = last_local_url(&notifier->worker->settings->endpoints);
    if (!url || probe_was_answered(notifier))
        sd_notify(0, "WATCHDOG=1");
    notifier_close_probe(notifier);
    if (url)
        send_probe(notifier, url);
}

static void start_watchdog(struct notifier *notifier) {
    uint64_t interval_us;
    if (sd_watchdog_enabled(0, &interval_us) <= 0)
        return;
    uv_timer_init(&notifier->worker->loop, &notifier->watchdog_timer);
    uv_timer_start(&notifier->watchdog_timer, on_watchdog, 0,
                   max_u64(interval_us / 1000 / PROBES_PER_INTERVAL, 1));
}

/* Writes the one line that `systemctl status` shows. */
static void describe(const struct notifier *notifier, struct text *status) {
    const struct worker *worker = notifier->worker;
    size_t executors = notifier->slots->executors;
    const char *failure = worker->start_failure.message;
    chipd_state state = worker_public_state(worker);
    text_add(status, "%s", chipd_state_name(state));
    if (state == CHIPD_READY)
        text_add(status, ": %s (%s), %zu executor%s in use", worker_device(worker)->name,
                 worker_device(worker)->selector, executors, executors == 1 ? "" : "s");
    if (state == CHIPD_NO_DEVICE)
        text_add(status, ": %s", failure ? failure : "released");
    if (worker->reload_has_failed)
        text_add(status, "; the last reload failed, and the old settings hold");
    text_sanitize(status->buffer);
    for (char *at = status->buffer; *at; at++)
        if (*at == '\n')
            *at = ' ';
}

void notifier_update(struct notifier *notifier) {
    const struct worker *worker = notifier->worker;
    /* A private worker may have inherited the variable from a client that is a service. */
    if (worker->settings->is_private || !getenv("NOTIFY_SOCKET"))
        return;
    struct text status = TEXT_ON_STACK(sizeof notifier->status);
    describe(notifier, &status);
    bool became_ready = !notifier->has_said_ready && worker_public_state(worker) == CHIPD_READY;
    bool began_stopping = !notifier->has_said_stopping && worker->is_stopping;
    if (!became_ready && !began_stopping && strcmp(status.buffer, notifier->status) == 0)
        return;
    if (began_stopping) {
        sd_notifyf(0, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRIu64,
                   (worker->settings->drain_ms + AFTER_DRAINING_MS) * 1000);
        notifier->has_said_stopping = true;
    }
    sd_notifyf(0, "%sSTATUS=%s", became_ready ? "READY=1\n" : "", status.buffer);
    memcpy(notifier->status, status.buffer, sizeof notifier->status);
    if (became_ready) {
        notifier->has_said_ready = true;
        start_watchdog(notifier);
    }
}

static bool is_running(const struct notifier *notifier) {
    return notifier->has_said_ready && !notifier->has_said_stopping;
}

void notifier_begin_reload(struct notifier *notifier) {
    if (is_running(notifier))
        sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now() / NS_PER_US);
}

void notifier_end_reload(struct notifier *notifier) {
    notifier_update(notifier);
    if (is_running(notifier))
        sd_notify(0, "READY=1");
}
