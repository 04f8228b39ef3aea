/* Leaving word in the journal of what a thread was doing when it crashed. */
#pragma once

#include "daemon/shared/journal.h"

void crash_watch(struct journal *journal);
#define CRASH_STACK_BYTES (64 * KIB)
/* These are for the calling thread, from now on. The first lets it notice a stack that overflows.
 */
void crash_watch_thread(char room[CRASH_STACK_BYTES]);
void crash_set_site(enum crash_site site, uint64_t key);
