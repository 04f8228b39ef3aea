/* What an executor gives up before it loads a driver: inherited descriptors, privileges, most
 * files, and most system calls. docs/operating/security.md says what this protects. */
#pragma once

#include <chipd/types.h>

/* confine() confines the process for good. The process must have only one thread. It takes every
 * step that the kernel allows, even after one has failed, and returns the first failure. */
chipd_status confine(void);
