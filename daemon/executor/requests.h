/* Starting the requests that come over a channel. Dispatch loop only.
 *
 * A starter returns false, having changed nothing, if the op must wait for a callable to load or
 * for a reserved buffer. Otherwise it has ended the op, or will. */
#pragma once

#include "daemon/executor/op.h"

/* requests.c: any request. */
bool request_start(struct op *op);
/* run.c */
bool run_start(struct op *op);
/* copy.c */
bool copy_start(struct op *op);
