/* Which characters of other people's text may be shown on a terminal or written to a log. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct character {
    uint32_t point;
    size_t length; /* in bytes; 0 if the bytes are not UTF-8 */
};

/* character_at() decodes the UTF-8 character that a string starts with. */
static inline struct character character_at(const char *string) {
    const unsigned char *bytes = (const unsigned char *)string;
    const struct character broken = {0, 0};
    if (bytes[0] < 0x80)
        return (struct character){bytes[0], 1};
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return broken;
    size_t length = 2;
    if (bytes[0] >= 0xf0)
        length = 4;
    else if (bytes[0] >= 0xe0)
        length = 3;
    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return broken;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    if (point < smallest[length] || point > 0x10ffff || is_surrogate)
        return broken;
    return (struct character){point, length};
}

/* character_is_control() says whether a terminal may obey the character instead of showing it. */
static inline bool character_is_control(uint32_t point) {
    return point < 0x20 || (point >= 0x7f && point < 0xa0);
}

/* character_is_invisible() says whether the character has no shape, and so can reorder a line,
 * break it, or make two names look alike. */
static inline bool character_is_invisible(uint32_t point) {
    static const uint32_t ranges[][2] = {
        {0x00ad, 0x00ad},   /* soft hyphen */
        {0x061c, 0x061c},   /* Arabic letter mark */
        {0x180e, 0x180e},   /* Mongolian vowel separator */
        {0x200b, 0x200f},   /* zero-width space, joiners, and marks of direction */
        {0x2028, 0x202e},   /* line and paragraph separators, embeddings and overrides */
        {0x2060, 0x206f},   /* word joiner, invisible operators, and isolates */
        {0xfeff, 0xfeff},   /* byte-order mark */
        {0xfff9, 0xfffb},   /* annotations */
        {0xfffe, 0xffff},   /* not characters, which XML forbids */
        {0x1d173, 0x1d17a}, /* musical formatting */
        {0xe0000, 0xe007f}, /* tags */
    };
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges && point >= ranges[i][0]; i++)
        if (point <= ranges[i][1])
            return true;
    return false;
}

/* make_printable() writes '?' over each byte that is not UTF-8, or belongs to an invisible
 * character or to a control other than newline and tab. It returns the string. A joiner stays if it
 * follows a character outside ASCII, because Persian, Indic scripts and emoji are spelled so. */
static inline char *make_printable(char *string) {
    bool may_join = false;
    for (char *at = string; *at;) {
        struct character next = character_at(at);
        bool is_joiner = next.point == 0x200c || next.point == 0x200d;
        bool stays = next.length &&
                     (*at == '\n' || *at == '\t' || (is_joiner && may_join) ||
                      !(character_is_control(next.point) || character_is_invisible(next.point)));
        may_join = stays && next.length > 1 && !is_joiner;
        if (stays)
            at += next.length;
        else
            *at++ = '?';
    }
    return string;
}

/* is_utf8() says whether all of a string is UTF-8. */
static inline bool is_utf8(const char *string) {
    while (*string && character_at(string).length)
        string += character_at(string).length;
    return !*string;
}
