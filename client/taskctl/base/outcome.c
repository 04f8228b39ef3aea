#include "client/taskctl/base/outcome.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/output.h"
#include "client/taskctl/base/progress.h"
#include "client/taskctl/base/text.h"
#include "core/base/printable.h"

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

static _Noreturn void leave(int status) {
    progress_hide();
    if (output_is_json())
        output_print_json();
    if (fflush(stdout) || ferror(stdout)) {
        note("cannot write to stdout: %s", strerror(errno));
        status = status ? status : exit_status_of(CHIPD_ERR_FILE);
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

static bool has_run;

void outcome_note_run(void) {
    has_run = true;
}

static jmp_buf *rescue;
static struct failure rescued;
static const char *overruling_message;
static _Atomic chipd_status overruling;

struct failure outcome_try(void (*work)(void *), void *data) {
    jmp_buf here;
    rescued = (struct failure){CHIPD_OK, NULL};
    rescue = &here;
    if (!setjmp(here))
        work(data);
    rescue = NULL;
    return rescued;
}

void outcome_interrupt(chipd_status status, const char *message) {
    overruling_message = message;
    overruling = status;
}

struct failure outcome_interruption(void) {
    chipd_status status = overruling;
    return (struct failure){status, status ? overruling_message : NULL};
}

void outcome_check_interrupted(void) {
    if (overruling)
        leave_with_error(exit_status_of(overruling), chipd_status_name(overruling),
                         overruling_message);
}

void fail(chipd_status status, const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    const char *message = output_format_message(pattern, values);
    va_end(values);
    fail_with(status, message);
}

void fail_with(chipd_status status, const char *message) {
    message = format("%s", message);
    if (rescue) {
        rescued = (struct failure){status, message};
        longjmp(*rescue, 1);
    }
    outcome_check_interrupted();
    if (has_run && status == CHIPD_ERR_UNREACHABLE) {
        status = CHIPD_ERR_DELIVERY;
        message = format("the run has succeeded, and what came after it has not: %s", message);
    }
    leave_with_error(exit_status_of(status), chipd_status_name(status), message);
}
