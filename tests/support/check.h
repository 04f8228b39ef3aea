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

/* TEST() defines a case that needs none of cmocka's state. */
#define TEST(name)                   \
    static void name##_body(void);   \
    static void name(void **state) { \
        (void)state;                 \
        name##_body();               \
    }                                \
    static void name##_body(void)

/* require() fails the case with a formatted message unless the condition holds. */
#define require(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))
/* give_up() fails the case. cmocka jumps away then, which _Noreturn tells the compiler and the
 * analyzer. */
_Noreturn PRINTF_LIKE(3) void give_up(const char *file, int line, const char *format, ...);

/* ok() requires a call to succeed, and otherwise shows chipd's error. */
#define ok(call) require((call) == CHIPD_OK, "%s: %s", #call, chipd_error())
/* fails() requires a call to fail with this code, and with a message that holds this text. */
#define fails(code, text, call) check_failure(__FILE__, __LINE__, code, text, call)
/* check_failure() is what fails() calls. */
void check_failure(const char *file, int line, chipd_status wanted, const char *text,
                   chipd_status got);
/* contains() requires a text to hold a part. */
#define contains(text, part) require(strstr(text, part), "'%s' is not in: %s", part, text)

/* eventually() polls a condition that another process makes true. It fails after a minute. */
#define eventually(condition)                            \
    for (unsigned tries = 0; !(condition); usleep(1000)) \
    require(++tries < 60000, "never true: %s", #condition)

/* random_next() returns 64 random bits. Each thread gets the same sequence in every run. */
uint64_t random_next(void);
/* random_below() returns a random number from 0 to `limit` - 1. */
uint64_t random_below(uint64_t limit);
/* zeros() returns zeroed memory, which the caller frees. */
__attribute__((returns_nonnull)) void *zeros(size_t size);
/* text_of() formats into one of 64 buffers, which it uses in turn. Only one thread may use it. */
__attribute__((returns_nonnull)) PRINTF_LIKE(1) const char *text_of(const char *format, ...);

/* built() returns a path from the folder of the test program, in a buffer of text_of(). */
const char *built(const char *relative);
/* scratch() returns a path in a folder that goes when the program ends, in a buffer of text_of().
 * Its first call points chipd's variables at that folder. */
const char *scratch(const char *name);
/* write_file() makes or replaces a file. */
void write_file(const char *path, const void *bytes, size_t size);
/* read_file() returns a file's bytes and a zero byte, which the caller frees. `size` may be NULL.
 */
__attribute__((returns_nonnull)) char *read_file(const char *path, size_t *size);
