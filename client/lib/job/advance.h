/* Moving a queue's jobs through their states. These functions need the queue's lock, and never
 * block. */
#pragma once

#include "client/lib/job/queue.h"

/* job_queue_advance() takes the replies that have come, and takes every job as far as it can go.
 * Jobs begin, and send their main requests, in the order submitted. If the connection turns out to
 * be of no more use, it aborts the queue. */
void job_queue_advance(struct job_queue *queue);

/* job_queue_abort() ends every job with the thread's error, and makes later submissions fail. */
void job_queue_abort(struct job_queue *queue, chipd_status status);
