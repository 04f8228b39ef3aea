/* What group_job.c offers besides its public calls. */
#pragma once

#include "client/lib/group/group.h"

/* canceller_start() starts the thread that cancels the parts of the group's jobs. */
chipd_status canceller_start(chipd_group *group);

/* canceller_stop() blocks until that thread has exited. The group must have no jobs. */
void canceller_stop(chipd_group *group);

/* group_jobs_destroy_all() cancels the group's jobs, blocks until they have ended, and frees them.
 */
void group_jobs_destroy_all(chipd_group *group);
