/* Which backend an executor uses. The tests' daemon has a choice of its own. */
#include "daemon/backend/backend.h"

#include <stdlib.h>

const struct backend *backend_choose(void) {
    return getenv("CHIPD_HOLLOW") ? &hollow_backend : &opencl_backend;
}
