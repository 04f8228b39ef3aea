/* Parsing a Python literal by recursive descent. */
#include "client/taskctl/formats/python_literal.h"

#include "client/taskctl/base/json.h"
#include "client/taskctl/base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 64

struct reader {
    const char *at;
    bool is_latin1;
    char *room; /* A buffer that is large enough for any string of the text. */
};

/* accept() skips spaces, and then moves past the token if that comes next. */
static bool accept(struct reader *reader, const char *token) {
    reader->at += strspn(reader->at, " \t\r\n");
    if (strncmp(reader->at, token, strlen(token)) != 0)
        return false;
    reader->at += strlen(token);
    return true;
}

/* put_utf8() encodes a code point, and returns the end of what it wrote. */
static char *put_utf8(char *to, uint32_t point) {
    static const uint8_t lead_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = 3; /* The number of bytes after the first. */
    if (point < 0x80)
        more = 0;
    else if (point < 0x800)
        more = 1;
    else if (point < 0x10000)
        more = 2;
    *to++ = (char)(lead_bits[more] | point >> (6 * more));
    for (int i = more - 1; i >= 0; i--)
        *to++ = (char)(0x80 | (point >> (6 * i) & 0x3f));
    return to;
}

/* hex_digits_after() returns how many digits follow the letter of an escape. */
static int hex_digits_after(char letter) {
    switch (letter) {
    case 'x':
        return 2;
    case 'u':
        return 4;
    case 'U':
        return 8;
    default:
        return 0;
    }
}

/* read_escape() reads what follows a backslash. It returns the code point, or 0 for an escape
 * that NumPy does not write. */
static uint32_t read_escape(struct reader *reader) {
    static const char letters[] = "\\'\"tnr", meanings[] = "\\'\"\t\n\r";
    char letter = *reader->at;
    if (!letter)
        return 0;
    reader->at++;
    if (strchr(letters, letter))
        return (uint32_t)meanings[strchr(letters, letter) - letters];
    uint32_t point = 0;
    for (int i = 0; i < hex_digits_after(letter); i++) {
        int digit = tolower((unsigned char)*reader->at);
        if (!isxdigit(digit))
            return 0;
        point = 16 * point + (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
        reader->at++;
    }
    return point <= 0x10ffff ? point : 0;
}

static json_object *read_string(struct reader *reader) {
    char quote = *reader->at++;
    char *end = reader->room;
    while (*reader->at != quote) {
        uint32_t point = (unsigned char)*reader->at;
        if (!point)
            return NULL;
        reader->at++;
        bool escaped = point == '\\';
        if (escaped)
            point = read_escape(reader);
        if (!point)
            return NULL;
        if (escaped || reader->is_latin1)
            end = put_utf8(end, point);
        else
            *end++ = (char)point;
    }
    reader->at++;
    return json_object_new_string_len(reader->room, (int)(end - reader->room));
}

static json_object *read_number(struct reader *reader) {
    char *end;
    errno = 0;
    long long number = strtoll(reader->at, &end, 10);
    if (end == reader->at || errno)
        return NULL;
    /* Python 2 wrote an L after a long. */
    reader->at = *end == 'L' ? end + 1 : end;
    return json_object_new_int64(number);
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_DEPTH deep

static json_object *read_value(struct reader *reader, int depth);

/* read_item() adds one item to a list, or one key and its value to a dictionary. */
static bool read_item(struct reader *reader, json_object *into, int depth) {
    json_object *item = read_value(reader, depth);
    if (json_object_is_type(into, json_type_array))
        return item && append(into, item);
    json_object *value = item && accept(reader, ":") ? read_value(reader, depth) : NULL;
    if (value)
        put(into, json_object_get_string(item), value);
    json_object_put(item);
    return value;
}

/* read_items() fills a list or a dictionary up to the token `end`. On a mistake it releases
 * that, and returns NULL. */
static json_object *read_items(struct reader *reader, json_object *into, const char *end,
                               int depth) {
    for (bool may_go_on = true; !accept(reader, end); may_go_on = accept(reader, ",")) {
        if (!may_go_on || depth == MAX_DEPTH || !read_item(reader, into, depth + 1)) {
            json_object_put(into);
            return NULL;
        }
    }
    return into;
}

static json_object *read_value(struct reader *reader, int depth) {
    if (accept(reader, "{"))
        return read_items(reader, json_object_new_object(), "}", depth);
    if (accept(reader, "(") || accept(reader, "["))
        return read_items(reader, json_object_new_array(), reader->at[-1] == '(' ? ")" : "]",
                          depth);
    bool truth = accept(reader, "True");
    if (truth || accept(reader, "False"))
        return json_object_new_boolean(truth);
    accept(reader, "u"); /* Python 2 wrote this before a Unicode string. */
    return *reader->at == '\'' || *reader->at == '"' ? read_string(reader) : read_number(reader);
}

// NOLINTEND(misc-no-recursion)

json_object *python_literal_parse(const char *text, bool is_latin1) {
    struct reader reader = {text, is_latin1, allocate(2 * strlen(text))};
    return json_for_command(read_value(&reader, 0));
}
