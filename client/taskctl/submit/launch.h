/* The shape of a launch: what the command line gives, and the grid that the library chooses if it
 * gives none. Every variant here must be prepared. */
#pragma once

#include "client/taskctl/command/command.h"
#include "client/taskctl/operands/sweep_point.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"

#include <chipd/chipd.h>

/* launch_from() reads --grid, --block, --offset and --block-dim. `point` may be NULL. */
chipd_launch launch_from(const struct command *command, const struct sweep_point *point);
/* launch_default_grid() returns the grid that the library chooses, such as "64", or else NULL. */
const char *launch_default_grid(const struct submission *submission, const struct variant *variant);
/* launch_with_grid() returns the variant's launch with that grid written out. */
chipd_launch launch_with_grid(const struct submission *submission, const struct variant *variant);
/* launch_lacks_grid() says whether the library will refuse the variant for want of a grid. */
bool launch_lacks_grid(const struct submission *submission, const struct variant *variant);
