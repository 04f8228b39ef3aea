/* Building short texts in a fixed buffer, and keeping other people's text harmless. */
#pragma once

#include "core/base/base.h"
#include "core/tensor/dtype.h"

/* Like snprintf, `length` counts what would have been written, so a first pass with no buffer
 * measures. */
struct text {
    char *buffer;
    size_t capacity;
    size_t length;
};

/* A text with a buffer that lives to the end of the enclosing block. */
#define TEXT_ON_STACK(bytes) ((struct text){.buffer = (char[bytes]){0}, .capacity = (bytes)})

/* What does not fit is replaced by "...". */
PRINTF_LIKE(2) void text_add(struct text *text, const char *format, ...);
/* Adds "f32[2,3]". */
void text_add_tensor(struct text *text, struct type type, uint32_t rank, const int64_t *shape);

#define LINE_DIRECTIVE_BYTES (2 * CHIPD_MAX_NAME + 40)
/* Makes a compiler count the next line as this one of that file. */
void text_add_line_directive(struct text *text, size_t line, const char *name);

void text_add_uuid(struct text *text, const uint8_t uuid[16]);
/* Adds "250 ms", "1.5 s" or "10 min". */
void text_add_duration(struct text *text, uint64_t ms);

/* text_sanitize() writes '?' over broken UTF-8, over controls other than newline and tab, and over
 * invisible characters such as those that reverse the direction of a line. */
void text_sanitize(char *string);
/* text_check_name() refuses a name that is too long, is not UTF-8, or has a control character. It
 * accepts invisible characters, which stored files may have, so a name is sanitized to be shown. */
chipd_status text_check_name(const char *name);
/* Stricter, so that the name needs no quoting on a command line. */
chipd_status text_check_resident_name(const char *name);
