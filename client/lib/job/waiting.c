/* The listener, the threads that wait behind it, and the helper thread. */
#include "client/lib/job/waiting.h"

#include "client/lib/base/process.h"
#include "client/lib/job/advance.h"
#include "client/lib/job/cancel.h"

#include <poll.h>

/* ---- The listener ---- */

/* await_reply() blocks until the replies have moved past `cursor`, or until there is another reason
 * to look at the queue. It runs without the lock, and returns false if the worker has hung up. */
static bool await_reply(struct job_queue *queue, uint64_t cursor, uint64_t wake_time) {
    const struct transport *transport = queue->connection->transport;
    struct ring *replies = transport->replies;
    struct spinner *spinner = &queue->waiters.spinner;
    uint64_t now = clock_now();
    spin_start(spinner, now);
    while (!ring_moved_past(replies, cursor) && now < wake_time && spin_again(spinner, now))
        now = clock_now();

    bool has_hung_up = false;
    while (!ring_moved_past(replies, cursor) && now < wake_time && !queue->waiters.must_leave &&
           !has_hung_up) {
        wake_time = min_u64(wake_time, queue->next_stop);
        struct timespec timeout = clock_timespec(wake_time > now ? wake_time - now : 0);
        struct pollfd fds[] = {{.fd = replies->bell, .events = POLLIN},
                               {.fd = transport->hangup_fd}};
        if (ring_prepare_sleep(replies, cursor))
            ppoll(fds, COUNT_OF(fds), wake_time == NEVER ? NULL : &timeout, NULL);
        ring_cancel_sleep(replies);
        if (fds[0].revents)
            bell_clear(replies->bell);
        has_hung_up = fds[1].revents != 0;
        now = clock_now();
    }
    spin_end(spinner, now);
    return !has_hung_up;
}

static void listen_and_advance(struct job_queue *queue, uint64_t wake_time) {
    uint64_t cursor = queue->connection->transport->replies->cursor;
    queue->waiters.has_listener = true;
    pthread_mutex_unlock(&queue->lock);
    bool is_connected = await_reply(queue, cursor, wake_time);
    pthread_mutex_lock(&queue->lock);
    queue->waiters.has_listener = false;
    job_queue_advance(queue);
    if (!is_connected)
        job_queue_abort(queue, LINK_LOST(&queue->connection->link));
}

/* A thread that stops waiting calls offer_listening(), so that another can become the listener. */
static void offer_listening(struct job_queue *queue) {
    if (!queue->waiters.has_listener)
        pthread_cond_broadcast(&queue->waiters.changed);
}

/* wait_on_queue() is wait_on() for a condition that only the queue's advance can bring about. */
static enum wait_result wait_on_queue(struct wait *wait, struct job_queue *queue) {
    if (queue->waiters.has_listener)
        return wait_on(wait, &queue->waiters.changed, &queue->lock);
    if (wait_is_due(wait)) {
        offer_listening(queue);
        return wait_expire(wait, &queue->lock);
    }
    listen_and_advance(queue, wait_wake_time(wait));
    return WAIT_AGAIN;
}

bool job_await(chipd_job *job, struct wait wait) {
    struct job_queue *queue = job->queue;
    if (job->state == JOB_ENDED)
        return true;
    job_queue_advance(queue);
    enum wait_result result = WAIT_AGAIN;
    while (job->state != JOB_ENDED && result != WAIT_TIMED_OUT) {
        result = wait_on_queue(&wait, queue);
        if (result == WAIT_INTERRUPTED) {
            pthread_mutex_unlock(&queue->lock);
            job_cancel(job);
            pthread_mutex_lock(&queue->lock);
        }
    }
    offer_listening(queue);
    return job->state == JOB_ENDED;
}

/* ---- The helper ---- */

/* is_awaited_elsewhere() says whether somebody waits for a callback or on the event descriptor.
 * Such a waiter does not advance the queue. */
static bool is_awaited_elsewhere(const struct job_queue *queue) {
    return queue->callback_count ||
           (queue->completions.event_fd >= 0 && !list_empty(&queue->active));
}

static bool needs_helper(const struct job_queue *queue) {
    return !list_empty(&queue->unsent) || queue->bulk_bytes || is_awaited_elsewhere(queue);
}

static void *run_helper(void *data) {
    struct job_queue *queue = data;
    struct wait forever = wait_until(NEVER);
    pthread_mutex_lock(&queue->lock);
    while (!queue->waiters.must_leave) {
        if (needs_helper(queue)) {
            wait_on_queue(&forever, queue);
        } else {
            offer_listening(queue);
            pthread_cond_wait(&queue->waiters.helper_wanted, &queue->lock);
        }
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

void helper_wake_if_needed(struct job_queue *queue) {
    struct job_waiters *waiters = &queue->waiters;
    if (!needs_helper(queue))
        return;
    pthread_cond_signal(&waiters->helper_wanted);
    if (waiters->has_helper)
        return;
    chipd_status status = thread_start(&waiters->helper, run_helper, queue);
    waiters->has_helper = !status;
    /* Other jobs go on when their caller waits for them. These would never end. */
    if (status && is_awaited_elsewhere(queue))
        job_queue_abort(queue, status);
}

void helper_stop(struct job_queue *queue) {
    struct job_waiters *waiters = &queue->waiters;
    if (!waiters->has_helper)
        return;
    pthread_mutex_lock(&queue->lock);
    waiters->must_leave = true;
    pthread_cond_signal(&waiters->helper_wanted);
    pthread_cond_broadcast(&waiters->changed);
    pthread_mutex_unlock(&queue->lock);
    job_queue_wake_listener(queue);
    pthread_join(waiters->helper, NULL);
}
