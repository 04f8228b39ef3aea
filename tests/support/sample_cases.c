/* A case of each outcome, with which test_fail_closed.py tries cases.c. */
#include "tests/support/check.h"

TEST(passes) {
}

TEST(skips) {
    skip();
}

TEST(breaks) {
    fail();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(passes), cmocka_unit_test(skips),
                                       cmocka_unit_test(breaks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
