/* When an executor dies, its successor takes up the requests that are still in the ring. But a
 * job's temporary buffers have died too, so a job that has any must start again from the caller's
 * memory. These functions need the queue's lock. */
#pragma once

#include "client/lib/job/queue.h"

/* job_prepare_retry() takes the worker's word that the job's buffers are lost. It fails the job, so
 * that this attempt winds down, and makes a retry due if one is safe. `suspicion` is passed on with
 * the next attempt, and may be NULL. */
void job_prepare_retry(chipd_job *job, Chipd__Suspicion *suspicion);

/* job_retry() begins the next attempt of a job that has freed its buffers. The job goes back to its
 * old place among the unsent ones. */
void job_retry(chipd_job *job);
