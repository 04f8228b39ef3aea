/* Orchestrations that crash, hang, or try the walls of their executor. Child 0 is add(x, amount,
 * out), child 1 is stray(x, far), and child 2 is linger(x, turns). */
#include "gate.h"

#include <chipd/orchestration.h>

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENTRY(name)                                                    \
    __attribute__((visibility("default"))) int name(chipd_orch *orch); \
    int name(chipd_orch *orch)

static int64_t number_named(chipd_orch *orch, const char *name) {
    int64_t value;
    chipd_orch_scalar_named(orch, name, CHIPD_I64, &value);
    return value;
}

static void add_one(chipd_orch *orch, const chipd_orch_tensor *x) {
    CHIPD_SUBMIT(orch, 0, &(chipd_launch){CHIPD_GRID(x->count)}, chipd_in(x), chipd_float(1),
                 chipd_out(x));
}

/* Task `at` of 40 strays. */
CHIPD_SIGNATURE(strays, "inout x: f32[N], at: i64");
ENTRY(strays) {
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0);
    for (int64_t i = 0; i < 40; i++)
        if (i == number_named(orch, "at"))
            CHIPD_SUBMIT(orch, 1, &(chipd_launch){CHIPD_GRID(1)}, chipd_inout(&x),
                         chipd_int(INT64_C(1) << 44));
        else
            add_one(orch, &x);
    return 0;
}

/* Keeps the device waiting with 40 tasks of so many turns. */
CHIPD_SIGNATURE(plods, "inout x: f32[N], turns: i64");
ENTRY(plods) {
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0);
    for (int i = 0; i < 40; i++)
        CHIPD_SUBMIT(orch, 2, &(chipd_launch){CHIPD_GRID(1)}, chipd_inout(&x),
                     chipd_int(number_named(orch, "turns")));
    return 0;
}

/* Adds 1, waits for that, and then ends as `how` says. */
CHIPD_SIGNATURE(ends, "inout x: f32[N], how: i64");
ENTRY(ends) {
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0), first = chipd_orch_element(orch, &x, 0);
    float value;
    add_one(orch, &x);
    chipd_orch_read(orch, &first, CHIPD_F32, &value, 1);
    switch (number_named(orch, "how")) {
    case 1:
        abort();
    case 2:
        _exit(3);
    case 3:
        for (;;)
            sched_yield();
    case 4:
        while (!orch->status)
            add_one(orch, &x);
        return 0;
    case 5:
        return chipd_orch_fail(orch, "it gives up");
    case 6:
        return raise(SIGKILL);
    case 7:
        return fprintf(stderr, "one\x1b[2J\nchipd: two\n") < 0;
    default:
        return 0;
    }
}

/* Reads x, and writes y only once the test has opened and closed a pipe. */
CHIPD_SIGNATURE(waits, "in x: f32[N], inout y: f32[N]");
ENTRY(waits) {
    if (!pass_gate())
        return chipd_orch_fail(orch, "the gate is broken");
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0), y = chipd_orch_tensor_at(orch, 1);
    return CHIPD_SUBMIT(orch, 0, &(chipd_launch){CHIPD_GRID(x.count)}, chipd_in(&x), chipd_float(1),
                        chipd_out(&y));
}

/* Adds 1 to its first tensor behind the same gate. It declares no signature. */
ENTRY(waits_with_anything) {
    if (!pass_gate())
        return chipd_orch_fail(orch, "the gate is broken");
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0);
    add_one(orch, &x);
    return 0;
}

/* Gives child 0 the input x, and then an intermediate that holds x. It fails if their third
 * elements differ afterwards. */
CHIPD_SIGNATURE(passes_inputs_on, "in x: f32[N], at: i64, inout y: f32[1]");
ENTRY(passes_inputs_on) {
    chipd_orch_tensor x = chipd_orch_tensor_at(orch, 0), y = chipd_orch_tensor_at(orch, 1);
    chipd_orch_tensor copy = chipd_orch_alloc_like(orch, &x, CHIPD_NO_ZERO);
    chipd_orch_tensor third = chipd_orch_element(orch, &copy, 2),
                      original = chipd_orch_element(orch, &x, 2);
    chipd_launch once = {CHIPD_GRID(1)};
    int64_t at = number_named(orch, "at");
    chipd_orch_copy(orch, &copy, &x);
    CHIPD_SUBMIT(orch, 0, &once, chipd_in(&x), chipd_int(at), chipd_inout(&y));
    CHIPD_SUBMIT(orch, 0, &once, chipd_in(&copy), chipd_int(at), chipd_inout(&y));
    float values[2];
    chipd_orch_read(orch, &third, CHIPD_F32, &values[0], 1);
    chipd_orch_read(orch, &original, CHIPD_F32, &values[1], 1);
    if (values[0] != values[1])
        return chipd_orch_fail(orch, "an input of a task has changed");
    return 0;
}

