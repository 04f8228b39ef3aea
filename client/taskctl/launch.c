/* The shape of a launch, from the command line. */
#include "outcome.h"
#include "submission.h"

#include <ctype.h>
#include <string.h>

/* The value of the last of the variant's macros and of -D that has this name; else the name. */
static const char *value_of_macro(const struct command *command, const struct variant *variant,
                                  const char *name) {
    const char *prefix = format("%s=", name), *value = name;
    for (size_t i = 0; i < command->given_count + (variant ? variant->macro_count : 0); i++) {
        const char *macro = i >= command->given_count ? variant->macros[i - command->given_count]
                            : command->given[i].option == OPTION_DEFINE ? command->given[i].value
                                                                        : "";
        if (strncmp(macro, prefix, strlen(prefix)) == 0)
            value = macro + strlen(prefix);
    }
    return value;
}

static uint32_t read_axes(const struct command *command, const struct variant *variant,
                          enum option option, uint64_t least, uint64_t sizes[3]) {
    const char *text = option == OPTION_BLOCK && variant && variant->block
                           ? variant->block
                           : command->values[option];
    uint32_t rank = 0;
    for (char *rest = text ? format("%s", text) : NULL; rest; rank++) {
        if (rank == 3)
            fail_usage("%s has at most 3 axes", option_name(option));
        const char *size = strsep(&rest, isdigit((unsigned char)*rest) ? ",x" : ",");
        sizes[rank] = parse_count(option, value_of_macro(command, variant, size), least, INT64_MAX);
    }
    return rank;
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
