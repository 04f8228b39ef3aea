/* What an executor gives up before it loads a driver. It must have one thread.
 * docs/operating/security.md says what this protects. */
#pragma once

#include <chipd/types.h>

/* Does all that the kernel allows, and fails if that is not everything. */
chipd_status confine(void);

/* confine_files.c, with Landlock. $HOME is the scratch folder. */
chipd_status confine_files(void);
/* confine_calls.c, with seccomp. */
chipd_status confine_calls(void);
