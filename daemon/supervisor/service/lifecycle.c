/* Taking a device, giving it up, and stopping. */
#include "daemon/supervisor/service/lifecycle.h"

#include "core/callable/selector.h"

/* A drain ends once clients have been quiet for this long. Between the parts of one copy, a client
 * is quiet for a round trip. */
#define LOCAL_PAUSE_NS (100 * NS_PER_MS)
#define REMOTE_PAUSE_NS NS_PER_S
/* Executors that have been killed get this long to exit. */
#define CLEARING_NS (10 * NS_PER_S)
/* The last replies get this long to leave. */
#define FLUSHING_NS NS_PER_S

static void answer_waiters(struct lifecycle *lifecycle, chipd_status status) {
    while (!list_empty(&lifecycle->waiters))
        request_reply_status(LIST_POP(&lifecycle->waiters, struct request, link), status);
}

/* ---- Giving the device up ---- */

/* Starts to drain a worker that is ready, or shortens a drain that is under way. */
static void drain(struct lifecycle *lifecycle, uint64_t drain_ms) {
    struct worker *worker = lifecycle->worker;
    uint64_t now = clock_now(), deadline = clock_after_ms(now, drain_ms);
    worker_request_tick(worker);
    if (worker->state == WORKER_DRAINING)
        lifecycle->deadline = min_u64(lifecycle->deadline, deadline);
    if (worker->state != WORKER_READY)
        return;
    worker_set_state(worker, WORKER_DRAINING);
    lifecycle->deadline = deadline;
    lifecycle->progress_at = now;
    LIST_EACH(tenant, &lifecycle->tenants->all, struct tenant, link)
        slot_send_limits(&tenant->slot);
}

static void wait_for_exits(struct lifecycle *lifecycle) {
    worker_set_state(lifecycle->worker, WORKER_CLEARING);
    lifecycle->deadline = clock_now() + CLEARING_NS;
}

static void kill_executors(struct lifecycle *lifecycle) {
    const char *cause = lifecycle->worker->is_stopping
                            ? "the worker shut down without waiting longer for it"
                            : "the worker released its device without waiting longer for it";
    wait_for_exits(lifecycle);
    spares_close(lifecycle->tenants->spares);
    LIST_EACH(tenant, &lifecycle->tenants->all, struct tenant, link)
        slot_evict(&tenant->slot, cause);
}

static chipd_status release_device(void *context, struct request *request, uint64_t drain_ms) {
    struct lifecycle *lifecycle = context;
    struct worker *worker = lifecycle->worker;
    if (worker->is_stopping)
        return worker_check_serving(worker);
    if (worker_public_state(worker) == CHIPD_STARTING)
        return FAIL(CHIPD_ERR_BUSY, "the worker is still opening a device");
    if (worker->state == WORKER_READY)
        log_line(LOG_NOTICE, "draining", "releasing the device for %s",
                 connection_of(request)->user->name);
    list_append(&lifecycle->waiters, &request->link);
    /* An executor may be left from an earlier release that gave up waiting for it. */
    if (worker->state == WORKER_RELEASED)
        wait_for_exits(lifecycle);
    drain(lifecycle, drain_ms ? drain_ms : worker->settings->drain_ms);
    return CHIPD_OK;
}

void lifecycle_stop(struct lifecycle *lifecycle, uint64_t drain_ms) {
    struct worker *worker = lifecycle->worker;
    worker->is_stopping = true;
    if (worker->state == WORKER_BINDING)
        answer_waiters(lifecycle, worker_check_serving(worker));
    if (worker->state == WORKER_STARTING || worker->state == WORKER_BINDING ||
        worker->state == WORKER_RELEASED)
        kill_executors(lifecycle);
    drain(lifecycle, drain_ms);
}

static bool is_at_work(const struct tenant *tenant) {
    const struct journal *journal = slot_journal(&tenant->slot);
    return slot_requests_in_flight(&tenant->slot) ||
           compiles_are_pending(&tenant->store.compiles) || (journal && journal->temporary_buffers);
}

