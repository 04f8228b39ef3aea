/* The tasks that fill a tensor, or move its elements to or from the orchestration's own memory.
 * Only the orchestration's thread calls these functions. */
#pragma once

#include "daemon/executor/graph/task.h"

/* task_fill() submits a fill. `value` is one element, or NULL for zeros, and is copied. */
chipd_status task_fill(struct task_context *context, const struct operand *to, const void *value);
/* task_read() blocks until the operand's elements are in `values`, a host view of its shape. */
chipd_status task_read(struct task_context *context, const struct view *values,
                       const struct operand *from);
/* task_write() stores `values`, a host view of the operand's shape. It blocks until they have
 * arrived, unless they are a single number. */
chipd_status task_write(struct task_context *context, const struct operand *to,
                        const struct view *values);
