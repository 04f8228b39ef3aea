/* The shape of a launch, from the command line. */
#include "outcome.h"
#include "sizes.h"
#include "submission.h"

#include <string.h>

static uint32_t read_axes(const struct command *command, const struct variant *variant,
                          enum option option, uint64_t least, uint64_t sizes[3]) {
    const struct setting *swept =
        option == OPTION_OFFSET ? NULL : variant_find(variant, option_name(option) + strlen("--"));
    const char *text = swept ? swept->value : command->values[option];
    return text ? sizes_parse(command, variant, option, text, least, sizes, 3) : 0;
}

chipd_launch launch_from(const struct command *command, const struct variant *variant) {
    chipd_launch launch = {0};
    launch.rank = read_axes(command, variant, OPTION_GRID, 0, launch.grid);
    read_axes(command, variant, OPTION_BLOCK, 1, launch.block);
    read_axes(command, variant, OPTION_OFFSET, 0, launch.offset);
    const char *groups = command->values[OPTION_BLOCK_DIM];
    if (groups && launch.rank)
        fail_usage("give --grid or --block-dim, not both");
    if (groups)
        launch.block_dim = (uint32_t)parse_count(OPTION_BLOCK_DIM, groups, 1, UINT32_MAX);
    return launch;
}
