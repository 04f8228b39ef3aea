/* The rules of the watch, on made-up journals and a made-up clock. */
#include "daemon/supervisor/tenant/recovery/watch_rules.h"
#include "tests/support/check.h"

#define START (1000 * NS_PER_S)
#define TICK_MS 50
#define MAX_REQUESTS 4

/* One executor. Tests give times in milliseconds after START. */
static struct {
    struct watch_entry entries[MAX_REQUESTS];
    struct watch_history history;
    struct watch_input input;
    struct watched_request requests[MAX_REQUESTS];
    size_t count;
    uint64_t now_ms;
    bool loop_is_stuck;

    /* What the watch has decided so far. A time is 0 until its event has happened. */
    struct watch_decision last;
    uint64_t answered_ms[MAX_REQUESTS], cancelled_ms[MAX_REQUESTS], killed_ms;
    int pings;
} fake;

static uint64_t at(uint64_t ms) {
    return START + ms * NS_PER_MS;
}

static void start_executor(void) {
    memset(&fake, 0, sizeof fake);
    fake.history = (struct watch_history){.entries = fake.entries, .busy_at = START};
    fake.input.deadline_ms = 600000;
}

/* Adds a run without a deadline, which has not reached the device. */
static struct watched_request *add_queued_run(void) {
    struct watched_request *run = &fake.requests[fake.count];
    run->index = fake.count++;
    run->entry.state = JOURNAL_ADMITTED;
    run->entry.admission = fake.count;
    run->entry.is_run = true;
    run->entry.deadline = NEVER;
    return run;
}

static struct watched_request *add_running_run(uint64_t since_ms) {
    struct watched_request *run = add_queued_run();
    run->entry.state = JOURNAL_EXECUTING;
    run->entry.busy_since = at(since_ms);
    return run;
}

static void look(void) {
    fake.input.now = at(fake.now_ms);
    fake.last = watch_decide(&fake.history, &fake.input, fake.requests, fake.count);
    for (size_t i = 0; i < fake.count; i++) {
        struct watched_request *request = &fake.requests[i];
        if (request->should_answer) {
            assert_int_equal(fake.answered_ms[i], 0);
            fake.answered_ms[i] = fake.now_ms;
        }
        if (request->should_cancel && !request->is_cancelled) {
            assert_true(fake.last.should_ping);
            request->is_cancelled = true;
            fake.cancelled_ms[i] = fake.now_ms;
        }
    }
    if (fake.last.should_ping) {
        fake.pings++;
        if (!fake.loop_is_stuck)
            fake.input.beats++;
    }
    if (fake.last.kill != WATCH_KILL_NONE)
        fake.killed_ms = fake.now_ms;
}

/* Looks at every tick up to a time, or until the executor is killed. */
static void run_until(uint64_t ms) {
    while (fake.now_ms < ms && !fake.killed_ms) {
        fake.now_ms += TICK_MS;
        look();
    }
}

static void assert_killed(enum watch_kill reason, const struct watched_request *culprit,
                          uint64_t ms) {
    run_until(120000);
    assert_int_equal(fake.last.kill, reason);
    assert_ptr_equal(fake.last.culprit, culprit);
    assert_int_equal(fake.killed_ms, ms);
}

TEST(a_long_run_within_its_deadline_is_left_alone) {
    start_executor();
    add_running_run(0)->entry.deadline = at(100000);
    run_until(99950);
    assert_int_equal(fake.killed_ms, 0);
    assert_int_equal(fake.answered_ms[0], 0);
    assert_true(fake.last.is_busy);
}

TEST(a_deadline_gets_a_short_grace_and_a_cancellation_a_long_one) {
    start_executor();
    struct watched_request *run = add_running_run(0);
    run->entry.deadline = at(500);
    assert_killed(WATCH_KILL_OVERDUE, run, 600);
    assert_int_equal(fake.answered_ms[0], 0);

    start_executor();
    run = add_running_run(0);
    run_until(450);
    run->is_cancelled = true;
    assert_killed(WATCH_KILL_CANCELLED, run, 1500);
}

