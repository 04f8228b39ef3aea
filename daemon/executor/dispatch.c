/* The dispatch loop. While there is work it polls rings and fences without a system call; then it
 * spins briefly; then it asks for doorbells and sleeps. */
#include "core/clock.h"
#include "daemon/executor/report.h"
#include "daemon/executor/requests.h"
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

static bool can_admit(const struct session *session) {
    return !session->stalled && session->ops < CHANNEL_DEPTH &&
           session->executor->ops_in_use < JOURNAL_ENTRIES;
}

static void break_session(struct session *session, chipd_status status) {
    session->broken = true;
    list_remove(&session->hot);
    Chipd__Report report = CHIPD__REPORT__INIT;
    report.broken_channel = session->id;
    report_send(&report, status);
}

static bool serve(struct session *session) {
    bool worked = session->stalled && request_start(session->stalled);
    if (worked)
        session->stalled = NULL;
    for (int turn = 0; turn < TURN_REQUESTS && can_admit(session); turn++) {
        struct record record;
        chipd_status status = ring_peek(&session->channel.requests, &record);
        if (status) {
            if (status != CHIPD_PENDING)
                break_session(session, status);
            break;
        }
        worked = session->heard = true;
        struct op *op = op_admit(session, &record);
        if (!request_start(op))
            session->stalled = op;
    }
    return worked;
}

static bool work(struct executor *executor) {
    bool worked = threads_collect(&executor->orchestrators);
    worked |= threads_collect(&executor->loaders);
    worked |= ops_poll(executor);
    worked |= ops_resume(executor);
    ops_flush(executor);
    LIST_EACH(session, &executor->hot, struct session, hot) {
        worked |= serve(session);
        ops_flush(executor);
    }
    return worked;
}

/* Leaves sessions to their doorbells: all, or the silent ones. One that cannot admit stays, as
 * something else will wake the loop for it. False if a request came meanwhile. */
static bool cool_sessions(struct executor *executor, bool all) {
    bool quiet = true;
    LIST_EACH(session, &executor->hot, struct session, hot) {
        bool heard = session->heard;
        session->heard = false;
        if ((heard && !all) || !can_admit(session))
            continue;
        struct ring *requests = &session->channel.requests;
        if (ring_prepare_sleep(requests, requests->cursor)) {
            list_remove(&session->hot);
        } else {
            ring_cancel_sleep(requests);
            quiet = false;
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

static bool sleep_for(struct executor *executor, uint64_t ns) {
    struct timespec timeout = clock_timespec(ns);
    return ppoll(&(struct pollfd){.fd = executor->epoll, .events = POLLIN}, 1,
                 ns == NEVER ? NULL : &timeout, NULL) != 0;
}

static void trim(struct executor *executor) {
    pool_trim(&executor->device_pool);
    pool_trim(&executor->pinned_pool);
    ops_trim(executor);
    decoded_free_spares(&executor->spare_decoded);
    buffers_free_spares(executor);
    malloc_trim(0);
}

static void rest(struct executor *executor, uint64_t waited) {
    if (!list_empty(&executor->woken_ops) || !cool_sessions(executor, true))
        return;
    if (!list_empty(&executor->busy_queues)) {
        /* No driver has a good way to be woken, so look often enough to lose under 2%. */
        sleep_for(executor, min_u64(max_u64(waited / 64, 20 * NS_PER_US), NS_PER_MS));
    } else if (!sleep_for(executor, TRIM_AFTER_NS)) {
        trim(executor);
        sleep_for(executor, NEVER);
    }
}

void dispatch_forever(struct executor *executor) {
    struct spinner spinner = {0};
    bool waiting = false;
    uint64_t listened = 0, cooled = 0;
    for (;;) {
        bool worked = work(executor);
        uint64_t now = clock_now();
        if (worked && waiting)
            spin_end(&spinner, now);
        else if (!worked && !waiting)
            spin_start(&spinner, now);
        waiting = !worked;
        bool tired = waiting && !spin_again(&spinner, now);
        if (tired)
            rest(executor, now - spinner.started);
        if (tired || now - listened > LISTEN_EVERY_NS) {
            listen_once(executor);
            listened = clock_now();
        }
        if (now - cooled > COOL_EVERY_NS) {
            cool_sessions(executor, false);
            cooled = now;
        }
    }
}
