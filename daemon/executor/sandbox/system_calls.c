/* One filter lists the system calls that an executor may make. Any other fails as if the kernel
 * lacked it, so that libraries fall back. A second filter refuses some uses of those on the list.
 */
#include "daemon/executor/sandbox/system_calls.h"

#include "core/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* Drivers run a linker, and NVIDIA's wants a socket to listen on, though nobody ever connects. */
static const char allowed[] =
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile "
    "copy_file_range open openat creat close close_range dup dup2 dup3 pipe pipe2 fcntl ioctl "
    "flock fsync fdatasync ftruncate fallocate fadvise64 readahead stat lstat fstat newfstatat "
    "statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents getdents64 "
    "getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link "
    "linkat symlink symlinkat utimensat memfd_create "
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall mbind get_mempolicy set_mempolicy membarrier "
    "futex futex_waitv set_robust_list set_tid_address rseq arch_prctl prctl clone fork vfork "
    "execve exit exit_group wait4 waitid restart_syscall "
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait "
    "sigaltstack pause alarm setitimer getitimer timer_create timer_settime timer_gettime "
    "timer_delete kill tgkill "
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 timerfd_create timerfd_settime timerfd_gettime "
    "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times "
    "getpid getppid gettid getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups "
    "capget getrusage getrlimit setrlimit prlimit64 getrandom getcpu uname sysinfo getpriority "
    "setpriority sched_yield sched_getaffinity sched_setaffinity sched_getparam "
    "sched_getscheduler sched_get_priority_min sched_get_priority_max "
    "socket socketpair bind listen getsockname getsockopt setsockopt shutdown sendmsg recvmsg "
    "sendto recvfrom";

#define NAMESPACES                                                                                \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | \
     CLONE_NEWNET)

/* These are conditions on the argument with a given index. IS() looks only at the lower half, since
 * the kernel ignores the upper half of an int. */
#define HAS(argument, mask, value) \
    { argument, SCMP_CMP_MASKED_EQ, mask, value }
#define IS(argument, value) HAS(argument, UINT32_MAX, value)
#define IS_NOT(argument, value) \
    { argument, SCMP_CMP_NE, value, 0 }

/* Adds a rule, and returns 0 or a negative errno. `condition` may be NULL. */
static int add_rule(scmp_filter_ctx filter, uint32_t action, const char *name,
                    const struct scmp_arg_cmp *condition) {
    int number = seccomp_syscall_resolve_name(name);
    if (number < 0)
        return 0; /* each processor lacks some calls */
    return seccomp_rule_add_array(filter, action, number, condition ? 1 : 0, condition);
}

static int allow_calls(scmp_filter_ctx filter) {
    int code = 0;
    const char *at = allowed;
    while (*at && !code) {
        char name[32];
        size_t length = strcspn(at, " ");
        snprintf(name, sizeof name, "%.*s", (int)length, at);
        code = add_rule(filter, SCMP_ACT_ALLOW, name, NULL);
        at += length;
        at += strspn(at, " ");
    }
    return code;
}

static int refuse_uses(scmp_filter_ctx filter) {
    scmp_datum_t self = (scmp_datum_t)getpid();
    const struct {
        const char *name;
        struct scmp_arg_cmp when;
    } refused[] = {
        /* Other processes, directly or as the owner of a descriptor. */
        {"kill", IS_NOT(0, self)},
        {"tgkill", IS_NOT(0, self)},
        {"prlimit64", IS_NOT(0, 0)},
        {"sched_setaffinity", IS_NOT(0, 0)},
        {"setpriority", IS_NOT(0, 0)},
        {"setpriority", IS_NOT(1, 0)},
        {"fcntl", IS(1, F_SETOWN)},
        {"fcntl", IS(1, F_SETOWN_EX)},
        {"fcntl", IS(1, F_SETLEASE)},
        {"ioctl", IS(1, FIOSETOWN)},
        {"ioctl", IS(1, SIOCSPGRP)},
        /* Outliving the supervisor. */
        {"prctl", IS(0, PR_SET_PDEATHSIG)},
        {"clone", HAS(0, CLONE_PARENT, CLONE_PARENT)},
        /* The network. A datagram socket, which SOCK_RAW gives too, needs no connect(). */
        {"socket", IS_NOT(0, AF_UNIX)},
        {"socket", HAS(1, 0xe, SOCK_DGRAM)},
        {"socketpair", IS_NOT(0, AF_UNIX)},
        {"socketpair", HAS(1, 0xe, SOCK_DGRAM)},
        /* Changes to files that Landlock does not see, or only in later versions. */
        {"utimensat", IS_NOT(1, 0)},
        {"open", HAS(1, O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY)},
        {"open", HAS(1, O_ACCMODE, O_ACCMODE)},
        {"openat", HAS(2, O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY)},
        {"openat", HAS(2, O_ACCMODE, O_ACCMODE)},
    };
    int code = 0;
    for (size_t i = 0; i < COUNT_OF(refused) && !code; i++)
        code = add_rule(filter, SCMP_ACT_ERRNO(EPERM), refused[i].name, &refused[i].when);
    for (scmp_datum_t flag = 1; flag <= NAMESPACES && !code; flag <<= 1)
        if (flag & NAMESPACES)
            code = add_rule(filter, SCMP_ACT_ERRNO(EPERM), "clone",
                            &(struct scmp_arg_cmp)HAS(0, flag, flag));
    return code;
}

/* Loads a filter with the rules that `fill` adds. `otherwise` is the action where no rule matches.
 */
static chipd_status load(uint32_t otherwise, int (*fill)(scmp_filter_ctx)) {
    scmp_filter_ctx filter = seccomp_init(otherwise);
    int code = filter ? fill(filter) : -ENOSYS;
    if (!code) {
        /* Without this, the kernel might turn speculation off, which slows kernels on a CPU. */
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2); /* a tree, and not a list */
        code = seccomp_load(filter);
    }
    seccomp_release(filter);
    errno = -code;
    return code ? FAIL_ERRNO(CHIPD_ERR_UNSUPPORTED, "seccomp does not work") : CHIPD_OK;
}

chipd_status confine_system_calls(void) {
    /* The list comes last, since it forbids the loading of filters. */
    TRY(load(SCMP_ACT_ALLOW, refuse_uses));
    return load(SCMP_ACT_ERRNO(ENOSYS), allow_calls);
}
