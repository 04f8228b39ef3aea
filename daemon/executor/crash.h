/* Leaving word in the journal of what a thread was doing when it crashed. */
#pragma once

#include "daemon/journal.h"

void crash_watch(struct journal *journal);
/* For the calling thread, from now on. */
void crash_set_site(enum crash_site site, uint64_t key);
