/* Whether views share bytes, against marking every byte. */
#include "core/tensor/view.h"
#include "core/tensor/view_overlap.h"
#include "tests/support/check.h"

/* Returns whether it marked a byte twice. */
static bool mark_bytes(const struct view *view) {
    bool twice = false;
    for (size_t i = 0; i < view_count(view); i++) {
        uint8_t *at = view->data;
        for (size_t axis = 0, rest = i; axis < view->rank; rest /= (size_t)view->shape[axis++])
            at += (int64_t)(rest % (size_t)view->shape[axis]) * view->strides[axis];
        for (size_t byte = 0; byte < type_size(view->type); byte++)
            twice |= at[byte]++ != 0;
    }
    return twice;
}

TEST(overlap_is_decided_exactly_for_any_strides) {
    size_t seen[2][2] = {{0}};
    for (int round = 0; round < 30000; round++) {
        uint8_t marks[2][1024] = {{0}};
        int64_t shapes[2][3], strides[2][3];
        struct view views[2];
        for (size_t i = 0; i < 2; i++) {
            for (size_t axis = 0; axis < 3; axis++) {
                shapes[i][axis] = 1 + (int64_t)random_below(4);
                strides[i][axis] = (int64_t)random_below(81) - 40;
            }
            views[i] = (struct view){marks[i] + 480 + random_below(64),
                                     {(chipd_dtype)(2 + 2 * random_below(3))},
                                     false,
                                     (uint32_t)random_below(4),
                                     shapes[i],
                                     strides[i]};
            bool tangled = mark_bytes(&views[i]);
            assert_int_equal(view_overlaps_itself(&views[i]), tangled);
            seen[0][tangled]++;
        }
        bool shared = false;
        for (size_t at = 0; at < sizeof marks[0]; at++)
            shared |= marks[0][at] && marks[1][at];
        views[1].data = marks[0] + (views[1].data - marks[1]);
        assert_int_equal(views_overlap(&views[0], &views[1]), shared);
        seen[1][shared]++;
    }
    assert_true(seen[0][0] > 1000 && seen[0][1] > 1000 && seen[1][0] > 1000 && seen[1][1] > 1000);
}

TEST(huge_interleaved_slices_are_told_apart) {
    static uint8_t start[8];
    const int64_t shape[] = {1 << 20, 1 << 19}, strides[] = {4 << 20, 8};
    struct view even = {start, {CHIPD_F32}, false, 2, shape, strides}, odd = even;
    odd.data += 4;
    assert_false(view_overlaps_itself(&even) || views_overlap(&even, &odd));
    odd.data--;
    assert_true(views_overlap(&even, &odd));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlap_is_decided_exactly_for_any_strides),
        cmocka_unit_test(huge_interleaved_slices_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
