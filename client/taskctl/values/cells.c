/* Formatting numbers and records as NumPy does. A cell is the text of one element. */
#include "client/taskctl/values/cells.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PRECISION 8 /* The most digits that a cell has after the point. */

/* ---- One real number ---- */

/* reads_back() says whether the text, rounded to the type, gives exactly the value. */
static bool reads_back(const char *text, double value, chipd_dtype dtype) {
    double parsed = strtod(text, NULL), stored = 0;
    return !chipd_scalar_convert(dtype, &stored, CHIPD_F64, &parsed) &&
           !chipd_scalar_convert(CHIPD_F64, &parsed, dtype, &stored) && parsed == value;
}

/* digits_needed() returns the fewest digits after the point, up to `most`, that give the value
 * back. */
static int digits_needed(double value, chipd_dtype dtype, bool scientific, int most) {
    char text[384];
    for (int digits = 0; digits < most; digits++) {
        snprintf(text, sizeof text, scientific ? "%.*e" : "%.*f", digits, value);
        if (reads_back(text, value, dtype))
            return digits;
    }
    snprintf(text, sizeof text, scientific ? "%.*e" : "%.*f", most, value);
    for (const char *last = text + strcspn(text, "e") - 1; most && *last == '0'; last--)
        most--;
    return most;
}

static const char *format_special(double value, bool plus) {
    if (isnan(value))
        return plus ? "+nan" : "nan";
    if (value < 0)
        return "-inf";
    return plus ? "+inf" : "inf";
}

const char *format_shortest(double value, chipd_dtype dtype, bool plus) {
    dtype = dtype_real_part(dtype);
    if (!isfinite(value))
        return format_special(value, plus);
    const char *sign = plus && !signbit(value) ? "+" : "";
    if (value != 0 && (fabs(value) < 1e-4 || fabs(value) >= 1e16))
        return format("%s%.*e", sign, digits_needed(value, dtype, true, 17), value);
    int digits = digits_needed(value, dtype, false, 22);
    return format("%s%.*f", sign, digits ? digits : 1, value);
}

const char *array_format_element(const struct array *array, size_t index) {
    long double complex value = array_at(array, index);
    if (array->type.dtype == CHIPD_BOOL)
        return creall(value) ? "True" : "False";
    if (dtype_is_integer(array->type.dtype))
        return format("%.0Lf", creall(value));
    const char *real = format_shortest((double)creall(value), array->type.dtype, false);
    if (!dtype_is_complex(array->type.dtype))
        return real;
    return format("(%s%sj)", real, format_shortest((double)cimagl(value), array->type.dtype, true));
}

/* ---- Cells of one width ---- */

static int larger(int a, size_t b) {
    return (size_t)a > b ? a : (int)b;
}

/* needs_exponents() is NumPy's rule for printing a whole array in scientific notation. */
static bool needs_exponents(const double *values, size_t count) {
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i]) && values[i] != 0) {
            least = fmin(least, fabs(values[i]));
            most = fmax(most, fabs(values[i]));
        }
    }
    return most >= 1e8 || least < 1e-4 || most / least > 1000;
}

/* format_reals() returns cells of one width, in which the points line up. */
static const char **format_reals(const double *values, size_t count, chipd_dtype dtype, bool plus) {
    bool scientific = needs_exponents(values, count);
    int *digits = allocate(count * sizeof *digits), most_digits = 0;
    for (size_t i = 0; i < count; i++) {
        digits[i] =
            isfinite(values[i]) ? digits_needed(values[i], dtype, scientific, PRECISION) : 0;
        most_digits = larger(most_digits, (size_t)digits[i]);
    }
    const char **cells = allocate(count * sizeof(void *));
    /* The widest part before a point, from a point on, and of a nan or an inf. */
    int before = 0, after = 0, special = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i])) {
            cells[i] = format_special(values[i], plus);
            special = larger(special, strlen(cells[i]));
            continue;
        }
        const char *sign = plus && !signbit(values[i]) ? "+" : "";
        cells[i] = scientific ? format("%s%#.*e", sign, most_digits, values[i])
                              : format("%s%#.*f", sign, digits[i], values[i]);
        before = larger(before, strcspn(cells[i], "."));
        after = larger(after, strlen(strchr(cells[i], '.')));
    }
    int width = larger(before + after, (size_t)special);
    for (size_t i = 0; i < count; i++) {
        int padding = isfinite(values[i]) ? after - (int)strlen(strchr(cells[i], '.')) : 0;
        cells[i] = format("%*s%*s", width - padding, cells[i], padding, "");
    }
    return cells;
}

