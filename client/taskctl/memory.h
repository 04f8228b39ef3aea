/* Memory that lasts as long as the command. Running out of it ends the command. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* Zeroed. */
__attribute__((returns_nonnull)) void *allocate(size_t size);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *format(const char *pattern, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *format_list(const char *pattern,
                                                                         va_list values);
/* A text that is written bit by bit. It must stay where it is until it ends. */
struct growing_text {
    FILE *out;
    char *text;
    size_t size;
};
void text_begin(struct growing_text *text);
const char *text_end(struct growing_text *text);
/* Frees early what allocate() has given. Accepts NULL. */
void release(void *bytes);
/* Ends early all that has been taken since the mark, as the end of the command would. */
const void *memory_mark(void);
void memory_rewind(const void *mark);
/* Has `destroy` called when the command ends, however it ends, the latest first. */
void at_end(void (*destroy)(void *), void *object);
