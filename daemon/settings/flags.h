/* Settings on the command line. */
#pragma once

#include "daemon/settings/assignment.h"

/* flags_read() adds the settings on the command line to `out`. For --help, --manual and --version
 * it prints and exits. It uses getopt's global state, and may be called more than once. */
chipd_status flags_read(int argc, char **argv, struct arena *arena, struct assignments *out);
