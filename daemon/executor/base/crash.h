/* The handler of fatal signals. It notes in the journal what the crashing thread was doing, so that
 * the supervisor can blame the right request. */
#pragma once

#include "daemon/shared/journal.h"

#define CRASH_STACK_BYTES (64 * KIB)

/* crash_watch() installs the handler, once for the process. */
void crash_watch(struct journal *journal);
/* crash_watch_thread() gives the calling thread a stack for the handler, so that an overflow of its
 * own stack is noted too. The memory must last as long as the thread. */
void crash_watch_thread(char signal_stack[CRASH_STACK_BYTES]);
/* crash_set_site() says what the calling thread does from now on. */
void crash_set_site(enum crash_site site, uint64_t key);
