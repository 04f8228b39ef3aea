#include "core/callable/selector.h"
#include "daemon/supervisor/connection.h"

#include <string.h>

/* Between the parts of one copy, a client is silent for a round trip. */
#define LOCAL_PAUSE_NS (100 * NS_PER_MS)
#define REMOTE_PAUSE_NS NS_PER_S
#define CLEARING_NS (10 * NS_PER_S)
#define PARTING_NS NS_PER_S

chipd_state lifecycle_state(const struct supervisor *supervisor) {
    switch (supervisor->lifecycle.phase) {
    case PHASE_STARTING:
    case PHASE_BINDING:
        return CHIPD_STARTING;
    case PHASE_READY:
        return supervisor->spares.failure.code == CHIPD_ERR_NO_DEVICE ? CHIPD_NO_DEVICE
                                                                      : CHIPD_READY;
    case PHASE_RELEASED:
        return CHIPD_NO_DEVICE;
    default:
        return CHIPD_DRAINING;
    }
}

chipd_status lifecycle_check_serving(const struct supervisor *supervisor) {
    const struct lifecycle *lifecycle = &supervisor->lifecycle;
    if (lifecycle->is_final)
        return FAIL(CHIPD_ERR_UNREACHABLE, "the worker is shutting down, and takes no new work");
    if (lifecycle->phase == PHASE_BINDING)
        return FAIL(CHIPD_ERR_NO_DEVICE, "the worker has no device yet; it is opening one");
    if (lifecycle->phase > PHASE_READY)
        return FAIL(CHIPD_ERR_NO_DEVICE, "the worker has no device for new work, since an operator "
                                         "has released it; taskctl bind gives it one");
    return CHIPD_OK;
}

static void answer_waiters(struct lifecycle *lifecycle, chipd_status status) {
    for (struct request *request; (request = LIST_POP(&lifecycle->waiters, struct request, link));)
        request_reply_status(request, status);
}

/* ---- Taking a device ---- */

void lifecycle_start(struct supervisor *supervisor) {
    list_init(&supervisor->lifecycle.waiters);
    spares_open(&supervisor->spares, supervisor->settings->device);
}

chipd_status lifecycle_bind(struct supervisor *supervisor, struct request *request,
                            const char *selector) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    const struct device_list *devices = &supervisor->spares.devices;
    bool is_own = false;
    TRY(selector_allows(selector, devices->all, devices->bound, &is_own));
    if (lifecycle->is_final)
        return lifecycle_check_serving(supervisor);
    if (lifecycle->phase == PHASE_READY && !is_own)
        return FAIL(CHIPD_ERR_BUSY, "the worker has %s (%s); release that first",
                    devices->all[devices->bound]->name, devices->all[devices->bound]->selector);
    if (lifecycle->phase == PHASE_READY) {
        request_reply_status(request, error_restore(&supervisor->spares.failure));
        return CHIPD_OK;
    }
    if (lifecycle->phase != PHASE_RELEASED)
        return FAIL(CHIPD_ERR_BUSY, "the worker is still %s a device",
                    lifecycle_state(supervisor) == CHIPD_STARTING ? "opening" : "releasing");
    lifecycle->phase = PHASE_BINDING;
    list_append(&lifecycle->waiters, &request->link);
    spares_open(&supervisor->spares, *selector ? selector : NULL);
    return CHIPD_OK;
}

chipd_status lifecycle_found(struct supervisor *supervisor, const chipd_device_info *device) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    if (!supervisor->settings->is_private)
        TRY(locks_take_device(&lifecycle->device_locks, &supervisor->settings->endpoints, device));
    return lifecycle->phase == PHASE_STARTING ? supervisor_listen(supervisor) : CHIPD_OK;
}

/* What it was told of the device is wrong now, and it may have asked for that one. */
static chipd_status check_knows_device(struct connection *connection, void *binder) {
    if (connection->tenant && connection != binder)
        return FAIL(CHIPD_ERR_NO_DEVICE, "the worker has another device now");
    return CHIPD_OK;
}

void lifecycle_opened(struct supervisor *supervisor, chipd_status status, bool is_another_device) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    bool was_starting = lifecycle->phase == PHASE_STARTING;
    lifecycle->phase = status ? PHASE_RELEASED : PHASE_READY;
    if (was_starting)
        supervisor_conclude_start(supervisor, status);
    supervisor_look_soon(supervisor);
    if (status) {
        log_line(LOG_ERR, "no_device", "%s", chipd_error());
        answer_waiters(lifecycle, status);
        locks_release(&lifecycle->device_locks);
        if (was_starting)
            lifecycle_stop(supervisor, 0);
        return;
    }
    struct request *bind = LIST_HEAD_OF(&lifecycle->waiters, struct request, link);
    if (is_another_device) {
        connections_close_if(supervisor, check_knows_device, connection_of(bind));
        LIST_EACH(tenant, &supervisor->tenants, struct tenant, link)
            registry_drop_unheld(&tenant->registry);
    }
    LIST_EACH(user, &supervisor->users, struct user, link)
        user_set_limits(user);
    const chipd_device_info *device = spares_device(&supervisor->spares);
    log_set_device(device->selector);
    for (size_t i = 0; i < supervisor->listener.door_count; i++)
        log_line(LOG_INFO, "ready", "serving %s (%s) on %s", device->name, device->selector,
                 supervisor->listener.doors[i].endpoint.url);
    answer_waiters(lifecycle, CHIPD_OK);
}

/* ---- Giving it up ---- */

