/* Formatting into fixed buffers, and the checks of names. */
#include "core/base/text.h"

#include "core/base/error.h"
#include "core/base/printable.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void text_add(struct text *text, const char *format, ...) {
    size_t room = text->length < text->capacity ? text->capacity - text->length : 0;
    va_list values;
    va_start(values, format);
    int added = vsnprintf(room ? text->buffer + text->length : NULL, room, format, values);
    va_end(values);
    if (added > 0)
        text->length += (size_t)added;
    if (text->length >= text->capacity && text->capacity >= sizeof "...")
        memcpy(text->buffer + text->capacity - sizeof "...", "...", sizeof "...");
}

void text_add_line_directive(struct text *text, size_t line, const char *name) {
    text_add(text, "#line %zu \"", line);
    for (const char *at = name; *at; at++)
        text_add(text, "%s%c", strchr("\"\\?", *at) ? "\\" : "", *at);
    text_add(text, "\"\n");
}

void text_sanitize(char *string) {
    make_printable(string);
}

chipd_status text_check_name(const char *name) {
    size_t total = strlen(name);
    for (size_t at = 0; at < total;) {
        struct character next = character_at(name + at);
        if (next.length && !character_is_control(next.point)) {
            at += next.length;
            continue;
        }
        /* An error's message may have several lines, and a name must not add one. */
        int shown = (int)min_u64(strcspn(name, "\n"), CHIPD_MAX_NAME);
        return FAIL(CHIPD_ERR_ARGUMENT, "the name '%.*s%s' is not printable UTF-8", shown, name,
                    name[shown] ? "?..." : "");
    }
    if (total > CHIPD_MAX_NAME)
        return FAIL(CHIPD_ERR_LIMIT, "the name '%.32s...' has %zu bytes, and the limit is %d", name,
                    total, CHIPD_MAX_NAME);
    return CHIPD_OK;
}

chipd_status text_check_resident_name(const char *name) {
    TRY(text_check_name(name));
    size_t good =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/");
    if (!good || name[good])
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "'%s' cannot name a resident tensor; use letters, digits and _ . - /", name);
    return CHIPD_OK;
}

void text_add_duration(struct text *text, uint64_t ms) {
    if (ms < 1000)
        text_add(text, "%u ms", (unsigned)ms);
    else if (ms % 60000)
        text_add(text, "%.10g s", (double)ms / 1000);
    else
        text_add(text, "%.10g min", (double)ms / 60000);
}

void text_add_uuid(struct text *text, const uint8_t uuid[16]) {
    for (size_t i = 0; i < 16; i++) {
        bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
        text_add(text, "%s%02x", starts_group ? "-" : "", uuid[i]);
    }
}
