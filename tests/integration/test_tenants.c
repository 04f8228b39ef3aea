/* What keeps one user's tenants apart, and the quotas that they share. test_users.py has the rest.
 */
#include "tests/support/faults.h"

#include <pthread.h>

static void count_listed(const chipd_resident_info *info, void *count) {
    (void)info;
    ++*(size_t *)count;
}

TEST(a_tenant_sees_and_suffers_nothing_of_another) {
    float x[1] = {0};
    chipd_resident *own = resident_of(4, 1, 0), *opened;
    ok(chipd_resident_name(own, "own"));
    chipd_job *running = submit_gated(x, 1);
    int gate = hold_gate();
    chipd_worker_stats before = stats();
    chipd_worker *other = connect_as("other");
    AS(other) {
        size_t count = 0;
        ok(chipd_resident_list(worker, count_listed, &count));
        assert_int_equal(count + stats().callables + stats().requests_in_flight, 0);
        fails(CHIPD_ERR_NOT_FOUND, "@own", chipd_resident_open(worker, "own", &opened));
        fails(CHIPD_ERR_NOT_FOUND, "@own", chipd_resident_remove(worker, "own"));
        check_worker_serves();
        assert_int_not_equal(stats().executor_pid, before.executor_pid);
        assert_int_equal(stats().compilations, 1);
        ok(chipd_worker_cancel(worker));
        crash_executor();
        fails(CHIPD_ERR_DEADLINE, "",
              finish_job(submit_aside(linger_kernel(), endless_turns(), 100)));
        ok(chipd_worker_reset(worker));
    }
    close(gate);
    ok(finish_job(running));
    check_resident(own, 1);
    assert_int_equal(stats().executor_pid, before.executor_pid);
    assert_int_equal(stats().runs_replayed, 0);
    ok(chipd_resident_remove(worker, "own"));
    chipd_disconnect(other);
    fails(CHIPD_ERR_ARGUMENT, "label",
          chipd_connect(CHIPD_CONNECT_OPTIONS(.url = worker_url(), .tenant = "a\nb"), &other));
}

static void count_tenant(const chipd_tenant_info *info, void *count) {
    (void)info;
    ++*(size_t *)count;
}

static size_t count_tenants(void) {
    size_t count = 0;
    ok(chipd_worker_tenants(worker, count_tenant, &count));
    return count;
}

TEST(an_idle_executor_exits_unless_it_holds_something) {
    RESTART_WITH("CHIPD_IDLE_EXIT=100ms");
    float *shared = memory_for_test(16, true);
    chipd_resident *held = resident_of(4, 1, 0);
    uint64_t holder = stats().executor_pid;
    chipd_worker *other = connect_as("other");
    AS(other) {
        assert_int_equal(stats().executor_pid, 0);
        check_worker_serves();
        eventually(!stats().executor_pid);
    }
    assert_int_equal(count_tenants(), 2);
    chipd_disconnect(other);
    eventually(count_tenants() == 1);
    check_resident(held, 1);
    assert_int_equal(stats().executor_pid, holder);
    chipd_resident_close(held);
    eventually(!stats().executor_pid && !process_exists((pid_t)holder));
    ok(finish_job(submit_add(shared, 1, shared, 1)));
    assert_true(shared[0] == 1);
    assert_int_equal(stats().executor_restarts, 0);
}

TEST(labels_do_not_multiply_the_quotas_of_memory) {
    RESTART_WITH("CHIPD_QUOTA_DEVICE_MIB=64", "CHIPD_QUOTA_HOST_MIB=48");
    chipd_worker *other = connect_as("other");
    chipd_tensor model = *CHIPD_TENSOR(NULL, CHIPD_U8, 40 * MIB);
    chipd_resident *first = resident_like(worker, &model), *second;
    fails(CHIPD_ERR_LIMIT, "quota of 64 MiB of device memory",
          chipd_resident_create(other, &model, &second));
    AS(other) {
        float *x = memory_for_test(40 * MIB, false);
        fails(CHIPD_ERR_LIMIT, "quota of 64 MiB", finish_job(submit_add(x, 1, x, 10 * MIB)));
        check_worker_serves();
    }
    ok(chipd_worker_reset(worker));
    chipd_resident_close(first);
    ok(chipd_resident_create(other, &model, &second));
    ok(chipd_worker_reset(other));

    void *buffer;
    model = *CHIPD_TENSOR(NULL, CHIPD_U8, 28 * MIB);
    model.flags = CHIPD_DURABLE;
    resident_like(worker, &model);
    /* It counts while its tenant has no executor, too. */
    kill_executor();
    fails(CHIPD_ERR_LIMIT, "quota of 48 MiB of shared and pinned",
          chipd_resident_create(other, &model, &second));
    if (!over_nng())
        fails(CHIPD_ERR_LIMIT, "quota of 48 MiB of shared and pinned",
              chipd_shared_alloc(other, 28 * MIB, &buffer));
    ok(chipd_worker_reset(worker));
    ok(chipd_shared_alloc(other, 28 * MIB, &buffer));
    chipd_disconnect(other);
}

