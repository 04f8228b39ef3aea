/* Parsing and applying NumPy's slices, fields and .T. */
#include "client/taskctl/values/view.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A view that is being made from the items between one pair of brackets. */
struct slicer {
    const struct array *from;
    struct array to;
    uint32_t axis; /* The next axis of `from`. */
    const char *what;
};

static void add_axis(struct slicer *slicer, int64_t size, int64_t stride) {
    if (slicer->to.rank == CHIPD_MAX_RANK)
        fail(CHIPD_ERR_LIMIT, "%s: the rank is over the limit of %d", slicer->what, CHIPD_MAX_RANK);
    slicer->to.shape[slicer->to.rank] = size;
    slicer->to.strides[slicer->to.rank++] = stride;
}

static void keep_axes(struct slicer *slicer, uint32_t until) {
    for (; slicer->axis < until; slicer->axis++)
        add_axis(slicer, slicer->from->shape[slicer->axis], slicer->from->strides[slicer->axis]);
}

/* read_index() reads an integer. One that is too large for 63 bits counts as the largest. */
static int64_t read_index(const struct slicer *slicer, const char *text) {
    char *end;
    int64_t index = strtoll(text, &end, 10);
    if (end == text || *end)
        fail_usage("%s: '%s' is not an index", slicer->what, text);
    return index == INT64_MIN ? -INT64_MAX : index;
}

/* read_bound() reads a slice's start or stop, and clamps it as Python does. Going backwards, -1
 * stands for the place before the first element. */
static int64_t read_bound(const struct slicer *slicer, const char *text, int64_t size,
                          bool backwards, bool is_start) {
    int64_t lowest = backwards ? -1 : 0, highest = size + lowest;
    if (!*text)
        return is_start != backwards ? lowest : highest;
    int64_t bound = read_index(slicer, text);
    if (bound < 0)
        bound += size;
    if (bound < lowest)
        return lowest;
    return bound > highest ? highest : bound;
}

/* apply_item() applies an index or a slice to the next axis. */
static void apply_item(struct slicer *slicer, char *item) {
    int64_t size = slicer->from->shape[slicer->axis], stride = slicer->from->strides[slicer->axis];
    const char *start_text = strsep(&item, ":");
    const char *stop_text = strsep(&item, ":");
    if (!stop_text) {
        int64_t index = read_index(slicer, start_text);
        if (index < -size || index >= size)
            fail_usage("%s: index %s is outside axis %u, of size %" PRId64, slicer->what,
                       start_text, slicer->axis, size);
        array_shift(&slicer->to, (index < 0 ? index + size : index) * stride);
    } else {
        int64_t step = item && *item ? read_index(slicer, item) : 1;
        if (!step)
            fail_usage("%s: a slice's step cannot be 0", slicer->what);
        int64_t start = read_bound(slicer, start_text, size, step < 0, true);
        int64_t stop = read_bound(slicer, stop_text, size, step < 0, false);
        int64_t distance = step < 0 ? start - stop : stop - start;
        int64_t count = distance > 0 ? (distance - 1) / llabs(step) + 1 : 0;
        array_shift(&slicer->to, count ? start * stride : 0);
        add_axis(slicer, count, count > 1 ? step * stride : stride);
    }
    slicer->axis++;
}

static struct array slice(const struct array *array, char *list, const char *what) {
    char **items = allocate((strlen(list) + 1) * sizeof(void *));
    size_t count = 0, indices = 0, ellipses = 0;
    while (list) {
        char *item = strsep(&list, ",");
        if (!*item && !list && count)
            break; /* A comma may follow the last item. */
        items[count++] = item;
        if (strcmp(item, "...") == 0)
            ellipses++;
        else if (strcmp(item, "None") != 0)
            indices++;
    }
    if (indices > array->rank || ellipses > 1)
        fail_usage("%s: too many indices for %s", what, array_describe(array));
    struct slicer slicer = {.from = array, .to = *array, .what = what};
    slicer.to.rank = 0;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(items[i], "...") == 0)
            keep_axes(&slicer, slicer.axis + array->rank - (uint32_t)indices);
        else if (strcmp(items[i], "None") == 0)
            add_axis(&slicer, 1, 0);
        else
            apply_item(&slicer, items[i]);
    }
    keep_axes(&slicer, array->rank);
    array_measure(&slicer.to, what);
    return slicer.to;
}

static struct array transpose(const struct array *array) {
    struct array turned = *array;
    for (uint32_t i = 0; i < array->rank; i++) {
        turned.shape[i] = array->shape[array->rank - 1 - i];
        turned.strides[i] = array->strides[array->rank - 1 - i];
    }
    return turned;
}

/* field_named() returns the name in ['mass'], or in [mass] as a shell leaves it. It returns NULL
 * for a slice. */
static const char *field_named(const struct array *array, const char *inside) {
    size_t length = strlen(inside);
    if (length >= 2 && strchr("'\"", *inside) && inside[length - 1] == *inside)
        return format("%.*s", (int)length - 2, inside + 1);
    bool is_slice =
        strchr("0123456789+-:., ", *inside) || strncmp(inside, "None", strlen("None")) == 0;
    return array->type.record && !is_slice ? inside : NULL;
}

static char *without_spaces(char *text) {
    char *end = text;
    for (const char *from = text; *from; from++)
        if (*from != ' ')
            *end++ = *from;
    *end = '\0';
    return text;
}

struct array array_view(struct array array, const char *suffixes, const char *what) {
    for (char *at = format("%s", suffixes); at && *at;) {
        if (*at != '[') {
            array = transpose(&array);
            at += strlen(".T");
            continue;
        }
        char *inside = strsep(&at, "]") + 1;
        const char *field = field_named(&array, inside);
        array =
            field ? array_field(&array, field, what) : slice(&array, without_spaces(inside), what);
    }
    return array;
}

bool view_strip_last(char *text) {
    size_t length = strlen(text);
    char *bracket = strrchr(text, '[');
    if (bracket && bracket > text + 1 && bracket[-1] == '[' && strstr(bracket, "]]"))
        fail_usage("%s: an index cannot be a list; take a slice, or one field", text);
    if (length > 2 && strcmp(text + length - 2, ".T") == 0)
        text[length - 2] = '\0';
    else if (bracket && bracket != text && strchr(bracket, ']') == text + length - 1)
        *bracket = '\0';
    return strlen(text) < length;
}
