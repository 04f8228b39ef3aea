/* Who is blamed for a death, and the ranges that it marks. */
#include "core/base/ranges.h"
#include "daemon/supervisor/blame.h"
#include "tests/support/check.h"

/* A letter for each request: `k` a kernel on the device, `w` one that writes in place, `g` a graph
 * with 5 open tasks, `o` one with none, `l` a run that is loading, `q` one that is queued, `c` a
 * copy on the device, and `x` a kernel that is past its deadline. */
static struct defendant defendants[8];

static void summon(const char *letters) {
    memset(defendants, 0, sizeof defendants);
    for (size_t i = 0; letters[i]; i++) {
        struct journal_entry *entry = &defendants[i].entry;
        char kind = letters[i];
        entry->state = kind == 'q'   ? JOURNAL_ADMITTED
                       : kind == 'l' ? JOURNAL_LOADING
                                     : JOURNAL_EXECUTING;
        entry->admission = entry->callable[0] = (uint8_t)(i + 1);
        entry->is_run = kind != 'c';
        entry->is_composite = kind == 'g' || kind == 'o';
        entry->regions = kind == 'w' || kind == 'c';
        entry->tasks_begun = kind == 'g' ? 5 : 0;
        defendants[i].stop = kind == 'x' ? CHIPD_ERR_DEADLINE : CHIPD_OK;
    }
}

/* `r` replayed, `t` replayed alone, `s` stopped, `G` guilty, `u` undecided, `i` interrupted. */
static const char *verdicts(struct death death, size_t count) {
    static char letters[COUNT_OF(defendants) + 1];
    blame(&death, defendants, count);
    for (size_t i = 0; i < count; i++) {
        bool is_alone = defendants[i].entry.suspicion.strikes >= STRIKES_FOR_TRIAL;
        letters[i] = (is_alone ? "tsGui" : "rsGui")[defendants[i].verdict];
    }
    letters[count] = '\0';
    return letters;
}

TEST(each_request_gets_its_verdict) {
    static const struct {
        struct death death;
        const char *requests, *wanted;
    } cases[] = {
        {{DEATH_CRASH, SITE_ELSEWHERE}, "kqcl", "Grrr"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "kkw", "ttu"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "ow", "rG"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "g", "t"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "xk", "st"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "cq", "Gr"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "q", "t"},
        {{DEATH_CRASH, SITE_UNKNOWN}, "ol", "tt"},
        {{DEATH_CRASH, SITE_UNKNOWN, .had_orders = true}, "kq", "tr"},
        {{DEATH_CRASH, SITE_ORCHESTRATION, 2}, "kgw", "rGi"},
        {{DEATH_CRASH, SITE_LOADING, 2}, "llk", "rGr"},
        {{DEATH_FAULT, .had_orders = true}, "kol", "Grr"},
        {{DEATH_KILLED}, "kwcq", "rirr"},
        {{DEATH_INTENDED}, "xkw", "sri"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        summon(cases[i].requests);
        assert_string_equal(verdicts(cases[i].death, strlen(cases[i].requests)), cases[i].wanted);
    }
}

TEST(nothing_is_replayed_for_ever) {
    static const struct death deaths[] = {{DEATH_CRASH}, {DEATH_FAULT}, {DEATH_KILLED}};
    static const char *const requests[] = {"kk", "gg", "qq", "ll", "gq"};
    for (size_t i = 0; i < COUNT_OF(deaths) * COUNT_OF(requests); i++) {
        summon(requests[i / COUNT_OF(deaths)]);
        for (int round = 0; strchr("rt", *verdicts(deaths[i % COUNT_OF(deaths)], 2)); round++)
            assert_true(round < 6);
    }
}

TEST(ranges_hold_all_that_was_added_and_no_more_while_they_have_room) {
    for (int trial = 0; trial < 2000; trial++) {
        struct ranges ranges = {0};
        bool wanted[200] = {false}, was_full = false;
        for (int step = 0; step < 60; step++) {
            uint64_t start = random_below(190), end = start + random_below(trial % 2 ? 4 : 10);
            bool adds = random_below(3);
            was_full |= ranges.count == MAX_RANGES;
            (adds ? ranges_add : ranges_remove)(&ranges, start, end);
            memset(wanted + start, adds, end - start);
        }
        assert_true(ranges.count <= MAX_RANGES);
        for (uint64_t at = 0; at < COUNT_OF(wanted); at++)
            assert_true(ranges_touch(&ranges, at, at + 1) == wanted[at] ||
                        (was_full && !wanted[at]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_request_gets_its_verdict),
        cmocka_unit_test(nothing_is_replayed_for_ever),
        cmocka_unit_test(ranges_hold_all_that_was_added_and_no_more_while_they_have_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
