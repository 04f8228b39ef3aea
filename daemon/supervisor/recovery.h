/* Settling a dead executor's journal: marking what was being written, answering the requests that
 * fail, and keeping the others for the next executor. */
#pragma once

#include "core/base/error.h"
#include "daemon/supervisor/blame.h"

struct tenant;

/* Zeroed, there are none. */
struct replays {
    struct defendant *all; /* in the order admitted */
    size_t count;
};

/* Returns what blame() does. */
bool recovery_settle(struct tenant *tenant, const struct journal *journal,
                     const struct death *death);
/* Puts the replays in a new executor's journal. */
void recovery_hand_over(struct tenant *tenant, struct journal *journal);
/* Fails them with the error instead. */
void recovery_give_up(struct tenant *tenant, const struct saved_error *error);
