/* Leaving nothing half done when a signal ends the command. */
#pragma once

#include <stdbool.h>

/* When the command ends, by a signal too. */
void remove_at_end(const char *path);
/* From now on, a mapped file that shrinks ends the command with a message. */
void expect_bus_errors(void);
/* The first signal that would end the command waits while this is on. */
void defer_signals(bool on);
