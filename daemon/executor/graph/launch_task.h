/* The task that launches one of a composite's children. staging/launch_rules.h decides which views
 * the kernel works on in place. Each other view gets a staging buffer, which the same stream fills
 * before the launch and copies back after it. Only the orchestration's thread calls these. */
#pragma once

#include "daemon/executor/graph/task.h"

/* scalar_from_orch_arg() reads a number, a struct or a size of local memory. It borrows a struct.
 */
chipd_status scalar_from_orch_arg(const chipd_orch_arg *given, struct scalar *out);
/* task_launch() checks the arguments against the kernel at index `child`, and submits its launch.
 * `shape` may be NULL. */
chipd_status task_launch(struct task_context *context, size_t child, const chipd_launch *shape,
                         const chipd_orch_arg *given, size_t count);
