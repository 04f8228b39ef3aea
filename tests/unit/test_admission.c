/* Which runs go to the device, with no device and no clock. */
#include "daemon/executor/scheduler/admission.h"
#include "tests/support/check.h"

static struct admission admission;
static struct admission_client clients[2];
static struct admission_queue queue;
static struct admission_run runs[64];
static size_t run_count;
static uint64_t alarm_at;

static int start_afresh(void **state) {
    (void)state;
    admission_init(&admission, 1);
    clients[0] = (struct admission_client){.id = 1};
    clients[1] = (struct admission_client){.id = 2};
    queue = (struct admission_queue){.window = 4};
    run_count = 0;
    alarm_at = NEVER;
    return 0;
}

static struct admission_run *new_run(size_t client, int32_t priority) {
    struct admission_run *run = &runs[run_count++];
    *run = (struct admission_run){.client = &clients[client], .priority = priority};
    list_init(&run->held);
    return run;
}

static bool goes(struct admission_run *run, struct admission_request request) {
    request.queue = &queue;
    bool may_go = admission_ask(&admission, run, &request, &alarm_at);
    if (may_go)
        admission_enter(&admission, run, &queue);
    assert_int_equal(list_empty(&run->held), may_go);
    return may_go;
}
#define GOES(run, ...) goes(run, (struct admission_request){__VA_ARGS__})

TEST(a_full_queue_takes_no_run_until_it_is_half_empty) {
    for (int i = 0; i < 4; i++)
        assert_true(GOES(new_run(0, 0), .now = 1));
    struct admission_run *late = new_run(0, 0);
    assert_false(GOES(late, .now = 1));
    assert_ptr_equal(late->waits_for, &queue);
    admission_leave(&admission, &runs[0], &queue);
    assert_false(admission.may_release || GOES(late, .now = 1));
    admission_leave(&admission, &runs[1], &queue);
    assert_true(admission.may_release && GOES(late, .now = 1));
}

TEST(held_runs_go_by_priority_and_then_by_turns) {
    queue.is_full = true;
    for (int i = 0; i < 3 * RUNS_PER_TURN; i++)
        assert_false(GOES(new_run(0, 0), .now = 1));
    const struct admission_run *other = new_run(1, 0), *urgent = new_run(0, 1),
                               *idle = new_run(1, -1);
    for (size_t i = run_count - 3; i < run_count; i++)
        assert_false(GOES(&runs[i], .now = 1));
    size_t places[COUNT_OF(runs)] = {0}, place = 0;
    LIST_EACH(run, &admission.held, struct admission_run, held)
        places[run - runs] = place++;
    assert_int_equal(places[urgent - runs], 0);
    assert_in_range(places[other - runs], 1, RUNS_PER_TURN + 1);
    assert_int_equal(places[idle - runs], run_count - 1);
    for (int i = 1; i < 3 * RUNS_PER_TURN; i++)
        assert_true(places[i - 1] < places[i]);
}

TEST(a_window_grows_while_it_is_full_of_quick_runs_and_halves_after_a_slow_one) {
    admission_adapt(&queue, &clients[0], NS_PER_MS, 1);
    assert_int_equal(queue.window, 4);
    queue.is_full = true;
    admission_adapt(&queue, &clients[0], NS_PER_MS, 1);
    assert_int_equal(queue.window, 5);
    admission_adapt(&queue, &clients[0], 2 * WINDOW_HALVES_ABOVE_NS, 1);
    assert_int_equal(queue.window, 3);
    admission_note_arrival(&clients[0], false, NS_PER_S);
    assert_int_equal(clients[0].window, 3);
    admission_note_arrival(&clients[0], true, NS_PER_S);
    assert_int_equal(clients[0].window, 1);
}

TEST(a_suspect_waits_for_the_others_and_then_they_wait_for_it) {
    struct admission_run *older = new_run(0, 0), *suspect = new_run(1, 0), *later = new_run(0, 0);
    assert_true(GOES(older, .now = 1));
    assert_false(GOES(suspect, .now = 2, .isolation = ISOLATION_RETRY));
    assert_int_equal(alarm_at, 2 + RETRY_ISOLATION_NS);
    assert_false(GOES(later, .now = 3));
    admission_leave(&admission, older, &queue);
    assert_false(GOES(suspect, .now = 4, .isolation = ISOLATION_RETRY, .is_compiling = true));
    assert_true(GOES(suspect, .now = 5, .isolation = ISOLATION_RETRY));
    assert_false(GOES(later, .now = 4 + RETRY_ISOLATION_NS));
    admission_leave(&admission, suspect, &queue);
    assert_true(GOES(later, .now = 4 + RETRY_ISOLATION_NS));
}

TEST(nobody_waits_for_ever_because_of_a_suspect) {
    struct admission_run *suspect = new_run(1, 0), *later = new_run(0, 0);
    assert_true(GOES(new_run(0, 0), .now = 0));
    assert_false(GOES(suspect, .now = 0, .isolation = ISOLATION_QUARANTINE));
    assert_true(GOES(suspect, .now = QUARANTINE_ISOLATION_NS, .isolation = ISOLATION_QUARANTINE));
    assert_false(GOES(later, .now = 2 * QUARANTINE_ISOLATION_NS - 1));
    assert_true(GOES(later, .now = 2 * QUARANTINE_ISOLATION_NS));
}

TEST(a_back_off_and_the_limit_of_composites_hold_only_their_own_runs) {
    struct admission_run *crashing = new_run(0, 0), *first = new_run(0, 0), *second = new_run(0, 0);
    first->is_composite = true;
    second->is_composite = true;
    assert_false(GOES(crashing, .now = 1, .not_before = 9));
    assert_int_equal(alarm_at, 9);
    assert_true(GOES(first, .now = 1));
    assert_false(GOES(second, .now = 1));
    assert_true(GOES(crashing, .now = 9, .not_before = 9));
    admission_leave(&admission, first, &queue);
    assert_true(GOES(second, .now = 9));
}

#define AFRESH(test) cmocka_unit_test_setup(test, start_afresh)

int main(void) {
    const struct CMUnitTest tests[] = {
        AFRESH(a_full_queue_takes_no_run_until_it_is_half_empty),
        AFRESH(held_runs_go_by_priority_and_then_by_turns),
        AFRESH(a_window_grows_while_it_is_full_of_quick_runs_and_halves_after_a_slow_one),
        AFRESH(a_suspect_waits_for_the_others_and_then_they_wait_for_it),
        AFRESH(nobody_waits_for_ever_because_of_a_suspect),
        AFRESH(a_back_off_and_the_limit_of_composites_hold_only_their_own_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
