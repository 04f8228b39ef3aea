/* Device selectors: "backend:type:index" with any part left out, or a UUID. Pure. */
#pragma once

#include <chipd/chipd.h>

/* selector_allows() sets `*allowed` to whether the selector allows devices[candidate]. An index
 * counts among the devices of one backend and the named type, in the order of the list, which has
 * the best device first. NULL and "" allow any device. It fails only for a selector that cannot be
 * read. */
chipd_status selector_allows(const char *selector, const chipd_device_info *const *devices,
                             size_t candidate, bool *allowed);
/* selector_choose() gives the index of the first device that the selector allows. The error lists
 * the devices. */
chipd_status selector_choose(const char *selector, const chipd_device_info *const *devices,
                             size_t count, size_t *chosen);
/* selector_backend() returns "opencl" or "cuda", or NULL if the selector names neither. */
const char *selector_backend(const char *selector);
/* selector_check() refuses a selector that cannot be read. */
chipd_status selector_check(const char *selector);
