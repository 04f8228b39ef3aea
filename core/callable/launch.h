/* From the launch that was asked for to the one that the device gets. Pure. */
#pragma once

#include <chipd/chipd.h>

/* What one kernel allows on one device. */
struct launch_limits {
    uint64_t max_block_items;
    uint64_t max_block[3];
    uint64_t required_block[3]; /* zeros if the kernel leaves it open */
};

/* One past the last axis that is not 0. */
uint32_t launch_axes(const uint64_t sizes[3]);
bool launch_names_grid(const chipd_launch *launch);

/* Fills in `rank` and `grid`, with 1 on the unused axes. `block` is whole, or all zeros to let the
 * driver choose. `block_dim` stands in where `asked` has neither a grid nor its own. */
chipd_status launch_resolve(const chipd_launch *asked, const struct launch_limits *limits,
                            uint32_t block_dim, chipd_launch *out);

static inline bool launch_is_empty(const chipd_launch *resolved) {
    return !resolved->grid[0] || !resolved->grid[1] || !resolved->grid[2];
}
