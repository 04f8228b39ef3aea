/* Taking in the replies to a job's calls, and delivering its outputs to the caller's memory. These
 * functions need the queue's lock, and never block. */
#pragma once

#include "client/lib/job/queue.h"

/* job_take_reply() applies the reply to one of the job's calls. If the reply is an error, or makes
 * no sense, the job fails. The frame is not used afterwards. */
void job_take_reply(chipd_job *job, const struct call *call, const struct frame *frame);

/* job_deliver_held_outputs() delivers the inline outputs that came too early, if there are any. */
void job_deliver_held_outputs(chipd_job *job);
