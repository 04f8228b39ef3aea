/* Tensors as the command line names them, with NumPy's slices and .T. */
#include "array.h"
#include "files.h"
#include "outcome.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct slicer {
    const struct array *from;
    struct array to;
    uint32_t axis; /* the next one of `from` */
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

/* One that is too large for 63 bits is as good as the largest. */
static int64_t read_index(const struct slicer *slicer, const char *text) {
    char *end;
    int64_t index = strtoll(text, &end, 10);
    if (end == text || *end)
        fail_usage("%s: '%s' is not an index", slicer->what, text);
    return index == INT64_MIN ? -INT64_MAX : index;
}

static int64_t read_bound(const struct slicer *slicer, const char *text, int64_t size,
                          bool backwards, bool is_start) {
    int64_t lowest = backwards ? -1 : 0, highest = size + lowest;
    if (!*text)
        return is_start != backwards ? lowest : highest;
    int64_t bound = read_index(slicer, text);
    bound += bound < 0 ? size : 0;
    return bound < lowest ? lowest : bound > highest ? highest : bound;
}

static void apply_item(struct slicer *slicer, char *item) {
    int64_t size = slicer->from->shape[slicer->axis], stride = slicer->from->strides[slicer->axis];
    const char *start_text = strsep(&item, ":"), *stop_text = strsep(&item, ":");
    if (!stop_text) {
        int64_t index = read_index(slicer, start_text);
        if (index < -size || index >= size)
            fail_usage("%s: index %s is outside axis %u, of size %" PRId64, slicer->what,
                       start_text, slicer->axis, size);
        slicer->to.data += (index < 0 ? index + size : index) * stride;
    } else {
        int64_t step = item && *item ? read_index(slicer, item) : 1;
        if (!step)
            fail_usage("%s: a slice's step cannot be 0", slicer->what);
        int64_t start = read_bound(slicer, start_text, size, step < 0, true);
        int64_t stop = read_bound(slicer, stop_text, size, step < 0, false);
        int64_t distance = step < 0 ? start - stop : stop - start;
        int64_t count = distance > 0 ? (distance - 1) / llabs(step) + 1 : 0;
        slicer->to.data += count ? start * stride : 0;
        add_axis(slicer, count, count > 1 ? step * stride : stride);
    }
    slicer->axis++;
}

static struct array slice(const struct array *array, char *list, const char *what) {
    char **items = allocate((strlen(list) + 1) * sizeof(void *));
    size_t count = 0, indices = 0, ellipses = 0;
    for (char *item; (item = strsep(&list, ",")) && (*item || list || !count);) {
        items[count++] = item;
        ellipses += strcmp(item, "...") == 0;
        indices += strcmp(item, "...") != 0 && strcmp(item, "None") != 0;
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

static struct array apply_suffixes(struct array array, const char *suffixes, const char *what) {
    char *at = format("%s", suffixes), *end = at;
    for (const char *from = suffixes; (*end = *from); from++)
        end += *from != ' ';
    while (*at) {
        if (*at == '[') {
            char *list = strsep(&at, "]");
            array = slice(&array, list + 1, what);
        } else {
            array = transpose(&array);
            at += strlen(".T");
        }
    }
    return array;
}

/* Takes slices and .T off the end until a file is left, or nothing more comes off. */
static char *find_base(const char *text) {
    char *base = format("%s", text);
    for (size_t length = strlen(base); length > 2 && access(base, F_OK); length = strlen(base)) {
        char *bracket = strrchr(base, '[');
        if (strcmp(base + length - 2, ".T") == 0)
            base[length - 2] = '\0';
        else if (bracket && bracket != base && strchr(bracket, ']') == base + length - 1)
            *bracket = '\0';
        else
            break;
    }
    return base;
}

static struct array read_base(const char *base, const char *what) {
    struct array array;
    if (access(base, F_OK) && errno == ENOENT) {
        if (layout_parse(base, &array, what)) {
            if (!array.dtype)
                fail_usage(
                    "%s: write f32:%s for zeros or [1,2,3] for a list; a scalar goes in --set",
                    what, base);
            array_allocate(&array, what);
            return array;
        }
        if (*base == '@' || strchr(base, ':'))
            fail_usage(
                "%s: '%s' is not a .npy file, a list such as [1,2,3], or zeros such as f32:4x8",
                what, base);
    }
    struct bytes content = file_read(base);
    return npy_parse(content.data, content.size, base);
}

struct array array_named(const char *text, const char *what) {
    const char *base = find_base(text);
    return apply_suffixes(read_base(base, what), text + strlen(base), what);
}
