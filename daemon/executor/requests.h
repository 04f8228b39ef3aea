/* Starting the requests that come over a channel. Dispatch loop only.
 *
 * A starter returns false, having done nothing that it cannot do again, if the op must wait for
 * code to load, for its turn to print, or for a buffer to be pinned. Otherwise it has ended the op,
 * or will. */
#pragma once

#include "daemon/executor/op.h"

/* requests.c: any request. */
bool request_start(struct op *op);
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