/* Notes any progress, and returns whether all clients have been quiet for long enough. */
static bool check_drained(struct lifecycle *lifecycle, uint64_t now) {
    uint64_t requests_begun = 0, pause = 0;
    LIST_EACH(tenant, &lifecycle->tenants->all, struct tenant, link) {
        const struct journal *journal = slot_journal(&tenant->slot);
        /* Nobody waits for the work of a tenant without a connection. */
        if (!tenant->connections || (!journal && !slot_requests_in_flight(&tenant->slot)))
            continue;
        if (is_at_work(tenant))
            lifecycle->progress_at = now;
        if (journal)
            requests_begun += journal->requests_begun;
        bool is_local = tenant->account.user->kind == ENDPOINT_LOCAL;
        pause = max_u64(pause, is_local ? LOCAL_PAUSE_NS : REMOTE_PAUSE_NS);
    }
    if (requests_begun != lifecycle->requests_begun)
        lifecycle->progress_at = now;
    lifecycle->requests_begun = requests_begun;
    return now >= lifecycle->progress_at + pause;
}

static void on_processes_gone(void *worker) {
    worker_request_tick(worker);
}

static void finish_clearing(struct lifecycle *lifecycle, bool are_gone) {
    struct worker *worker = lifecycle->worker;
    worker_set_state(worker, worker->is_stopping ? WORKER_FLUSHING : WORKER_RELEASED);
    lifecycle->deadline = clock_now() + FLUSHING_NS;
    chipd_status status = CHIPD_OK;
    if (!are_gone) {
        status = FAIL(CHIPD_ERR_BUSY, "an executor is killed but does not exit, "
                                      "so the driver may still hold its context");
        log_line(LOG_ERR, "no_device", "%s", chipd_error());
    } else if (!worker->is_stopping && lifecycle->device_locks.count) {
        log_line(LOG_NOTICE, "no_device", "the device is released");
    }
    locks_release(&lifecycle->device_locks);
    answer_waiters(lifecycle, status);
}

static bool is_flushed(struct lifecycle *lifecycle) {
    if (!lifecycle->server->connections.listener.is_open)
        return true;
    /* A slot that is waiting has requests which have yet to be refused. */
    return server_has_replied_to_all(lifecycle->server) &&
           list_empty(&lifecycle->tenants->slots.waiting);
}

bool lifecycle_tick(struct lifecycle *lifecycle, uint64_t now) {
    struct worker *worker = lifecycle->worker;
    if (worker->state == WORKER_DRAINING &&
        (now >= lifecycle->deadline || check_drained(lifecycle, now)))
        kill_executors(lifecycle);
    if (worker->state == WORKER_CLEARING) {
        bool are_gone = processes_are_gone(on_processes_gone, worker);
        if (are_gone || now >= lifecycle->deadline)
            finish_clearing(lifecycle, are_gone);
    }
    if (worker->state == WORKER_FLUSHING && (is_flushed(lifecycle) || now >= lifecycle->deadline))
        worker_set_state(worker, WORKER_STOPPED);
    return worker_public_state(worker) == CHIPD_DRAINING;
}

/* ---- Taking a device ---- */

static chipd_status start_listening(struct lifecycle *lifecycle) {
    const struct worker *worker = lifecycle->worker;
    const struct settings *settings = worker->settings;
    TRY(server_listen(lifecycle->server));
    if (*worker->unconfined_reason)
        log_line(LOG_WARNING, "config",
                 "warning: executors are not fully confined, and other users are %s: %s",
                 settings->allow_unconfined ? "served all the same" : "refused",
                 worker->unconfined_reason);
    if (settings->metrics.count)
        TRY(http_listen(lifecycle->http, lifecycle->tenants, &settings->metrics.all[0]));
    return CHIPD_OK;
}

static chipd_status on_device_found(void *context, const chipd_device_info *device) {
    struct lifecycle *lifecycle = context;
    const struct worker *worker = lifecycle->worker;
    if (!worker->settings->is_private)
        TRY(locks_take_device(&lifecycle->device_locks, &worker->settings->endpoints, device));
    return worker->state == WORKER_STARTING ? start_listening(lifecycle) : CHIPD_OK;
}

