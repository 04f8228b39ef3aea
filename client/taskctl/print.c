/* Arrays as text, by the rules of NumPy's default printing, and as JSON. */
#include "array.h"
#include "outcome.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EDGE_ITEMS 3
#define LINE_WIDTH 75
#define PRECISION 8 /* digits after the point, at most */
/* A summary of a high rank would still be endless. */
#define MAX_SHOWN 100000

/* ---- One real number ---- */

static chipd_dtype real_type_of(chipd_dtype dtype) {
    if (!dtype_is_complex(dtype))
        return dtype;
    return dtype == CHIPD_C64 ? CHIPD_F32 : CHIPD_F64;
}

static bool reads_back(const char *text, double value, chipd_dtype dtype) {
    double parsed = strtod(text, NULL), stored = 0;
    return !chipd_scalar_convert(dtype, &stored, CHIPD_F64, &parsed) &&
           !chipd_scalar_convert(CHIPD_F64, &parsed, dtype, &stored) && parsed == value;
}

/* The fewest digits after the point, up to `most`, that give the value back. */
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
    return value < 0 ? "-inf" : &"+inf"[!plus];
}

static const char *format_shortest(double value, chipd_dtype dtype, bool plus) {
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
    chipd_dtype real_type = real_type_of(array->dtype);
    if (array->dtype == CHIPD_BOOL)
        return creall(value) ? "True" : "False";
    if (dtype_is_integer(array->dtype))
        return format("%.0Lf", creall(value));
    const char *real = format_shortest((double)creall(value), real_type, false);
    if (!dtype_is_complex(array->dtype))
        return real;
    return format("(%s%sj)", real, format_shortest((double)cimagl(value), real_type, true));
}

/* ---- Cells of one width ---- */

static int larger(int a, size_t b) {
    return (size_t)a > b ? a : (int)b;
}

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

