/* Numbers, lists of them, and shapes, as they are typed on a command line. */
#include "array.h"
#include "outcome.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

static struct number number_of(chipd_dtype dtype, const void *value) {
    struct number number = {.dtype = dtype};
    memcpy(number.bytes, value, chipd_dtype_size(dtype));
    return number;
}

static bool read_integer(const char *text, struct number *out) {
    bool negative = *text == '-';
    const char *digits = text + (negative || *text == '+');
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, strncasecmp(digits, "0x", 2) ? 10 : 16);
    /* "-0" is a float's business. */
    if (!isdigit((unsigned char)*digits) || *end || errno ||
        (negative && magnitude - 1 > (uint64_t)INT64_MAX))
        return false;
    uint64_t bits = negative ? -magnitude : magnitude;
    *out = number_of(negative || magnitude <= INT64_MAX ? CHIPD_I64 : CHIPD_U64, &bits);
    return true;
}

static double read_real(const char **at, chipd_dtype dtype, const char *what) {
    char *end;
    errno = 0;
    /* By way of a double, an f32 would be rounded twice. */
    double value = dtype == CHIPD_F32 || dtype == CHIPD_C64 ? strtof(*at, &end) : strtod(*at, &end);
    if (errno && isinf(value))
        fail_usage("%s: %s does not fit in %s", what, *at, dtype ? chipd_dtype_name(dtype) : "f64");
    *at = end;
    return value;
}

/* Such as 1.5, nan, 2j or 1-2j. */
static bool read_inexact(const char *text, chipd_dtype dtype, const char *what,
                         struct number *out) {
    const char *at = text;
    double parts[2] = {read_real(&at, dtype, what), 0};
    if (at == text)
        return false;
    if (!*at) {
        *out = number_of(CHIPD_F64, parts);
        return true;
    }
    if (*at == '+' || *at == '-') {
        parts[1] = read_real(&at, dtype, what);
    } else {
        parts[1] = parts[0];
        parts[0] = 0;
    }
    *out = number_of(CHIPD_C128, parts);
    return strcmp(at, "j") == 0;
}

/* Without C's suffix, as in 0.5f or 1ul. In 0x1f and inf, the f is none. */
static const char *without_suffix(const char *text) {
    size_t length = strlen(text), end = length;
    bool is_hex = strpbrk(text, "xX") && !strpbrk(text, "pP");
    while (end && length - end < strlen("ull") && strchr("uUlL", text[end - 1]))
        end--;
    if (end && end == length && !is_hex && strchr("fF", text[end - 1]))
        end--;
    if (!end || end == length ||
        !strchr(is_hex ? DIGITS "abcdefABCDEF" : DIGITS ".", text[end - 1]))
        return text;
    return format("%.*s", (int)end, text);
}

bool number_recognize(const char *text) {
    text = without_suffix(text);
    char *end;
    strtod(text, &end);
    if (end > text && strchr("+-", *end))
        strtod(end, &end);
    return (end > text && (!*end || strcmp(end, "j") == 0)) || strcasecmp(text, "true") == 0 ||
           strcasecmp(text, "false") == 0;
}

struct number number_parse(const char *text, chipd_dtype dtype, const char *what) {
    if (number_recognize(text))
        text = without_suffix(text);
    struct number number;
    bool truth = strcasecmp(text, "true") == 0;
    if (truth || strcasecmp(text, "false") == 0)
        number = number_of(CHIPD_BOOL, &truth);
    else if (!read_integer(text, &number) && !read_inexact(text, dtype, what, &number))
        fail_usage("%s: '%s' is not a number", what, text);
    if (!dtype)
        return number;
    /* Past 2^53 a double may not be the whole number that was typed. */
    bool rounded = dtype_is_integer(dtype) && number.dtype == CHIPD_F64 &&
                   strtold(text, NULL) != strtod(text, NULL);
    struct number converted = {.dtype = dtype};
    if (chipd_scalar_convert(dtype, converted.bytes, number.dtype, number.bytes) || rounded)
        fail_usage("%s: %s does not fit in %s", what, text, chipd_dtype_name(dtype));
    return converted;
}

struct list_reader {
    const char *at, *what;
    struct array array;
    uint32_t depth;
    int64_t lengths[CHIPD_MAX_RANK]; /* so far, of the lists that are open */
    bool closed[CHIPD_MAX_RANK];     /* a list at this depth has ended, and set the shape */
    const char **numbers;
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
                reader->at += *reader->at == ',';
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

bool layout_parse(const char *text, struct array *array, const char *what) {
    const char *colon = strrchr(text, ':');
    const char *at = colon ? colon + 1 : text;
    *array = (struct array){0};
    if (colon && (*text == '{' || strncmp(text, "packed", strlen("packed")) == 0) &&
        strchr(text, '}') && !at[strspn(at, DIGITS "x")])
        array->type = type_parse(format("%.*s", (int)(colon - text), text), what);
    else if (colon)
        array->type.dtype = chipd_dtype_parse(format("%.*s", (int)(colon - text), text));
    if ((colon ? !array->type.dtype : !*at) || at[strspn(at, DIGITS "x")])
        return false;
    for (bool more = *at; more; array->rank++) {
        if (array->rank == CHIPD_MAX_RANK)
            fail(CHIPD_ERR_LIMIT, "%s: the rank is over the limit of %d", what, CHIPD_MAX_RANK);
        char *end;
        errno = 0;
        array->shape[array->rank] = strtoll(at, &end, 10);
        if (end == at || errno)
            fail_usage("%s: '%s' is not a shape such as f32:4x8", what, text);
        more = *end;
        at = end + 1;
    }
    return true;
}