/* What a client was told of the device is wrong now, and it may have asked for that very device. */
static chipd_status check_knows_device(struct connection *connection, void *binder) {
    if (connection->tenant && connection != binder)
        return FAIL(CHIPD_ERR_NO_DEVICE, "the worker has another device now");
    return CHIPD_OK;
}

/* Drops the connections and the cached callables that belong to the previous device. */
static void forget_previous_device(struct lifecycle *lifecycle) {
    const struct request *bind = LIST_HEAD_OF(&lifecycle->waiters, struct request, link);
    assert(bind);
    connection_table_close_if(&lifecycle->server->connections, check_knows_device,
                              connection_of(bind));
    LIST_EACH(tenant, &lifecycle->tenants->all, struct tenant, link)
        registry_drop_cached(&tenant->store.callables);
}

static void log_ready(const struct lifecycle *lifecycle) {
    const chipd_device_info *device = worker_device(lifecycle->worker);
    const struct listen_sockets *sockets = &lifecycle->server->connections.listener.sockets;
    log_set_device(device->selector);
    for (size_t i = 0; i < sockets->count; i++)
        log_line(LOG_INFO, "ready", "serving %s (%s) on %s", device->name, device->selector,
                 sockets->all[i].endpoint.url);
}

static void on_device_opened(void *context, chipd_status status, bool is_another_device) {
    struct lifecycle *lifecycle = context;
    struct worker *worker = lifecycle->worker;
    bool was_starting = worker->state == WORKER_STARTING;
    worker_set_state(worker, status ? WORKER_RELEASED : WORKER_READY);
    if (was_starting) {
        lifecycle->start_status = status;
        /* The client that has started a private worker waits for this reply. */
        if (worker->settings->is_private)
            packet_reply(PRIVATE_LIFELINE_FD, status, NULL);
    }
    worker_request_tick(worker);
    if (status) {
        log_line(LOG_ERR, "no_device", "%s", chipd_error());
        answer_waiters(lifecycle, status);
        locks_release(&lifecycle->device_locks);
        if (was_starting)
            lifecycle_stop(lifecycle, 0);
        return;
    }
    if (is_another_device)
        forget_previous_device(lifecycle);
    user_table_update_limits(&lifecycle->tenants->users);
    log_ready(lifecycle);
    answer_waiters(lifecycle, CHIPD_OK);
}

static void open_device(struct lifecycle *lifecycle, const char *selector) {
    static const struct spares_events events = {on_device_found, on_device_opened};
    spares_open(lifecycle->tenants->spares, selector, &events, lifecycle);
}

void lifecycle_start(struct lifecycle *lifecycle, struct tenant_table *tenants,
                     struct server *server, struct http *http) {
    *lifecycle = (struct lifecycle){
        .worker = tenants->worker, .tenants = tenants, .server = server, .http = http};
    list_init(&lifecycle->waiters);
    open_device(lifecycle, lifecycle->worker->settings->device);
}

static chipd_status bind_device(void *context, struct request *request, const char *selector) {
    struct lifecycle *lifecycle = context;
    struct worker *worker = lifecycle->worker;
    bool is_own = false;
    TRY(selector_allows(selector, worker->devices.all, worker->devices.bound, &is_own));
    if (worker->is_stopping)
        return worker_check_serving(worker);
    if (worker->state == WORKER_READY && !is_own)
        return FAIL(CHIPD_ERR_BUSY, "the worker has %s (%s); release that first",
                    worker_device(worker)->name, worker_device(worker)->selector);
    if (worker->state == WORKER_READY) {
        request_reply_status(request, error_restore(&worker->start_failure));
        return CHIPD_OK;
    }
    if (worker->state != WORKER_RELEASED)
        return FAIL(CHIPD_ERR_BUSY, "the worker is still %s a device",
                    worker_public_state(worker) == CHIPD_STARTING ? "opening" : "releasing");
    worker_set_state(worker, WORKER_BINDING);
    list_append(&lifecycle->waiters, &request->link);
    open_device(lifecycle, *selector ? selector : NULL);
    return CHIPD_OK;
}

struct device_handlers lifecycle_device_handlers(struct lifecycle *lifecycle) {
    return (struct device_handlers){
        .release = release_device, .bind = bind_device, .context = lifecycle};
}
