/* The dispatch loop. While there is work it polls rings and fences without a system call; then it
 * spins briefly; then it asks for doorbells and sleeps. */
#include "core/clock.h"
#include "daemon/executor/base/events.h"
#include "daemon/executor/requests/requests.h"
#include "proto/spin.h"

#include <malloc.h>
#include <poll.h>
#include <sys/epoll.h>

/* Requests of one session before the next has its turn. */
#define TURN_REQUESTS 16
/* How often a loop that is awake looks for doorbells and orders. */
#define LISTEN_EVERY_NS (100 * NS_PER_US)
/* How often it stops polling the sessions that have fallen silent. */
#define COOL_EVERY_NS (10 * NS_PER_MS)
/* An executor that is idle for this long gives back the memory in its pools. */
#define TRIM_AFTER_NS (10 * NS_PER_S)

/* A full queue pushes back. Each connection may have one request all the same, so none starves. */
static bool can_admit(const struct session *session) {
    const struct executor *executor = session->executor;
    return session->ops < CHANNEL_DEPTH && executor->ops_in_use < JOURNAL_ENTRIES &&
           (!session->ops || quota_has_room(&executor->quota, REQUESTS, 1));
}

static bool serve(struct session *session) {
    uint64_t cancellations = session->channel.cancelled->changes;
    if (cancellations != session->cancellations) {
        session->cancellations = cancellations;
        ops_look_for_stops(session->executor);
    }
    residents_conclude_frees(session);
    bool worked = requests_resume(session);
    for (int turn = 0; turn < TURN_REQUESTS && can_admit(session); turn++) {
        struct record record;
        chipd_status status = ring_peek(&session->channel.requests, &record);
        if (status) {
            if (status != CHIPD_PENDING)
                session_break(session, status);
            break;
        }
        worked = session->heard = true;
        request_begin(op_admit(session, &record), record.since);
    }
    return worked;
}

static bool work(struct executor *executor) {
    if (executor->now >= executor->alarm)
        ops_look_for_stops(executor);
    bool worked = threads_collect(&executor->loaders);
    executor->gate.has_moved |= worked;
    worked |= threads_collect(&executor->orchestrators);
    worked |= ops_poll(executor);
    worked |= gate_release(executor);
    worked |= ops_resume(executor);
    ops_flush(executor);
    struct session *first = NULL;
    LIST_EACH(session, &executor->hot, struct session, hot) {
        bool served = serve(session);
        first = first || !served || session->broken ? first : session;
        worked |= served;
        ops_flush(executor);
    }
    /* Or it would get all the room that a full queue makes. */
    if (first) {
        list_remove(&first->hot);
        list_append(&executor->hot, &first->hot);
    }
    return worked;
}

/* Leaves sessions to their doorbells: all, or the silent ones. One that cannot admit or has a
 * backlog stays, as something else will wake the loop for it. False if a request came meanwhile. */
static bool cool_sessions(struct executor *executor, bool all) {
    bool quiet = true;
    LIST_EACH(session, &executor->hot, struct session, hot) {
        bool heard = session->heard;
        session->heard = false;
        if ((heard && !all) || !can_admit(session))
            continue;
        struct ring *requests = &session->channel.requests;
        if (!ring_prepare_sleep(requests, requests->cursor) ||
            session->channel.cancelled->changes != session->cancellations) {
            ring_cancel_sleep(requests);
            quiet = false;
        } else if (list_empty(&session->backlog) && list_empty(&session->closing)) {
            list_remove(&session->hot);
        }
    }
    return quiet;
}

static void listen_once(struct executor *executor) {
    struct epoll_event events[64];
    int count = epoll_wait(executor->epoll, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) {
        struct session *session = map_get(&executor->sessions, events[i].data.u64);
        if (session)
            session_heat(session);
        else if (events[i].data.u64 == WAKE_ORDERS)
            orders_obey(executor);
    }
}

