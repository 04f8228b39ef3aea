/* When a kernel works on pinned memory, with times that a real device will not give on demand. */
#include "daemon/executor/device/zero_copy.h"
#include "tests/support/check.h"

#define KEY 7

static struct zero_copy_probes probes;
static uint64_t now;

/* Returns how many of the runs were zero-copy. */
static size_t run(size_t count, uint64_t staged_us, uint64_t zero_copy_us, uint64_t late_us) {
    size_t zero_copy = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_zero_copy = zero_copy_choose(&probes, KEY);
        uint64_t took = 1000 * (is_zero_copy ? zero_copy_us : staged_us);
        struct zero_copy_times times = {now, now + took, now + took + 1000 * late_us};
        zero_copy_learn(&probes, KEY, is_zero_copy, times);
        now = times.seen_ended;
        zero_copy += is_zero_copy;
    }
    return zero_copy;
}

static int forget(void **state) {
    (void)state;
    memset(&probes, 0, sizeof probes);
    return 0;
}

TEST(a_quick_kernel_goes_zero_copy_and_stays_so_while_the_worker_is_busy) {
    assert_int_equal(run(100, 25, 12, 1), 96);
    assert_int_equal(run(100, 25, 12, 5000), 100);
}

TEST(a_long_kernel_never_tries) {
    assert_int_equal(run(1000, 300, 12, 1), 0);
}

TEST(one_that_is_slower_so_tries_ever_more_seldom) {
    assert_in_range(run(100000, 100, 30000, 1), 1, 8);
    forget(NULL);
    assert_in_range(run(100000, 25, 30, 1), 4, 32);
}

TEST(a_hiccup_now_and_then_costs_few_runs) {
    run(100, 25, 12, 1);
    for (int i = 0; i < 20; i++) {
        run(1, 25, 2000, 1);
        assert_int_equal(run(100, 25, 12, 1), 84);
    }
}

TEST(sizes_and_integers_tell_runs_apart_and_floats_do_not) {
    struct argument given[] = {{.tag = CHIPD_IN, .bytes = 16},
                               {.tag = CHIPD_SCALAR, .value = {CHIPD_I32, .word = 1}},
                               {.tag = CHIPD_SCALAR, .value = {CHIPD_F32, .word = 1}}};
    chipd_launch launch = {CHIPD_GRID(4)};
    uint64_t key = zero_copy_key(1, &launch, given, 3);
    given[2].value.word++;
    assert_int_equal(zero_copy_key(1, &launch, given, 3), key);
    uint64_t *changes[] = {&given[0].bytes, &given[1].value.word, &launch.grid[0]};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        ++*changes[i];
        assert_int_not_equal(zero_copy_key(1, &launch, given, 3), key);
        --*changes[i];
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_quick_kernel_goes_zero_copy_and_stays_so_while_the_worker_is_busy,
                               forget),
        cmocka_unit_test_setup(a_long_kernel_never_tries, forget),
        cmocka_unit_test_setup(one_that_is_slower_so_tries_ever_more_seldom, forget),
        cmocka_unit_test_setup(a_hiccup_now_and_then_costs_few_runs, forget),
        cmocka_unit_test(sizes_and_integers_tell_runs_apart_and_floats_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
