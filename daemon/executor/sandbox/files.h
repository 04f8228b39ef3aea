/* Limiting the files that an executor can reach, with Landlock. */
#pragma once

#include <chipd/types.h>

/* confine_files() leaves the thread the system's programs and libraries, the driver's files, the
 * scratch folder that $HOME names, and what the operator has added. The thread must have set
 * PR_SET_NO_NEW_PRIVS. It fails if the kernel has no usable Landlock. */
chipd_status confine_files(void);
