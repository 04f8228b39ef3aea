/* Laying an array's cells out in rows as NumPy does. */
#include "client/taskctl/values/print.h"

#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/cells.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <string.h>

/* A summary shows so many items at each end of an axis. */
#define EDGE_ITEMS 3
#define LINE_WIDTH 75
/* A summary of a high rank, or of large records, would still be endless. */
#define MAX_SHOWN_BYTES (512 << 10)

/* A position among the elements that are shown. */
struct walk {
    const struct array *array;
    int64_t index[CHIPD_MAX_RANK];
    int axis;     /* The axis that the last step advanced. */
    bool skipped; /* That step went over the middle of the axis. */
};

/* walk_next() moves to the next element that is shown. After the last one it returns false, and is
 * at the first again. */
static bool walk_next(struct walk *walk) {
    const struct array *array = walk->array;
    for (walk->axis = (int)array->rank - 1; walk->axis >= 0; walk->axis--) {
        int64_t size = array->shape[walk->axis];
        int64_t *index = &walk->index[walk->axis];
        (*index)++;
        walk->skipped =
            *index == EDGE_ITEMS && array->count > SMALL_ARRAY && size > INT64_C(2) * EDGE_ITEMS;
        if (walk->skipped)
            *index = size - EDGE_ITEMS;
        if (*index < size)
            return true;
        *index = 0;
    }
    return false;
}

struct page {
    FILE *out;
    int rank;
    int column;
    int owed; /* The spaces before the next cell. They are dropped at the end of a line. */
};

static void repeat(FILE *out, char character, int times) {
    for (int i = 0; i < times; i++)
        fputc(character, out);
}

static void write_cell(struct page *page, const char *cell) {
    int width = (int)strlen(cell), visible = width;
    if (page->column > page->rank && page->column + width > LINE_WIDTH - page->rank) {
        fputc('\n', page->out);
        page->column = page->rank;
        page->owed = page->rank;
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

/* write_break() writes the brackets, newlines and dots between one cell and the next. */
static void write_break(struct page *page, const struct walk *walk) {
    int inner = page->rank - 1 - walk->axis;
    if (!inner) {
        if (walk->skipped)
            write_cell(page, "...");
        return;
    }
    close_rows(page, inner);
    if (walk->skipped) {
        repeat(page->out, '\n', inner);
        fprintf(page->out, "%*s...", page->rank - inner, "");
    }
    repeat(page->out, '\n', inner);
    repeat(page->out, ' ', page->rank - inner);
    repeat(page->out, '[', inner);
    page->column = page->rank;
    page->owed = 0;
}

/* gather_shown() copies the elements that are shown into a flat array, without touching the
 * others. It returns false if they are too many. */
static bool gather_shown(const struct array *array, struct array *shown) {
    struct walk walk = {.array = array};
    *shown = (struct array){array->type, .rank = 1};
    do {
        shown->shape[0]++;
        if ((size_t)shown->shape[0] * type_bytes(array->type) > MAX_SHOWN_BYTES)
            return false;
    } while (walk_next(&walk));
    if ((size_t)shown->shape[0] == array->count) {
        *shown = array_flatten(array, "printing");
        return true;
    }
    array_allocate(shown, "printing");
    struct array to = {shown->type, .count = 1, .data = shown->data};
    do {
        struct array from = *array;
        for (uint32_t axis = 0; axis < array->rank; axis++)
            array_shift(&from, walk.index[axis] * array->strides[axis]);
        from.rank = 0;
        from.count = 1;
        array_copy(&to, &from, "printing");
        to.data += type_bytes(to.type);
    } while (walk_next(&walk));
    return true;
}

const char *array_format(const struct array *array) {
    struct array shown;
    if (!array->count)
        return "[]";
    if (!gather_shown(array, &shown))
        return "[...] (too large to print; use --save)";
    if (!array->rank)
        return array->type.record ? *array_format_cells(&shown) : array_format_element(&shown, 0);
    const char **cells = array_format_cells(&shown);
    struct walk walk = {.array = array};
    struct growing_text text;
    text_begin(&text);
    struct page page = {.out = text.out, .rank = (int)array->rank, .column = (int)array->rank};
    repeat(page.out, '[', page.rank);
    write_cell(&page, cells[0]);
    for (size_t i = 1; walk_next(&walk); i++) {
        write_break(&page, &walk);
        write_cell(&page, cells[i]);
    }
    close_rows(&page, page.rank);
    return text_end(&text);
}
