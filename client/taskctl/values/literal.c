/* Parsing lists of numbers, and shapes. */
#include "client/taskctl/values/literal.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/number.h"
#include "client/taskctl/values/type.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define SHAPE_BYTES "0123456789x, "

struct list_reader {
    const char *at, *what;
    struct array array;              /* Only its rank and its shape are set. */
    uint32_t depth;                  /* The number of lists that are open. */
    int64_t lengths[CHIPD_MAX_RANK]; /* The items so far in each open list. */
    bool closed[CHIPD_MAX_RANK];     /* A list at this depth has ended, and has set the shape. */
    const char **numbers;            /* The texts of the numbers, in order. */
    size_t count;
};

static void require(const struct list_reader *reader, bool condition, const char *problem) {
    if (!condition)
        fail_usage("%s: %s at '%.16s'", reader->what, problem, reader->at);
}

static void close_list(struct list_reader *reader) {
    uint32_t axis = --reader->depth;
    require(reader, !reader->closed[axis] || reader->array.shape[axis] == reader->lengths[axis],
            "the lists differ in length");
    reader->closed[axis] = true;
    reader->array.shape[axis] = reader->lengths[axis];
    reader->at++;
}

static void read_number(struct list_reader *reader) {
    size_t length = strcspn(reader->at, "[]," SPACES);
    require(reader, length, *reader->at ? "a number is missing" : "a ']' is missing");
    require(reader, reader->depth == reader->array.rank, "the lists differ in depth");
    reader->numbers[reader->count++] = format("%.*s", (int)length, reader->at);
    reader->at += length;
}

/* read_lists() finds the shape and the numbers' texts. The brackets at the start give the rank. */
static void read_lists(struct list_reader *reader) {
    for (const char *at = reader->at; *at == '['; at += 1 + strspn(at + 1, SPACES))
        reader->array.rank++;
    require(reader, reader->array.rank <= CHIPD_MAX_RANK, "the lists are nested over 32 deep");
    do {
        if (*reader->at == '[') {
            require(reader, reader->depth < reader->array.rank, "the lists differ in depth");
            reader->lengths[reader->depth++] = 0;
            reader->at++;
        } else {
            if (*reader->at == ']')
                close_list(reader);
            else
                read_number(reader);
            reader->at += strspn(reader->at, SPACES);
            if (reader->depth) {
                reader->lengths[reader->depth - 1]++;
                if (*reader->at == ',')
                    reader->at++;
            }
        }
        reader->at += strspn(reader->at, SPACES);
    } while (reader->depth);
    require(reader, !*reader->at, "there is more after the list");
}

struct array literal_parse(const char *text, chipd_dtype dtype, const char *what) {
    struct list_reader reader = {
        .at = text, .what = what, .numbers = allocate(strlen(text) * sizeof(void *))};
    read_lists(&reader);
    struct array array = reader.array;
    array.type.dtype = dtype;
    array_allocate(&array, what);
    size_t size = chipd_dtype_size(dtype);
    for (size_t i = 0; i < array.count; i++) {
        struct number number = number_parse(reader.numbers[i], dtype, what);
        memcpy(array.data + i * size, number.bytes, size);
    }
    return array;
}

void size_check_spelling(const char *size, bool follows_x, const char *what) {
    if (size[0] == '0' && size[1] == 'x' && !follows_x)
        fail_usage("%s is ambiguous, since 0x may begin a hexadecimal number or an empty axis; "
                   "write sizes in decimal, with commas between them",
                   what);
    if (size[0] == '0' && isdigit((unsigned char)size[1]))
        fail_usage(
            "%s is ambiguous, since a size begins with 0; a comma separates axes, not thousands",
            what);
}

bool layout_parse(const char *text, struct array *array, const char *what) {
    const char *colon = strrchr(text, ':');
    const char *at = colon ? colon + 1 : text;
    *array = (struct array){0};
    bool is_shape = !at[strspn(at, SHAPE_BYTES)];
    bool is_record =
        (*text == '{' || strncmp(text, "packed", strlen("packed")) == 0) && strchr(text, '}');
    if (colon && is_record && is_shape)
        array->type = type_parse(format("%.*s", (int)(colon - text), text), what);
    else if (colon)
        array->type.dtype = chipd_dtype_parse(format("%.*s", (int)(colon - text), text));
    if (!is_shape || !*text || (colon && !array->type.dtype))
        return false;
    for (bool more = *at; more; array->rank++) {
        if (array->rank == CHIPD_MAX_RANK)
            fail(CHIPD_ERR_LIMIT, "%s: the rank is over the limit of %d", what, CHIPD_MAX_RANK);
        at += strspn(at, " ");
        size_check_spelling(at, at > text && at[-1] == 'x', format("%s: '%s'", what, text));
        char *end;
        errno = 0;
        array->shape[array->rank] = strtoll(at, &end, 10);
        const char *separator = end + strspn(end, " ");
        if (end == at || errno || !strchr("x,", *separator))
            fail_usage("%s: '%s' is not a shape such as f32:4x8 or f32:4,8", what, text);
        more = *separator;
        at = separator + 1;
    }
    return true;
}
