/* Waiting for jobs. The first thread that waits becomes the listener: it spins and sleeps on the
 * transport, and advances the queue for everybody. The others sleep on a condition variable until
 * their job has ended or the listener has left.
 *
 * A helper thread waits in the same way when jobs have to go on and no caller may be waiting. */
#pragma once

#include "client/lib/base/wait.h"
#include "client/lib/job/queue.h"

/* job_await() blocks until the job has ended or the wait has timed out, and says whether the job
 * has ended. An interrupt cancels the job, and the wait goes on. The caller holds the queue's lock,
 * which is released meanwhile. */
bool job_await(chipd_job *job, struct wait wait);

/* helper_wake_if_needed() sees to it that the jobs go on after the caller has returned. It starts
 * the helper thread the first time that one is needed. It needs the queue's lock. */
void helper_wake_if_needed(struct job_queue *queue);

/* helper_stop() blocks until the helper thread, if there is one, has exited. It must be called
 * without the lock. */
void helper_stop(struct job_queue *queue);
