/* --check, which finds writes past a tensor's ends and writes to inputs.
 *
 * Each tensor goes into the middle of a larger resident one, on which the kernel works in place.
 * The bytes on either side are its guard zones. */
#pragma once

#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"

#include <chipd/chipd.h>

/* guards_run() calls `run` with every tensor between guard zones. It fails if a zone or an input
 * has changed. Only otherwise does it copy the results to the bindings. */
void guards_run(struct submission *submission, struct variant *variant,
                void (*run)(const struct submission *, struct variant *, const chipd_args *,
                            const chipd_launch *));
