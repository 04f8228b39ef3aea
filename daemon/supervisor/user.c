#include "daemon/supervisor/supervisor.h"
#include "proto/channel/memfd.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

void user_set_limits(struct user *user) {
    const struct settings *settings = user->supervisor->settings;
    uint64_t host = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t device = spares_device(&user->supervisor->spares)->memory_bytes;
    _Atomic uint64_t *limits = user->quota.limits;
    limits[DEVICE_MEMORY] = settings->quota_device_mib ? settings->quota_device_mib * MIB : device;
    limits[HOST_MEMORY] = settings->quota_host_mib ? settings->quota_host_mib * MIB : host / 2;
    limits[REQUESTS] = settings->quota_requests;
}

static chipd_status open_counters(struct user *user) {
    struct usage_counters *counters;
    TRY(memfd_make("chipd-usage", sizeof *counters, &user->counters_fd));
    TRY(memfd_map(user->counters_fd, sizeof *counters, true, &counters));
    counters->slots_used = 1;
    user->quota = (struct quota){counters, &counters->slots[SUPERVISOR_SLOT]};
    user_set_limits(user);
    return CHIPD_OK;
}

static struct user *find_by_name(const struct supervisor *supervisor, const char *name) {
    LIST_EACH(user, &supervisor->users, struct user, link)
        if (strcmp(user->name, name) == 0)
            return user;
    return NULL;
}

struct user *user_find(const struct supervisor *supervisor, const char *name) {
    struct user *user = find_by_name(supervisor, name);
    const struct passwd *account = user ? NULL : getpwnam(name);
    char uid[16];
    snprintf(uid, sizeof uid, "%u", account ? account->pw_uid : 0);
    return account ? find_by_name(supervisor, uid) : user;
}

const char *user_account(struct user *user) {
    if (*user->account)
        return user->account;
    const struct passwd *account = user->kind == ENDPOINT_LOCAL ? getpwuid(user->uid) : NULL;
    snprintf(user->account, sizeof user->account, "%s",
             account && !text_check_name(account->pw_name) ? account->pw_name : user->name);
    return user->account;
}

static struct user *find_by_identity(const struct supervisor *supervisor, const char *identity) {
    LIST_EACH(user, &supervisor->users, struct user, link)
        if (strcmp(user->identity, identity) == 0)
            return user;
    return NULL;
}

/* Two subjects may have one common name. Logs, metrics and operators must still tell them apart. */
static void choose_name(struct user *user, const struct peer *peer) {
    memcpy(user->name, peer->name, sizeof user->name);
    if (!find_by_name(user->supervisor, peer->name))
        return;
    const uint8_t *digest = peer->subject.digest;
    snprintf(user->name, sizeof user->name, "%.240s#%02x%02x%02x%02x", peer->name, digest[0],
             digest[1], digest[2], digest[3]);
    text_sanitize(user->name);
}

chipd_status user_acquire(struct supervisor *supervisor, const struct peer *peer,
                          struct user **out) {
    *out = find_by_identity(supervisor, peer->identity);
    if (*out) {
        (*out)->references++;
        return CHIPD_OK;
    }
    struct user *user = malloc(sizeof *user);
    if (!user)
        return FAIL_NO_MEMORY();
    *user = (struct user){supervisor,      .kind = peer->kind, peer->uid, .subject = peer->subject,
                          .references = 1, .counters_fd = -1};
    memcpy(user->identity, peer->identity, sizeof user->identity);
    choose_name(user, peer);
    list_init(&user->unheld);
    list_append(&supervisor->users, &user->link);
    chipd_status status = open_counters(user);
    if (status)
        user_release(user);
    else
        *out = user;
    return status;
}

void user_release(struct user *user) {
    if (!user || --user->references)
        return;
    list_remove(&user->link);
    if (user->quota.counters)
        munmap(user->quota.counters, sizeof *user->quota.counters);
    close_fd(&user->counters_fd);
    free(user);
}

static bool is_trusted(const struct user *user) {
    return user->kind == ENDPOINT_LOCAL && (user->uid == 0 || user->uid == geteuid());
}

chipd_status user_check_name(const struct user *user) {
    const struct settings *settings = user->supervisor->settings;
    if (user->kind != ENDPOINT_TLS)
        return CHIPD_OK;
    const char *name = user->subject.common_name;
    if (user->subject.fault)
        return FAIL(CHIPD_ERR_DENIED, "%s", user->subject.fault);
    if (names_match(settings->banned_names, name))
        return FAIL(CHIPD_ERR_DENIED, "the certificate's name '%s' is banned here", name);
    if (settings->allowed_names && !names_match(settings->allowed_names, name))
        return FAIL(CHIPD_ERR_DENIED, "the certificate's name '%s' is not among the allowed ones",
                    name);
    return CHIPD_OK;
}

bool user_is_operator(const struct user *user, gid_t gid) {
    const char *name = user->supervisor->settings->operator_group;
    if (user->kind != ENDPOINT_LOCAL)
        return user->kind == ENDPOINT_TLS &&
               names_match(user->supervisor->settings->operator_names, user->subject.common_name);
    if (is_trusted(user) || !name)
        return is_trusted(user);
    const struct group *group = getgrnam(name);
    if (!group || group->gr_gid == gid)
        return group;
    gid_t wanted = group->gr_gid, groups[1024];
    int count = COUNT_OF(groups);
    const struct passwd *account = getpwuid(user->uid);
    if (!account || getgrouplist(account->pw_name, account->pw_gid, groups, &count) < 0)
        return false;
    while (count--)
        if (groups[count] == wanted)
            return true;
    return false;
}

chipd_status user_check_may_run(const struct user *user) {
    const char *reason = user->supervisor->spares.unconfined;
    if (*reason && !is_trusted(user) && !user->supervisor->settings->allow_unconfined)
        return FAIL(
            CHIPD_ERR_DENIED,
            "the worker cannot confine its executors, so it serves only its own user unless "
            "it is started with --allow-unconfined: %s",
            reason);
    return CHIPD_OK;
}

uint32_t user_take_slot(struct user *user) {
    uint32_t bit = (uint32_t)__builtin_ctzll(~user->slots);
    user->slots |= UINT64_C(1) << bit;
    user->executors++;
    user->quota.counters->slots_used = 65 - (uint32_t)__builtin_clzll(user->slots);
    return 1 + bit;
}

void user_give_slot(struct user *user, uint32_t slot) {
    user->slots &= ~(UINT64_C(1) << (slot - 1));
    user->executors--;
    for (size_t i = 0; i < RESOURCES; i++)
        user->quota.counters->slots[slot].used[i] = 0;
}
