#include "core/text.h"

#include "core/error.h"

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

void text_add_tensor(struct text *text, struct type type, uint32_t rank, const int64_t *shape) {
    text_add(text, "%s[", type_label(type));
    for (uint32_t i = 0; i < rank; i++)
        text_add(text, "%s%" PRId64, i ? "," : "", shape[i]);
    text_add(text, "]");
}

void text_add_line_directive(struct text *text, size_t line, const char *name) {
    text_add(text, "#line %zu \"", line);
    for (const char *at = name; *at; at++)
        text_add(text, "%s%c", strchr("\"\\?", *at) ? "\\" : "", *at);
    text_add(text, "\"\n");
}

/* The bytes in the printable character that starts here, or 0 if none does. */
static size_t printable_length(const char *string) {
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7f;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    /* Two bytes start at U+00A0 rather than U+0080: terminals obey the controls between. */
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= smallest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

void text_sanitize(char *string) {
    while (*string) {
        size_t length = printable_length(string);
        if (!length && *string != '\n' && *string != '\t')
            *string = '?';
        string += length ? length : 1;
    }
}

chipd_status text_check_name(const char *name) {
    size_t total = strlen(name);
    if (total > CHIPD_MAX_NAME)
        return FAIL(CHIPD_ERR_LIMIT, "the name '%.32s...' has %zu bytes, and the limit is %d", name,
                    total, CHIPD_MAX_NAME);
    for (size_t at = 0, length; at < total; at += length) {
        length = printable_length(name + at);
        if (!length)
            return FAIL(CHIPD_ERR_ARGUMENT, "the name '%s' is not printable UTF-8", name);
    }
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
    for (size_t i = 0; i < 16; i++)
        text_add(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
}
