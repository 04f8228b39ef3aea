/* One tensor, the model, gives the grid. The others are checked against it. */
#include "core/callable/default_grid.h"

#include "core/base/error.h"
#include "core/callable/launch.h"

#include <inttypes.h>
#include <string.h>

/* The elements of a tensor as the kernel counts them. Only an image has more than one axis. */
struct extent_in_items {
    uint32_t rank;
    uint64_t sizes[3];
};

static struct extent_in_items measure(const chipd_parameter *parameter,
                                      const struct argument *argument) {
    if (is_image(parameter)) {
        uint64_t sizes[4];
        image_sizes(parameter, argument, sizes);
        uint32_t rank = parameter->kind == CHIPD_IMAGE_2D ? 2 : 3;
        return (struct extent_in_items){rank, {sizes[0], sizes[1], sizes[2]}};
    }
    /* The tensor's own elements count for a `void *`, and for a pointer to bytes. */
    size_t element =
        parameter->element_bytes > 1 ? parameter->element_bytes : type_size(argument->type);
    return (struct extent_in_items){1, {argument->bytes / element, 1, 1}};
}

static uint64_t count_items(const struct extent_in_items *extent) {
    return extent->sizes[0] * extent->sizes[1] * extent->sizes[2];
}

static bool extents_agree(const struct extent_in_items *a, const struct extent_in_items *b) {
    bool are_both_images = a->rank > 1 && b->rank > 1;
    return are_both_images ? memcmp(a->sizes, b->sizes, sizeof a->sizes) == 0
                           : count_items(a) == count_items(b);
}

static bool has_elements(const struct argument *argument) {
    return is_tensor(argument->tag) && !argument->is_null;
}

static chipd_status report_sizes(const chipd_signature *signature, const struct argument *arguments,
                                 const uint16_t *order) {
    struct text sizes = TEXT_ON_STACK(512);
    for (size_t at = 0; at < signature->count; at++) {
        const chipd_parameter *parameter = &signature->parameters[at];
        if (!has_elements(&arguments[order[at]]))
            continue;
        struct extent_in_items extent = measure(parameter, &arguments[order[at]]);
        text_add(&sizes, "%s'%s' has ", sizes.length ? ", " : "", parameter->name);
        for (uint32_t i = 0; i < extent.rank; i++)
            text_add(&sizes, "%s%" PRIu64, i ? " by " : "", extent.sizes[i]);
    }
    return FAIL(CHIPD_ERR_ARGUMENT,
                "there is no grid, and the tensors have different numbers of the kernel's elements "
                "(%s); give the work-items with --grid, or with `grid` in C and Python",
                sizes.buffer);
}

/* find_model() returns the parameter whose tensor gives the grid, or the signature's count if there
 * is no tensor. */
static size_t find_model(const chipd_signature *signature, const struct argument *arguments,
                         const uint16_t *order) {
    size_t first_tensor = signature->count;
    for (size_t at = 0; at < signature->count; at++) {
        const struct argument *argument = &arguments[order[at]];
        if (is_written(argument->tag) && signature->parameters[at].direction != CHIPD_IN)
            return at;
        if (has_elements(argument))
            first_tensor = min_u64(first_tensor, at);
    }
    return first_tensor;
}

/* A kernel may count the bytes behind a `char *`, or the wider elements that they hold. */
static chipd_status check_unit_is_known(const chipd_parameter *parameter,
                                        const struct argument *given) {
    size_t element = type_size(given->type);
    if (!parameter_points_to_bytes(parameter) || element == 1)
        return CHIPD_OK;
    return FAIL(CHIPD_ERR_ARGUMENT,
                "there is no grid, and '%s' points to bytes, so the kernel may count its %" PRIu64
                " bytes or its %" PRIu64
                " elements; give the work-items with --grid, or with `grid` in "
                "C and Python, or declare the type in a signature",
                parameter->name, given->bytes, given->bytes / element);
}

/* An axis such as `_` or `...` takes any size, and so declares nothing. */
static bool has_declared_shape(const chipd_parameter *parameter) {
    for (int32_t i = 0; i < parameter->rank; i++)
        if (!parameter->shape[i].name && parameter->shape[i].size < 0)
            return false;
    return parameter->rank >= 0;
}

chipd_status default_grid_choose(const chipd_signature *signature, const struct argument *arguments,
                                 const uint16_t *order, chipd_launch *launch) {
    if (launch_names_grid(launch) || launch->block_dim)
        return CHIPD_OK;
    size_t model = find_model(signature, arguments, order);
    if (model == signature->count)
        return CHIPD_OK;
    if (launch_axes(launch->offset))
        return FAIL(CHIPD_ERR_ARGUMENT,
                    "an offset would move the default grid past the tensors' end; give the "
                    "work-items with --grid, or with `grid` in C and Python");
    struct extent_in_items grid = measure(&signature->parameters[model], &arguments[order[model]]);
    for (size_t at = 0; at < signature->count; at++) {
        const chipd_parameter *parameter = &signature->parameters[at];
        if (!has_elements(&arguments[order[at]]) || (at != model && has_declared_shape(parameter)))
            continue;
        TRY(check_unit_is_known(parameter, &arguments[order[at]]));
        struct extent_in_items other = measure(parameter, &arguments[order[at]]);
        if (!extents_agree(&grid, &other))
            return report_sizes(signature, arguments, order);
    }
    launch->rank = grid.rank;
    memcpy(launch->grid, grid.sizes, grid.rank * sizeof *grid.sizes);
    return CHIPD_OK;
}
