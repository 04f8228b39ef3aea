/* Building short texts in a fixed buffer, and keeping other people's text harmless. */
#pragma once

#include "core/base/base.h"

#include <chipd/types.h>

/* A text borrows its buffer. As with snprintf(), `length` counts what would have been written, so a
 * first pass with a zeroed text measures. */
struct text {
    char *buffer;
    size_t capacity;
    size_t length;
};

/* TEXT_ON_STACK() makes a text whose buffer lives to the end of the enclosing block. */
#define TEXT_ON_STACK(bytes) ((struct text){.buffer = (char[bytes]){0}, .capacity = (bytes)})

/* text_add() appends formatted text. If it does not fit, the text is cut and ends with "...". */
PRINTF_LIKE(2) void text_add(struct text *text, const char *format, ...);

/* This is room for any line directive with a name that text_check_name() accepts. */
#define LINE_DIRECTIVE_BYTES (2 * CHIPD_MAX_NAME + 40)
/* text_add_line_directive() appends a #line, so that a compiler counts the next line as `line` of
 * the file `name`. */
void text_add_line_directive(struct text *text, size_t line, const char *name);

/* text_add_uuid() appends a UUID in its usual form, with four hyphens. */
void text_add_uuid(struct text *text, const uint8_t uuid[16]);
/* text_add_duration() appends a time such as "250 ms", "1.5 s" or "10 min". */
void text_add_duration(struct text *text, uint64_t ms);

/* text_sanitize() writes '?' over broken UTF-8, over controls other than newline and tab, and over
 * invisible characters such as those that reverse the direction of a line. */
void text_sanitize(char *string);
/* text_check_name() refuses a name that is too long, is not UTF-8, or has a control character. It
 * accepts invisible characters, which stored files may have, so a name is sanitized to be shown. */
chipd_status text_check_name(const char *name);
/* text_check_resident_name() is stricter than text_check_name(), so that a resident tensor's name
 * needs no quoting on a command line. */
chipd_status text_check_resident_name(const char *name);
