/* Who is blamed for a death, and the ranges that it marks. */
#include "core/base/ranges.h"
#include "daemon/supervisor/tenant/recovery/blame.h"
#include "tests/support/check.h"

/* A letter for each request: `k` a kernel on the device, `w` one that writes in place, `g` a graph
 * with 5 open tasks, `o` one with none, `l` a run that is loading, `q` one that is queued, `c` a
 * copy on the device, and `x` a kernel that is past its deadline. */
static struct pending_request pending[8];

static enum journal_state state_of(char kind) {
    if (kind == 'q')
        return JOURNAL_ADMITTED;
    return kind == 'l' ? JOURNAL_LOADING : JOURNAL_EXECUTING;
}

static void make_requests(const char *letters) {
    memset(pending, 0, sizeof pending);
    for (size_t i = 0; letters[i]; i++) {
        struct journal_entry *entry = &pending[i].entry;
        char kind = letters[i];
        entry->state = state_of(kind);
        entry->admission = i + 1;
        entry->callable[0] = (uint8_t)(i + 1);
        entry->is_run = kind != 'c';
        entry->is_composite = kind == 'g' || kind == 'o';
        entry->regions = kind == 'w' || kind == 'c' ? 1 : 0;
        entry->tasks_begun = kind == 'g' ? 5 : 0;
        pending[i].stop = kind == 'x' ? CHIPD_ERR_DEADLINE : CHIPD_OK;
    }
}

/* Assigns blame, and returns a letter for each request's outcome. `t` is a retry in isolation. */
static const char *outcomes(struct death death, size_t count) {
    static const char letter_of[] = {[OUTCOME_RETRY] = 'r',
                                     [OUTCOME_STOPPED] = 's',
                                     [OUTCOME_CULPRIT] = 'C',
                                     [OUTCOME_UNDECIDED] = 'u',
                                     [OUTCOME_INTERRUPTED] = 'i'};
    static char letters[COUNT_OF(pending) + 1];
    blame_assign(&death, pending, count);
    for (size_t i = 0; i < count; i++) {
        letters[i] = letter_of[pending[i].outcome];
        if (letters[i] == 'r' && pending[i].entry.suspicion.strikes >= STRIKES_FOR_ISOLATION)
            letters[i] = 't';
    }
    letters[count] = '\0';
    return letters;
}

TEST(each_request_gets_its_outcome) {
    static const struct {
        struct death death;
        const char *requests, *wanted;
    } cases[] = {
        {{DEATH_CRASH, SITE_ELSEWHERE}, "kqcl", "Crrr"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "kkw", "ttu"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "ow", "rC"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "g", "t"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "xk", "st"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "cq", "Cr"},
        {{DEATH_CRASH, SITE_ELSEWHERE}, "q", "t"},
        {{DEATH_CRASH, SITE_UNKNOWN}, "ol", "tt"},
        {{DEATH_CRASH, SITE_UNKNOWN, .had_commands = true}, "kq", "tr"},
        {{DEATH_CRASH, SITE_ORCHESTRATION, 2}, "kgw", "rCi"},
        {{DEATH_CRASH, SITE_LOADING, 2}, "llk", "rCr"},
        {{DEATH_FAULT, .had_commands = true}, "kol", "Crr"},
        {{DEATH_KILLED}, "kwcq", "rirr"},
        {{DEATH_INTENDED}, "xkw", "sri"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_requests(cases[i].requests);
        assert_string_equal(outcomes(cases[i].death, strlen(cases[i].requests)), cases[i].wanted);
    }
}

TEST(nothing_is_retried_for_ever) {
    static const struct death deaths[] = {{DEATH_CRASH}, {DEATH_FAULT}, {DEATH_KILLED}};
    static const char *const requests[] = {"kk", "gg", "qq", "ll", "gq"};
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        for (size_t j = 0; j < COUNT_OF(deaths); j++) {
            make_requests(requests[i]);
            for (int round = 0; strchr("rt", *outcomes(deaths[j], 2)); round++)
                assert_true(round < 6);
        }
    }
}

TEST(ranges_hold_all_that_was_added_and_no_more_while_they_have_room) {
    for (int trial = 0; trial < 2000; trial++) {
        struct ranges ranges = {0};
        bool wanted[200] = {false}, was_full = false;
        for (int step = 0; step < 60; step++) {
            uint64_t start = random_below(190), end = start + random_below(trial % 2 ? 4 : 10);
            bool adds = random_below(3);
            if (ranges.count == MAX_RANGES)
                was_full = true;
            if (adds)
                ranges_add(&ranges, start, end);
            else
                ranges_remove(&ranges, start, end);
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
        cmocka_unit_test(each_request_gets_its_outcome),
        cmocka_unit_test(nothing_is_retried_for_ever),
        cmocka_unit_test(ranges_hold_all_that_was_added_and_no_more_while_they_have_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
