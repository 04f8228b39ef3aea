/* Checking a group, and saying which member an error is from. */
#include "client/lib/group/group.h"

#include "client/lib/api/worker.h"

static _Thread_local int32_t blamed_member = -1;

int32_t chipd_error_member(void) {
    return blamed_member;
}

void group_clear_blame(void) {
    blamed_member = -1;
}

chipd_status group_check(const chipd_group *group) {
    group_clear_blame();
    return group ? fork_check() : FAIL(CHIPD_ERR_ARGUMENT, "there is no group");
}

chipd_status group_blame(const chipd_group *group, size_t member, chipd_status status) {
    if (status) {
        blamed_member = (int32_t)member;
        error_prepend("member %zu (%s)", member,
                      endpoint_name(&group->members[member]->connection.endpoint));
    }
    return status;
}

chipd_status group_raise(const chipd_group *group, const struct member_failure *failure) {
    return group_blame(group, failure->member, error_restore(&failure->error));
}
