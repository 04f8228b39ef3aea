/* An error has two parts: a status code, which a function returns, and a message, which the thread
 * holds until its next error. Each caller on the way up may put what it knows in front of the
 * message. Setting a message allocates nothing, and the message is always printable UTF-8. */
#pragma once

#include "core/base/base.h"

#include <chipd/chipd.h>

#include <stdarg.h>

#define ERROR_MESSAGE_BYTES (16 * KIB)

/* error_set() replaces the thread's message. The values may include the current message. */
PRINTF_LIKE(1) void error_set(const char *format, ...);
/* error_set_list() is error_set() with a va_list. */
__attribute__((format(printf, 1, 0))) void error_set_list(const char *format, va_list values);
/* error_set_errno() is error_set(), and appends ": " and the text of errno. */
PRINTF_LIKE(1) void error_set_errno(const char *format, ...);
/* error_prepend() puts the text and ": " in front of the thread's message. */
PRINTF_LIKE(1) void error_prepend(const char *format, ...);

/* error_code_from_wire() checks an error's code from the other side of a connection, which may be
 * newer or wrong. A code that is no known error becomes CHIPD_ERR_PROTOCOL. */
chipd_status error_code_from_wire(int code);

/* FAIL() sets the message and yields the code, as in `return FAIL(code, "format", ...)`. It is a
 * macro so that the compiler and the analyzer see which code comes back. */
#define FAIL(code, ...) (error_set(__VA_ARGS__), (code))
/* FAIL_ERRNO() is FAIL(), with the text of errno at the end of the message. */
#define FAIL_ERRNO(code, ...) (error_set_errno(__VA_ARGS__), (code))
/* FAIL_NO_MEMORY() is the error for an allocation that has failed. */
#define FAIL_NO_MEMORY() FAIL(CHIPD_ERR_NO_MEMORY, "out of memory")

/* TRY() returns from the calling function if the call gives anything but CHIPD_OK. */
#define TRY(call)                         \
    do {                                  \
        chipd_status try_status = (call); \
        if (try_status)                   \
            return try_status;            \
    } while (0)

/* TRY_IN() is TRY(), and on failure puts the formatted context in front of the message. */
#define TRY_IN(call, ...)                 \
    do {                                  \
        chipd_status try_status = (call); \
        if (try_status) {                 \
            error_prepend(__VA_ARGS__);   \
            return try_status;            \
        }                                 \
    } while (0)

/* A saved error is reported later, or by another thread. A zeroed one holds no error. */
struct saved_error {
    chipd_status code;
    char *message; /* owned; NULL if there was no memory to copy it */
};

/* error_save() keeps the thread's error, unless `code` is CHIPD_OK or an error is kept already. It
 * returns `code`. */
chipd_status error_save(struct saved_error *saved, chipd_status code);
/* error_restore() makes the saved error the thread's, and returns its code. It returns CHIPD_OK if
 * none is saved. */
chipd_status error_restore(const struct saved_error *saved);
/* error_clear() frees the saved error, and leaves room for another. */
void error_clear(struct saved_error *saved);
