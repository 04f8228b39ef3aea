/* The watch over a busy executor. Runs never pass through the supervisor, so it reads them from the
 * journal at each tick. This module does the reading and carries out what watch_rules.h decides,
 * except for a kill, which it leaves to the slot. */
#pragma once

#include "daemon/supervisor/tenant/channel/client_channel.h"
#include "daemon/supervisor/tenant/recovery/watch_rules.h"
#include "daemon/supervisor/tenant/store/store.h"

struct watch {
    struct worker *worker;
    struct control *control;
    const struct channel_set *channels;
    struct store *store;
    struct watch_history history; /* It is about the present executor. */
};

/* watch_init() sets up a watch, which borrows the other arguments. */
void watch_init(struct watch *watch, struct worker *worker, struct control *control,
                const struct channel_set *channels, struct store *store);

/* watch_reset() forgets an executor that has gone, and frees what the watch holds. */
void watch_reset(struct watch *watch);

/* watch_start() begins the looks, when the executor says that it has requests again. */
void watch_start(struct watch *watch);

/* watch_look() takes one look at the executor, and returns whether it wants another tick. If the
 * executor must be killed, it adds the reason to `kill_reason`, such as "as it was stuck". */
bool watch_look(struct watch *watch, uint64_t now, struct text *kill_reason);

/* watch_cancel() passes the cancellations in the channels on to the executor, if there is one. */
void watch_cancel(struct watch *watch);

/* watch_cancel_all() cancels every request that the executor has, orphans included. */
void watch_cancel_all(struct watch *watch);

/* watch_is_cancelled() returns whether the journal or the request's channel says it is
 * cancelled. */
bool watch_is_cancelled(const struct channel_set *channels, const struct journal_entry *entry);
