/* Finding and running other programs. */
#pragma once

#include <stdbool.h>

/* program_run() runs a program from the PATH and waits for it. It sets `*output` to all that the
 * program printed. It returns false if the program failed or is missing. */
bool program_run(const char *const *argv, const char **output);
/* program_beside() returns the path of `name`, relative to the folder of the running program. */
const char *program_beside(const char *name);
