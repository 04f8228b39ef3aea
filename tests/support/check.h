/* Assertions that show chipd's error, and a seeded source of randomness. */
#pragma once

#include "core/base/base.h"

#include <chipd/chipd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The exit status of a program that could not run all of its cases here. */
#define SKIPPED 77

/* cmocka counts a program with skipped cases as passed, so these two stand in for its macros. */
#undef skip
#define skip() skip_case(__FILE__, __LINE__)
#undef cmocka_run_group_tests
#define cmocka_run_group_tests(cases, setup, teardown) \
    run_cases(cases, COUNT_OF(cases), setup, teardown)
/* skip_case() ends the current case, and notes that it did not run. */
void skip_case(const char *file, int line);
/* run_cases() runs the cases that the setting does not leave out. It returns the program's exit
 * status: a failure if one failed or none ran, and otherwise SKIPPED if one was skipped. */
int run_cases(const struct CMUnitTest *cases, size_t count, CMFixtureFunction setup,
              CMFixtureFunction teardown);

#define TEST(name)                   \
    static void name##_body(void);   \
    static void name(void **state) { \
        (void)state;                 \
        name##_body();               \
    }                                \
    static void name##_body(void)

/* cmocka jumps away on a failure; this tells the compiler and the analyzer. */
#define require(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))
_Noreturn PRINTF_LIKE(3) void give_up(const char *file, int line, const char *format, ...);

#define ok(call) require((call) == CHIPD_OK, "%s: %s", #call, chipd_error())
/* The call fails with this code, and its message holds this text. */
#define fails(code, text, call) check_failure(__FILE__, __LINE__, code, text, call)
void check_failure(const char *file, int line, chipd_status wanted, const char *text,
                   chipd_status got);
#define contains(text, part) require(strstr(text, part), "'%s' is not in: %s", part, text)

/* Polls, since the condition is another process's. Gives up after a minute. */
#define eventually(condition)                            \
    for (unsigned tries = 0; !(condition); usleep(1000)) \
    require(++tries < 60000, "never true: %s", #condition)

uint64_t random_next(void);
uint64_t random_below(uint64_t limit);
__attribute__((returns_nonnull)) void *zeros(size_t size);
/* One of a few buffers that are used in turn. */
__attribute__((returns_nonnull)) PRINTF_LIKE(1) const char *text_of(const char *format, ...);

/* A path from the folder of the test program, and one in a folder that goes when it ends. */
const char *built(const char *relative);
const char *scratch(const char *name);
void write_file(const char *path, const void *bytes, size_t size);
/* Ends with a zero byte. `size` may be NULL. */
__attribute__((returns_nonnull)) char *read_file(const char *path, size_t *size);