/* False if nothing but the time has woken it. */
static bool sleep_until(struct executor *executor, uint64_t when) {
    bool has_alarm = executor->ops_in_use && executor->alarm < when;
    when = has_alarm ? executor->alarm : when;
    struct timespec timeout = clock_timespec(when - min_u64(when, executor->now));
    return ppoll(&(struct pollfd){.fd = executor->epoll, .events = POLLIN}, 1,
                 when == NEVER ? NULL : &timeout, NULL) != 0 ||
           has_alarm;
}

static void trim(struct executor *executor) {
    pool_trim(&executor->device_pool);
    pool_trim(&executor->pinned_pool);
    ops_trim(executor);
    decoded_free_spares(&executor->spare_decoded);
    buffers_free_spares(executor);
    malloc_trim(0);
}

/* What its pools keep idle counts against the user's other tenants. */
static void heed_refusals(struct executor *executor) {
    static uint32_t heeded;
    uint32_t refusals = executor->quota.counters->refusals;
    if (refusals == heeded)
        return;
    heeded = refusals;
    pool_trim(&executor->device_pool);
    pool_trim(&executor->pinned_pool);
}

void retire_if_idle(struct executor *executor) {
    if (executor->ops_in_use || executor->present_buffers || executor->loaders.uncollected ||
        !list_empty(&executor->hot))
        return;
    struct session *session;
    MAP_EACH(session, &executor->sessions)
        if (!list_empty(&session->profiles))
            return;
    report_news(CHIPD__EVENT__KIND__RETIRING);
    _exit(EXIT_SUCCESS);
}

static void idle(struct executor *executor) {
    uint64_t trim_at = executor->now + TRIM_AFTER_NS;
    uint64_t retire_at = clock_after_ms(executor->now, executor->idle_ms);
    for (uint64_t due; !sleep_until(executor, due = min_u64(trim_at, retire_at));) {
        if (due == retire_at)
            retire_if_idle(executor);
        else
            trim(executor);
        *(due == retire_at ? &retire_at : &trim_at) = NEVER;
        executor->now = clock_now();
    }
}

static void rest(struct executor *executor, uint64_t waited) {
    bool has_work = !list_empty(&executor->woken_ops) || executor->gate.has_moved;
    if (has_work || !cool_sessions(executor, true))
        return;
    /* No driver has a good way to be woken, so look often enough to lose under 2%. */
    if (!list_empty(&executor->busy_queues))
        sleep_until(executor,
                    executor->now + min_u64(max_u64(waited / 64, 20 * NS_PER_US), NS_PER_MS));
    else
        idle(executor);
}

void dispatch_forever(struct executor *executor) {
    /* Spinning may pay for the device and not for the next request, or the other way round. */
    struct spinner for_requests = {0}, for_work = {0}, *spinner = &for_requests;
    bool waiting = false;
    uint64_t listened = 0, cooled = 0, beats = 0, counted = executor->now;
    for (;;) {
        if (executor->gate.runs || !list_empty(&executor->busy_queues))
            measure_add(&executor->journal->measures.busy_ns, executor->now - counted);
        counted = executor->now;
        bool worked = work(executor);
        atomic_store_explicit(&executor->journal->beats, ++beats, memory_order_relaxed);
        uint64_t now = executor->now = clock_now();
        if (worked && waiting)
            spin_end(spinner, now);
        else if (!worked && !waiting)
            spin_start(spinner = executor->ops_in_use ? &for_work : &for_requests, now);
        waiting = !worked;
        bool tired = waiting && !spin_again(spinner, now);
        if (tired)
            rest(executor, now - spinner->started);
        if (tired || now - listened > LISTEN_EVERY_NS) {
            listen_once(executor);
            listened = executor->now = clock_now();
        }
        if (now - cooled > COOL_EVERY_NS) {
            cool_sessions(executor, false);
            heed_refusals(executor);
            cooled = now;
        }
    }
}