TEST(a_full_queue_pushes_back_whatever_the_label) {
    skip_without_shim();
    RESTART_WITH("CHIPD_QUOTA_REQUESTS=10");
    chipd_worker *workers[] = {worker, connect_as("other")};
    chipd_job *jobs[2][40] = {{NULL}};
    float x[2][40] = {{0}};
    for (size_t i = 0; i < 2; i++)
        AS(workers[i]) check_worker_serves();
    shim->events_are_silent = true;
    for (size_t i = 0; i < 2; i++) {
        AS(workers[i]) {
            for (size_t j = 0; j < 40; j++)
                jobs[i][j] = submit_add(&x[i][j], 1, &x[i][j], 1);
            /* Each connection may have one. */
            eventually(stats().requests_in_flight == (i ? 1 : 10));
            assert_int_equal(chipd_job_wait(jobs[i][39], 50), CHIPD_PENDING);
            assert_int_equal(stats().requests_in_flight, i ? 1 : 10);
        }
    }
    shim->events_are_silent = false;
    for (size_t i = 0; i < 80; i++) {
        ok(finish_job(jobs[i / 40][i % 40]));
        assert_true(x[i / 40][i % 40] == 1);
    }
    chipd_disconnect(workers[1]);
}

TEST(connections_and_executors_have_quotas_and_an_idle_executor_makes_room) {
    RESTART_WITH("CHIPD_QUOTA_CONNECTIONS=3", "CHIPD_QUOTA_EXECUTORS=2");
    chipd_worker *second = connect_as("second"), *third = connect_as("third"), *fourth;
    fails(CHIPD_ERR_BUSY, "quota of 3 connections",
          chipd_connect(CHIPD_CONNECT_OPTIONS(.url = worker_url(), .tenant = "fourth"), &fourth));
    chipd_resident *kept = resident_of(4, 1, 0), *closed = NULL;
    AS(second) closed = resident_of(4, 1, 0);
    fails(CHIPD_ERR_BUSY, "all 2 executors that the user's quota allows",
          chipd_register(third, add_kernel(), NULL));
    chipd_resident_close(closed);
    AS(third) check_worker_serves();
    AS(second) check_worker_serves();
    check_resident(kept, 1);
    chipd_disconnect(second);
    chipd_disconnect(third);
}

TEST(what_an_executor_prints_is_logged_as_its_tenants_plain_text) {
    chipd_worker *other = connect_as("loud");
    AS(other) ok(finish_job(submit_aside(offender("ends"), PRINTS, 0)));
    eventually(log_has(
        text_of("tenant %s:loud prints: chipd: two\n", chipd_worker_inspect(worker)->user)));
    assert_true(log_has("prints: one?[2J\n"));
    chipd_disconnect(other);
}

static void *register_alone(void *connection) {
    const char *source = on_cuda() ? "__global__ void k() {}" : "kernel void k() {}";
    chipd_callable *kernel;
    chipd_kernel_create(CHIPD_KERNEL_SPEC(.binary = source), &kernel);
    chipd_status status = chipd_register_within(connection, kernel, 30000, NULL);
    chipd_callable_destroy(kernel);
    return status && status != CHIPD_ERR_BUSY ? NULL : connection;
}

TEST(two_tenants_that_want_the_only_executor_do_not_keep_taking_it_from_each_other) {
    RESTART_WITH("CHIPD_MAX_EXECUTORS=1");
    chipd_resident *held = resident_of(4, 0, 0);
    chipd_worker *others[] = {connect_as("first"), connect_as("second")};
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, register_alone, others[i]), 0);
    for (size_t i = 0; i < 2; i++)
        AS(others[i]) eventually(stats().callables);
    chipd_resident_close(held);
    uint64_t compilations = 0;
    for (size_t i = 0; i < 2; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
        AS(others[i]) compilations += stats().compilations;
        chipd_disconnect(others[i]);
    }
    assert_true(compilations > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_tenant_sees_and_suffers_nothing_of_another),
        ON_OWN_WORKER(an_idle_executor_exits_unless_it_holds_something),
        ON_OWN_WORKER(labels_do_not_multiply_the_quotas_of_memory),
        ON_OWN_WORKER(a_full_queue_pushes_back_whatever_the_label),
        ON_OWN_WORKER(connections_and_executors_have_quotas_and_an_idle_executor_makes_room),
        ON_WORKER(what_an_executor_prints_is_logged_as_its_tenants_plain_text),
        ON_OWN_WORKER(
            two_tenants_that_want_the_only_executor_do_not_keep_taking_it_from_each_other),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
