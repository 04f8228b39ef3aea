/* The worker's log: one line to stderr for each event. */
#pragma once

#include "core/base.h"

/* A line break or control character in the values cannot start a line of its own. */
PRINTF_LIKE(1) void log_line(const char *format, ...);
/* For a private worker, whose stderr is its client's. */
void log_silence(void);
