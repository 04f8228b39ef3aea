/* What is written in place: marks, and the tensors that are lost or restored with an executor. */
#include "tests/support/faults.h"

#include <stdio.h>

static void note_condition(const chipd_resident_info *info, void *text) {
    sprintf((char *)text + strlen(text), "%s:%d%d ", info->name, info->is_durable, info->condition);
}

/* For each tensor: its name, whether it is durable, and its condition. */
static const char *listing(void) {
    static char text[256];
    *text = '\0';
    ok(chipd_resident_list(worker, note_condition, text));
    return text;
}

TEST(a_durable_tensor_is_restored_with_all_that_was_written_and_any_other_is_lost) {
    chipd_resident *weights = resident_of(MIB, 5, CHIPD_DURABLE),
                   *unnamed = resident_of(8, 1, CHIPD_DURABLE);
    chipd_resident *plain = resident_of(MIB, 7, 0), *opened;
    ok(chipd_resident_name(weights, "weights"));
    ok(chipd_resident_name(plain, "plain"));
    ok(finish_job(submit_increment(all_of(weights), all_of(weights), false)));
    ok(run_on(offender("ends"), all_of(weights), ENDS_WELL));
    fails(CHIPD_ERR_UNSUPPORTED, "durable", chipd_resident_address(weights, &(uint64_t){0}));
    for (int deaths = 0; deaths < 2; deaths++) {
        crash_executor();
        assert_string_equal(listing(), "plain:02 weights:10 ");
        check_resident(weights, 7);
        check_resident(unnamed, 1);
        fails(CHIPD_ERR_DATA_LOST, "lost with an executor",
              finish_job(submit_increment(all_of(plain), all_of(weights), false)));
    }
    ok(finish_job(submit_increment(all_of(weights), all_of(plain), false)));
    check_resident(plain, 8);
    assert_string_equal(listing(), "plain:00 weights:10 ");

    chipd_disconnect(worker);
    worker = connect_to_daemon();
    kill_executor();
    ok(chipd_resident_open(worker, "weights", &opened));
    check_resident(opened, 7);
    ok(chipd_worker_reset(worker));
    assert_string_equal(listing(), "");
    fails(CHIPD_ERR_DATA_LOST, "gone", run_on(offender("ends"), all_of(opened), ENDS_WELL));
    assert_int_equal(stats().residents, 0);
}

TEST(a_run_that_fails_marks_what_it_was_writing_until_that_is_overwritten_or_cleared) {
    float values[8];
    chipd_view head, tail;
    static const enum ending endings[] = {GIVES_UP, ABORTS};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        chipd_resident *x = resident_of(8, 0, CHIPD_DURABLE);
        ok(chipd_view_slice(&head, all_of(x), 0, 0, 4, 1));
        ok(chipd_view_slice(&tail, all_of(x), 0, 4, 4, 1));
        assert_true(run_on(offender("ends"), &head.tensor, endings[i]));
        contains(chipd_error(), "what it was writing in place is marked");
        for (int deaths = 0; deaths < 2; deaths++, kill_executor()) {
            fails(CHIPD_ERR_DATA_LOST, "is marked", chipd_copy(FLOATS(values, 8), all_of(x)));
            fails(CHIPD_ERR_DATA_LOST, "argument 1: the resident tensor is marked",
                  run_on(offender("ends"), &head.tensor, ENDS_WELL));
            ok(chipd_copy(FLOATS(values, 4), &tail.tensor));
            check_floats(values, 4, 4);
        }
        fill_floats(values, 4, 0);
        ok(i ? chipd_copy(&head.tensor, FLOATS(values, 4)) : chipd_clear_mark(worker, all_of(x)));
        kill_executor();
        check_resident(x, 0);
    }
}

TEST(a_durable_tensor_keeps_the_values_that_clearing_its_mark_has_made_readable) {
    static const size_t counts[] = {8, MIB};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        chipd_resident *x = resident_of(counts[i], 0, CHIPD_DURABLE);
        fails(CHIPD_ERR_RUN, "is marked", run_on(offender("ends"), all_of(x), GIVES_UP));
        ok(chipd_clear_mark(worker, all_of(x)));
        check_resident(x, 1);
        crash_executor();
        check_resident(x, 1);
    }
}

TEST(a_run_that_is_refused_or_has_not_begun_to_write_marks_nothing) {
    chipd_resident *x = resident_of(4, 3, CHIPD_DURABLE), *y = resident_of(4, 0, CHIPD_DURABLE);
    chipd_job *job = submit_on(stray_kernel("stray.cl"), all_of(x), 0,
                               CHIPD_RUN_CONFIG(.launch = {.grid = {3}, .block = {2}}));
    fails(CHIPD_ERR_ARGUMENT, "divide", finish_job(job));
    job = submit_increment(all_of(x), all_of(y), true);
    chipd_job *dependent = submit_increment(all_of(y), all_of(x), false);
    /* The replays still need it. */
    chipd_resident_close(y);
    int gate = hold_gate();
    kill_executor();
    ok(finish_replayed(job, gate));
    ok(finish_job(dependent));
    check_resident(x, 5);
}

