/* The sizes of --grid, --block, --offset and --local. */
#pragma once

#include "command.h"
#include "variant.h"

/* From such as "256/WPT,TILE" or "16x16". Returns the number of axes. `variant` may be NULL. */
uint32_t sizes_parse(const struct command *command, const struct variant *variant,
                     enum option option, const char *text, uint64_t least, uint64_t *sizes,
                     uint32_t most_axes);
