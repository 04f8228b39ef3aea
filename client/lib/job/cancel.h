/* Cancelling one job, or all jobs of a queue. These functions take the queue's lock, and may block
 * until the supervisor answers. */
#pragma once

#include "client/lib/job/queue.h"

/* job_cancel() asks for the job to end soon, and does not wait for that. It does nothing to a job
 * that has ended, or to a copy that has begun to move its chunks. */
chipd_status job_cancel(chipd_job *job);

/* job_queue_abandon() cancels and ends every job, and gives the connection up. */
void job_queue_abandon(struct job_queue *queue);
