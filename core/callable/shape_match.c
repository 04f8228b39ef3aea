/* The first use of a name settles its size, and every later use is compared with that. */
#include "core/callable/shape_match.h"

#include "core/base/error.h"
#include "core/callable/parameter.h"

#include <inttypes.h>
#include <string.h>

struct named_size {
    struct named_size *next;
    const chipd_dimension *axis;
    const char *first_use; /* a parameter's name */
    uint32_t count;        /* 1, or for a variadic name, the number of axes that it stands for */
    const int64_t *sizes;
};

static const struct named_size *find(const struct shape_match *match, const char *name) {
    const struct named_size *known = name ? match->known : NULL;
    while (known && strcmp(known->axis->name, name) != 0)
        known = known->next;
    return known;
}

static chipd_status remember(struct shape_match *match, struct named_size size) {
    size.next = match->known;
    match->known = arena_copy(match->scratch, &size, sizeof size);
    return match->known ? CHIPD_OK : FAIL_NO_MEMORY();
}

static chipd_status report_mismatch(const chipd_parameter *parameter, struct type type,
                                    uint32_t rank, const int64_t *shape,
                                    const struct named_size *conflict) {
    struct text text = TEXT_ON_STACK(1536);
    text_add(&text, "got ");
    text_add_tensor(&text, type, rank, shape);
    text_add(&text, ", wanted ");
    text_add_parameter_type(&text, parameter);
    if (conflict) {
        bool list = conflict->axis->variadic;
        text_add(&text, " with %s = %s", conflict->axis->name, list ? "[" : "");
        for (uint32_t i = 0; i < conflict->count; i++)
            text_add(&text, "%s%" PRId64, i ? "," : "", conflict->sizes[i]);
        text_add(&text, "%s as in '%s'", list ? "]" : "", conflict->first_use);
    }
    return FAIL(CHIPD_ERR_ARGUMENT, "%s", text.buffer);
}

chipd_status shape_match_add(struct shape_match *match, const chipd_parameter *parameter,
                             struct type type, uint32_t rank, const int64_t *shape) {
    if (parameter->rank < 0)
        return CHIPD_OK;
    uint32_t singles = 0;
    for (int32_t i = 0; i < parameter->rank; i++)
        if (!parameter->shape[i].variadic)
            singles++;
    bool has_variadic = singles != (uint32_t)parameter->rank;
    if (rank < singles || (rank > singles && !has_variadic))
        return report_mismatch(parameter, type, rank, shape, NULL);

    uint32_t at = 0;
    for (int32_t i = 0; i < parameter->rank; i++) {
        const chipd_dimension *axis = &parameter->shape[i];
        uint32_t count = axis->variadic ? rank - singles : 1;
        const int64_t *sizes = count ? &shape[at] : NULL;
        const struct named_size *known = find(match, axis->name);
        if (axis->size >= 0 && axis->size != shape[at])
            return report_mismatch(parameter, type, rank, shape, NULL);
        if (known && (known->count != count ||
                      (count && memcmp(known->sizes, sizes, count * sizeof *sizes) != 0)))
            return report_mismatch(parameter, type, rank, shape, known);
        if (axis->name && !known) {
            struct named_size first = {
                .axis = axis, .first_use = parameter->name, .count = count, .sizes = sizes};
            TRY(remember(match, first));
        }
        at += count;
    }
    return CHIPD_OK;
}

bool shape_match_find_size(const struct shape_match *match, const char *name, int64_t *size) {
    const struct named_size *known = find(match, name);
    if (!known || known->count != 1)
        return false;
    *size = *known->sizes;
    return true;
}

chipd_status shape_match_add_size(struct shape_match *match, const char *name, int64_t size) {
    int64_t known;
    if (shape_match_find_size(match, name, &known)) {
        if (known == size)
            return CHIPD_OK;
        return FAIL(CHIPD_ERR_ARGUMENT, "got %" PRId64 ", but %s = %" PRId64 " in '%s'", size, name,
                    known, find(match, name)->first_use);
    }
    if (size < 0)
        return FAIL(CHIPD_ERR_ARGUMENT, "it is the size of an axis, and %" PRId64 " is negative",
                    size);
    chipd_dimension axis = {.name = name, .size = -1};
    struct named_size first = {
        .axis = arena_copy(match->scratch, &axis, sizeof axis),
        .first_use = name,
        .count = 1,
        .sizes = arena_copy(match->scratch, &size, sizeof size),
    };
    return first.axis && first.sizes ? remember(match, first) : FAIL_NO_MEMORY();
}

chipd_status shape_match_resolve(const struct shape_match *match, const chipd_parameter *parameter,
                                 uint32_t *rank, int64_t *shape) {
    if (parameter->rank < 0)
        return FAIL(CHIPD_ERR_NOT_FOUND, "no shape is declared for '%s'", parameter->name);
    *rank = 0;
    for (int32_t i = 0; i < parameter->rank; i++) {
        const chipd_dimension *axis = &parameter->shape[i];
        const struct named_size *known = find(match, axis->name);
        if (axis->size < 0 && !known)
            return FAIL(CHIPD_ERR_NOT_FOUND, "the arguments do not settle axis %d of '%s'", i,
                        parameter->name);
        uint32_t count = known ? known->count : 1;
        if (*rank + count > CHIPD_MAX_RANK)
            return FAIL(CHIPD_ERR_LIMIT, "the rank of '%s' would be over the limit of %d",
                        parameter->name, CHIPD_MAX_RANK);
        for (uint32_t j = 0; j < count; j++)
            shape[(*rank)++] = known ? known->sizes[j] : axis->size;
    }
    return CHIPD_OK;
}
