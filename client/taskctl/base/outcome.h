/* How the command ends.
 *
 * No function of taskctl returns an error. It calls fail(), which prints the error and exits. Many
 * functions take a string `what`, such as "--in a", with which they begin that message. A caller
 * that must survive a failure uses outcome_try(). Only the main thread may fail. */
#pragma once

#include "client/taskctl/base/text.h"

#include <chipd/chipd.h>

/* The exit statuses, which the manual promises. */
enum exit_status {
    EXIT_DIFFERS = 1,
    EXIT_BAD_INPUT = 2,
    EXIT_BUILD_FAILED = 3,
    EXIT_RUN_FAILED = 4,
    EXIT_STOPPED = 5,
    EXIT_NO_SERVICE = 6,
};

struct failure {
    chipd_status status; /* CHIPD_OK if nothing has failed. */
    const char *message; /* NULL if nothing has failed. */
};

/* exit_status_of() returns the exit status for one of the library's errors. */
int exit_status_of(chipd_status status);

/* outcome_succeed() prints the JSON if that is wanted, and exits with 0. */
_Noreturn void outcome_succeed(void);
/* outcome_fail_difference() exits with EXIT_DIFFERS, because a result is not the expected one. */
_Noreturn void outcome_fail_difference(const char *message);
/* fail() ends the command with an error, or returns from outcome_try() if it is inside one. */
_Noreturn PRINTF_LIKE(2) void fail(chipd_status status, const char *pattern, ...);
/* fail_with() is fail() with a finished message, which may have several lines. */
_Noreturn void fail_with(chipd_status status, const char *message);
/* fail_usage() is fail() for a mistake on the command line. */
#define fail_usage(...) fail(CHIPD_ERR_ARGUMENT, __VA_ARGS__)

/* outcome_try() calls `work`, and returns its failure instead of exiting. The failure leaves by
 * longjmp(), and what the work has allocated stays until the command ends. */
struct failure outcome_try(void (*work)(void *), void *data);

/* outcome_note_run() records that a run has succeeded. From then on an unreachable worker is
 * reported as a failed delivery, lest a script think that nothing has run and try again. */
void outcome_note_run(void);

/* outcome_interrupt() sets the error that the command reports in place of its next failure. Any
 * thread may call it. The message must last as long as the command. */
void outcome_interrupt(chipd_status status, const char *message);
/* outcome_interruption() returns what outcome_interrupt() has set, or no failure. */
struct failure outcome_interruption(void);
/* outcome_check_interrupted() exits with that error if there is one, even in outcome_try(). */
void outcome_check_interrupted(void);

/* check() fails with the library's message unless the status is CHIPD_OK. */
static inline void check(chipd_status status) {
    if (status)
        fail_with(status, chipd_error());
}

/* check_in() is check() with `what` in front of the message. */
static inline void check_in(const char *what, chipd_status status) {
    if (status)
        fail(status, "%s: %s", what, chipd_error());
}
