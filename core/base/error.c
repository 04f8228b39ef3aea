/* The message that each thread holds, and the names of the status codes. */
#include "core/base/error.h"

#include "core/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_MESSAGE_BYTES];

static const char *const status_names[] = {
    [CHIPD_OK] = "ok",
    [CHIPD_PENDING] = "pending",
    [CHIPD_ERR_ARGUMENT] = "argument",
    [CHIPD_ERR_CALLABLE] = "callable",
    [CHIPD_ERR_NOT_FOUND] = "not_found",
    [CHIPD_ERR_LIMIT] = "limit",
    [CHIPD_ERR_UNSUPPORTED] = "unsupported",
    [CHIPD_ERR_FILE] = "file",
    [CHIPD_ERR_BUILD] = "build",
    [CHIPD_ERR_RUN] = "run",
    [CHIPD_ERR_EXECUTOR_DIED] = "executor_died",
    [CHIPD_ERR_DATA_LOST] = "data_lost",
    [CHIPD_ERR_DELIVERY] = "delivery",
    [CHIPD_ERR_OUTCOME_UNKNOWN] = "outcome_unknown",
    [CHIPD_ERR_UNREACHABLE] = "unreachable",
    [CHIPD_ERR_BUSY] = "busy",
    [CHIPD_ERR_PROTOCOL] = "protocol",
    [CHIPD_ERR_NO_MEMORY] = "no_memory",
    [CHIPD_ERR_NO_DEVICE] = "no_device",
    [CHIPD_ERR_CANCELLED] = "cancelled",
    [CHIPD_ERR_DEADLINE] = "deadline",
    [CHIPD_ERR_DENIED] = "denied",
};

const char *chipd_status_name(chipd_status status) {
    return (size_t)status < COUNT_OF(status_names) ? status_names[status] : "unknown";
}

const char *chipd_state_name(chipd_state state) {
    static const char *const names[] = {[CHIPD_READY] = "ready",
                                        [CHIPD_STARTING] = "starting",
                                        [CHIPD_DRAINING] = "draining",
                                        [CHIPD_NO_DEVICE] = "no device"};
    return (size_t)state < COUNT_OF(names) ? names[state] : "unknown";
}

chipd_status error_code_from_wire(int code) {
    bool known = code > CHIPD_PENDING && (size_t)code < COUNT_OF(status_names);
    return known ? (chipd_status)code : CHIPD_ERR_PROTOCOL;
}

const char *chipd_error(void) {
    return message;
}

/* compose() sets the message to the formatted text, followed by `cause` if that is not NULL. It
 * works in a buffer of its own, since the values and the cause may be the message itself. */
__attribute__((format(printf, 1, 0))) static void compose(const char *format, va_list values,
                                                          const char *cause) {
    char composed[ERROR_MESSAGE_BYTES];
    int length = vsnprintf(composed, sizeof composed, format, values);
    struct text text = {composed, sizeof composed, length > 0 ? (size_t)length : 0};
    text_add(&text, "%s%s", cause ? ": " : "", cause ? cause : "");
    text_sanitize(composed);
    memcpy(message, composed, strlen(composed) + 1);
}

void error_set_list(const char *format, va_list values) {
    compose(format, values, NULL);
}

void error_set(const char *format, ...) {
    va_list values;
    va_start(values, format);
    compose(format, values, NULL);
    va_end(values);
}

void error_set_errno(const char *format, ...) {
    char buffer[128];
    const char *cause = strerror_r(errno, buffer, sizeof buffer);
    va_list values;
    va_start(values, format);
    compose(format, values, cause);
    va_end(values);
}

void error_prepend(const char *format, ...) {
    va_list values;
    va_start(values, format);
    compose(format, values, message);
    va_end(values);
}

chipd_status error_save(struct saved_error *saved, chipd_status code) {
    if (code && !saved->code)
        *saved = (struct saved_error){code, strdup(message)};
    return code;
}

chipd_status error_restore(const struct saved_error *saved) {
    if (saved->code)
        error_set("%s", saved->message ? saved->message : "no memory was left for the message");
    return saved->code;
}

void error_clear(struct saved_error *saved) {
    free(saved->message);
    *saved = (struct saved_error){0};
}