/* Lines the numbers up on their points. */
static const char **format_reals(const double *values, size_t count, chipd_dtype dtype, bool plus) {
    bool scientific = needs_exponents(values, count);
    int *digits = allocate(count * sizeof *digits), most_digits = 0;
    for (size_t i = 0; i < count; i++) {
        digits[i] =
            isfinite(values[i]) ? digits_needed(values[i], dtype, scientific, PRECISION) : 0;
        most_digits = larger(most_digits, (size_t)digits[i]);
    }
    const char **cells = allocate(count * sizeof(void *));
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

static const char **format_cells(const struct array *array, const size_t *shown, size_t count) {
    if (dtype_is_integer(array->dtype)) {
        const char **cells = allocate(count * sizeof(void *));
        int width = array->dtype == CHIPD_BOOL ? (int)strlen("False") : 0;
        for (size_t i = 0; i < count; i++) {
            cells[i] = array_format_element(array, shown[i]);
            width = larger(width, strlen(cells[i]));
        }
        for (size_t i = 0; i < count; i++)
            cells[i] = format("%*s", width, cells[i]);
        return cells;
    }
    double *parts = allocate(2 * count * sizeof *parts);
    for (size_t i = 0; i < count; i++) {
        parts[i] = (double)creall(array_at(array, shown[i]));
        parts[count + i] = (double)cimagl(array_at(array, shown[i]));
    }
    const char **cells = format_reals(parts, count, real_type_of(array->dtype), false);
    if (!dtype_is_complex(array->dtype))
        return cells;
    const char **imaginary = format_reals(parts + count, count, real_type_of(array->dtype), true);
    for (size_t i = 0; i < count; i++) {
        int end = (int)strlen(imaginary[i]);
        while (imaginary[i][end - 1] == ' ')
            end--;
        cells[i] = format("%s%.*sj%s", cells[i], end, imaginary[i], imaginary[i] + end);
    }
    return cells;
}

/* ---- The layout ---- */

struct walk {
    const struct array *array;
    int64_t index[CHIPD_MAX_RANK];
    uint32_t axis; /* the one that the last step advanced */
    bool skipped;  /* over the middle of that axis */
};

static bool walk_on(struct walk *walk) {
    const struct array *array = walk->array;
    for (walk->axis = array->rank; walk->axis--;) {
        int64_t size = array->shape[walk->axis], *index = &walk->index[walk->axis];
        walk->skipped =
            ++*index == EDGE_ITEMS && array->count > SMALL_ARRAY && size > INT64_C(2) * EDGE_ITEMS;
        if (walk->skipped)
            *index = size - EDGE_ITEMS;
        if (*index < size)
            return true;
        *index = 0;
    }
    return false;
}

static size_t walk_position(const struct walk *walk) {
    size_t position = 0;
    for (uint32_t axis = 0; axis < walk->array->rank; axis++)
        position = position * (size_t)walk->array->shape[axis] + (size_t)walk->index[axis];
    return position;
}

struct page {
    FILE *out;
    int rank;
    int column;
    int owed; /* spaces, which are dropped at the end of a line */
};

static void repeat(FILE *out, char character, int times) {
    while (times-- > 0)
        fputc(character, out);
}

static void write_cell(struct page *page, const char *cell) {
    int width = (int)strlen(cell), visible = width;
    if (page->column > page->rank && page->column + width > LINE_WIDTH - page->rank) {
        fputc('\n', page->out);
        page->column = page->owed = page->rank;
    }
    while (cell[visible - 1] == ' ')
        visible--;
    fprintf(page->out, "%*s%.*s", page->owed, "", visible, cell);
    page->owed = width - visible + 1;
    page->column += width + 1;
}

static void close_rows(struct page *page, int count) {
    repeat(page->out, ' ', page->owed - 1);
    repeat(page->out, ']', count);
}

static void write_break(struct page *page, const struct walk *walk) {
    int inner = page->rank - 1 - (int)walk->axis;
    if (!inner) {
        if (walk->skipped)
            write_cell(page, "...");
        return;
    }
    close_rows(page, inner);
    for (int pass = walk->skipped; pass >= 0; pass--) {
        repeat(page->out, '\n', inner);
        fprintf(page->out, "%*s%s", page->rank - inner, "", pass ? "..." : "");
    }
    repeat(page->out, '[', inner);
    page->column = page->rank;
    page->owed = 0;
}

const char *array_format(const struct array *array) {
    if (!array->count || !array->rank)
        return array->count ? array_format_element(array, 0) : "[]";
    size_t *shown = allocate(MAX_SHOWN * sizeof *shown), count = 0;
    struct walk walk = {.array = array};
    do {
        if (count == MAX_SHOWN)
            return "[...] (too large to print; use --save)";
        shown[count++] = walk_position(&walk);
    } while (walk_on(&walk));
    const char **cells = format_cells(array, shown, count);

    char *text;
    size_t size;
    struct page page = {open_memstream(&text, &size), (int)array->rank, (int)array->rank, 0};
    if (!page.out)
        fail(CHIPD_ERR_NO_MEMORY, "out of memory");
    repeat(page.out, '[', page.rank);
    for (write_cell(&page, *cells); walk_on(&walk); write_cell(&page, *++cells))
        write_break(&page, &walk);
    close_rows(&page, page.rank);
    fclose(page.out);
    at_end(free, text);
    return text;
}

/* ---- JSON ---- */

static json_object *real_to_json(long double value, chipd_dtype dtype) {
    const char *text = format_shortest((double)value, dtype, false);
    return isfinite(value) ? json_object_new_double_s((double)value, text)
                           : json_object_new_string(text);
}

static json_object *element_to_json(const struct array *array, size_t index) {
    long double complex value = array_at(array, index);
    if (array->dtype == CHIPD_BOOL)
        return json_object_new_boolean(creall(value) != 0);
    if (dtype_is_integer(array->dtype))
        return creall(value) < 0 ? json_object_new_int64((int64_t)creall(value))
                                 : json_object_new_uint64((uint64_t)creall(value));
    if (!dtype_is_complex(array->dtype))
        return real_to_json(creall(value), array->dtype);
    json_object *pair = json_object_new_array();
    append(pair, real_to_json(creall(value), real_type_of(array->dtype)));
    append(pair, real_to_json(cimagl(value), real_type_of(array->dtype)));
    return pair;
}

json_object *array_to_json(const struct array *array) {
    if (!array->rank)
        return element_to_json(array, 0);
    json_object *lists[CHIPD_MAX_RANK] = {json_object_new_array()};
    struct walk walk = {.array = array};
    for (size_t i = 0; i < array->count; i++, walk_on(&walk)) {
        for (uint32_t axis = walk.axis + 1; axis < array->rank; axis++)
            lists[axis] = append(lists[axis - 1], json_object_new_array());
        append(lists[array->rank - 1], element_to_json(array, i));
    }
    return lists[0];
}
