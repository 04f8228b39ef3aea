/* What connect.c offers besides its public calls. */
#pragma once

#include <chipd/chipd.h>

/* worker_refresh_info() greets the worker again, and blocks until `info` is up to date. What the
 * old `info` pointed to stays valid. */
chipd_status worker_refresh_info(chipd_worker *worker);
