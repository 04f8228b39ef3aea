/* From a fresh process to an executor that serves. */
#pragma once

struct executor;

#include <chipd/types.h>

/* executor_init() maps the journal, opens the device, and sets all parts of the executor up. It
 * tells the supervisor which devices there are, and `unconfined`: why the process is not confined,
 * or "". */
chipd_status executor_init(struct executor *executor, const char *selector, const char *unconfined);
/* executor_main() is the body of the process. */
_Noreturn void executor_main(const char *selector);
