#include "daemon/executor/event_loop.h"

#include "daemon/executor/base/events.h"
#include "daemon/executor/requests/requests.h"
#include "daemon/executor/scheduler/active_queue.h"
#include "daemon/executor/scheduler/completion.h"
#include "daemon/executor/scheduler/health.h"
#include "daemon/executor/scheduler/ordering.h"
#include "daemon/executor/scheduler/stopping.h"
#include "proto/channel/spin.h"

#include <malloc.h>
#include <poll.h>
#include <sys/epoll.h>

/* The loop takes up this many requests of one session before the next session has its turn. */
#define REQUESTS_PER_TURN 16
/* A loop that is awake looks for doorbells and commands this often. */
#define LISTEN_EVERY_NS (100 * NS_PER_US)
/* It stops polling the sessions that have fallen silent this often. */
#define SWEEP_EVERY_NS (10 * NS_PER_MS)
/* An executor that is idle for this long gives back the memory in its pools. */
#define TRIM_AFTER_NS (10 * NS_PER_S)

/* What wakes the loop, besides a channel's doorbell. The ids of channels start above these. */
enum {
    WAKE_COMMANDS = 1,
    WAKE_THREADS = 2
};

/* ---- Sessions ---- */

static bool watch(struct event_loop *loop, int fd, uint32_t events, uint64_t meaning) {
    struct epoll_event event = {.events = events, .data.u64 = meaning};
    return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

chipd_status event_loop_init(struct event_loop *loop, struct services *services,
                             void (*on_commands)(struct event_loop *loop)) {
    *loop = (struct event_loop){
        .services = services, .on_commands = on_commands, .epoll = epoll_create1(EPOLL_CLOEXEC)};
    list_init(&loop->polled_sessions);
    if (!watch(loop, services->orchestrators->bell, EPOLLIN | EPOLLET, WAKE_THREADS) ||
        !watch(loop, services->loaders->bell, EPOLLIN | EPOLLET, WAKE_THREADS) ||
        !watch(loop, EXECUTOR_CONTROL_FD, EPOLLIN, WAKE_COMMANDS))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "the executor cannot watch its descriptors");
    return CHIPD_OK;
}

static void start_polling(struct event_loop *loop, struct session *session) {
    if (session->state != SESSION_OPEN || !list_empty(&session->polling.link))
        return;
    ring_cancel_sleep(&session->channel.requests);
    session->polling.has_spoken = true;
    list_append(&loop->polled_sessions, &session->polling.link);
}

chipd_status event_loop_add_session(struct event_loop *loop, struct session *session) {
    /* The bell is watched by its edges, so that the loop never reads a descriptor that the client
     * could make block. */
    if (!watch(loop, session->channel.requests.bell, EPOLLIN | EPOLLET, session->id))
        return FAIL_ERRNO(CHIPD_ERR_NO_MEMORY, "cannot watch a channel");
    start_polling(loop, session);
    return CHIPD_OK;
}

void event_loop_remove_session(struct event_loop *loop, struct session *session) {
    list_remove(&session->polling.link);
    if (session->state != SESSION_ANNOUNCED)
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, session->channel.requests.bell, NULL);
}

/* A full queue pushes back. Each connection may have one request all the same, so none starves. */
static bool has_room_for_request(const struct session *session) {
    const struct scheduler *scheduler = session->scheduler;
    return session->ops < CHANNEL_DEPTH && scheduler->ops.in_use < JOURNAL_ENTRIES &&
           (!session->ops || quota_has_room(&scheduler->context->quota, REQUESTS, 1));
}

/* This says whether it has started a request of the session. */
static bool serve(struct event_loop *loop, struct session *session) {
    uint64_t cancellations = session->channel.cancelled->changes;
    if (cancellations != session->polling.cancellations) {
        session->polling.cancellations = cancellations;
        scheduler_look_for_stops(session->scheduler);
    }
    complete_deferred_frees(session);
    bool has_worked = requests_resume(loop->services, session);
    for (int i = 0; i < REQUESTS_PER_TURN && has_room_for_request(session); i++) {
        struct record record;
        chipd_status status = ring_peek(&session->channel.requests, &record);
        if (status && status != CHIPD_PENDING)
            session_break(session, status);
        if (status)
            break;
        has_worked = true;
        session->polling.has_spoken = true;
        request_begin(loop->services, op_take_up(session, &record), record.since);
    }
    return has_worked;
}

