/* Which earlier accesses a later one must follow, held against a search of every pair. */
#include "daemon/executor/memory/access.h"
#include "tests/support/check.h"

#define ACCESSORS 12
#define BYTES 16

static struct access_set set;
static struct accessor accessors[ACCESSORS];
static struct access_range ranges[ACCESSORS];
static size_t count;

static int start_afresh(void **state) {
    (void)state;
    access_set_init(&set);
    count = 0;
    return 0;
}

static struct access_range *declare(uint64_t start, uint64_t end, bool writes) {
    accessors[count].sequence = count + 1;
    ranges[count] = (struct access_range){
        .accessor = &accessors[count], .set = &set, .start = start, .end = end, .writes = writes};
    access_range_add(&ranges[count]);
    return &ranges[count++];
}

static bool note_and_follow(struct accessor *earlier, void *seen) {
    *(unsigned *)seen |= 1U << (earlier - accessors);
    return true;
}

static bool never_follow(struct accessor *earlier, void *unused) {
    (void)earlier, (void)unused;
    return false;
}

/* A bit for each accessor that the search asks about. */
static unsigned followed_by(const struct access_range *range) {
    unsigned seen = 0;
    assert_null(access_find_blocker(range, note_and_follow, &seen));
    return seen;
}

TEST(only_a_shared_byte_that_is_written_is_a_conflict) {
    const struct access_range *first = declare(0, 8, false);
    assert_int_equal(followed_by(declare(4, 12, false)), 0);
    assert_int_equal(followed_by(declare(12, 16, true)), 0);
    assert_int_equal(followed_by(declare(7, 8, true)), 0x3);
    assert_int_equal(followed_by(declare(0, 13, false)), 0xc);
    assert_int_equal(followed_by(first), 0);
}

TEST(the_blocker_is_the_latest_writer_until_that_has_gone) {
    declare(0, 8, false);
    struct access_range *writer = declare(0, 4, true);
    const struct access_range *own = declare(2, 6, true);
    assert_ptr_equal(access_find_blocker(own, never_follow, NULL), &accessors[1]);
    access_range_remove(writer);
    assert_ptr_equal(access_find_blocker(own, never_follow, NULL), &accessors[0]);
}

TEST(the_search_ends_at_a_writer_of_all_its_bytes) {
    declare(0, 4, true);
    declare(0, 4, false);
    declare(0, 8, true);
    declare(0, 4, false);
    assert_int_equal(followed_by(declare(1, 3, true)), 0xc);
}

TEST(every_conflicting_pair_is_ordered_directly_or_through_others) {
    for (int round = 0; round < 2000; round++) {
        start_afresh(NULL);
        unsigned behind[ACCESSORS];
        for (size_t i = 0; i < ACCESSORS; i++) {
            uint64_t start = random_below(BYTES);
            const struct access_range *own =
                declare(start, start + 1 + random_below(BYTES - start), random_below(2));
            unsigned followed = followed_by(own);
            behind[i] = followed;
            for (size_t j = 0; j < i; j++)
                if (followed >> j & 1)
                    behind[i] |= behind[j];
            for (size_t j = 0; j < i; j++) {
                bool conflict = (own->writes || ranges[j].writes) && own->start < ranges[j].end &&
                                ranges[j].start < own->end;
                assert_true(conflict ? behind[i] >> j & 1 : !(followed >> j & 1));
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(only_a_shared_byte_that_is_written_is_a_conflict, start_afresh),
        cmocka_unit_test_setup(the_blocker_is_the_latest_writer_until_that_has_gone, start_afresh),
        cmocka_unit_test_setup(the_search_ends_at_a_writer_of_all_its_bytes, start_afresh),
        cmocka_unit_test(every_conflicting_pair_is_ordered_directly_or_through_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
