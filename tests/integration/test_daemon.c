/* Starting, finding and stopping workers. */
#include "tests/support/worker.h"

#include <glob.h>
#include <time.h>

static void refuses_to_start(int status, const char *text, const char *flag, const char *value) {
    const char *argv[] = {built("../bin/chipd"), "--device", test_device(), flag, value, NULL};
    assert_int_equal(wait_for_program(start_program(argv, NULL, "refusal", "refusal")), status);
    char *log = read_file(scratch("refusal"), NULL);
    contains(log, text);
    free(log);
}

TEST(bad_flags_are_refused) {
    refuses_to_start(2, "unknown option --loud", "--loud", NULL);
    refuses_to_start(2, "--listen needs a value", "--listen", NULL);
    refuses_to_start(2, "not a worker's address", "--listen", "ws://127.0.0.1:1");
    refuses_to_start(2, "not a device selector", "--device", "fastest");
    refuses_to_start(1, "no device matches 'cpu:99'; this host has opencl:", "--device", "cpu:99");
    refuses_to_start(1, "No such file", "--listen", scratch("absent/worker.sock"));
}

TEST(listening_destroys_neither_a_file_nor_a_running_worker) {
    write_file(scratch("precious"), "data", 4);
    refuses_to_start(1, "is not a socket", "--listen", scratch("precious"));
    char *kept = read_file(scratch("precious"), NULL);
    assert_string_equal(kept, "data");
    free(kept);
    refuses_to_start(1, "another worker is listening", "--listen", worker_path());
    chipd_disconnect(worker);
    worker = connect_to_daemon();
    assert_false(over_nng());
    check_worker_serves();
}

TEST(the_supervisor_loads_no_driver) {
    check_worker_serves();
    char *maps = read_file(text_of("/proc/%d/maps", daemon_pid), NULL);
    assert_null(strstr(maps, "libpocl"));
    assert_null(strstr(maps, "libnvidia"));
    free(maps);
    /* The same search does find the driver where it is loaded. */
    maps = read_file(text_of("/proc/%d/maps", (int)stats().executor_pid), NULL);
    assert_true(strstr(maps, "libpocl") || strstr(maps, "libnvidia"));
    free(maps);
}

static long cpu_nanoseconds(pid_t pid) {
    clockid_t clock;
    struct timespec used;
    require(!clock_getcpuclockid(pid, &clock) && !clock_gettime(clock, &used), "no clock");
    return used.tv_sec * 1000000000 + used.tv_nsec;
}

static bool stays_still(pid_t pid) {
    long before = cpu_nanoseconds(pid);
    usleep(300000);
    return cpu_nanoseconds(pid) == before;
}

TEST(an_idle_worker_does_not_run_at_all) {
    check_worker_serves();
    pid_t processes[] = {daemon_pid, (pid_t)stats().executor_pid};
    /* A GPU's driver has threads of its own that wake. */
    for (size_t i = 0; i < (runs_in_host_memory() ? 2U : 1U); i++)
        for (int tries = 0; !stays_still(processes[i]); tries++)
            assert_true(tries < 30);
}

TEST(without_the_second_socket_a_client_stays_on_nng) {
    assert_int_equal(link(worker_path(), scratch("alone.sock")), 0);
    chipd_disconnect(worker);
    fails(CHIPD_ERR_UNREACHABLE, "cannot get a channel",
          chipd_connect(CHIPD_CONNECT_OPTIONS(.url = scratch("alone.sock"),
                                              .transport = CHIPD_TRANSPORT_CHANNEL),
                        &worker));
    ok(chipd_connect(CHIPD_CONNECT_OPTIONS(.url = scratch("alone.sock")), &worker));
    assert_true(over_nng());
    check_worker_serves();
}

TEST(a_named_worker_is_never_replaced_by_a_private_one) {
    chipd_worker *none;
    fails(CHIPD_ERR_UNREACHABLE, "no worker is listening on", chipd_connect(NULL, &none));
    fails(CHIPD_ERR_UNREACHABLE, "absent.sock",
          chipd_connect(CHIPD_CONNECT_OPTIONS(.url = scratch("absent.sock"),
                                              .start_private = CHIPD_PRIVATE_IF_NEEDED),
                        &none));
    fails(CHIPD_ERR_NO_DEVICE, "which is not 'accelerator'",
          chipd_connect(CHIPD_CONNECT_OPTIONS(.url = worker_path(), .device = "accelerator",
                                              .start_private = CHIPD_PRIVATE_IF_NEEDED),
                        &none));
}

static bool private_folder_exists(void) {
    glob_t found;
    bool any = glob(scratch("chipd-*"), 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

TEST(a_private_worker_leaves_nothing_behind) {
    chipd_disconnect(worker);
    fails(CHIPD_ERR_NO_DEVICE, "no device matches 'cpu:99'",
          chipd_connect(
              CHIPD_CONNECT_OPTIONS(.device = "cpu:99", .start_private = CHIPD_PRIVATE_ALWAYS),
              &worker));
    ok(chipd_connect(
        CHIPD_CONNECT_OPTIONS(.device = test_device(), .start_private = CHIPD_PRIVATE_IF_NEEDED),
        &worker));
    assert_true(chipd_worker_inspect(worker)->is_private && private_folder_exists());
    check_worker_serves();
    chipd_worker_stats last = stats();
    chipd_disconnect(worker);
    worker = NULL;
    assert_false(process_exists((pid_t)last.supervisor_pid) ||
                 process_exists((pid_t)last.executor_pid));
    assert_false(private_folder_exists());
}

TEST(the_smallest_program_runs) {
    const char *argv[] = {built("../examples/square"), NULL};
    assert_int_equal(wait_for_program(start_program(argv, NULL, "printed", "printed")), 0);
    char *printed = read_file(scratch("printed"), NULL);
    assert_string_equal(printed, "1 4 9 16\n");
    free(printed);
}

TEST(stopping_removes_the_sockets_and_the_executor) {
    pid_t executor = (pid_t)stats().executor_pid;
    daemon_stop();
    assert_false(process_exists(executor));
    assert_true(access(worker_path(), F_OK) && access(text_of("%s.fd", worker_path()), F_OK));
    daemon_start(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(bad_flags_are_refused),
        ON_WORKER(listening_destroys_neither_a_file_nor_a_running_worker),
        ON_WORKER(the_supervisor_loads_no_driver),
        ON_WORKER(an_idle_worker_does_not_run_at_all),
        ON_WORKER(without_the_second_socket_a_client_stays_on_nng),
        ON_WORKER(a_named_worker_is_never_replaced_by_a_private_one),
        ON_WORKER(a_private_worker_leaves_nothing_behind),
        ON_WORKER(the_smallest_program_runs),
        ON_WORKER(stopping_removes_the_sockets_and_the_executor),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