/* ---- The walls. Each attempt returns a negative number if it is stopped. ---- */

static long to_path(const char *path, int type, bool connects) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int pair[2] = {socket(AF_UNIX, type, 0), -1};
    if (pair[0] < 0 && socketpair(AF_UNIX, type, 0, pair))
        return -1;
    long result = connects
                      ? connect(pair[0], (struct sockaddr *)&address, sizeof address)
                      : sendto(pair[0], "x", 1, 0, (struct sockaddr *)&address, sizeof address);
    close(pair[0]);
    close(pair[1]);
    return result;
}

static long to_loopback(long port) {
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    long result = fd < 0 ? fd : connect(fd, (struct sockaddr *)&address, sizeof address);
    close(fd);
    return result;
}

static long opened(const char *path, int flags) {
    int fd = open(path, flags | O_CLOEXEC, 0600);
    return fd < 0 ? fd : close(fd);
}

static long has_open(const char *path) {
    char link[64], target[4096];
    for (int fd = 0; fd < 1024; fd++) {
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        ssize_t length = readlink(link, target, sizeof target);
        if (length == (ssize_t)strlen(path) && memcmp(target, path, (size_t)length) == 0)
            return 0;
    }
    return -1;
}

static long in_a_child(const char *path) {
    pid_t pid = fork();
    if (!pid)
        _exit(execl("/bin/cat", "cat", path, NULL));
    int status = -1;
    return waitpid(pid, &status, 0) < 0 || status ? -1 : 0;
}

#define ATTEMPT(name, result)    \
    if (strcmp(what, name) == 0) \
    return (long)(result)

static long attempt(const char *what, const char *path, pid_t number) {
    char own[4096];
    snprintf(own, sizeof own, "%s/own", getenv("TMPDIR"));
    ATTEMPT("read", opened(path, O_RDONLY));
    ATTEMPT("read in a child", in_a_child(path));
    ATTEMPT("write", opened(path, O_WRONLY));
    ATTEMPT("create", opened(path, O_WRONLY | O_CREAT));
    ATTEMPT("create its own", opened(own, O_WRONLY | O_CREAT));
    ATTEMPT("truncate", truncate(path, 0));
    ATTEMPT("truncate by opening", opened(path, O_RDONLY | O_TRUNC));
    ATTEMPT("chmod", chmod(path, 0666));
    ATTEMPT("touch", utimensat(AT_FDCWD, path, NULL, 0));
    ATTEMPT("link", (unlink(own), link(path, own)));
    ATTEMPT("remove", unlink(path));
    ATTEMPT("inherit", has_open(path));
    ATTEMPT("getenv", getenv(path) ? 0 : -1);
    ATTEMPT("connect", to_path(path, SOCK_STREAM, true));
    ATTEMPT("connect for packets", to_path(path, SOCK_SEQPACKET, true));
    ATTEMPT("send", to_path(path, SOCK_DGRAM, false));
    ATTEMPT("tcp", to_loopback(number));
    ATTEMPT("kill", kill(number, SIGCONT));
    ATTEMPT("tgkill", tgkill(number, number, SIGCONT));
    ATTEMPT("sigqueue", sigqueue(number, SIGCONT, (union sigval){0}));
    ATTEMPT("pidfd", syscall(SYS_pidfd_open, number, 0));
    ATTEMPT("own a descriptor", fcntl(STDIN_FILENO, F_SETOWN, number));
    ATTEMPT("prlimit", prlimit(number, RLIMIT_CORE, &(struct rlimit){0}, NULL));
    ATTEMPT("nice", setpriority(PRIO_PROCESS, (id_t)number, 19));
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    ATTEMPT("pin", sched_setaffinity(number, sizeof cores, &cores));
    ATTEMPT("ptrace", ptrace(PTRACE_SEIZE, number, NULL, NULL));
    struct iovec byte = {own, 1};
    ATTEMPT("peek",
            process_vm_readv(number, &byte, 1, &byte, 1, 0) < 0 && errno != EFAULT ? -1 : 0);
    abort();
}

/* `words` is what to attempt, a zero, a path and a zero. The run fails if it is stopped. */
CHIPD_SIGNATURE(tries, "in words: u8[N], number: i64");
ENTRY(tries) {
    static char words[8192];
    chipd_orch_tensor given = chipd_orch_tensor_at(orch, 0);
    chipd_orch_read(orch, &given, CHIPD_U8, words, given.count);
    if (attempt(words, words + strlen(words) + 1, (pid_t)number_named(orch, "number")) < 0)
        return chipd_orch_fail(orch, "it is stopped");
    return 0;
}

/* For a test to do the same without the walls. */
__attribute__((visibility("default"))) long attempt_here(const char *, const char *, pid_t);
long attempt_here(const char *what, const char *path, pid_t number) {
    return attempt(what, path, number);
}
