/* Starting the requests that come over a channel. Dispatch loop only.
 *
 * A starter returns false, having done nothing that it cannot do again, if the op must wait for
 * code to load, for its turn to print, or for a buffer to be prepared. Otherwise it has ended the
 * op, or will. */
#pragma once

#include "daemon/executor/scheduler/op.h"

/* requests.c. The first decodes an op that has just been admitted, and starts it unless it has to
 * go in the backlog. The second says whether it has started any of those. */
void request_begin(struct op *op, uint64_t since);
bool requests_resume(struct session *session);
/* Takes up what the supervisor has left in the journal. */
void requests_replay(struct executor *executor);
/* run.c */
bool run_start(struct op *op);
/* copy.c */
bool copy_start(struct op *op);
/* export.c */
bool export_kernel_start(struct op *op);
/* profile_store.c */
bool fetch_profile_start(struct op *op);
/* residents.c */
bool create_buffer_start(struct op *op);
bool free_buffer_start(struct op *op);
bool name_buffer_start(struct op *op);
bool open_buffer_start(struct op *op);
bool remove_name_start(struct op *op);
bool list_names_start(struct op *op);
bool locate_buffer_start(struct op *op);
bool clear_mark_start(struct op *op);
void residents_conclude_frees(struct session *session);
/* inherit.c: takes over what an earlier executor has left. `fd` may be -1. */
chipd_status inherit_change(struct executor *executor, const Chipd__Change *change, int fd);
void inherit_finish(struct executor *executor);
