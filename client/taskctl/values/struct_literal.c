/* Parsing a struct's initializer by recursive descent. */
#include "client/taskctl/values/struct_literal.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/number.h"
#include "client/taskctl/values/type.h"
#include "core/base/nearest.h"

#include <string.h>

#define SPACES " \t\r\n"
#define OPENERS "{[("
#define CLOSERS "}])"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

struct reader {
    const char *at, *what;
    const char *type; /* The whole struct's type, for messages. */
};

/* is_at() skips spaces, and says whether the next byte is one of `any`. */
static bool is_at(struct reader *reader, const char *any) {
    reader->at += strspn(reader->at, SPACES);
    return *reader->at && strchr(any, *reader->at);
}

/* take() is is_at() that also moves past the byte. */
static bool take(struct reader *reader, const char *any) {
    if (!is_at(reader, any))
        return false;
    reader->at++;
    return true;
}

static _Noreturn void refuse(const struct reader *reader, const char *problem) {
    fail_usage("%s: %s; the struct is %s", reader->what, problem, reader->type);
}

static void close_group(struct reader *reader) {
    take(reader, ",");
    if (!take(reader, CLOSERS))
        refuse(reader, *reader->at ? "there are too many values" : "a brace is not closed");
}

/* designator_length() returns the length of a "name=" or ".name=" at the start of the text, or
 * 0. */
static size_t designator_length(const char *text) {
    size_t length = *text == '.' ? 1 : 0;
    length += strspn(text + length, NAME_BYTES);
    length += strspn(text + length, SPACES);
    return length && text[length] == '=' ? length + 1 : 0;
}

/* read_designator() returns the member that the next value names, or NULL if it names none. */
static const chipd_field *read_designator(struct reader *reader, const chipd_record *record) {
    reader->at += strspn(reader->at, SPACES);
    size_t length = designator_length(reader->at);
    if (!length)
        return NULL;
    const char *start = *reader->at == '.' ? reader->at + 1 : reader->at;
    struct nearest nearest = {format("%.*s", (int)strspn(start, NAME_BYTES), start)};
    reader->at += length;
    const chipd_field *field = record_find_field(record, nearest.typed);
    if (field)
        return field;
    const chipd_record_info *info = chipd_record_inspect(record);
    for (size_t i = 0; i < info->field_count; i++)
        nearest_consider(&nearest, info->fields[i].name);
    fail_usage("%s: there is no member '%s' in %s%s%s%s", reader->what, nearest.typed, info->text,
               NEAREST_HINT(nearest));
}

static void read_number(struct reader *reader, const chipd_field *field, uint8_t *to) {
    reader->at += strspn(reader->at, SPACES);
    int length = (int)strcspn(reader->at, "," CLOSERS SPACES);
    if (!length)
        refuse(reader, format("a value for '%s' is missing", field->name));
    struct number number = number_parse(format("%.*s", length, reader->at), field->dtype,
                                        format("%s, member '%s'", reader->what, field->name));
    memcpy(to, number.bytes, chipd_dtype_size(field->dtype));
    reader->at += length;
}

// NOLINTBEGIN(misc-no-recursion): as deep as records and their axes nest

static void read_field(struct reader *reader, const chipd_field *field, uint8_t *to);

static void read_members(struct reader *reader, const chipd_record *record, uint8_t *to) {
    const chipd_record_info *info = chipd_record_inspect(record);
    bool is_braced = take(reader, OPENERS);
    bool *is_given = allocate(info->field_count);
    for (size_t count = 0, next = 0; count < info->field_count; count++) {
        if (count)
            take(reader, ",");
        const chipd_field *named = is_braced ? read_designator(reader, record) : NULL;
        size_t index = named ? (size_t)(named - info->fields) : next;
        /* If the values end early, the error is to name the first member that has none. */
        if (!named && is_at(reader, CLOSERS)) {
            index = 0;
            while (is_given[index])
                index++;
        }
        if (index == info->field_count)
            refuse(reader, "a value follows that of the last member");
        if (is_given[index])
            refuse(reader, format("'%s' is given twice", info->fields[index].name));
        read_field(reader, &info->fields[index], to + info->fields[index].offset);
        is_given[index] = true;
        next = index + 1;
    }
    if (is_braced)
        close_group(reader);
}

/* read_items() reads the items of a field's first axis, or else its lanes. */
static void read_items(struct reader *reader, const chipd_field *field, uint8_t *to) {
    chipd_field item = *field;
    size_t count = field->rank ? (size_t)field->shape[0] : field->lanes;
    if (field->rank) {
        item.rank--;
        item.shape++;
    } else {
        item.lanes = 1;
    }
    bool is_braced = take(reader, OPENERS);
    for (size_t i = 0; i < count; i++) {
        if (i)
            take(reader, ",");
        read_field(reader, &item, to + i * field_size(&item));
    }
    if (is_braced)
        close_group(reader);
}

static void read_field(struct reader *reader, const chipd_field *field, uint8_t *to) {
    if (field->rank || field->lanes > 1)
        read_items(reader, field, to);
    else if (field->record)
        read_members(reader, field->record, to);
    else
        read_number(reader, field, to);
}

// NOLINTEND(misc-no-recursion)

/* is_enclosed() says whether one pair of brackets holds all of the text. */
static bool is_enclosed(const char *text) {
    int depth = 0;
    for (const char *at = text; *at; at++) {
        if (strchr(OPENERS, *at))
            depth++;
        else if (strchr(CLOSERS, *at))
            depth--;
        if (depth <= 0)
            return at > text && !at[1 + strspn(at + 1, SPACES)];
    }
    return false;
}

bool struct_literal_recognize(const char *text) {
    return !strchr(text, ':') && (strchr(OPENERS, *text) || designator_length(text) ||
                                  number_recognize(format("%.*s", (int)strcspn(text, ", "), text)));
}

struct array struct_literal_parse(const char *text, const chipd_record *record, const char *what) {
    struct array array = {{CHIPD_RECORD, record}};
    array_allocate(&array, what);
    struct reader reader = {is_enclosed(text) ? text : format("{%s}", text), what,
                            type_text(array.type)};
    read_members(&reader, record, array.data);
    if (reader.at[strspn(reader.at, SPACES)])
        refuse(&reader, "there is more after the closing brace");
    return array;
}
