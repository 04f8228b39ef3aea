/* Reading a launch from the command line, and predicting the library's default grid. */
#include "client/taskctl/submit/launch.h"

#include "client/taskctl/base/outcome.h"
#include "client/taskctl/base/text.h"
#include "client/taskctl/command/command.h"
#include "client/taskctl/command/options.h"
#include "client/taskctl/operands/sweep_point.h"
#include "client/taskctl/submit/bare_output.h"
#include "client/taskctl/submit/bindings.h"
#include "client/taskctl/submit/sizes.h"
#include "client/taskctl/submit/submission.h"
#include "client/taskctl/submit/variant.h"
#include "client/taskctl/values/array.h"
#include "client/taskctl/values/type.h"

#include <inttypes.h>
#include <string.h>

/* read_axes() reads one option's sizes, or those that the point sweeps in its place. It returns
 * the number of axes, or 0 if there are none. */
static uint32_t read_axes(const struct command *command, const struct sweep_point *point,
                          enum option_id option, uint64_t least, uint64_t sizes[3]) {
    const struct setting *swept = option == OPTION_OFFSET
                                      ? NULL
                                      : sweep_point_find(point, option_name(option) + strlen("--"));
    const char *text = swept ? swept->value : command->values[option];
    return text ? sizes_parse(command, point, option, text, least, sizes, 3) : 0;
}

chipd_launch launch_from(const struct command *command, const struct sweep_point *point) {
    chipd_launch launch = {0};
    launch.rank = read_axes(command, point, OPTION_GRID, 0, launch.grid);
    read_axes(command, point, OPTION_BLOCK, 1, launch.block);
    read_axes(command, point, OPTION_OFFSET, 0, launch.offset);
    const char *groups = command->values[OPTION_BLOCK_DIM];
    if (groups && launch.rank)
        fail_usage("give --grid or --block-dim, not both");
    if (groups)
        launch.block_dim = (uint32_t)option_parse_count(OPTION_BLOCK_DIM, groups, 1, UINT32_MAX);
    return launch;
}

/* tensor_at() returns the tensor that a parameter gets, under its own name or by --same. It
 * returns NULL if it gets none. */
static const struct binding *tensor_at(const struct bindings *bindings,
                                       const chipd_parameter *parameter) {
    const struct binding *same = bindings_find(bindings, parameter->name, OPTION_SAME);
    const struct binding *binding =
        bindings_find_if(bindings, same ? same->value : parameter->name, option_is_tensor);
    return binding && !binding->is_null ? binding : NULL;
}

/* grid_over() returns a launch with one work-item for each of the kernel's elements in a tensor,
 * or for each pixel of an image. */
static chipd_launch grid_over(const struct binding *binding, const chipd_parameter *parameter) {
    const struct array *array = &binding->array;
    chipd_launch launch = {.rank = 1};
    if (parameter->kind) {
        launch.rank = parameter->kind == CHIPD_IMAGE_2D ? 2 : 3;
        for (uint32_t i = 0; i < launch.rank; i++)
            launch.grid[i] = (uint64_t)array->shape[launch.rank - 1 - i];
        return launch;
    }
    struct element_type type = binding->cast_to.dtype ? binding->cast_to : array->type;
    launch.grid[0] = array->count * type_bytes(type) / kernel_element_bytes(parameter, type);
    return launch;
}

/* default_grid() returns the grid that the library chooses, by the first written tensor or else
 * by the first tensor. Its rank is 0 if the library chooses none. */
static chipd_launch default_grid(const struct submission *submission,
                                 const struct variant *variant) {
    chipd_launch first = {0};
    if (variant->launch.rank || variant->launch.block_dim || variant_is_composite(variant))
        return first;
    for (size_t i = 0; i < chipd_signature_count(variant->signature); i++) {
        const chipd_parameter *parameter = chipd_signature_parameter(variant->signature, i);
        const struct binding *binding = tensor_at(&submission->bindings, parameter);
        if (binding && binding_is_result(binding) && parameter->direction != CHIPD_IN)
            return grid_over(binding, parameter);
        if (binding && !first.rank)
            first = grid_over(binding, parameter);
    }
    return first;
}

const char *launch_default_grid(const struct submission *submission,
                                const struct variant *variant) {
    chipd_launch launch = default_grid(submission, variant);
    const char *text = NULL;
    for (uint32_t i = 0; i < launch.rank; i++)
        text = format("%s%s%" PRIu64, i ? text : "", i ? "," : "", launch.grid[i]);
    return text;
}

chipd_launch launch_with_grid(const struct submission *submission, const struct variant *variant) {
    chipd_launch launch = variant->launch, chosen = default_grid(submission, variant);
    if (chosen.rank) {
        launch.rank = chosen.rank;
        memcpy(launch.grid, chosen.grid, sizeof launch.grid);
    }
    return launch;
}

static uint64_t count_items(const chipd_launch *launch) {
    uint64_t items = 1;
    for (uint32_t i = 0; i < launch->rank; i++)
        items *= launch->grid[i];
    return items;
}

/* grids_agree() compares two images axis by axis, and anything else by its number of items. */
static bool grids_agree(const chipd_launch *a, const chipd_launch *b) {
    if (a->rank > 1 && b->rank > 1)
        return memcmp(a->grid, b->grid, sizeof a->grid) == 0;
    return count_items(a) == count_items(b);
}

bool launch_lacks_grid(const struct submission *submission, const struct variant *variant) {
    chipd_launch chosen = default_grid(submission, variant);
    if (!chosen.rank)
        return false;
    for (size_t i = 0; i < chipd_signature_count(variant->signature); i++) {
        const chipd_parameter *parameter = chipd_signature_parameter(variant->signature, i);
        const struct binding *binding = tensor_at(&submission->bindings, parameter);
        if (!binding || parameter->rank >= 0)
            continue;
        chipd_launch own = grid_over(binding, parameter);
        if (!grids_agree(&own, &chosen))
            return true;
    }
    return variant->launch.offset[0] || variant->launch.offset[1] || variant->launch.offset[2];
}