TEST(one_look_kills_nothing_however_late_the_run_is) {
    start_executor();
    struct watched_request *run = add_running_run(0);
    run->entry.deadline = at(1);
    fake.now_ms = 5000;
    assert_killed(WATCH_KILL_OVERDUE, run, 5000 + 2 * TICK_MS);
}

TEST(a_new_request_in_the_same_entry_starts_afresh) {
    start_executor();
    struct watched_request *run = add_running_run(0);
    run->is_cancelled = true;
    run_until(950);
    run->entry.admission = 7;
    assert_killed(WATCH_KILL_CANCELLED, run, 2000);
}

TEST(a_run_behind_older_work_is_answered_and_its_grace_begins_when_that_ends) {
    start_executor();
    struct watched_request *older = add_running_run(0), *late = add_running_run(10);
    older->entry.is_first = true;
    late->entry.deadline = at(500);
    run_until(20000);
    assert_int_equal(fake.killed_ms, 0);
    assert_int_equal(fake.answered_ms[1], 550);
    older->entry.busy_since = 0;
    assert_killed(WATCH_KILL_OVERDUE, late, 21000);
}

TEST(older_work_that_may_itself_be_starved_stops_being_an_excuse) {
    start_executor();
    add_running_run(0);
    struct watched_request *late = add_running_run(10);
    late->entry.deadline = at(500);
    assert_killed(WATCH_KILL_OVERDUE, late, 3000 - TICK_MS + 1000);
}

TEST(of_several_overdue_runs_the_oldest_is_the_culprit) {
    start_executor();
    struct watched_request *younger = add_running_run(0), *older = add_running_run(0);
    younger->entry.admission = 9;
    younger->is_cancelled = true;
    older->is_cancelled = true;
    assert_killed(WATCH_KILL_CANCELLED, older, 1050);
}

/* Ends one of the composite's tasks every half second, up to a time. */
static void end_tasks_until(struct watched_request *composite, uint64_t ms) {
    while (fake.now_ms < ms && !fake.killed_ms) {
        run_until(fake.now_ms + 500);
        composite->entry.tasks_ended++;
    }
}

TEST(a_composite_whose_tasks_keep_ending_is_answered_and_gets_time_to_drain) {
    for (int keeps_going = 0; keeps_going < 2; keeps_going++) {
        start_executor();
        struct watched_request *composite = add_running_run(0);
        composite->entry.is_composite = true;
        composite->entry.tasks_begun = 1000;
        composite->is_cancelled = true;
        end_tasks_until(composite, keeps_going ? 60000 : 3000);
        /* The grace counts from the last task that was seen to end within the time to drain. */
        assert_killed(WATCH_KILL_CANCELLED, composite, keeps_going ? 10550 : 4050);
        assert_int_equal(fake.answered_ms[0], 100);
    }
}

TEST(tasks_that_share_a_fence_get_a_grace_each_up_to_a_limit) {
    static const struct {
        uint32_t per_fence;
        uint64_t open_tasks, answered_ms, killed_ms;
    } cases[] = {{1, 30, 550, 1500},  {30, 1, 0, 600},     {2, 30, 550, 1500},
                 {30, 40, 550, 3500}, {40, 20, 550, 2500}, {500, 500, 550, 5500}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start_executor();
        struct watched_request *composite = add_running_run(0);
        composite->entry.is_composite = true;
        composite->entry.deadline = at(500);
        composite->entry.tasks_per_fence = cases[i].per_fence;
        composite->entry.tasks_begun = cases[i].open_tasks;
        assert_killed(WATCH_KILL_OVERDUE, composite, cases[i].killed_ms);
        assert_int_equal(fake.answered_ms[0], cases[i].answered_ms);
    }
}

TEST(the_last_task_of_a_composite_gets_the_long_grace_too) {
    start_executor();
    struct watched_request *composite = add_running_run(0);
    composite->entry.is_composite = true;
    composite->entry.deadline = at(500);
    composite->entry.tasks_begun = 4;
    composite->entry.tasks_ended = 3;
    assert_killed(WATCH_KILL_OVERDUE, composite, 1500);
    assert_int_equal(fake.answered_ms[0], 550);
}

TEST(an_orphan_is_cancelled_soon_if_nothing_would_be_lost) {
    start_executor();
    struct watched_request *orphan = add_running_run(0);
    orphan->is_orphan = true;
    assert_killed(WATCH_KILL_CANCELLED, orphan, 2150);
    assert_int_equal(fake.cancelled_ms[0], 1100);
}

