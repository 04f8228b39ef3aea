#include "daemon/executor/sandbox/confine.h"

#include "core/base/error.h"
#include "daemon/settings/settings.h"
#include "daemon/shared/journal.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static chipd_status drop_privileges(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capget, &header, had);
    /* Root may need this one to get to its scratch folder. Landlock holds in spite of it. */
    uint32_t search = had->effective & CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {{search, search}};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_capset, &header, kept) ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}))
        return FAIL_ERRNO(CHIPD_ERR_UNSUPPORTED, "cannot give up privileges");
    return CHIPD_OK;
}

static chipd_status check_secret(void) {
    const char *path = getenv(SECRET_VARIABLE);
    CLEANUP(close_fd) int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0)
        return FAIL(CHIPD_ERR_UNSUPPORTED,
                    "executors can read the key %s; move it to a folder that they cannot", path);
    return CHIPD_OK;
}

chipd_status confine(void) {
    closefrom(EXECUTOR_JOURNAL_FD + 1);
    chipd_status (*const steps[])(void) = {drop_privileges, confine_files, confine_calls,
                                           check_secret};
    struct saved_error first = {0};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        error_save(&first, steps[i]());
    chipd_status status = error_restore(&first);
    error_clear(&first);
    return status;
}