static void drain(struct supervisor *supervisor, uint64_t ms) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    uint64_t now = clock_now(), until = clock_after_ms(now, ms);
    supervisor_look_soon(supervisor);
    if (lifecycle->phase == PHASE_DRAINING)
        lifecycle->until = min_u64(lifecycle->until, until);
    if (lifecycle->phase != PHASE_READY)
        return;
    lifecycle->phase = PHASE_DRAINING;
    lifecycle->until = until;
    lifecycle->moved_at = now;
    LIST_EACH(tenant, &supervisor->tenants, struct tenant, link)
        tenant_amend_terms(tenant);
}

static void clear(struct supervisor *supervisor) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    lifecycle->phase = PHASE_CLEARING;
    lifecycle->until = clock_now() + CLEARING_NS;
    spares_close(&supervisor->spares);
    LIST_EACH(tenant, &supervisor->tenants, struct tenant, link)
        tenant_dismiss(tenant,
                       lifecycle->is_final
                           ? "the worker shut down without waiting longer for it"
                           : "the worker released its device without waiting longer for it");
}

chipd_status lifecycle_release(struct supervisor *supervisor, struct request *request,
                               uint64_t drain_ms) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    if (lifecycle->is_final)
        return lifecycle_check_serving(supervisor);
    if (lifecycle_state(supervisor) == CHIPD_STARTING)
        return FAIL(CHIPD_ERR_BUSY, "the worker is still opening a device");
    if (lifecycle->phase == PHASE_READY)
        log_line(LOG_NOTICE, "draining", "releasing the device for %s",
                 connection_of(request)->user->name);
    list_append(&lifecycle->waiters, &request->link);
    if (lifecycle->phase == PHASE_RELEASED) {
        lifecycle->phase = PHASE_CLEARING;
        lifecycle->until = clock_now() + CLEARING_NS;
    }
    drain(supervisor, drain_ms ? drain_ms : supervisor->settings->drain_ms);
    return CHIPD_OK;
}

void lifecycle_stop(struct supervisor *supervisor, uint64_t drain_ms) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    lifecycle->is_final = true;
    if (lifecycle->phase == PHASE_BINDING)
        answer_waiters(lifecycle, lifecycle_check_serving(supervisor));
    if (lifecycle->phase == PHASE_STARTING || lifecycle->phase == PHASE_BINDING ||
        lifecycle->phase == PHASE_RELEASED)
        clear(supervisor);
    drain(supervisor, drain_ms);
}

/* Nobody waits for the work of a tenant without a connection. */
static bool is_drained(struct supervisor *supervisor, uint64_t now) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    uint64_t requests = 0, pause = 0;
    bool is_busy = false;
    LIST_EACH(tenant, &supervisor->tenants, struct tenant, link) {
        const struct journal *journal = tenant->executor ? tenant->executor->journal : NULL;
        Chipd__Stats stats;
        tenant_read_stats(tenant, &stats);
        if (!tenant->connections || (!journal && !stats.requests_in_flight))
            continue;
        is_busy |= stats.requests_in_flight || !list_empty(&tenant->registry.loading) ||
                   (journal && journal->temporary_buffers);
        requests += journal ? journal->requests_begun : 0;
        pause =
            max_u64(pause, tenant->user->kind == ENDPOINT_LOCAL ? LOCAL_PAUSE_NS : REMOTE_PAUSE_NS);
    }
    if (is_busy || requests != lifecycle->requests)
        lifecycle->moved_at = now;
    lifecycle->requests = requests;
    return now >= lifecycle->moved_at + pause;
}

static void look_again(uv_loop_t *loop) {
    supervisor_look_soon(loop->data);
}

static void finish_clearing(struct supervisor *supervisor, bool are_gone) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    lifecycle->phase = lifecycle->is_final ? PHASE_PARTING : PHASE_RELEASED;
    lifecycle->until = clock_now() + PARTING_NS;
    chipd_status status = are_gone
                              ? CHIPD_OK
                              : FAIL(CHIPD_ERR_BUSY, "an executor is killed but does not exit, "
                                                     "so the driver may still hold its context");
    if (status || (!lifecycle->is_final && lifecycle->device_locks.count))
        log_line(status ? LOG_ERR : LOG_NOTICE, "no_device", "%s",
                 status ? chipd_error() : "the device is released");
    locks_release(&lifecycle->device_locks);
    answer_waiters(lifecycle, status);
}

static bool has_replied_to_all(struct supervisor *supervisor) {
    listener_trim(&supervisor->listener);
    const struct connection *connection;
    MAP_EACH(connection, &supervisor->connections)
        if (connection->requests)
            return false;
    return list_empty(&supervisor->spares.waiting);
}

bool lifecycle_look(struct supervisor *supervisor, uint64_t now) {
    struct lifecycle *lifecycle = &supervisor->lifecycle;
    if (lifecycle->phase == PHASE_DRAINING &&
        (now >= lifecycle->until || is_drained(supervisor, now)))
        clear(supervisor);
    if (lifecycle->phase == PHASE_CLEARING) {
        bool are_gone = processes_are_gone(look_again);
        if (are_gone || now >= lifecycle->until)
            finish_clearing(supervisor, are_gone);
    }
    if (lifecycle->phase == PHASE_PARTING &&
        (!supervisor->listener.open || has_replied_to_all(supervisor) || now >= lifecycle->until))
        supervisor_exit(supervisor);
    return lifecycle_state(supervisor) == CHIPD_DRAINING;
}
