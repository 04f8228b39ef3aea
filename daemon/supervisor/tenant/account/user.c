/* Finding and creating users, and deciding what each may do. */
#include "daemon/supervisor/tenant/account/user.h"

#include "core/base/text.h"
#include "daemon/settings/patterns.h"
#include "proto/channel/memfd.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

_Static_assert(MAX_USER_EXECUTORS <= 64, "usage_slots has one bit for each executor");

void user_table_init(struct user_table *table, const struct worker *worker) {
    table->worker = worker;
    list_init(&table->all);
}

static void set_limits(struct user *user) {
    const struct settings *settings = user->worker->settings;
    uint64_t host = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t device = worker_device(user->worker)->memory_bytes;
    _Atomic uint64_t *limits = user->quota.limits;
    limits[DEVICE_MEMORY] = settings->quota_device_mib ? settings->quota_device_mib * MIB : device;
    limits[HOST_MEMORY] = settings->quota_host_mib ? settings->quota_host_mib * MIB : host / 2;
    limits[REQUESTS] = settings->quota_requests;
}

void user_table_update_limits(struct user_table *table) {
    LIST_EACH(user, &table->all, struct user, link)
        set_limits(user);
}

static chipd_status open_counters(struct user *user) {
    struct usage_counters *counters;
    TRY(memfd_make("chipd-usage", sizeof *counters, &user->counters_fd));
    TRY(memfd_map(user->counters_fd, sizeof *counters, true, &counters));
    counters->slots_used = 1;
    user->quota = (struct quota){.counters = counters, .own = &counters->slots[SUPERVISOR_SLOT]};
    set_limits(user);
    return CHIPD_OK;
}

static struct user *find_by_name(const struct user_table *table, const char *name) {
    LIST_EACH(user, &table->all, struct user, link)
        if (strcmp(user->name, name) == 0)
            return user;
    return NULL;
}

static struct user *find_by_identity(const struct user_table *table, const char *identity) {
    LIST_EACH(user, &table->all, struct user, link)
        if (strcmp(user->identity, identity) == 0)
            return user;
    return NULL;
}

struct user *user_table_find(const struct user_table *table, const char *name) {
    struct user *user = find_by_name(table, name);
    if (user)
        return user;
    const struct passwd *account = getpwnam(name);
    if (!account)
        return NULL;
    char uid[16];
    snprintf(uid, sizeof uid, "%u", account->pw_uid);
    return find_by_name(table, uid);
}

/* Two subjects may have one common name. Logs, metrics and operators must still tell them apart. */
static void choose_name(const struct user_table *table, struct user *user,
                        const struct peer *peer) {
    memcpy(user->name, peer->name, sizeof user->name);
    if (!find_by_name(table, peer->name))
        return;
    const uint8_t *digest = peer->subject.digest;
    snprintf(user->name, sizeof user->name, "%.240s#%02x%02x%02x%02x", peer->name, digest[0],
             digest[1], digest[2], digest[3]);
    text_sanitize(user->name);
}

chipd_status user_table_get(struct user_table *table, const struct peer *peer, struct user **out) {
    *out = find_by_identity(table, peer->identity);
    if (*out) {
        user_ref(*out);
        return CHIPD_OK;
    }
    struct user *user = malloc(sizeof *user);
    if (!user)
        return FAIL_NO_MEMORY();
    *user = (struct user){.worker = table->worker,
                          .references = 1,
                          .kind = peer->kind,
                          .uid = peer->uid,
                          .subject = peer->subject,
                          .counters_fd = -1};
    memcpy(user->identity, peer->identity, sizeof user->identity);
    choose_name(table, user, peer);
    list_init(&user->cached_callables);
    list_append(&table->all, &user->link);
    chipd_status status = open_counters(user);
    if (status)
        user_unref(user);
    else
        *out = user;
    return status;
}

struct user *user_ref(struct user *user) {
    assert(user->references);
    user->references++;
    return user;
}

