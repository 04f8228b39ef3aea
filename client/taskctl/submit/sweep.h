/* --sweep: every combination of sizes, macros and scalars, checked and ranked. */
#pragma once

#include "client/taskctl/base/files.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"

/* sweep_run() runs and times every variant of the file, and prints the ranking. It sets `*best` to
 * the best variant, prepared. It returns a sentence if any variant's results differ from --expect,
 * or else NULL. It fails if no variant ran, or if one crashed or wrote out of bounds. */
const char *sweep_run(struct submission *submission, const char *path, struct bytes content,
                      struct variant *best);
