/* A group of two workers on two devices, and interrupting the calls that wait. */
#include "tests/support/faults.h"

#include <poll.h>
#include <signal.h>

static chipd_worker *members[2];
static chipd_args *lists[2];
static chipd_group *group;
static float xs[2][MANY];

#define LISTS ((const chipd_args *const *)lists)

static int setup(void **state) {
    test_setup(state);
    members[0] = worker;
    setenv("POCL_DEVICES", "pthread pthread", true);
    setenv("TMPDIR", scratch(""), true);
    setenv("ASAN_OPTIONS", "handle_segv=0", true); /* as for the first */
    setenv("TSAN_OPTIONS", "handle_segv=0", true);
    ok(chipd_connect(
        CHIPD_CONNECT_OPTIONS(.start_private = CHIPD_PRIVATE_ALWAYS, .device = "cpu:1"),
        &members[1]));
    unsetenv("POCL_DEVICES");
    ok(chipd_group_create(members, 2, &group));
    for (size_t i = 0; i < 2; i++)
        ok(chipd_args_create(&lists[i]));
    return 0;
}

static int teardown(void **state) {
    chipd_watch_interrupts(NULL, NULL);
    chipd_group_destroy(group);
    chipd_disconnect(members[1]);
    for (size_t i = 0; i < 2; i++)
        chipd_args_destroy(lists[i]);
    return test_teardown(state);
}

static chipd_worker_stats stats_of(size_t member) {
    chipd_worker_stats got;
    ok(chipd_worker_status(members[member], &got, sizeof got));
    return got;
}

/* Adds 1, after as many turns as `how` says; or crashes if that is negative. */
static chipd_callable *moody(void) {
    return KERNEL("kernel void moody(volatile global float *x, long how) {"
                  "    for (long i = 0; i < how && get_global_id(0) == 0; i++) x[0] = x[0];"
                  "    x[how < 0 ? 1L << 44 : get_global_id(0)] += 1; }",
                  .name = "moody.cl");
}

static void give(size_t count, int64_t first, int64_t second) {
    for (size_t i = 0; i < 2; i++) {
        chipd_args_tensor(lists[i], "x", CHIPD_INOUT, FLOATS(xs[i], count));
        chipd_args_int(lists[i], "how", i ? second : first);
    }
}

static chipd_group_job *submit(int64_t first, int64_t second) {
    chipd_group_job *job;
    give(1, first, second);
    ok(chipd_group_submit(group, moody(), LISTS, CHIPD_RUN_CONFIG(.user_data = xs), &job));
    return job;
}

TEST(each_member_runs_its_own_arguments_in_order) {
    assert_string_equal(chipd_worker_inspect(members[1])->device->selector, "opencl:cpu:1");
    ok(chipd_group_register(group, moody(), 0));
    assert_true(stats_of(0).callables && stats_of(1).callables);
    fill_floats(xs[0], MANY, 0);
    fill_floats(xs[1], MANY, 1000);
    give(MANY, 0, 0);
    ok(chipd_group_run(group, moody(), LISTS, NULL));
    for (size_t i = 0; i < 20; i++)
        ok(chipd_group_submit(group, moody(), LISTS, NULL, &(chipd_group_job *){NULL}));
    ok(chipd_group_drain(group, CHIPD_FOREVER));
    check_floats(xs[0], MANY, 21);
    check_floats(xs[1], MANY, 1021);
    assert_int_equal(stats_of(1).runs_done, 21);
}

TEST(nothing_runs_if_any_list_is_wrong) {
    uint64_t before = stats_of(0).runs_done;
    give(4, 0, 0);
    chipd_args_float(lists[1], "how", 0.5);
    fails(CHIPD_ERR_ARGUMENT, "argument 'how'", chipd_group_run(group, moody(), LISTS, NULL));
    contains(chipd_error(), "member 1 (");
    assert_int_equal(chipd_error_member(), 1);
    ok(chipd_group_drain(group, 0));
    assert_int_equal(stats_of(0).runs_done, before);

    fails(CHIPD_ERR_BUILD, "nonsense", chipd_group_register(group, KERNEL("nonsense"), 0));
    assert_in_range(chipd_error_member(), 0, 1);
    chipd_group *other;
    fails(CHIPD_ERR_ARGUMENT, "one connection",
          chipd_group_create((chipd_worker *[]){worker, worker}, 2, &other));
    assert_int_equal(chipd_error_member(), -1);
    fails(CHIPD_ERR_ARGUMENT, "1 to 1024", chipd_group_create(members, 0, &other));
}

