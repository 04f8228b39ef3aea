/* Reading a busy executor's journal for runs that are cancelled or past their deadlines. The
 * executor drops what they have yet to submit. Only its death stops what is running, so it is
 * killed if such a run's own code goes on for longer than a grace. So it is if its loop is stuck.
 */
#pragma once

#include "daemon/shared/journal.h"

struct tenant;

/* Zeroed for each executor. */
struct watch {
    struct sighting *sightings; /* one for each entry of the journal */
    uint64_t busy_at;           /* when it last had a request */
    uint64_t beats, beat_at;    /* of its loop, when it was last pinged */
    bool is_pinged;             /* and they have not changed since */
};

/* Says whether to call it again soon. */
bool watch_look(struct tenant *tenant, uint64_t now);
void watch_release(struct watch *watch);
/* CHIPD_OK, CHIPD_ERR_CANCELLED or CHIPD_ERR_DEADLINE. */
chipd_status watch_why_stopped(const struct tenant *tenant, const struct journal_entry *entry,
                               uint64_t now);
/* After lanes' requests have been cancelled; or for all that the executor has, their lanes gone or
 * not. */
void watch_cancel(struct tenant *tenant, bool all);
