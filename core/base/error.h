/* An error is a status code, which is returned, and a sentence, which the thread holds until its
 * next error. Each layer on the way up may put what it knows in front. Setting one allocates
 * nothing, and the sentence is always printable UTF-8. */
#pragma once

#include "core/base/base.h"

#include <chipd/chipd.h>

#include <stdarg.h>

#define ERROR_MESSAGE_BYTES (16 * KIB)

/* The values may include the current message. */
PRINTF_LIKE(1) void error_set(const char *format, ...);
__attribute__((format(printf, 1, 0))) void error_set_list(const char *format, va_list values);
/* Ends with ": " and the text of errno. */
PRINTF_LIKE(1) void error_set_errno(const char *format, ...);
PRINTF_LIKE(1) void error_prepend(const char *format, ...);

/* A code from the other side of a connection, which may be newer or wrong. */
chipd_status error_code_from_wire(int code);

/* These are macros so that the compiler and the analyzer see which code comes back. */
#define FAIL(code, ...) (error_set(__VA_ARGS__), (code))
#define FAIL_ERRNO(code, ...) (error_set_errno(__VA_ARGS__), (code))
#define FAIL_NO_MEMORY() FAIL(CHIPD_ERR_NO_MEMORY, "out of memory")

/* Returns from the calling function on failure. */
#define TRY(call)                         \
    do {                                  \
        chipd_status try_status = (call); \
        if (try_status)                   \
            return try_status;            \
    } while (0)

/* The same, adding context. */
#define TRY_IN(call, ...)                 \
    do {                                  \
        chipd_status try_status = (call); \
        if (try_status) {                 \
            error_prepend(__VA_ARGS__);   \
            return try_status;            \
        }                                 \
    } while (0)

/* An error that is reported later, or by another thread. Zeroed, it is no error. */
struct saved_error {
    chipd_status code;
    char *message;
};

/* Keeps the thread's error unless `code` is CHIPD_OK or one is kept already. Returns `code`. */
chipd_status error_save(struct saved_error *saved, chipd_status code);
/* Makes the saved error, if any, the thread's. Returns its code. */
chipd_status error_restore(const struct saved_error *saved);
void error_clear(struct saved_error *saved);
