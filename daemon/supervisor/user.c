#include "daemon/supervisor/supervisor.h"
#include "proto/memfd.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static chipd_status open_allowance(struct user *user) {
    const struct settings *settings = user->supervisor->settings;
    uint64_t host = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t device = spares_device(&user->supervisor->spares)->memory_bytes;
    struct allowance *allowance;
    TRY(memfd_make("chipd-allowance", sizeof *allowance, &user->allowance_fd));
    TRY(memfd_map(user->allowance_fd, sizeof *allowance, true, &allowance));
    allowance->slots_used = 1;
    user->quota =
        (struct quota){allowance,
                       &allowance->slots[SUPERVISOR_SLOT],
                       {settings->quota_device_mib ? settings->quota_device_mib * MIB : device,
                        settings->quota_host_mib ? settings->quota_host_mib * MIB : host / 2,
                        settings->quota_requests}};
    return CHIPD_OK;
}

chipd_status user_acquire(struct supervisor *supervisor, uid_t uid, struct user **out) {
    *out = map_get(&supervisor->users, uid);
    if (*out) {
        (*out)->references++;
        return CHIPD_OK;
    }
    struct user *user = malloc(sizeof *user);
    if (!user)
        return FAIL_NO_MEMORY();
    *user = (struct user){supervisor, uid, .references = 1, .allowance_fd = -1};
    list_init(&user->unheld);
    snprintf(user->name, sizeof user->name, "%u", uid);
    chipd_status status = open_allowance(user);
    if (status || (status = map_put(&supervisor->users, uid, user)))
        user_release(user);
    else
        *out = user;
    return status;
}

void user_release(struct user *user) {
    if (!user || --user->references)
        return;
    map_remove(&user->supervisor->users, user->uid);
    if (user->quota.allowance)
        munmap(user->quota.allowance, sizeof *user->quota.allowance);
    close_fd(&user->allowance_fd);
    free(user);
}

static bool is_trusted(const struct user *user) {
    return user->uid == 0 || user->uid == geteuid();
}

bool user_is_operator(const struct user *user, gid_t gid) {
    const char *name = user->supervisor->settings->operator_group;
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
    user->quota.allowance->slots_used = 65 - (uint32_t)__builtin_clzll(user->slots);
    return 1 + bit;
}

void user_give_slot(struct user *user, uint32_t slot) {
    user->slots &= ~(UINT64_C(1) << (slot - 1));
    user->executors--;
    for (size_t i = 0; i < RESOURCES; i++)
        user->quota.allowance->slots[slot].used[i] = 0;
}