TEST(an_orphan_beside_tensors_runs_on_until_a_later_run_suffers) {
    start_executor();
    fake.input.has_tensors = true;
    add_running_run(0)->is_orphan = true;
    run_until(30000);
    add_running_run(30000);
    run_until(41000);
    assert_int_equal(fake.cancelled_ms[0], 40050);
    assert_int_equal(fake.cancelled_ms[1], 0);

    start_executor();
    fake.input.has_tensors = true;
    add_running_run(0)->is_orphan = true;
    run_until(5000);
    fake.input.latest_expired = 2;
    run_until(6000);
    assert_int_equal(fake.cancelled_ms[0], 5050);
}

TEST(an_earlier_run_that_is_slow_is_no_reason_to_cancel_an_orphan) {
    start_executor();
    add_running_run(0);
    add_running_run(0)->is_orphan = true;
    run_until(60000);
    assert_int_equal(fake.cancelled_ms[1], 0);
}

TEST(a_loop_that_ignores_a_ping_is_killed_after_the_deadline_within_bounds) {
    static const struct {
        uint64_t deadline_ms, patience_ms;
    } cases[] = {{1, WATCH_MIN_STUCK_MS}, {5000, 5000}, {600000, WATCH_MAX_STUCK_MS}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start_executor();
        fake.input.deadline_ms = cases[i].deadline_ms;
        fake.loop_is_stuck = true;
        add_queued_run();
        assert_killed(WATCH_KILL_STUCK, NULL, cases[i].patience_ms + 2 * TICK_MS);
        assert_int_equal(fake.pings, 1);
    }
}

TEST(a_loop_that_turns_or_may_be_waiting_for_a_kernel_is_not_stuck) {
    start_executor();
    add_queued_run();
    run_until(60000);
    assert_int_equal(fake.killed_ms, 0);
    assert_in_range(fake.pings, 50, 60);

    start_executor();
    fake.loop_is_stuck = true;
    add_running_run(0);
    watch_note_ping(&fake.history, fake.input.beats, START);
    run_until(60000);
    assert_int_equal(fake.killed_ms, 0);
}

TEST(the_watch_ends_a_second_after_the_last_work) {
    start_executor();
    fake.input.is_loading = true;
    run_until(5000);
    fake.input.is_loading = false;
    run_until(6000);
    assert_true(fake.last.is_busy);
    run_until(6050);
    assert_false(fake.last.is_busy);
    assert_int_equal(fake.pings, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_run_within_its_deadline_is_left_alone),
        cmocka_unit_test(a_deadline_gets_a_short_grace_and_a_cancellation_a_long_one),
        cmocka_unit_test(one_look_kills_nothing_however_late_the_run_is),
        cmocka_unit_test(a_new_request_in_the_same_entry_starts_afresh),
        cmocka_unit_test(a_run_behind_older_work_is_answered_and_its_grace_begins_when_that_ends),
        cmocka_unit_test(older_work_that_may_itself_be_starved_stops_being_an_excuse),
        cmocka_unit_test(of_several_overdue_runs_the_oldest_is_the_culprit),
        cmocka_unit_test(a_composite_whose_tasks_keep_ending_is_answered_and_gets_time_to_drain),
        cmocka_unit_test(tasks_that_share_a_fence_get_a_grace_each_up_to_a_limit),
        cmocka_unit_test(the_last_task_of_a_composite_gets_the_long_grace_too),
        cmocka_unit_test(an_orphan_is_cancelled_soon_if_nothing_would_be_lost),
        cmocka_unit_test(an_orphan_beside_tensors_runs_on_until_a_later_run_suffers),
        cmocka_unit_test(an_earlier_run_that_is_slow_is_no_reason_to_cancel_an_orphan),
        cmocka_unit_test(a_loop_that_ignores_a_ping_is_killed_after_the_deadline_within_bounds),
        cmocka_unit_test(a_loop_that_turns_or_may_be_waiting_for_a_kernel_is_not_stuck),
        cmocka_unit_test(the_watch_ends_a_second_after_the_last_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
