/* The public calls that create, drain and destroy a group. */
#include "client/lib/api/worker.h"
#include "client/lib/base/wait.h"
#include "client/lib/group/group_job.h"

#include <string.h>

static chipd_status check_members(chipd_worker *const *members, size_t count) {
    if (!members || !count || count > CHIPD_MAX_MEMBERS)
        return FAIL(count > CHIPD_MAX_MEMBERS ? CHIPD_ERR_LIMIT : CHIPD_ERR_ARGUMENT,
                    "a group has 1 to %d members", CHIPD_MAX_MEMBERS);
    for (size_t i = 0; i < count; i++) {
        TRY_IN(worker_check(members[i]), "member %zu", i);
        for (size_t j = 0; j < i; j++)
            if (members[j] == members[i])
                return FAIL(CHIPD_ERR_ARGUMENT, "members %zu and %zu are one connection", j, i);
    }
    return CHIPD_OK;
}

chipd_status chipd_group_create(chipd_worker *const *members, size_t count, chipd_group **out) {
    group_clear_blame();
    if (!out)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the group");
    *out = NULL;
    TRY(check_members(members, count));
    chipd_group *group = malloc(sizeof *group + count * sizeof(void *));
    if (!group)
        return FAIL_NO_MEMORY();
    *group = (chipd_group){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER,
                           .canceller_wanted = PTHREAD_COND_INITIALIZER,
                           .count = count};
    memcpy(group->members, members, count * sizeof(void *));
    list_init(&group->jobs);
    list_init(&group->to_cancel);
    completions_init(&group->completions);
    chipd_status status = canceller_start(group);
    if (status)
        free(group);
    else
        *out = group;
    return status;
}

void chipd_group_destroy(chipd_group *group) {
    if (!group || fork_check())
        return;
    group_jobs_destroy_all(group);
    canceller_stop(group);
    completions_release(&group->completions);
    error_clear(&group->undrained.error);
    free(group);
}

chipd_status chipd_group_drain(chipd_group *group, int64_t timeout_ms) {
    TRY(group_check(group));
    struct wait wait = wait_for_ms(timeout_ms);
    pthread_mutex_lock(&group->lock);
    while (group->in_flight && wait_on(&wait, &group->changed, &group->lock) == WAIT_AGAIN)
        continue;
    chipd_status status = group->in_flight ? CHIPD_PENDING : group_raise(group, &group->undrained);
    if (status != CHIPD_PENDING)
        error_clear(&group->undrained.error);
    pthread_mutex_unlock(&group->lock);
    return status;
}

chipd_status chipd_group_event_fd(chipd_group *group, int *fd) {
    TRY(group_check(group));
    if (!fd)
        return FAIL(CHIPD_ERR_ARGUMENT, "there is nowhere to put the descriptor");
    pthread_mutex_lock(&group->lock);
    chipd_status status = completions_event_fd(&group->completions, fd);
    pthread_mutex_unlock(&group->lock);
    return status;
}
