/* Laying an array's cells out in rows as NumPy does, with the middle of a large one left out. */
#include "client/taskctl/values/print.h"

#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/cells.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"

#include <string.h>

#define EDGE_ITEMS 3
#define LINE_WIDTH 75
/* A summary of a high rank, or of large records, would still be endless. */
#define MAX_SHOWN_BYTES (512 << 10)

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

/* The elements that are shown, without touching the others. False if they are too many. */
static bool gather_shown(const struct array *array, struct array *shown) {
    struct walk walk = {.array = array};
    *shown = (struct array){array->type, .rank = 1};
    do {
        if ((size_t)++shown->shape[0] * type_bytes(array->type) > MAX_SHOWN_BYTES)
            return false;
    } while (walk_on(&walk));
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
    } while (walk_on(&walk));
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
    struct page page = {text.out, (int)array->rank, (int)array->rank, 0};
    repeat(page.out, '[', page.rank);
    for (write_cell(&page, *cells); walk_on(&walk); write_cell(&page, *++cells))
        write_break(&page, &walk);
    close_rows(&page, page.rank);
    return text_end(&text);
}