void user_unref(struct user *user) {
    if (!user)
        return;
    assert(user->references);
    user->references--;
    if (user->references)
        return;
    assert(!user->connections && !user->tenants && !user->executors);
    list_remove(&user->link);
    if (user->quota.counters)
        munmap(user->quota.counters, sizeof *user->quota.counters);
    close_fd(&user->counters_fd);
    free(user);
}

const char *user_account(struct user *user) {
    if (*user->account)
        return user->account;
    const struct passwd *account = user->kind == ENDPOINT_LOCAL ? getpwuid(user->uid) : NULL;
    bool has_usable_name = account && text_check_name(account->pw_name) == CHIPD_OK;
    snprintf(user->account, sizeof user->account, "%s",
             has_usable_name ? account->pw_name : user->name);
    return user->account;
}

/* Root and the worker's own user can reach everything that the worker can, without its help. */
static bool is_trusted(const struct user *user) {
    return user->kind == ENDPOINT_LOCAL && (user->uid == 0 || user->uid == geteuid());
}

chipd_status user_check_name(const struct user *user) {
    const struct settings *settings = user->worker->settings;
    if (user->kind != ENDPOINT_TLS)
        return CHIPD_OK;
    const char *name = user->subject.common_name;
    if (user->subject.fault)
        return FAIL(CHIPD_ERR_DENIED, "%s", user->subject.fault);
    if (patterns_match(settings->banned_names, name))
        return FAIL(CHIPD_ERR_DENIED, "the certificate's name '%s' is banned here", name);
    if (settings->allowed_names && !patterns_match(settings->allowed_names, name))
        return FAIL(CHIPD_ERR_DENIED, "the certificate's name '%s' is not among the allowed ones",
                    name);
    return CHIPD_OK;
}

static bool is_in_group(uid_t uid, gid_t gid, const char *group_name) {
    const struct group *group = getgrnam(group_name);
    if (!group)
        return false;
    gid_t wanted = group->gr_gid;
    if (gid == wanted)
        return true;
    gid_t groups[1024];
    int count = COUNT_OF(groups);
    const struct passwd *account = getpwuid(uid);
    if (!account || getgrouplist(account->pw_name, account->pw_gid, groups, &count) < 0)
        return false;
    for (int i = 0; i < count; i++)
        if (groups[i] == wanted)
            return true;
    return false;
}

bool user_is_operator(const struct user *user, gid_t gid) {
    const struct settings *settings = user->worker->settings;
    if (user->kind == ENDPOINT_TLS)
        return patterns_match(settings->operator_names, user->subject.common_name);
    if (user->kind != ENDPOINT_LOCAL)
        return false;
    if (is_trusted(user))
        return true;
    return settings->operator_group && is_in_group(user->uid, gid, settings->operator_group);
}

chipd_status user_check_may_run(const struct user *user) {
    const char *reason = user->worker->unconfined_reason;
    if (*reason && !is_trusted(user) && !user->worker->settings->allow_unconfined)
        return FAIL(
            CHIPD_ERR_DENIED,
            "the worker cannot confine its executors, so it serves only its own user unless "
            "it is started with --allow-unconfined: %s",
            reason);
    return CHIPD_OK;
}

uint32_t user_add_executor(struct user *user) {
    assert(user->executors < MAX_USER_EXECUTORS);
    uint32_t lowest_free_bit = (uint32_t)__builtin_ctzll(~user->usage_slots);
    user->usage_slots |= UINT64_C(1) << lowest_free_bit;
    user->executors++;
    uint32_t highest_slot = 64 - (uint32_t)__builtin_clzll(user->usage_slots);
    user->quota.counters->slots_used = highest_slot + 1;
    return lowest_free_bit + 1;
}

void user_remove_executor(struct user *user, uint32_t usage_slot) {
    uint64_t bit = UINT64_C(1) << (usage_slot - 1);
    assert(user->usage_slots & bit);
    user->usage_slots &= ~bit;
    user->executors--;
    for (size_t i = 0; i < RESOURCES; i++)
        user->quota.counters->slots[usage_slot].used[i] = 0;
}
