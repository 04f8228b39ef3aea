/* The sizes of --grid, --block, --offset and --local. A size is made of numbers and macros, which
 * are multiplied and divided from the left. */
#pragma once

#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/sweep_point.h"

#include <stdint.h>

/* sizes_parse() reads a text such as "256/WPT,TILE" or "16x16", and returns the number of axes. It
 * fails for a size below `least`. Macros come from -D and from `point`, which may be NULL. */
uint32_t sizes_parse(const struct command *command, const struct sweep_point *point,
                     enum option_id option, const char *text, uint64_t least, uint64_t *sizes,
                     uint32_t most_axes);
