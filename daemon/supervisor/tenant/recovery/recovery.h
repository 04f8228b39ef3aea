/* Recovering from an executor's death. This module reads the journal, has blame.h decide on each
 * request, marks what was being written, and answers the requests that fail. It keeps the others as
 * retries for the next executor. */
#pragma once

#include "daemon/supervisor/tenant/account/account.h"
#include "daemon/supervisor/tenant/channel/client_channel.h"
#include "daemon/supervisor/tenant/recovery/blame.h"
#include "daemon/supervisor/tenant/store/store.h"

struct recovery {
    struct account *account;
    struct control *control;
    struct channel_set *channels;
    struct store *store;
    struct pending_request *retries; /* They are in the order of their admission. */
    size_t retry_count;
};

/* recovery_init() sets up a recovery without retries, which borrows the other arguments. */
void recovery_init(struct recovery *recovery, struct account *account, struct control *control,
                   struct channel_set *channels, struct store *store);

/* recovery_release() frees it. It must have no retries. */
void recovery_release(struct recovery *recovery);

/* recovery_settle() deals with the requests and the pending commands that an executor has left. The
 * control link must have no executor any more. It logs the death if `should_log` is set. */
void recovery_settle(struct recovery *recovery, const struct journal *journal,
                     const struct death *death, bool should_log);

/* recovery_hand_over() moves the retries into a new executor's journal. The executor finds the
 * requests themselves still in their rings. */
void recovery_hand_over(struct recovery *recovery, struct journal *journal);

/* recovery_fail_retries() answers the retries with an error, when no executor can be had. */
void recovery_fail_retries(struct recovery *recovery, const struct saved_error *error);
