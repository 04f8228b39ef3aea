/* The worker's state, and the timers of ticks and of idleness. */
#include "daemon/supervisor/base/worker.h"

#include "core/base/clock.h"

#define TICK_MS 50
#define IDLE_AFTER_MS 1000

chipd_status worker_init(struct worker *worker, const struct settings *settings,
                         const struct worker_events *events) {
    *worker = (struct worker){.settings = settings,
                              .started_at = clock_now(),
                              .started_at_unix = time(NULL),
                              .state = WORKER_STARTING,
                              .events = events};
    int code = uv_loop_init(&worker->loop);
    if (code)
        return FAIL(CHIPD_ERR_NO_MEMORY, "cannot start: %s", uv_strerror(code));
    uv_timer_init(&worker->loop, &worker->tick_timer);
    uv_timer_init(&worker->loop, &worker->idle_timer);
    return CHIPD_OK;
}

static bool may_follow(enum worker_state state, enum worker_state next) {
    switch (state) {
    case WORKER_STARTING:
    case WORKER_BINDING:
        return next == WORKER_READY || next == WORKER_RELEASED || next == WORKER_CLEARING;
    case WORKER_READY:
        return next == WORKER_DRAINING;
    case WORKER_DRAINING:
        return next == WORKER_CLEARING;
    case WORKER_CLEARING:
        return next == WORKER_RELEASED || next == WORKER_FLUSHING;
    case WORKER_RELEASED:
        return next == WORKER_BINDING || next == WORKER_CLEARING;
    case WORKER_FLUSHING:
        return next == WORKER_STOPPED;
    case WORKER_STOPPED:
        break;
    }
    return false;
}

void worker_set_state(struct worker *worker, enum worker_state next) {
    assert(may_follow(worker->state, next));
    assert(next != WORKER_FLUSHING || worker->is_stopping);
    worker->state = next;
}

chipd_state worker_public_state(const struct worker *worker) {
    switch (worker->state) {
    case WORKER_STARTING:
    case WORKER_BINDING:
        return CHIPD_STARTING;
    case WORKER_READY:
        return worker_has_lost_device(worker) ? CHIPD_NO_DEVICE : CHIPD_READY;
    case WORKER_RELEASED:
        return CHIPD_NO_DEVICE;
    default:
        return CHIPD_DRAINING;
    }
}

chipd_status worker_check_serving(const struct worker *worker) {
    if (worker->is_stopping)
        return FAIL(CHIPD_ERR_UNREACHABLE, "the worker is shutting down, and takes no new work");
    if (worker->state == WORKER_STARTING || worker->state == WORKER_READY)
        return CHIPD_OK;
    if (worker->state == WORKER_BINDING)
        return FAIL(CHIPD_ERR_NO_DEVICE, "the worker has no device yet; it is opening one");
    return FAIL(CHIPD_ERR_NO_DEVICE, "the worker has no device for new work, since an operator "
                                     "has released it; taskctl bind gives it one");
}

static void on_tick_timer(uv_timer_t *timer) {
    struct worker *worker = CONTAINER_OF(timer, struct worker, tick_timer);
    if (worker->state == WORKER_STOPPED)
        return;
    bool wants_another = worker->events->tick(worker, clock_now());
    /* The timer is active if the tick itself has requested another, which comes sooner. */
    if (wants_another && !uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_tick_timer, TICK_MS, 0);
}

void worker_request_tick(struct worker *worker) {
    uv_timer_start(&worker->tick_timer, on_tick_timer, 0, 0);
}

static void on_idle_timer(uv_timer_t *timer) {
    struct worker *worker = CONTAINER_OF(timer, struct worker, idle_timer);
    if (worker->was_active) {
        worker->was_active = false;
        return;
    }
    uv_timer_stop(timer);
    worker->events->idle(worker);
}

void worker_note_activity(struct worker *worker) {
    worker->was_active = true;
    if (!uv_is_active((uv_handle_t *)&worker->idle_timer))
        uv_timer_start(&worker->idle_timer, on_idle_timer, IDLE_AFTER_MS, IDLE_AFTER_MS);
}