static bool serve_all(struct event_loop *loop) {
    bool has_worked = false;
    struct session *first_served = NULL;
    LIST_EACH(session, &loop->polled_sessions, struct session, polling.link) {
        if (serve(loop, session)) {
            has_worked = true;
            if (!first_served && session->state == SESSION_OPEN)
                first_served = session;
        }
        scheduler_flush(loop->services->scheduler);
    }
    /* That one goes last next time. Otherwise it would get all the room that a full queue makes. */
    if (first_served) {
        list_remove(&first_served->polling.link);
        list_append(&loop->polled_sessions, &first_served->polling.link);
    }
    return has_worked;
}

/* This leaves sessions to their doorbells: all, or only those that have been silent. A session
 * stays polled if it has no room or has ops that wait in it, since something else will wake the
 * loop for those. It returns false if a request or a cancellation has come meanwhile. */
static bool stop_polling(struct event_loop *loop, bool all) {
    bool is_quiet = true;
    LIST_EACH(session, &loop->polled_sessions, struct session, polling.link) {
        bool has_spoken = session->polling.has_spoken;
        session->polling.has_spoken = false;
        if ((has_spoken && !all) || !has_room_for_request(session))
            continue;
        struct ring *requests = &session->channel.requests;
        if (!ring_prepare_sleep(requests, requests->cursor) ||
            session->channel.cancelled->changes != session->polling.cancellations) {
            ring_cancel_sleep(requests);
            is_quiet = false;
        } else if (list_empty(&session->backlog) && list_empty(&session->deferred)) {
            list_remove(&session->polling.link);
        }
    }
    return is_quiet;
}

/* ---- One turn ---- */

/* This says whether any of the pool's work had finished. */
static bool collect_work(struct scheduler *scheduler, struct thread_pool *pool) {
    bool any = false;
    struct work_item *item;
    while ((item = thread_pool_take_finished(pool))) {
        health_check(scheduler, item->outcome, 0);
        item->done(item);
        any = true;
    }
    return any;
}

bool event_loop_turn(struct event_loop *loop) {
    struct services *services = loop->services;
    struct scheduler *scheduler = services->scheduler;
    if (scheduler->now >= scheduler->alarm)
        scheduler_look_for_stops(scheduler);
    bool has_worked = collect_work(scheduler, services->loaders);
    /* An isolated run may have been waiting for the compiler. */
    if (has_worked)
        scheduler->admission.may_release = true;
    has_worked |= collect_work(scheduler, services->orchestrators);
    has_worked |= scheduler_poll(scheduler);
    has_worked |= scheduler_release_held(scheduler);
    has_worked |= scheduler_resume_woken(scheduler);
    scheduler_flush(scheduler);
    has_worked |= serve_all(loop);
    return has_worked;
}

/* ---- Waiting ---- */

/* This takes the doorbells and the commands that have come, without waiting. */
static void listen_once(struct event_loop *loop) {
    struct epoll_event events[64];
    int count = epoll_wait(loop->epoll, events, COUNT_OF(events), 0);
    for (int i = 0; i < count; i++) {
        struct session *session = map_get(&loop->services->scheduler->sessions, events[i].data.u64);
        if (session)
            start_polling(loop, session);
        else if (events[i].data.u64 == WAKE_COMMANDS)
            loop->on_commands(loop);
    }
}

/* This says whether there is something to do: a descriptor is ready, or the alarm is due. */
static bool sleep_until(struct event_loop *loop, uint64_t when) {
    const struct scheduler *scheduler = loop->services->scheduler;
    bool has_alarm = scheduler->ops.in_use && scheduler->alarm < when;
    if (has_alarm)
        when = scheduler->alarm;
    struct timespec timeout = clock_timespec(when - min_u64(when, scheduler->now));
    int ready = ppoll(&(struct pollfd){.fd = loop->epoll, .events = POLLIN}, 1,
                      when == NEVER ? NULL : &timeout, NULL);
    return ready != 0 || has_alarm;
}

