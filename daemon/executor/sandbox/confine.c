/* The steps of confinement, in their order. */
#include "daemon/executor/sandbox/confine.h"

#include "core/base/error.h"
#include "daemon/executor/sandbox/files.h"
#include "daemon/executor/sandbox/system_calls.h"
#include "daemon/settings/settings.h"
#include "daemon/shared/journal.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* Gives up capabilities, the gaining of privileges through exec, and core dumps. */
static chipd_status drop_privileges(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capget, &header, had);
    /* Root may need this one to get to its scratch folder. Landlock holds in spite of it. */
    uint32_t search = had->effective & CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = search, .permitted = search}};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_capset, &header, kept) ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}))
        return FAIL_ERRNO(CHIPD_ERR_UNSUPPORTED, "cannot give up privileges");
    return CHIPD_OK;
}

/* Fails if the confined process can still read the worker's private key. */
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
    struct saved_error first = {0};
    error_save(&first, drop_privileges());
    error_save(&first, confine_files());
    error_save(&first, confine_system_calls());
    error_save(&first, check_secret());
    chipd_status status = error_restore(&first);
    error_clear(&first);
    return status;
}
