/* Building and examining strings. */
#include "client/taskctl/base/text.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *format_list(const char *pattern, va_list values) {
    char *text;
    if (vasprintf(&text, pattern, values) < 0)
        abort();
    at_end(free, text);
    return text;
}

char *format(const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    char *text = format_list(pattern, values);
    va_end(values);
    return text;
}

void text_begin(struct growing_text *text) {
    text->out = open_memstream(&text->text, &text->size);
    if (!text->out)
        fail(CHIPD_ERR_NO_MEMORY, "out of memory");
}

const char *text_end(struct growing_text *text) {
    if (fclose(text->out))
        fail(CHIPD_ERR_NO_MEMORY, "out of memory");
    at_end(free, text->text);
    return text->text;
}

bool ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), wanted = strlen(ending);
    return length >= wanted && strcasecmp(text + length - wanted, ending) == 0;
}

const char *text_escape(const char *text, const char *special, const char *const *replacements) {
    struct growing_text escaped;
    text_begin(&escaped);
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            fputs(replacements[found - special], escaped.out);
        else
            fputc(*text, escaped.out);
    }
    return text_end(&escaped);
}