TEST(a_shared_buffer_is_marked_and_the_runs_that_depend_on_it_fail) {
    if (over_nng())
        skip();
    float *x = memory_for_test(4 * KIB, true), y[4] = {0};
    chipd_view reversed;
    ok(chipd_view_slice(&reversed, FLOATS(x, 4), 0, 3, 4, -1));
    ok(chipd_register(worker, add_kernel(), NULL));
    chipd_job *writer = submit_on(linger_kernel(), FLOATS(x, 4), endless_turns(), NULL);
    chipd_job *reader = submit_increment(FLOATS(x, 4), FLOATS(y, 4), false);
    eventually(stats().requests_in_flight == 2);
    kill_executor();
    fails(CHIPD_ERR_EXECUTOR_DIED, "it had begun to write in place", finish_job(writer));
    fails(CHIPD_ERR_DATA_LOST, "the shared buffer is marked", finish_job(reader));
    /* The client packs this one itself. */
    fails(CHIPD_ERR_DATA_LOST, "the shared buffer is marked",
          finish_job(submit_increment(&reversed.tensor, FLOATS(y, 4), false)));
    ok(finish_job(submit_increment(FLOATS(x + 4, 4), FLOATS(y, 4), false)));
    fill_floats(x, 4, 2);
    ok(chipd_clear_mark(worker, FLOATS(x, 4)));
    ok(finish_job(submit_increment(&reversed.tensor, FLOATS(y, 4), false)));
    ok(finish_job(submit_increment(FLOATS(x, 4), FLOATS(y, 4), false)));
    check_floats(y, 4, 3);
}

TEST(where_blame_cannot_be_decided_all_suspects_are_named) {
    chipd_resident *x = resident_of(1, 0, 0), *y = resident_of(1, 0, 0);
    ok(chipd_register(worker, stray_kernel("second.cl"), NULL));
    uint64_t tasks = stats().tasks;
    chipd_job *first = submit_on(linger_kernel(), all_of(x), endless_turns(), NULL);
    eventually(stats().tasks > tasks);
    chipd_job *second = submit_on(stray_kernel("second.cl"), all_of(y), FAR, NULL);
    crashed("the suspects are linger.cl, second.cl", finish_job(first));
    crashed("the suspects are linger.cl, second.cl", finish_job(second));
    /* Its next run goes alone. */
    crashed("run of second.cl", finish_job(submit_aside(stray_kernel("second.cl"), FAR, 0)));
    assert_null(strstr(chipd_error(), "suspects"));
}

TEST(a_copy_that_is_replayed_does_not_clear_the_mark_of_a_later_writer) {
    skip_without_shim();
    float values[4] = {0}, got[4];
    chipd_resident *x = resident_of(4, 0, CHIPD_DURABLE);
    ok(run_on(stray_kernel("later.cl"), all_of(x), 0));
    chipd_job *copy, *read;
    shim->events_are_silent = true;
    ok(chipd_copy_submit(all_of(x), FLOATS(values, 4), NULL, &copy));
    chipd_job *writer = submit_on(stray_kernel("later.cl"), all_of(x), FAR, NULL);
    ok(chipd_copy_submit(FLOATS(got, 4), all_of(x), NULL, &read));
    chipd_job_wait(writer, 1000);
    shim->events_are_silent = false;
    crashed("is marked", finish_job(writer));
    fails(CHIPD_ERR_DATA_LOST, "is marked", finish_job(read));
    /* The copy has ended before the crash, or else it cannot be done again under the later mark. */
    chipd_status status = finish_job(copy);
    assert_true(status == CHIPD_OK || status == CHIPD_ERR_EXECUTOR_DIED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_WORKER(a_durable_tensor_is_restored_with_all_that_was_written_and_any_other_is_lost),
        ON_WORKER(a_run_that_fails_marks_what_it_was_writing_until_that_is_overwritten_or_cleared),
        ON_WORKER(a_durable_tensor_keeps_the_values_that_clearing_its_mark_has_made_readable),
        ON_WORKER(a_run_that_is_refused_or_has_not_begun_to_write_marks_nothing),
        ON_WORKER(a_shared_buffer_is_marked_and_the_runs_that_depend_on_it_fail),
        ON_WORKER(where_blame_cannot_be_decided_all_suspects_are_named),
        ON_WORKER(a_copy_that_is_replayed_does_not_clear_the_mark_of_a_later_writer),
    };
    return cmocka_run_group_tests(tests, group_setup, group_teardown);
}