TEST(a_failure_cancels_the_rest_while_nobody_waits_and_names_its_member) {
    int fd;
    ok(chipd_group_event_fd(group, &fd));
    chipd_group_job *job = submit(endless_turns(), -1);
    assert_int_equal(poll(&(struct pollfd){fd, POLLIN}, 1, 30000), 1);
    assert_ptr_equal(chipd_group_next_ended(group), job);
    assert_null(chipd_group_next_ended(group));
    assert_int_equal(poll(&(struct pollfd){fd, POLLIN}, 1, 0), 0);
    assert_ptr_equal(chipd_group_job_user_data(job), xs);
    crashed("member 1 (", chipd_group_job_wait(job, 0));
    assert_int_equal(chipd_error_member(), 1);
    chipd_group_job_destroy(job);
    crashed("member 1 (", chipd_group_drain(group, 0));
    ok(chipd_group_job_wait(submit(0, 0), CHIPD_FOREVER));
    ok(chipd_group_drain(group, 0));
}

TEST(a_member_that_is_killed_is_named) {
    pid_t pid = (pid_t)stats_of(1).supervisor_pid;
    chipd_group_job *job = submit(endless_turns(), endless_turns());
    assert_int_equal(chipd_group_job_wait(job, 20), CHIPD_PENDING);
    assert_int_equal(chipd_group_drain(group, 0), CHIPD_PENDING);
    kill(pid, SIGKILL);
    fails(CHIPD_ERR_OUTCOME_UNKNOWN, "member 1 (", chipd_group_job_wait(job, 30000));
    fails(CHIPD_ERR_UNREACHABLE, "member 1 (", chipd_group_run(group, moody(), LISTS, NULL));
}

static bool is_true_once(void *asked) {
    return ++*(int *)asked == 2;
}

static void count_report(const chipd_run_report *report, void *count) {
    *(int *)count += !report->printed_size;
}

TEST(an_interrupt_cancels_a_run_of_a_group_or_of_a_worker) {
    int asked = 0, reports = 0;
    ok(chipd_group_register(group, moody(), 0));
    chipd_watch_interrupts(is_true_once, &asked);
    give(1, endless_turns(), endless_turns());
    fails(CHIPD_ERR_CANCELLED, "member ",
          chipd_group_run(group, moody(), LISTS,
                          CHIPD_RUN_CONFIG(.on_report = count_report, .user_data = &reports)));
    assert_int_equal(reports, 2);
    asked = 0;
    fails(CHIPD_ERR_CANCELLED, "moody.cl", chipd_run(worker, moody(), lists[0], NULL));
    check_worker_serves();
}

TEST(an_interrupt_ends_the_wait_for_a_compiler) {
    int asked = 0;
    pid_t pid = (pid_t)stats_of(1).supervisor_pid;
    kill(pid, SIGSTOP);
    chipd_watch_interrupts(is_true_once, &asked);
    chipd_status of_group = chipd_group_register(group, moody(), 0);
    asked = 0;
    chipd_status of_worker = chipd_register(members[1], moody(), NULL);
    kill(pid, SIGCONT);
    fails(CHIPD_ERR_CANCELLED, "interrupted", of_worker);
    assert_int_equal(of_group, CHIPD_ERR_CANCELLED);
    ok(chipd_group_job_wait(submit(0, 0), CHIPD_FOREVER));
}

#define ON_GROUP(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_GROUP(each_member_runs_its_own_arguments_in_order),
        ON_GROUP(nothing_runs_if_any_list_is_wrong),
        ON_GROUP(a_failure_cancels_the_rest_while_nobody_waits_and_names_its_member),
        ON_GROUP(a_member_that_is_killed_is_named),
        ON_GROUP(an_interrupt_cancels_a_run_of_a_group_or_of_a_worker),
        ON_GROUP(an_interrupt_ends_the_wait_for_a_compiler),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
