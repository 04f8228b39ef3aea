/* How the command ends: its exit status, its error, and the JSON. */
#include "client/taskctl/base/outcome.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/progress.h"
#include "client/taskctl/base/text.h"
#include "core/base/printable.h"

#include <assert.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int exit_status_of(chipd_status status) {
    switch (status) {
    case CHIPD_ERR_ARGUMENT:
    case CHIPD_ERR_CALLABLE:
    case CHIPD_ERR_NOT_FOUND:
    case CHIPD_ERR_LIMIT:
    case CHIPD_ERR_UNSUPPORTED:
    case CHIPD_ERR_FILE:
        return EXIT_BAD_INPUT;
    case CHIPD_ERR_BUILD:
        return EXIT_BUILD_FAILED;
    case CHIPD_ERR_CANCELLED:
    case CHIPD_ERR_DEADLINE:
        return EXIT_STOPPED;
    case CHIPD_ERR_OUTCOME_UNKNOWN:
    case CHIPD_ERR_UNREACHABLE:
    case CHIPD_ERR_BUSY:
    case CHIPD_ERR_DENIED:
    case CHIPD_ERR_PROTOCOL:
    case CHIPD_ERR_NO_DEVICE:
        return EXIT_NO_SERVICE;
    default:
        return EXIT_RUN_FAILED;
    }
}

/* leave() prints the JSON if that is wanted, and exits. Output that was lost counts as a
 * failure. */
static _Noreturn void leave(int status) {
    progress_hide();
    if (output_is_json())
        output_print_json();
    if (fflush(stdout) || ferror(stdout)) {
        note("cannot write to stdout: %s", strerror(errno));
        if (status == EXIT_SUCCESS)
            status = exit_status_of(CHIPD_ERR_FILE);
    }
    exit(status);
}

static _Noreturn void leave_with_error(int status, const char *code, const char *message) {
    put_flag(outcome_json(), "ok", false);
    json_object *error = put(outcome_json(), "error", json_object_new_object());
    put_text(error, "code", code);
    put_text(error, "message", make_printable(format("%s", message)));
    if (!output_is_json())
        output_print_error(message);
    leave(status);
}

void outcome_succeed(void) {
    leave(EXIT_SUCCESS);
}

void outcome_fail_difference(const char *message) {
    leave_with_error(EXIT_DIFFERS, "differs", message);
}

/* Whether a run has succeeded. */
static bool has_run;

void outcome_note_run(void) {
    has_run = true;
}

/* Where a failure jumps to within outcome_try(), and what it was. */
static jmp_buf *catcher;
static struct failure caught;

/* The message is written first, so a thread that sees the status sees the message too. */
static const char *interruption_message;
static _Atomic chipd_status interruption;

struct failure outcome_try(void (*work)(void *), void *data) {
    jmp_buf here;
    jmp_buf *outer = catcher;
    if (setjmp(here)) {
        catcher = outer;
        return caught;
    }
    catcher = &here;
    work(data);
    catcher = outer;
    return (struct failure){CHIPD_OK, NULL};
}

void outcome_interrupt(chipd_status status, const char *message) {
    assert(status != CHIPD_OK);
    interruption_message = message;
    interruption = status;
}

struct failure outcome_interruption(void) {
    chipd_status status = interruption;
    return (struct failure){status, status ? interruption_message : NULL};
}

void outcome_check_interrupted(void) {
    if (interruption)
        leave_with_error(exit_status_of(interruption), chipd_status_name(interruption),
                         interruption_message);
}

void fail(chipd_status status, const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    const char *message = output_format_message(pattern, values);
    va_end(values);
    fail_with(status, message);
}

void fail_with(chipd_status status, const char *message) {
    assert(status != CHIPD_OK);
    /* The message may be chipd_error(), which the library's next call overwrites. */
    message = format("%s", message);
    if (catcher) {
        caught = (struct failure){status, message};
        longjmp(*catcher, 1);
    }
    outcome_check_interrupted();
    if (has_run && status == CHIPD_ERR_UNREACHABLE) {
        status = CHIPD_ERR_DELIVERY;
        message = format("the run has succeeded, and what came after it has not: %s", message);
    }
    leave_with_error(exit_status_of(status), chipd_status_name(status), message);
}
