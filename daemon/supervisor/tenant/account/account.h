/* A tenant's account: who the tenant is, whose quotas it uses, and what it has done so far. */
#pragma once

#include "daemon/shared/journal.h"
#include "daemon/shared/log.h"
#include "daemon/supervisor/tenant/account/user.h"

#define EACH_TOTAL(X) EACH_JOURNAL_TOTAL(X) X(executor_restarts) X(runs_replayed)

/* The counters that only rise. */
struct totals {
#define DECLARE(name) uint64_t name;
    EACH_TOTAL(DECLARE)
#undef DECLARE
    struct measures measures;
};

struct account {
    struct user *user;
    struct log_tenant about;            /* It holds the user's name and the tenant's label. */
    char name[2 * CHIPD_MAX_NAME + 16]; /* The log calls it this: "tenant USER:LABEL". */
    struct totals totals;               /* They leave out what the present executor has done. */
};

/* account_init() sets up the account of one of a user's tenants, and takes a reference to the
 * user. */
void account_init(struct account *account, struct user *user, const char *label);

/* account_release() drops that reference. */
void account_release(struct account *account);

/* totals_add() adds `more` to `sum`. */
void totals_add(struct totals *sum, const struct totals *more);

/* totals_add_journal() adds what one executor has counted to `sum`. */
void totals_add_journal(struct totals *sum, const struct journal *more);
