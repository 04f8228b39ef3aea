/* Building and examining strings. Every string that is returned lasts as long as the command. */
#pragma once

#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* format() returns a new string, as printf() would print it. The caller may change its bytes. */
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *format(const char *pattern, ...);
/* format_list() is format() with a va_list. */
__attribute__((returns_nonnull, format(printf, 1, 0))) char *format_list(const char *pattern,
                                                                         va_list values);

/* A string that is written piece by piece. The struct must not move until text_end(). */
struct growing_text {
    FILE *out; /* The pieces are written to this. */
    char *text;
    size_t size;
};

/* text_begin() opens `text->out`. */
void text_begin(struct growing_text *text);
/* text_end() closes `text->out`, and returns what was written to it. */
const char *text_end(struct growing_text *text);

/* text_escape() returns the text with each byte special[i] replaced by replacements[i]. */
const char *text_escape(const char *text, const char *special, const char *const *replacements);
/* ends_with() says whether the text has this ending, ignoring case. */
bool ends_with(const char *text, const char *ending);

/* is_name_byte() says whether the byte may be part of a C identifier. */
static inline bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}
