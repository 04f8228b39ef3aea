/* Telling the supervisor. Any thread. */
#pragma once

#include "control.pb-c.h"

#include <chipd/types.h>

/* Adds the thread's error unless `status` is CHIPD_OK. */
void report_send(Chipd__Event *report, chipd_status status);
/* Answers an order, unless its ticket is 0. */
void report_outcome(uint64_t ticket, chipd_status status);
void report_news(Chipd__Event__Kind news);
/* Before the reply that tells a client of it. `fd` may be -1. */
void report_change(Chipd__Change change, int fd);
/* Only a new process gets a device that works again. The supervisor finds out whose fault it is. */
_Noreturn void report_fault_and_exit(chipd_status status);
