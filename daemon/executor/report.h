/* Telling the supervisor. Any thread. */
#pragma once

#include "control.pb-c.h"

#include <chipd/types.h>

/* Adds the thread's error unless `status` is CHIPD_OK. */
void report_send(Chipd__Report *report, chipd_status status);
/* Answers an order, unless its ticket is 0. */
void report_outcome(uint64_t ticket, chipd_status status);
