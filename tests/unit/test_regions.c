/* The edges that views make, against a record of who has touched each byte. */
#include "core/tensor/region_map.h"
#include "tests/support/check.h"

#define TASKS 64
#define BYTES 2048

static uint64_t reported; /* a bit for each task */

static unsigned bit_of(task_ref task) {
    return (unsigned)(task >> STREAM_BITS) - 1;
}

static void on_edge(struct tracker *tracker, task_ref from) {
    (void)tracker;
    reported |= UINT64_C(1) << bit_of(from);
}

static void make_view(struct box *box) {
    static const int64_t strides[] = {0, 4, 4, 4, 8, -4, 12, 64, 64, 64, -64, 128, 70};
    box->view = (struct view){VIEW_ORIGIN + 800 + 2 * random_below(200),
                              {CHIPD_F32},
                              false,
                              (uint32_t)random_below(4),
                              box->shape,
                              random_below(5) ? box->strides : NULL};
    for (size_t i = 0; i < 3; i++) {
        box->shape[i] = 1 + (int64_t)random_below(3);
        box->strides[i] = strides[random_below(COUNT_OF(strides))];
    }
}

/* For each byte, a bit for each task. */
struct history {
    uint64_t readers[BYTES], writers[BYTES];
};

/* Returns the tasks that it conflicts with. */
static uint64_t touch_bytes(struct history *history, const struct view *view, bool writes,
                            uint64_t own) {
    int64_t strides[3];
    uint64_t conflicts = 0;
    view_strides(view, strides);
    for (size_t i = 0; i < 4 * view_count(view); i++) {
        int64_t at = view->data - VIEW_ORIGIN + (int64_t)(i % 4);
        for (size_t axis = 0, rest = i / 4; axis < view->rank; rest /= (size_t)view->shape[axis++])
            at += (int64_t)(rest % (size_t)view->shape[axis]) * strides[axis];
        conflicts |= history->writers[at] | (writes ? history->readers[at] : 0);
        (writes ? history->writers : history->readers)[at] |= own;
    }
    return conflicts & ~own;
}

/* With all edges kept, or else only the latest of each stream, while tasks finish at random. */
static void check_random_tasks(bool keeps_edges) {
    CLEANUP(arena_release) struct arena arena = {0};
    struct tracker tracker = {&arena, .on_edge = keeps_edges ? on_edge : NULL};
    struct region_map map = {.pitch = 0};
    struct history history = {{0}};
    task_ref tasks[TASKS];
    uint64_t ancestors[TASKS], finished = 0, on_stream[4] = {0};
    for (unsigned i = 0; i < TASKS; i++) {
        uint64_t own = UINT64_C(1) << i, conflicts = 0;
        unsigned stream = (unsigned)random_below(4);
        struct region *regions[2];
        bool writes[2] = {false, random_below(2)};
        reported = 0;
        for (size_t j = 0; j < 2; j++) {
            struct box box;
            make_view(&box);
            conflicts |= touch_bytes(&history, &box.view, writes[j], own);
            ok(tracker_touch(&tracker, &map, &box.view, writes[j], &regions[j]));
        }
        for (unsigned j = 0; j < 4; j++)
            reported |=
                tracker.needed_streams >> j & 1 ? UINT64_C(1) << bit_of(tracker.needed[j]) : 0;
        assert_int_equal(reported & ~conflicts, 0);
        uint64_t direct = keeps_edges ? reported : reported | on_stream[stream];
        ancestors[i] = direct;
        for (unsigned j = 0; j < i; j++)
            ancestors[i] |= direct >> j & 1 ? ancestors[j] : 0;
        assert_int_equal(conflicts & ~ancestors[i] & ~(keeps_edges ? 0 : finished), 0);

        tasks[i] = task_make(i + 1, stream);
        on_stream[stream] |= own;
        tracker_next_task(&tracker);
        for (size_t j = 0; j < 2; j++)
            ok(tracker_record(&tracker, regions[j], tasks[i]));
        unsigned ended = (unsigned)random_below(4 * TASKS);
        if (ended <= i && tasks[ended] > tracker.finished[task_stream(tasks[ended])]) {
            tracker.finished[task_stream(tasks[ended])] = tasks[ended];
            finished |= ancestors[ended] | UINT64_C(1) << ended;
        }
    }
}

TEST(every_conflict_is_ordered_and_every_edge_is_a_conflict) {
    for (int round = 0; round < 2000; round++)
        check_random_tasks(round % 2);
}

TEST(a_map_holds_about_the_tasks_in_flight) {
    CLEANUP(arena_release) struct arena arena = {0};
    struct tracker tracker = {&arena};
    struct region_map map = {.pitch = 0};
    for (uint64_t i = 1; i <= 200000; i++) {
        struct view column = {VIEW_ORIGIN + 4 * i, {CHIPD_F32},        false, 1,
                              &(int64_t){8},       &(int64_t){1 << 20}};
        struct region *region;
        ok(tracker_touch(&tracker, &map, &column, true, &region));
        assert_int_equal(tracker.needed_streams, 0);
        tracker_next_task(&tracker);
        ok(tracker_record(&tracker, region, task_make(i, 0)));
        tracker.finished[0] = task_make(i > 100 ? i - 100 : 0, 0);
    }
    assert_in_range(arena.used, 1, 100 * KIB);
}

static void count_edge(struct tracker *tracker, task_ref from) {
    (void)tracker, (void)from;
    reported++;
}

/* Looking at every earlier one would take hours. */
TEST(reads_that_overlap_and_views_that_are_done_with_are_passed_over) {
    enum {
        COUNT = 400000
    };
    CLEANUP(arena_release) struct arena arena = {0};
    struct tracker tracker = {&arena, .on_edge = count_edge};
    struct region_map map = {.pitch = 0};
    reported = 0;
    for (int64_t i = 1; i <= INT64_C(2) * COUNT; i++) {
        struct view prefix = {VIEW_ORIGIN, {CHIPD_U8}, false, 1, &i};
        struct region *region;
        prefix.shape = i > COUNT ? &(int64_t){COUNT} : &i;
        ok(tracker_touch(&tracker, &map, &prefix, i > COUNT, &region));
        tracker_next_task(&tracker);
        ok(tracker_record(&tracker, region, task_make((uint64_t)i, 0)));
    }
    assert_int_equal(reported, 2 * COUNT - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_conflict_is_ordered_and_every_edge_is_a_conflict),
        cmocka_unit_test(a_map_holds_about_the_tasks_in_flight),
        cmocka_unit_test(reads_that_overlap_and_views_that_are_done_with_are_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
