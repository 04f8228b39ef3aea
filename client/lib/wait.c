/* Waiting for replies. One thread at a time listens to the carrier, without the lock; the others
 * wait for it to end their jobs or to leave. */
#include "client/lib/job.h"

#include "core/clock.h"

#include <poll.h>
#include <signal.h>

/* Until the replies have moved past `cursor`, or sooner. False if the worker has hung up. */
static bool listen_to_carrier(chipd_worker *worker, uint64_t cursor, uint64_t deadline) {
    struct ring *replies = worker->carrier->replies;
    uint64_t now = clock_now();
    spin_start(&worker->spinner, now);
    while (!ring_moved_past(replies, cursor) && now < deadline && spin_again(&worker->spinner, now))
        now = clock_now();
    struct pollfd fds[] = {{.fd = replies->bell, .events = POLLIN},
                           {.fd = worker->carrier->hangup}};
    while (!ring_moved_past(replies, cursor) && now < deadline && !worker->leaving &&
           !fds[1].revents) {
        deadline = min_u64(deadline, worker->next_stop);
        struct timespec timeout = clock_timespec(deadline - min_u64(deadline, now));
        if (ring_prepare_sleep(replies, cursor))
            ppoll(fds, COUNT_OF(fds), deadline == NEVER ? NULL : &timeout, NULL);
        ring_cancel_sleep(replies);
        if (fds[0].revents)
            bell_clear(replies->bell);
        now = clock_now();
    }
    spin_end(&worker->spinner, now);
    return !fds[1].revents;
}

static void await_change(chipd_worker *worker, uint64_t deadline) {
    if (worker->listening) {
        struct timespec until = clock_timespec(min_u64(deadline, INT64_MAX));
        pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &until);
        return;
    }
    uint64_t cursor = worker->carrier->replies->cursor;
    worker->listening = true;
    pthread_mutex_unlock(&worker->lock);
    bool connected = listen_to_carrier(worker, cursor, deadline);
    pthread_mutex_lock(&worker->lock);
    worker->listening = false;
    jobs_advance(worker);
    if (!connected)
        jobs_lose_connection(worker, LINK_LOST(&worker->link));
}

void job_await(chipd_job *job, uint64_t deadline) {
    chipd_worker *worker = job->worker;
    if (job->stage == JOB_ENDED)
        return;
    jobs_advance(worker);
    while (job->stage != JOB_ENDED && (deadline == NEVER || clock_now() < deadline))
        await_change(worker, deadline);
    if (!worker->listening)
        pthread_cond_broadcast(&worker->changed);
}

static bool needs_helper(const chipd_worker *worker) {
    return !list_empty(&worker->unsent) || worker->bulk_bytes ||
           (worker->event_fd >= 0 && !list_empty(&worker->active));
}

static void *help(void *data) {
    chipd_worker *worker = data;
    pthread_mutex_lock(&worker->lock);
    while (!worker->leaving) {
        if (needs_helper(worker)) {
            await_change(worker, NEVER);
        } else {
            pthread_cond_broadcast(&worker->changed);
            pthread_cond_wait(&worker->helper_wanted, &worker->lock);
        }
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

void helper_wake_if_needed(chipd_worker *worker) {
    if (!needs_helper(worker))
        return;
    pthread_cond_signal(&worker->helper_wanted);
    if (worker->has_helper)
        return;
    /* The program's signals are not for our thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    worker->has_helper = pthread_create(&worker->helper, NULL, help, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    /* An event loop would wait for ever. Anyone else moves the jobs along by waiting. */
    if (!worker->has_helper && worker->event_fd >= 0)
        jobs_lose_connection(worker, FAIL(CHIPD_ERR_NO_MEMORY, "cannot start a thread"));
}

void helper_stop(chipd_worker *worker) {
    if (!worker->has_helper)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->leaving = true;
    pthread_cond_signal(&worker->helper_wanted);
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    bell_ring(worker->carrier->replies->bell);
    pthread_join(worker->helper, NULL);
}
