#include "daemon/supervisor/supervisor.h"

#include <nng/protocol/reqrep0/req.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#define PROBES_PER_INTERVAL 5
#define AFTER_DRAINING_MS 15000

void notifier_close(struct notifier *notifier) {
    if (!notifier->sending)
        return;
    nng_close(notifier->probe);
    nng_aio_stop(notifier->sending);
    if (nng_aio_result(notifier->sending) && nng_aio_get_msg(notifier->sending))
        nng_msg_free(nng_aio_get_msg(notifier->sending));
    nng_aio_free(notifier->sending);
    notifier->sending = NULL;
}

static void send_probe(struct notifier *notifier, const char *url) {
    Chipd__Request ping =
        codec_request(CHIPD__REQUEST__BODY_PING, &(Chipd__Empty)CHIPD__EMPTY__INIT);
    nng_msg *message;
    if (nng_aio_alloc(&notifier->sending, NULL, NULL) || nng_req0_open(&notifier->probe) ||
        nng_dial(notifier->probe, url, NULL, NNG_FLAG_NONBLOCK) ||
        nng_msg_alloc(&message, chipd__request__get_packed_size(&ping)))
        return;
    chipd__request__pack(&ping, nng_msg_body(message));
    nng_aio_set_msg(notifier->sending, message);
    nng_send_aio(notifier->probe, notifier->sending);
}

static bool probe_was_answered(const struct notifier *notifier) {
    nng_msg *reply;
    if (!notifier->sending || nng_recvmsg(notifier->probe, &reply, NNG_FLAG_NONBLOCK))
        return false;
    nng_msg_free(reply);
    return true;
}

/* A timer that fires proves too little: a new client must get in, and get a reply. */
static void on_watchdog(uv_timer_t *timer) {
    struct supervisor *supervisor = timer->loop->data;
    struct notifier *notifier = &supervisor->notifier;
    const struct endpoints *endpoints = &supervisor->settings->endpoints;
    const char *url = NULL;
    for (size_t i = 0; i < endpoints->count; i++)
        url = endpoints->all[i].kind == ENDPOINT_LOCAL ? endpoints->all[i].url : url;
    if (!url || probe_was_answered(notifier))
        sd_notify(0, "WATCHDOG=1");
    notifier_close(notifier);
    if (url)
        send_probe(notifier, url);
}

static void start_watchdog(struct supervisor *supervisor) {
    uint64_t us;
    if (sd_watchdog_enabled(0, &us) <= 0)
        return;
    uv_timer_init(&supervisor->loop, &supervisor->notifier.watchdog);
    uv_timer_start(&supervisor->notifier.watchdog, on_watchdog, 0,
                   max_u64(us / 1000 / PROBES_PER_INTERVAL, 1));
}

static void describe(const struct supervisor *supervisor, struct text *status) {
    const struct spares *spares = &supervisor->spares;
    chipd_state state = lifecycle_state(supervisor);
    text_add(status, "%s", chipd_state_name(state));
    if (state == CHIPD_READY)
        text_add(status, ": %s (%s), %zu executor%s in use", spares_device(spares)->name,
                 spares_device(spares)->selector, spares->assigned,
                 spares->assigned == 1 ? "" : "s");
    if (state == CHIPD_NO_DEVICE)
        text_add(status, ": %s", spares->failure.message ? spares->failure.message : "released");
    if (supervisor->reload_has_failed)
        text_add(status, "; the last reload failed, and the old settings hold");
    text_sanitize(status->buffer);
    for (char *at = status->buffer; (at = strchr(at, '\n'));)
        *at = ' ';
}

void notify_state(struct supervisor *supervisor) {
    struct notifier *notifier = &supervisor->notifier;
    /* A private worker may have inherited the variable from a client that is a service. */
    if (supervisor->settings->is_private || !getenv("NOTIFY_SOCKET"))
        return;
    struct text status = TEXT_ON_STACK(sizeof notifier->status);
    describe(supervisor, &status);
    bool is_ready = !notifier->has_said_ready && lifecycle_state(supervisor) == CHIPD_READY;
    bool is_stopping = !notifier->has_said_stopping && supervisor->lifecycle.is_final;
    if (!is_ready && !is_stopping && strcmp(status.buffer, notifier->status) == 0)
        return;
    if (is_stopping)
        sd_notifyf(0, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRIu64,
                   (supervisor->settings->drain_ms + AFTER_DRAINING_MS) * 1000);
    sd_notifyf(0, "%sSTATUS=%s", is_ready ? "READY=1\n" : "", status.buffer);
    memcpy(notifier->status, status.buffer, sizeof notifier->status);
    notifier->has_said_ready |= is_ready;
    notifier->has_said_stopping |= is_stopping;
    if (is_ready)
        start_watchdog(supervisor);
}

static bool is_running(const struct notifier *notifier) {
    return notifier->has_said_ready && !notifier->has_said_stopping;
}

void notify_reloading(struct supervisor *supervisor) {
    if (is_running(&supervisor->notifier))
        sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_now() / NS_PER_US);
}

void notify_reloaded(struct supervisor *supervisor) {
    notify_state(supervisor);
    if (is_running(&supervisor->notifier))
        sd_notify(0, "READY=1");
}
