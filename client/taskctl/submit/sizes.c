/* Parsing sizes by recursive descent. */
#include "client/taskctl/submit/sizes.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/sweep_point.h"
#include "client/taskctl/values/literal.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One option may open so many macros and parentheses. This also ends a macro that names itself. */
#define MAX_NESTED 256

struct reader {
    const struct command *command;
    const struct sweep_point *point;
    enum option_id option;
    const char *text, *at;
    unsigned nested;      /* The macros and parentheses that have been opened so far. */
    unsigned open_macros; /* The macros whose values are being read. */
};

static _Noreturn void refuse(const struct reader *reader, const char *problem) {
    fail_usage("%s: '%s' %s", option_name(reader->option), reader->text, problem);
}

static void require(const struct reader *reader, bool condition) {
    if (!condition)
        refuse(reader, "is not a whole number, or a product or quotient such as 4*TILE or 256/WPT");
}

/* take() skips spaces, and then moves past the sign if that comes next. It stays at the text's end.
 */
static bool take(struct reader *reader, char sign) {
    reader->at += strspn(reader->at, " ");
    if (*reader->at != sign)
        return false;
    if (sign != '\0')
        reader->at++;
    return true;
}

/* value_of() returns a macro's text: that of the sweep's point, or else that of the last -D. */
static const char *value_of(const struct reader *reader, const char *name) {
    const struct command *command = reader->command;
    const char *prefix = format("%s=", name), *value = NULL;
    for (const struct given_option *at = command->given; at < command->given + command->given_count;
         at++)
        if (at->option == OPTION_DEFINE && strncmp(at->value, prefix, strlen(prefix)) == 0)
            value = at->value + strlen(prefix);
    const struct setting *swept = sweep_point_find(reader->point, name);
    if (!swept && !value)
        refuse(reader, format("needs a value for %s, from -D or --sweep", name));
    return swept ? swept->value : value;
}

/* read_number() reads a decimal number. Within a macro it reads as the compiler does, so the
 * number may be hexadecimal or octal. */
static uint64_t read_number(struct reader *reader) {
    if (!reader->open_macros)
        size_check_spelling(reader->at, reader->at > reader->text && reader->at[-1] == 'x',
                            format("%s: '%s'", option_name(reader->option), reader->text));
    char *rest;
    errno = 0;
    uint64_t value = strtoull(reader->at, &rest, reader->open_macros ? 0 : 10);
    if (errno)
        refuse(reader, "overflows 64 bits");
    reader->at = rest + strspn(rest, "uUlL");
    return value;
}

// NOLINTBEGIN(misc-no-recursion): at most MAX_NESTED deep

static uint64_t read_product(struct reader *reader);

static uint64_t read_nested(struct reader *reader, char ending) {
    reader->nested++;
    require(reader, reader->nested <= MAX_NESTED);
    uint64_t value = read_product(reader);
    require(reader, take(reader, ending));
    return value;
}

static uint64_t read_factor(struct reader *reader) {
    if (take(reader, '('))
        return read_nested(reader, ')');
    const char *start = reader->at, *end = start;
    if (isdigit((unsigned char)*start))
        return read_number(reader);
    while (is_name_byte(*end))
        end++;
    require(reader, end > start);
    reader->at = value_of(reader, format("%.*s", (int)(end - start), start));
    reader->open_macros++;
    uint64_t value = read_nested(reader, '\0');
    reader->open_macros--;
    reader->at = end;
    return value;
}

static uint64_t read_product(struct reader *reader) {
    uint64_t value = read_factor(reader);
    for (;;) {
        bool divides = take(reader, '/');
        if (!divides && !take(reader, '*'))
            break;
        uint64_t factor = read_factor(reader);
        /* Rounding down would leave work undone without a word. */
        if (divides && (!factor || value % factor))
            refuse(reader,
                   format("is not whole: %" PRIu64 " does not divide %" PRIu64, factor, value));
        if (divides)
            value /= factor;
        else if (__builtin_mul_overflow(value, factor, &value))
            refuse(reader, "overflows 64 bits");
    }
    return value;
}

// NOLINTEND(misc-no-recursion)

uint32_t sizes_parse(const struct command *command, const struct sweep_point *point,
                     enum option_id option, const char *text, uint64_t least, uint64_t *sizes,
                     uint32_t most_axes) {
    struct reader reader = {
        .command = command, .point = point, .option = option, .text = text, .at = text};
    uint32_t rank = 0;
    do {
        if (rank == most_axes)
            fail_usage("%s has at most %u %s", option_name(option), rank,
                       rank > 1 ? "axes" : "size");
        sizes[rank] = read_product(&reader);
        if (sizes[rank] < least || sizes[rank] > INT64_MAX)
            refuse(&reader,
                   format("has a size that is not from %" PRIu64 " to %" PRId64, least, INT64_MAX));
        rank++;
    } while (take(&reader, ',') || take(&reader, 'x'));
    require(&reader, take(&reader, '\0'));
    return rank;
}
