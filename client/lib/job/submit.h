/* The ways into a job queue. These functions take the queue's lock, and any thread may call them.
 * If the planner fails, they return its status, and there is no job. */
#pragma once

#include "client/lib/job/queue.h"

/* A planner checks `spec`, and fills in the plan of a fresh job, and what it wants of its owner. It
 * runs under the queue's lock, and must not block. It must do nothing that would need undoing,
 * since its job may be dropped, and it may be called again for the same spec. */
typedef chipd_status job_planner(chipd_job *job, const void *spec);

/* job_submit() plans a job and starts it, and does not wait for it. The caller must give `*out` to
 * chipd_job_destroy(), unless the job is detached, in which case it must not use `*out` at all. */
chipd_status job_submit(struct job_queue *queue, job_planner *planner, const void *spec,
                        enum job_audience audience, chipd_job **out);

/* job_perform() plans a job, blocks until it has ended, and returns its outcome. An interrupt
 * cancels the job. */
chipd_status job_perform(struct job_queue *queue, job_planner *planner, const void *spec);

/* job_validate() only plans a job, to find out whether job_submit() would refuse it. */
chipd_status job_validate(struct job_queue *queue, job_planner *planner, const void *spec);