static void trim(struct scheduler *scheduler) {
    device_context_trim(scheduler->context);
    scheduler_trim(scheduler);
    buffer_table_trim(scheduler->buffers);
    malloc_trim(0);
}

/* What the pools keep idle counts against the user's other tenants. So they are emptied when one of
 * those has been refused memory. */
static void trim_after_quota_refusal(struct event_loop *loop) {
    struct device_context *context = loop->services->scheduler->context;
    uint32_t refusals = context->quota.counters->refusals;
    if (refusals != loop->quota_refusals)
        device_context_trim(context);
    loop->quota_refusals = refusals;
}

void event_loop_retire_if_idle(struct event_loop *loop) {
    struct scheduler *scheduler = loop->services->scheduler;
    if (scheduler->ops.in_use || scheduler->buffers->on_device || scheduler->loaders->unfinished ||
        !list_empty(&loop->polled_sessions))
        return;
    struct session *session;
    MAP_EACH(session, &scheduler->sessions)
        if (!list_empty(&session->profiles.profiles))
            return;
    event_announce(CHIPD__EVENT__KIND__RETIRING);
    _exit(EXIT_SUCCESS);
}

/* The device has no work, so this sleeps until there is something to do. It trims and tries to
 * retire on the way, once each. */
static void sleep_while_idle(struct event_loop *loop) {
    struct scheduler *scheduler = loop->services->scheduler;
    uint64_t trim_at = scheduler->now + TRIM_AFTER_NS;
    uint64_t retire_at = clock_after_ms(scheduler->now, loop->idle_ms);
    while (!sleep_until(loop, min_u64(trim_at, retire_at))) {
        if (retire_at <= trim_at) {
            event_loop_retire_if_idle(loop);
            retire_at = NEVER;
        } else {
            trim(scheduler);
            trim_at = NEVER;
        }
        scheduler->now = clock_now();
    }
}

static void sleep_after_spinning(struct event_loop *loop, uint64_t waited_ns) {
    struct scheduler *scheduler = loop->services->scheduler;
    bool has_work = !list_empty(&scheduler->woken) || scheduler->admission.may_release;
    if (has_work || !stop_polling(loop, true))
        return;
    if (list_empty(&scheduler->busy_queues))
        sleep_while_idle(loop);
    else
        sleep_until(loop, scheduler->now + poll_interval_ns(waited_ns));
}

void event_loop_run(struct event_loop *loop) {
    struct scheduler *scheduler = loop->services->scheduler;
    struct journal *journal = scheduler->context->journal;
    /* Spinning may pay for the device and not for the next request, or the other way round. */
    struct spinner for_requests = {0}, for_device = {0}, *spinner = &for_requests;
    bool is_waiting = false;
    uint64_t listened_at = 0, swept_at = 0, counted_until = scheduler->now;
    for (uint64_t heartbeat = 1;; heartbeat++) {
        if (scheduler->admission.runs || !list_empty(&scheduler->busy_queues))
            measure_add(&journal->measures.busy_ns, scheduler->now - counted_until);
        counted_until = scheduler->now;

        bool has_worked = event_loop_turn(loop);
        atomic_store_explicit(&journal->beats, heartbeat, memory_order_relaxed);
        uint64_t now = clock_now();
        scheduler->now = now;

        if (has_worked && is_waiting) {
            spin_end(spinner, now);
        } else if (!has_worked && !is_waiting) {
            spinner = scheduler->ops.in_use ? &for_device : &for_requests;
            spin_start(spinner, now);
        }
        is_waiting = !has_worked;
        bool has_spun_enough = is_waiting && !spin_again(spinner, now);
        if (has_spun_enough)
            sleep_after_spinning(loop, now - spinner->started);
        if (has_spun_enough || now - listened_at > LISTEN_EVERY_NS) {
            listen_once(loop);
            listened_at = clock_now();
            scheduler->now = listened_at;
        }
        if (now - swept_at > SWEEP_EVERY_NS) {
            stop_polling(loop, false);
            trim_after_quota_refusal(loop);
            swept_at = now;
        }
    }
}
