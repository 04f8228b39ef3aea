/* Device selectors: "backend:type:index" with any part left out, or a UUID. Pure. */
#pragma once

#include <chipd/chipd.h>

/* Whether the selector allows devices[candidate]. An index counts among the devices of the named
 * backend and type, in the order of the list, which has the best device first. NULL and "" allow
 * any. Fails only for a selector that cannot be read. */
chipd_status selector_allows(const char *selector, const chipd_device_info *const *devices,
                             size_t candidate, bool *allowed);
/* The first device that the selector allows. The error lists the devices. */
chipd_status selector_choose(const char *selector, const chipd_device_info *const *devices,
                             size_t count, size_t *chosen);
/* Only whether the selector can be read. */
/* "opencl" or "cuda"; NULL if it names neither. */
const char *selector_backend(const char *selector);
chipd_status selector_check(const char *selector);
