/* Stopping the jobs that are cancelled or past their deadline before the worker has them. The
 * worker stops the others. These functions need the queue's lock. */
#pragma once

#include "client/lib/job/queue.h"

/* job_schedule_stop() sees to it that the queue is looked at when an unsent job has to stop. */
void job_schedule_stop(chipd_job *job);

/* job_queue_stop_due() fails the unsent jobs whose time has come, and ends those of them that have
 * not begun. It reads the clock only if a stop is scheduled. */
void job_queue_stop_due(struct job_queue *queue);
