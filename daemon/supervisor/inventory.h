/* A tenant's resident tensors, as its executor reports them: which there are, their names and
 * marks, who has them open, and the backings of the durable ones. The next executor is told all
 * this. */
#pragma once

#include "core/base/map.h"
#include "daemon/shared/names.h"

struct lane;
struct tenant;

struct inventory {
    struct map tensors; /* by serial */
    struct names names;
};

void inventory_init(struct inventory *inventory);
/* May take `*fd`. What makes no sense is passed over. */
void inventory_apply(struct tenant *tenant, const Chipd__Change *change, int *fd);
/* NULL if there is none. `lane` may be NULL, and is for a shared buffer, whose serial is 0. */
struct buffer_metadata *inventory_find(struct tenant *tenant, uint64_t serial, struct lane *lane,
                                       uint64_t buffer);
/* When an executor has gone: all that is not durable is lost. */
void inventory_note_loss(struct tenant *tenant);
void inventory_close_lane(struct lane *lane);
void inventory_clear(struct tenant *tenant);
void inventory_resend(struct tenant *tenant);
