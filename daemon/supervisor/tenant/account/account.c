/* Naming a tenant, and adding up counters. */
#include "daemon/supervisor/tenant/account/account.h"

#include <stdio.h>
#include <string.h>

void account_init(struct account *account, struct user *user, const char *label) {
    *account = (struct account){.user = user_ref(user)};
    user->tenants++;
    memcpy(account->about.user, user->name, sizeof user->name);
    snprintf(account->about.label, sizeof account->about.label, "%s", label);
    snprintf(account->name, sizeof account->name, "tenant %s%s%s", user->name, *label ? ":" : "",
             label);
}

void account_release(struct account *account) {
    account->user->tenants--;
    user_unref(account->user);
    account->user = NULL;
}

#define ADD(name) sum->name += more->name;

void totals_add(struct totals *sum, const struct totals *more) {
    EACH_TOTAL(ADD)
    measures_merge(&sum->measures, &more->measures);
}

void totals_add_journal(struct totals *sum, const struct journal *more) {
    EACH_JOURNAL_TOTAL(ADD)
    measures_merge(&sum->measures, &more->measures);
}