static const char **format_numbers(const struct array *array) {
    size_t count = array->count;
    if (dtype_is_integer(array->type.dtype)) {
        const char **cells = allocate(count * sizeof(void *));
        int width = array->type.dtype == CHIPD_BOOL ? (int)strlen("False") : 0;
        for (size_t i = 0; i < count; i++) {
            cells[i] = array_format_element(array, i);
            width = larger(width, strlen(cells[i]));
        }
        for (size_t i = 0; i < count; i++)
            cells[i] = format("%*s", width, cells[i]);
        return cells;
    }
    double *parts = allocate(2 * count * sizeof *parts);
    for (size_t i = 0; i < count; i++) {
        parts[i] = (double)creall(array_at(array, i));
        parts[count + i] = (double)cimagl(array_at(array, i));
    }
    const char **cells = format_reals(parts, count, dtype_real_part(array->type.dtype), false);
    if (!dtype_is_complex(array->type.dtype))
        return cells;
    const char **imaginary =
        format_reals(parts + count, count, dtype_real_part(array->type.dtype), true);
    /* The j goes before the spaces that pad the imaginary part. */
    for (size_t i = 0; i < count; i++) {
        int end = (int)strlen(imaginary[i]);
        while (imaginary[i][end - 1] == ' ')
            end--;
        cells[i] = format("%s%.*sj%s", cells[i], end, imaginary[i], imaginary[i] + end);
    }
    return cells;
}

/* ---- Records ---- */

// NOLINTBEGIN(misc-no-recursion): as deep as there are axes and records

/* write_sub_array() writes the cells from `*next` on as nested lists, and moves `*next` past
 * them. */
static void write_sub_array(FILE *out, const struct array *view, uint32_t axis,
                            const char ***next) {
    if (axis == view->rank) {
        fputs(**next, out);
        (*next)++;
        return;
    }
    for (int64_t i = 0; i < view->shape[axis]; i++) {
        fputs(i ? ", " : "[", out);
        write_sub_array(out, view, axis + 1, next);
    }
    fputs("]", out);
}

/* write_text() writes one record's field of text as Python writes bytes, without the zeros that
 * pad it. `flat` holds that field of all `count` records. */
static void write_text(FILE *out, const struct array *flat, size_t index, size_t count) {
    static const char specials[] = "\t\n\r\\'", letters[] = "tnr\\'";
    size_t length = flat->count / count;
    const uint8_t *bytes = flat->data + index * length;
    while (length && !bytes[length - 1])
        length--;
    fputs("b'", out);
    for (size_t i = 0; i < length; i++) {
        const char *special = bytes[i] ? strchr(specials, bytes[i]) : NULL;
        if (special)
            fprintf(out, "\\%c", letters[special - specials]);
        else
            fprintf(out, bytes[i] >= ' ' && bytes[i] <= '~' ? "%c" : "\\x%02x", bytes[i]);
    }
    fputs("'", out);
}

/* format_records() formats each field as a column of its own, and then joins the columns into
 * tuples. */
static const char **format_records(const struct array *array) {
    const chipd_record_info *info = chipd_record_inspect(array->type.record);
    struct column {
        struct array view, flat;
        const char **next;
    } *columns = allocate(info->field_count * sizeof *columns);
    for (size_t i = 0; i < info->field_count; i++) {
        columns[i].view = array_field(array, info->fields[i].name, "printing");
        columns[i].flat = array_flatten(&columns[i].view, "printing");
        columns[i].next = array_format_cells(&columns[i].flat);
    }
    const char **cells = allocate(array->count * sizeof(void *));
    for (size_t row = 0; row < array->count; row++) {
        struct growing_text cell;
        text_begin(&cell);
        fputs("(", cell.out);
        for (size_t i = 0; i < info->field_count; i++) {
            fputs(i ? ", " : "", cell.out);
            if (info->fields[i].flags & CHIPD_TEXT && info->fields[i].rank == 1)
                write_text(cell.out, &columns[i].flat, row, array->count);
            else
                write_sub_array(cell.out, &columns[i].view, 1, &columns[i].next);
        }
        fputs(info->field_count == 1 ? ",)" : ")", cell.out);
        cells[row] = text_end(&cell);
    }
    return cells;
}

const char **array_format_cells(const struct array *array) {
    assert(array->rank == 1);
    return array->type.record ? format_records(array) : format_numbers(array);
}

// NOLINTEND(misc-no-recursion)
