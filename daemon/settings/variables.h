/* Settings in the environment, where cache-dir is CHIPD_CACHE_DIR. */
#pragma once

#include "daemon/settings/assignment.h"

/* variables_read() adds the settings in the environment to `out`. A variable that is empty counts
 * as unset. With `is_private`, it passes over the variables that are meant for a service. */
chipd_status variables_read(bool is_private, struct arena *arena, struct assignments *out);
