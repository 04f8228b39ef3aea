/* Turning the launch that a caller asks for into the one that the device gets. Pure. */
#pragma once

#include <chipd/chipd.h>

/* What one kernel allows on one device. */
struct launch_limits {
    uint64_t max_block_items;   /* work-items in a whole group */
    uint64_t max_block[3];      /* work-items along each axis of a group */
    uint64_t required_block[3]; /* zeros if the kernel leaves it open */
};

/* launch_axes() returns how many axes a grid, block or offset has: one past the last that is not
 * 0. */
uint32_t launch_axes(const uint64_t sizes[3]);
/* launch_names_grid() says whether the launch has a grid of its own, even an empty one. */
bool launch_names_grid(const chipd_launch *launch);

/* launch_resolve() checks a launch against the limits, and fills in its defaults. `out` gets a rank
 * and a grid, with 1 on the unused axes. Its block has all three axes, or is all zeros to let the
 * driver choose. `block_dim` is the number of groups if `asked` has neither a grid nor a
 * block_dim. */
chipd_status launch_resolve(const chipd_launch *asked, const struct launch_limits *limits,
                            uint32_t block_dim, chipd_launch *out);

/* launch_is_empty() says whether a resolved launch has no work-items. */
static inline bool launch_is_empty(const chipd_launch *resolved) {
    return !resolved->grid[0] || !resolved->grid[1] || !resolved->grid[2];
}
