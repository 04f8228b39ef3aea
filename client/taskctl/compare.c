#include "array.h"
#include "memory.h"

#include <math.h>
#include <string.h>

static bool is_nan(long double complex value) {
    return isnan(creall(value)) || isnan(cimagl(value));
}

/* 0 if they agree. A NaN agrees only where one was expected. */
static long double excess(long double complex got, long double complex wanted, double rtol,
                          double atol) {
    if (got == wanted || (is_nan(got) && is_nan(wanted)))
        return 0;
    long double distance = cabsl(got - wanted);
    if (!isfinite(distance))
        return INFINITY;
    return distance <= atol + rtol * cabsl(wanted) ? 0 : distance;
}

static const char *format_index(const struct array *array, size_t position) {
    const char *index = "";
    for (uint32_t axis = array->rank; axis--; position /= (size_t)array->shape[axis])
        index = format("%s%zu%s", axis ? "," : "", position % (size_t)array->shape[axis], index);
    return index;
}

const char *array_compare(const struct array *got, const struct array *wanted, double rtol,
                          double atol) {
    if (got->rank != wanted->rank ||
        memcmp(got->shape, wanted->shape, got->rank * sizeof *got->shape) != 0)
        return format("got %s, expected %s", array_describe(got), array_describe(wanted));
    bool exact = dtype_is_integer(got->dtype);
    size_t differing = 0, worst_at = 0;
    long double worst = 0;
    for (size_t i = 0; i < got->count; i++) {
        long double distance =
            excess(array_at(got, i), array_at(wanted, i), exact ? 0 : rtol, exact ? 0 : atol);
        differing += distance > 0;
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
