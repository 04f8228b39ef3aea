/* Writing an op's reply into its session's ring. Only the event loop calls these functions. */
#pragma once

#include "daemon/executor/scheduler/op.h"

/* op_answer() writes the reply of a completing op, unless the op has been answered early. */
void op_answer(struct op *op);
/* op_answer_early() answers with the thread's error while the op goes on. */
void op_answer_early(struct op *op, chipd_status status);
