/* The jobs that have ended and that the caller has not been told of, with a descriptor that is
 * readable while there are any. A worker has such a list, and so has a group. The owner's lock
 * guards it. */
#pragma once

#include "core/base/list.h"

#include <chipd/chipd.h>

struct completions {
    struct list jobs; /* the oldest first */
    int event_fd;     /* -1 until somebody asks for it */
};

/* completions_init() makes an empty list that has no descriptor yet. */
void completions_init(struct completions *completions);

/* completions_release() closes the descriptor. The jobs are their owner's to free. */
void completions_release(struct completions *completions);

/* completions_add() appends a job's link, which must be in no list. */
void completions_add(struct completions *completions, struct list *link);

/* completions_remove() takes a job's link out. It does nothing if the link is in no list. */
void completions_remove(struct completions *completions, struct list *link);

/* completions_event_fd() returns the descriptor, and makes it first if need be. The list owns it.
 */
chipd_status completions_event_fd(struct completions *completions, int *fd);
