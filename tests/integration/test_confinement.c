/* What an orchestration cannot do. Each attempt is at a file, socket or process that this test has
 * made, and is shown to work from outside an executor. */
#include "tests/support/faults.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static chipd_status attempt(const char *what, const char *path, int number) {
    char words[8192];
    int size = snprintf(words, sizeof words, "%s%c%s", what, 0, path) + 1;
    chipd_args_clear(args);
    chipd_args_tensor(args, NULL, CHIPD_IN, CHIPD_TENSOR(words, CHIPD_U8, size));
    chipd_args_int(args, NULL, number);
    return chipd_run(worker, offender("tries"), args, NULL);
}

static bool works_here(const char *what, const char *path, int number) {
    long (*here)(const char *, const char *, pid_t);
    *(void **)&here = dlsym(dlopen(built("offenders.so"), RTLD_NOW), "attempt_here");
    return here(what, path, number) >= 0;
}

static void check_stopped(const char *what, const char *path, int number) {
    require(attempt(what, path, number) == CHIPD_ERR_RUN && strstr(chipd_error(), "it is stopped"),
            "an executor can %s %s", what, path);
    require(works_here(what, path, number), "nobody can %s %s, so that shows nothing", what, path);
}

TEST(it_has_its_own_scratch_folder_and_no_other_files) {
    assert_true(chipd_worker_inspect(worker)->is_confined);
    ok(attempt("create its own", "", 0));
    ok(attempt("read in a child", "/dev/null", 0));
    static const char *const attempts[] = {
        "read",  "read in a child", "write", "truncate", "truncate by opening",
        "chmod", "touch",           "link",  "remove",   "create"};
    write_file(scratch("secret"), "\n", 1);
    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        check_stopped(attempts[i], scratch("secret"), 0);
    check_stopped("read", scratch(""), 0);
    check_stopped("read", scratch("cache/scratch"), 0);
    check_stopped("read", text_of("/proc/%d/environ", daemon_pid), 0);
}

static chipd_status compile_with_header(const char *name) {
    write_file(scratch(name), "#define WORD 1\n", 15);
    /* Spelt so that the library does not put the header in its place first. */
    const char *source =
        text_of("#include_next \"%s\"\nkernel void k(global int *x) { *x = WORD; }", scratch(name));
    return chipd_register(worker, KERNEL(source), NULL);
}

TEST(a_kernel_cannot_include_a_file_of_the_hosts) {
    fails(CHIPD_ERR_BUILD, "secret.h", compile_with_header("secret.h"));
}

TEST(it_reaches_no_socket) {
    check_stopped("connect", worker_path(), 0);
    check_stopped("connect for packets", text_of("%s.fd", worker_path()), 0);
    struct sockaddr_un path = {AF_UNIX};
    snprintf(path.sun_path, sizeof path.sun_path, "%.100s", scratch("datagrams"));
    CLEANUP(close_fd) int datagrams = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(datagrams, (struct sockaddr *)&path, sizeof path), 0);
    check_stopped("send", path.sun_path, 0);

    struct sockaddr_in port = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    CLEANUP(close_fd) int tcp = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_false(bind(tcp, (struct sockaddr *)&port, sizeof port) || listen(tcp, 4) ||
                 getsockname(tcp, (struct sockaddr *)&port, &(socklen_t){sizeof port}));
    check_stopped("tcp", "", ntohs(port.sin_port));
}

static bool runs_sleep(pid_t pid) {
    char *name = read_file(text_of("/proc/%d/comm", pid), NULL);
    bool is_sleep = strcmp(name, "sleep\n") == 0;
    free(name);
    return is_sleep;
}

TEST(it_cannot_signal_limit_or_trace_another_process) {
    static const char *const attempts[] = {
        "kill",    "tgkill", "sigqueue", "pidfd", "own a descriptor",
        "prlimit", "nice",   "pin",      "peek",  "ptrace"};
    /* Without privileges of its own, or their lack in the executor would be what stops it. */
    pid_t target = start_program((const char *[]){"/usr/bin/setpriv",
                                                  geteuid() ? "--nnp" : "--bounding-set=-all",
                                                  "sleep", "100", NULL},
                                 NULL, "sleep.log", "sleep.log");
    eventually(runs_sleep(target));
    for (size_t i = 0; i < COUNT_OF(attempts); i++)
        check_stopped(attempts[i], "", target);
    kill(target, SIGKILL);
    wait_for_program(target);
}

TEST(it_inherits_no_descriptor_and_no_secret) {
    write_file(scratch("inherited"), "", 0);
    CLEANUP(close_fd)
    int inherited = open(scratch("inherited"), O_RDONLY); // NOLINT(android-cloexec-open)
    assert_true(inherited >= 0);
    setenv("NVIDIA_API_KEY", "secret", true);
    RESTART_WITH("CHIPD_TEST_PASSED=1");
    check_stopped("inherit", scratch("inherited"), 0);
    check_stopped("getenv", "NVIDIA_API_KEY", 0);
    fails(CHIPD_ERR_RUN, "stopped", attempt("inherit", scratch("daemon.log"), 0));
    ok(attempt("getenv", "CHIPD_TEST_PASSED", 0));
}

TEST(the_operator_can_let_it_reach_more) {
    write_file(scratch("table"), "", 0);
    RESTART_WITH(text_of("CHIPD_ALLOW_READ=%s", scratch("table")));
    ok(attempt("read", scratch("table"), 0));
    check_stopped("write", scratch("table"), 0);
    ok(compile_with_header("table"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(it_has_its_own_scratch_folder_and_no_other_files),
        ON_WORKER(a_kernel_cannot_include_a_file_of_the_hosts),
        ON_WORKER(it_reaches_no_socket),
        ON_WORKER(it_cannot_signal_limit_or_trace_another_process),
        ON_OWN_WORKER(it_inherits_no_descriptor_and_no_secret),
        ON_OWN_WORKER(the_operator_can_let_it_reach_more),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
