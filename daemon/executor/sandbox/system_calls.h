/* Limiting the system calls that an executor can make, with seccomp. */
#pragma once

#include <chipd/types.h>

/* confine_system_calls() loads the filters, which later threads and child processes inherit. It
 * comes after confine_files(), whose calls it forbids. */
chipd_status confine_system_calls(void);
