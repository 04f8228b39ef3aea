/* A launch is resolved in this order: its block, its grid, and then the two against each other. */
#include "core/callable/launch.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <inttypes.h>
#include <string.h>

/* A group has this many work-items when only the number of groups is given. */
#define DEFAULT_BLOCK 256

uint32_t launch_axes(const uint64_t sizes[3]) {
    uint32_t axes = 3;
    while (axes && !sizes[axes - 1])
        axes--;
    return axes;
}

static const char *format_sizes(struct text text, const uint64_t sizes[3], uint32_t rank) {
    for (uint32_t i = 0; i < rank; i++)
        text_add(&text, "%s%" PRIu64, i ? "," : "", sizes[i]);
    return text.buffer;
}
#define FORMAT_SIZES(sizes, rank) format_sizes(TEXT_ON_STACK(72), sizes, rank)

bool launch_names_grid(const chipd_launch *launch) {
    return launch->rank || launch_axes(launch->grid);
}

/* resolve_block() takes the kernel's required block if the launch names none. Otherwise it checks
 * the launch's block, and sets the axes that it leaves out to 1. */
static chipd_status resolve_block(chipd_launch *launch, const struct launch_limits *limits) {
    uint32_t axes = launch_axes(launch->block);
    if (!axes) {
        memcpy(launch->block, limits->required_block, sizeof launch->block);
        return CHIPD_OK;
    }
    uint64_t items = 1;
    for (uint32_t i = 0; i < 3; i++) {
        if (i >= axes)
            launch->block[i] = 1;
        if (!launch->block[i] || launch->block[i] > limits->max_block[i])
            return FAIL(CHIPD_ERR_ARGUMENT,
                        "block %s: the device takes 1 to %" PRIu64 " on axis %u",
                        FORMAT_SIZES(launch->block, axes), limits->max_block[i], i);
        items *= launch->block[i];
    }
    if (limits->required_block[0]) {
        if (memcmp(launch->block, limits->required_block, sizeof launch->block) != 0)
            return FAIL(CHIPD_ERR_ARGUMENT, "got block %s, but the kernel requires %s",
                        FORMAT_SIZES(launch->block, axes), FORMAT_SIZES(limits->required_block, 3));
    } else if (items > limits->max_block_items) {
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "block %s has %" PRIu64 " work-items, and this kernel can have %" PRIu64,
                    FORMAT_SIZES(launch->block, axes), items, limits->max_block_items);
    }
    return CHIPD_OK;
}

static void grid_from_groups(chipd_launch *launch, const struct launch_limits *limits,
                             uint32_t groups) {
    if (!launch->block[0]) {
        launch->block[0] = min_u64(DEFAULT_BLOCK, limits->max_block_items);
        launch->block[1] = launch->block[2] = 1;
    }
    memcpy(launch->grid, launch->block, sizeof launch->grid);
    launch->grid[0] *= groups;
    launch->rank = 3;
    while (launch->rank > 1 && launch->block[launch->rank - 1] == 1)
        launch->rank--;
}

static chipd_status check_grid(const chipd_launch *launch) {
    int64_t items = 1;
    for (uint32_t i = 0; i < 3; i++) {
        if (launch->block[i] && launch->grid[i] % launch->block[i])
            return FAIL(CHIPD_ERR_ARGUMENT, "block %s does not divide grid %s",
                        FORMAT_SIZES(launch->block, max_u64(launch->rank, i + 1)),
                        FORMAT_SIZES(launch->grid, launch->rank));
        if (__builtin_mul_overflow(items, launch->grid[i], &items) ||
            !range_inside(launch->offset[i], launch->grid[i], INT64_MAX))
            return FAIL(CHIPD_ERR_LIMIT, "grid %s, with its offset, overflows 63 bits",
                        FORMAT_SIZES(launch->grid, launch->rank));
    }
    return CHIPD_OK;
}

chipd_status launch_resolve(const chipd_launch *asked, const struct launch_limits *limits,
                            uint32_t block_dim, chipd_launch *out) {
    *out = *asked;
    if (out->rank > 3)
        return FAIL(CHIPD_ERR_ARGUMENT, "a grid has 1 to 3 axes, not %u", out->rank);
    TRY(resolve_block(out, limits));
    if (!launch_names_grid(asked))
        grid_from_groups(out, limits, asked->block_dim ? asked->block_dim : block_dim);
    else if (!out->rank)
        out->rank = launch_axes(asked->grid);
    if (launch_axes(asked->grid) > out->rank || launch_axes(asked->offset) > out->rank)
        return FAIL(CHIPD_ERR_ARGUMENT, "the grid or its offset has more than %u axes", out->rank);
    for (uint32_t i = out->rank; i < 3; i++)
        out->grid[i] = 1;
    return check_grid(out);
}
