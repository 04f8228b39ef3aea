/* The Python literals that the header of a .npy file is made of. */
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
    char *room; /* for any string in it */
};

static bool accept(struct reader *reader, const char *token) {
    reader->at += strspn(reader->at, " \t\r\n");
    if (strncmp(reader->at, token, strlen(token)) != 0)
        return false;
    reader->at += strlen(token);
    return true;
}

static char *put_utf8(char *to, uint32_t point) {
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(more ? (0xff80U >> more & 0xff) | point >> 6 * more : point);
    while (more--)
        *to++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return to;
}

/* After the backslash. 0 if it is not one that NumPy writes. */
static uint32_t read_escape(struct reader *reader) {
    static const char letters[] = "\\'\"tnr", meanings[] = "\\'\"\t\n\r";
    char letter = *reader->at;
    if (!letter)
        return 0;
    reader->at++;
    if (strchr(letters, letter))
        return (uint32_t)meanings[strchr(letters, letter) - letters];
    uint32_t point = 0;
    for (int left = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0; left; left--) {
        int digit = tolower((unsigned char)*reader->at);
        if (!isxdigit(digit))
            return 0;
        point = 16 * point + (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
        reader->at++;
    }
    return point <= 0x10ffff ? point : 0;
}

static json_object *read_string(struct reader *reader) {
    char quote = *reader->at++, *end = reader->room;
    while (*reader->at != quote) {
        uint32_t point = (unsigned char)*reader->at;
        reader->at += point != 0;
        bool escaped = point == '\\';
        if (!(point = escaped ? read_escape(reader) : point))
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
    reader->at = end + (*end == 'L');
    return json_object_new_int64(number);
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_DEPTH deep

static json_object *read_value(struct reader *reader, int depth);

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
    accept(reader, "u");
    return *reader->at == '\'' || *reader->at == '"' ? read_string(reader) : read_number(reader);
}

// NOLINTEND(misc-no-recursion)

json_object *python_literal_parse(const char *text, bool is_latin1) {
    struct reader reader = {text, is_latin1, allocate(2 * strlen(text))};
    return json_for_command(read_value(&reader, 0));
}
