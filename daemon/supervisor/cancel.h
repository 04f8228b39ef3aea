/* Runs that have been cancelled. The executor drops what they have yet to submit. Only its death
 * stops what is running, so it is killed if one of them holds up the device for longer than a
 * grace. */
#pragma once

#include "core/map.h"
#include "daemon/journal.h"

#include <uv.h>

struct tenant;

struct cancellations {
    struct map lanes; /* all of whose runs are cancelled, by id */
    uint64_t through; /* and every run up to this admission */
    uint64_t suspect; /* the admission of the oldest run, if it is cancelled */
    uint64_t suspected_at;
    uv_timer_t timer;
};

void cancellations_init(struct tenant *tenant);
void cancel_lane(struct tenant *tenant, uint64_t lane);
void cancel_admitted(struct tenant *tenant);
bool is_cancelled(const struct tenant *tenant, const struct journal_entry *entry);
/* When the executor has gone. */
void cancellations_clear(struct tenant *tenant);
