/* Running the cases of a test program, so that it passes only if all of them have run. */
#include "tests/support/check.h"

#include <stdio.h>
#include <stdlib.h>

static size_t skipped_count;

/* CHIPD_TEST_LEAVE_OUT holds names with commas between them; see left_out.cmake. */
static bool is_left_out(const char *name) {
    const char *names = getenv("CHIPD_TEST_LEAVE_OUT");
    return names && strstr(text_of(",%s,", names), text_of(",%s,", name));
}

void skip_case(const char *file, int line) {
    skipped_count++;
    print_message("skipped: a case, at %s:%d\n", file, line);
    _skip(file, line);
}

int run_cases(const struct CMUnitTest *cases, size_t count, CMFixtureFunction setup,
              CMFixtureFunction teardown) {
    struct CMUnitTest *chosen = zeros(count * sizeof *chosen);
    size_t chosen_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_left_out(cases[i].name))
            print_message("left out: %s\n", cases[i].name);
        else
            chosen[chosen_count++] = cases[i];
    }
    int failures = _cmocka_run_group_tests("tests", chosen, chosen_count, setup, teardown);
    free(chosen);
    if (!chosen_count)
        fprintf(stderr, "no case ran\n");
    if (failures || !chosen_count)
        return EXIT_FAILURE;
    return skipped_count ? SKIPPED : EXIT_SUCCESS;
}
