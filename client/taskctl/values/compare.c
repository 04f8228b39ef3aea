/* Comparing two arrays, and describing their worst difference. */
#include "client/taskctl/values/compare.h"

#include "client/taskctl/base/text.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/cells.h"
#include "client/taskctl/values/chunks.h"
#include "client/taskctl/values/type.h"
#include "client/taskctl/values/view.h"

#include <math.h>
#include <string.h>

static bool is_nan(long double complex value) {
    return isnan(creall(value)) || isnan(cimagl(value));
}

/* excess() returns the distance between two numbers, or 0 if they agree. A NaN agrees only with
 * a NaN. */
static long double excess(long double complex got, long double complex wanted, double rtol,
                          double atol) {
    if (got == wanted || (is_nan(got) && is_nan(wanted)))
        return 0;
    long double distance = cabsl(got - wanted);
    if (!isfinite(distance))
        return INFINITY;
    return distance <= atol + rtol * cabsl(wanted) ? 0 : distance;
}

/* format_index() returns the indices of the element at a position in C order, such as "2,0". */
static const char *format_index(const struct array *array, size_t position) {
    const char *index = "";
    for (int axis = (int)array->rank - 1; axis >= 0; axis--) {
        size_t size = (size_t)array->shape[axis];
        index = format("%s%zu%s", axis ? "," : "", position % size, index);
        position /= size;
    }
    return index;
}

static const char *compare_numbers(const struct array *got, const struct array *wanted, double rtol,
                                   double atol) {
    bool exact = dtype_is_integer(got->type.dtype);
    size_t differing = 0, worst_at = 0;
    long double worst = 0;
    for (size_t i = 0; i < got->count; i++) {
        long double distance =
            excess(array_at(got, i), array_at(wanted, i), exact ? 0 : rtol, exact ? 0 : atol);
        if (distance > 0)
            differing++;
        if (distance > worst) {
            worst = distance;
            worst_at = i;
        }
    }
    if (!differing)
        return NULL;
    return format("%zu of %zu elements differ; the worst is [%s]: got %s, expected %s", differing,
                  got->count, format_index(got, worst_at), array_format_element(got, worst_at),
                  array_format_element(wanted, worst_at));
}

// NOLINTBEGIN(misc-no-recursion): as deep as records nest

/* compare_records() compares every field that is expected, by its name. Padding may differ. */
static const char *compare_records(const struct array *got, const struct array *wanted, double rtol,
                                   double atol) {
    const chipd_record_info *info = chipd_record_inspect(wanted->type.record);
    if (!info->field_count)
        return "the expected record has no fields to compare";
    for (size_t i = 0; i < info->field_count; i++) {
        const char *name = info->fields[i].name;
        const chipd_field *field = record_find_field(got->type.record, name);
        if (!field)
            return format("got %s, expected a field '%s'", array_describe(got), name);
        struct array own = array_field(got, name, name), other = array_field(wanted, name, name);
        /* A float3 may be expected as the four floats that it has room for. */
        if (field->lanes == 3 && own.rank == other.rank && other.shape[other.rank - 1] == 4)
            other = array_view(other, "[...,:3]", name);
        const char *difference = array_compare(&own, &other, rtol, atol);
        if (difference)
            return format("field '%s': %s", name, difference);
    }
    return NULL;
}

const char *array_compare(const struct array *got, const struct array *wanted, double rtol,
                          double atol) {
    if (!shapes_agree(got, wanted) || !got->type.record != !wanted->type.record)
        return format("got %s, expected %s", array_describe(got), array_describe(wanted));
    if (got->type.record)
        return compare_records(got, wanted, rtol, atol);
    struct array own = array_to_contiguous(got, "comparing"),
                 other = array_to_contiguous(wanted, "comparing");
    return compare_numbers(&own, &other, rtol, atol);
}

// NOLINTEND(misc-no-recursion)
