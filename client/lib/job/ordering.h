/* Jobs must behave as if they ran one after another, in the order submitted. The executor sees to
 * that for the memory that it reaches itself. These rules see to it for the memory that the library
 * reads and writes, and for jobs that may be retried.
 *
 * Each function needs the queue's lock, and changes nothing. */
#pragma once

#include "client/lib/job/job.h"

/* job_must_wait_to_begin() says whether an earlier job has yet to write one of the job's inputs. */
bool job_must_wait_to_begin(const chipd_job *job);

/* job_must_wait_to_send() says whether the job's main request would conflict with the retry of an
 * earlier job. */
bool job_must_wait_to_send(const chipd_job *job);

/* job_must_wait_to_deliver() says whether an earlier job may yet use memory to which the library is
 * to write the job's outputs. */
bool job_must_wait_to_deliver(const chipd_job *job);
